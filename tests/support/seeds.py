"""Each function writes the first inputs of the fuzzer with its name into a folder."""
import struct
from pathlib import Path

from .btf import build_kernel, encode, with_btf
from .database import DEMO, ROOT
from .events import CONTEXT_DEFERRED, CONTEXT_KERNEL
from .intel_pt import Packets
from .mixed import write_mixed
from .recording import BASIC, Field, Read, Recording
from .small_traces import all_kinds, pt_packets
from .tools import build, run
from .tracepoints import PAYLOAD, TRACING_DATA


def _everything(machine: str) -> Recording:
    recording = Recording(machine, nodes=2)
    recording.clock_data(5, 6)
    recording.features[1] = TRACING_DATA
    fields = Field(sum(Field)) & ~Field.WEIGHT
    leader = recording.event("cycles:pp", fields, read_format=Read.GROUP | Read.ID, user_registers=2**37 - 1)
    tracepoint = recording.event("demo:opened", BASIC | Field.RAW, type=2, config=42)
    recording.group(leader, tracepoint)
    recording.map_kernel(0xc000 << 48, 1 << 20, b"k" * 20)
    recording.kernel.mmap(0xc008 << 48, 4096, "/lib/modules/a-b.ko")
    recording.kernel.ksymbol(0xc009 << 48, 64, "bpf_prog")
    parent = recording.process("demo")
    program = parent.load(DEMO / "workload", name="/bin/workload", build_id="mmap")
    child = parent.fork(101)
    child.sample(leader, program["main"] + 64, counters=[5, 6], registers={1: 0x1000, 32: program["main"] + 64},
                 stack=bytes(range(64)), callchain=[CONTEXT_KERNEL, 0xc009 << 48, CONTEXT_DEFERRED, 1],
                 branches=[(program["main"], 0xc008 << 48)], address=program["main"], data_src=0x142)
    child.deferred_callchain(1, [program["main"]])
    child.exec("other")
    child.sample(tracepoint, 1, raw=PAYLOAD)
    child.switch(True, parent)
    child.lost(3)
    child.exit()
    return recording


def trace(folder: Path) -> None:
    for number, recording in enumerate(all_kinds()):
        recording.write(folder / f"trace-{number}", "pipe")


def intel_pt(folder: Path) -> None:
    # je, call, jmp *%rax, ret, ptwrite, jmp and syscall
    code = bytes.fromhex("7405 e802000000 ffe0 c3 f30faee0 ebf0 0f05")
    sound = Packets().raw(code).start(1, 1000)
    for _ in range(8):
        sound.tnt("NT").tip(1).tnt("T").tip(1).stop(1).pge(1).tnt("T").sync(8).tip(1)
    for size in 1, 5:
        (folder / f"sound-{size}").write_bytes(bytes([size]) + bytes(sound))
        (folder / f"wild-{size}").write_bytes(bytes([size]) + code * 8 + pt_packets(1, 1000))


def perf_data(folder: Path) -> None:
    trace(folder)
    write_mixed(folder / "mixed", 8)
    for machine in "ppc64le", "ppc64":
        for layout in "file", "pipe":
            for compression in None, 1, 2:
                _everything(machine).write(folder / f"{machine}-{layout}-{compression}", layout, compression)


def symbol_lists(folder: Path) -> None:
    (folder / "kallsyms").write_text("ffffffff81000000 T _text\r\nffffffffc0100000 t _ZN1a1bEv\t[fs]\n0 A zero\n")
    (folder / "map").write_text("7f00a000 40 JS:*old app.js:1\n0x7f00a020 0x20 _RNvCs15kBYyAo9fc_7mycrate7example\n")
    (folder / "dump").write_bytes(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0)
                                  + struct.pack("<IIQII4Q", 0, 58, 1, 1, 1, 9, 9, 4, 1) + b"f\0"
                                  + struct.pack("<IIQII5Q", 1, 64, 2, 1, 1, 20, 9, 20, 4, 1))


def lifters(folder: Path) -> None:
    for number, code in enumerate(["380181e8", "01000004a086 64e4", "2000e2f8", "004042a5", "62f2 7d49 904490 01"]):
        (folder / str(number)).write_bytes(bytes.fromhex(code))


def dataflow(folder: Path) -> None:
    programs = ROOT / "tests" / "programs" / "types"
    options = ["-O2", "-g", "-fPIC", "-shared", "-Wl,-z,max-page-size=4096"]
    for target in "x86_64", "powerpc64le", "powerpc", "aarch64":
        run(f"{target}-linux-gnu-gcc", *options, programs / "accesses.c", "-o", folder / target)
    run("g++", *options, "-gdwarf-4", programs / "classes.cc", "-o", folder / "classes")
    kernel = build_kernel(folder.parent / "kernel")
    with_btf(kernel, encode(kernel), folder.parent / "vmlinux").rename(folder / "vmlinux")


def btf(folder: Path) -> None:
    for target in "x86_64", "powerpc64":
        kernel = build_kernel(folder.parent / target, target)
        base = encode(kernel)
        module = build(folder.parent / "module.o", """
            struct queue { int lock; long length; };
            struct device { struct queue queue; union { int a; char b : 3; }; } device;
            long length(struct device *device) { return device->queue.length; }""", "-c",
                       compiler=f"{target}-linux-gnu-gcc")
        (folder / target).write_bytes(base)
        (folder / f"{target}-split").write_bytes(base + b"SPLIT" + encode(module, f"--btf_base={kernel}.btf"))
