"""A small program laid out as a kernel is, and the files that a machine which runs it would have."""
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from support.elf import Elf
from support.recording import Recording
from support.tools import build, run

RELEASE = "6.12.0-test"
MACHINES: dict[str, tuple[str, int, list[str]]] = {
    "x86_64": ("x86_64-linux-gnu-", 0xffffffff81000000, ["-mcmodel=kernel"]),
    "aarch64": ("aarch64-linux-gnu-", 0xffff800080000000, []),
    "ppc64le": ("powerpc64le-linux-gnu-", 0xc000000000000000, [])}
SCRIPT = """SECTIONS {{ . = {address:#x}; _text = .;
    .text : {{ {header} _stext = .; *(.text .text.*) _etext = .; }}
    .rodata : {{ *(.rodata .rodata.*) {tables} }}
    __param : {{ LONG(0) }}
    .notes : {{ __start_notes = .; *(.note.gnu.build-id) __stop_notes = .; }}
    .BTF : {{ __start_BTF = .; *(.BTF) __stop_BTF = .; }}
    .data : {{ *(.data .data.*) }} .bss : {{ *(.bss) }} _end = .;
    /DISCARD/ : {{ *(.eh_frame) }} }}"""
ARM64_HEADER = ". = 0x38; LONG(0x644d5241) . = 0x10000;"


def compress(data: bytes, *command: str) -> bytes:
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def bzimage(payload: bytes, plain_size: int, release: str = RELEASE, load_address: int = 0x1000000) -> bytes:
    """As the kernel's Documentation/arch/x86/boot.rst lays it out."""
    if not payload.startswith(b"\x1f\x8b"):
        payload += struct.pack("<I", plain_size)
    setup = bytearray(5 * 512)
    setup[0x1f1] = 4
    setup[0x202:0x208] = b"HdrS\x0f\x02"
    struct.pack_into("<H", setup, 0x20e, 0x400)
    struct.pack_into("<IIQQ", setup, 0x248, 100, len(payload), 0, load_address)
    struct.pack_into("80s", setup, 0x600, f"{release} (builder) #1".encode())
    return bytes(setup) + bytes(100) + payload + bytes(200)


class Kernel:
    """`tables` gives input sections that only symbols bound, each with the names of those two."""

    def __init__(self, folder: Path, source: str, machine: str = "x86_64", tables: Iterable[tuple[str, str, str]] = ()):
        self.folder, self.machine = folder, machine
        self.prefix, self.address, flags = MACHINES[machine]
        folder.mkdir(parents=True, exist_ok=True)
        gathered = "".join(f". = ALIGN(8); {start} = .; *({name}) {stop} = .; " for name, start, stop in tables)
        header = ARM64_HEADER if machine == "aarch64" else ""
        (folder / "layout").write_text(SCRIPT.format(address=self.address, header=header, tables=gathered))
        source += f'\nconst char linux_banner[] = "Linux version {RELEASE} (builder)";\n'
        flags = [*flags, "-nostdlib", "-static", "-fno-pie", "-Wl,-T,layout,-e,_stext,--build-id"]
        run("pahole", "--btf_encode_detached=btf", build(folder / "full", source, *flags, compiler=self.prefix + "gcc"),
            cwd=folder)
        source += 'asm(".pushsection .BTF, \\"a\\"; .incbin \\"btf\\"; .popsection");'
        self.elf = Elf(build(folder / "full", source, *flags, compiler=self.prefix + "gcc"))
        self.btf = (folder / "btf").read_bytes()

    def copy(self, *options: str) -> bytes:
        run(self.prefix + "objcopy", *options, self.elf.path, self.folder / "copy")
        return (self.folder / "copy").read_bytes()

    def kallsyms(self, slide: int = 0, without: Iterable[str] = ()) -> str:
        lines = [line.split() for line in run(self.prefix + "nm", "-n", self.elf.path).splitlines()]
        return "".join(f"{int(address, 16) + slide:016x} {kind} {name}\n" for address, kind, name in lines
                       if name not in without)

    def record(self, addresses: Iterable[int], slide: int = 0, anchor: str = "_text", cpus: int = 4,
               event_name: str = "cycles") -> Recording:
        recording = Recording(self.machine, release=RELEASE, cpus=cpus)
        event = recording.event(event_name)
        recording.map_kernel(self.elf[anchor] + slide, self.elf["_end"] - self.elf[anchor], self.elf.build_id, anchor)
        thread = recording.process("demo")
        for address in addresses:
            thread.sample(event, address + slide, exact=event_name == "cycles")
        return recording


def write_kcore(recording_folder: Path, kallsyms: str, address: int, code: bytes) -> None:
    """What `perf record --kcore` adds on a little-endian machine."""
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1,
                                                                   0, 0, 0)
    segment = struct.pack("<IIQQQQQQ", 1, 7, 4096, address, 0, len(code), len(code), 4096)
    folder = recording_folder / "kcore_dir"
    folder.mkdir()
    (folder / "kcore").write_bytes((header + segment).ljust(4096, b"\0") + code)
    (folder / "kallsyms").write_text(kallsyms)
