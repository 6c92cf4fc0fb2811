"""Kernels, modules and BPF programs."""
import pytest

from support.database import one, open_recording, rows
from support.elf import Elf
from support.recording import Recording
from support.tools import build, run

LINKED, SLIDE, MODULE = 0xffffffff81000000, 0x1a00000, 0xffffffffc0100000
KALLSYMS = """ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81000200 t helper.isra.0
ffffffff81001000 T _etext
ffffffffc0100000 t mount_it\t[my_fs]
ffffffffc0100040 t read_it\t[my_fs]
"""


def record(ips, anchor=LINKED, build_id=b"\x11" * 20, machine="x86_64"):
    recording = Recording(machine)
    event = recording.event()
    recording.map_kernel(anchor, 0x1000, build_id)
    recording.kernel.mmap(MODULE, 0x4000, "/lib/modules/6.12/kernel/my-fs.ko.xz", version=1)
    thread = recording.process("demo")
    for ip in ips:
        thread.sample(event, ip)
    return recording


def names(db, **options):
    open_recording(db, "perf.data", **options)
    return rows(db, "SELECT dso, symbol FROM samples")


@pytest.mark.parametrize("change", [
    str, lambda text: text.replace("\n", "\r\n"), lambda text: "\n" + text.replace("\n", "\n \n"), str.rstrip,
    lambda text: text.replace("ffffffff", "FFFFFFFF"), lambda text: "\ufeff" + text,
    lambda text: text.replace("\t", "  "), lambda text: text.replace("\n", "\r"),
    lambda text: "\n".join(reversed(text.splitlines()))
])
def test_kallsyms_as_users_have_it(db, tmp_path, change):
    record([LINKED + 0x110, LINKED + 0x208, MODULE + 0x44]).write("perf.data")
    (tmp_path / "kallsyms").write_text(change(KALLSYMS))
    assert names(db, kallsyms="kallsyms") == [
        ("[kernel.kallsyms]", "schedule"), ("[kernel.kallsyms]", "helper.isra.0"), ("[my_fs]", "read_it")]
    assert one(db, "SELECT hex_address(ip), symbol_offset FROM samples LIMIT 1") == ("0xffffffff81000110", 0x10)


def test_a_moved_kernel_with_another_boots_kallsyms(db, tmp_path):
    record([LINKED + SLIDE + 0x110, MODULE + 0x44], LINKED + SLIDE).write("perf.data")
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    assert names(db, kallsyms="kallsyms") == [("[kernel.kallsyms]", "schedule"), ("[my_fs]", None)]


@pytest.mark.parametrize("contents, cause", [
    ("0000000000000000 T _text\n0000000000000000 T schedule\n", "all zero"), ("hello\n", "not in the format"),
    (KALLSYMS.replace("81000000 T", "81000010 T"), "not the recorded kernel")])
def test_a_useless_kallsyms_gives_its_cause(db, tmp_path, contents, cause):
    record([LINKED + 0x110]).write("perf.data")
    (tmp_path / "kallsyms").write_text(contents)
    assert names(db, kallsyms="kallsyms") == [("[kernel.kallsyms]", None)]
    assert cause in one(db, "SELECT advice FROM problems WHERE kind = 'missing binary'")


@pytest.mark.parametrize("build_id", [b"\x11" * 20, b""])
def test_another_machines_kernel_is_not_named_from_this_one(db, build_id):
    record([LINKED + 0x110], build_id=build_id).write("perf.data")
    assert names(db) == [("[kernel.kallsyms]", None)]


def test_kallsyms_in_perfs_cache(db, tmp_path):
    record([LINKED + 0x110]).write("perf.data")
    folder = tmp_path / ".debug/.build-id/11" / ("11" * 19)
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_text(KALLSYMS)
    assert names(db) == [("[kernel.kallsyms]", "schedule")]


def test_vmlinux(db, tmp_path):
    vmlinux = Elf(
        build(tmp_path / "vmlinux",
              "void _text(void) {}\nstruct rq { long a, n; };\nlong pick(struct rq *q) { return q->n; }", "-nostdlib",
              "-static", "-fno-pie", "-mcmodel=kernel", f"-Wl,-Ttext={LINKED:x},-e,_text,--build-id"))
    record([vmlinux["pick"] + SLIDE], LINKED + SLIDE, vmlinux.build_id).write("perf.data")
    open_recording(db, "perf.data", vmlinux="vmlinux")
    assert one(db,
               "SELECT symbol, hex_address(address), source_line, field FROM samples") == ("pick", hex(vmlinux["pick"]),
                                                                                           3, "n")
    record([vmlinux["pick"] + SLIDE], LINKED + SLIDE).write("perf.data")
    assert names(db, vmlinux="vmlinux") == [("[kernel.kallsyms]", None)]
    record([vmlinux["pick"] + SLIDE], 0, vmlinux.build_id).write("perf.data")
    assert names(db, vmlinux="vmlinux") == [("[kernel.kallsyms]", None)]
    assert "kptr_restrict" in one(db, "SELECT status FROM binaries WHERE dso = '[kernel.kallsyms]'")


@pytest.mark.parametrize("machine, compiler", [("x86_64", "gcc"), ("aarch64", "aarch64-linux-gnu-gcc"),
                                               ("ppc64le", "powerpc64le-linux-gnu-gcc")])
def test_a_compressed_module_with_several_text_sections(db, tmp_path, machine, compiler):
    (tmp_path / "modules").mkdir()
    module = build(tmp_path / "modules" / "my-fs.ko", """struct mount { long a, count; } the_mount;
        __attribute__((section(".init.text"))) int start_it(void) { return 1; }
        int mount_it(int n) { return n * n; }
        __attribute__((section(".text.unlikely"), aligned(256))) void fail_it(void) { the_mount.count = 7; }
        const char info[] __attribute__((section(".modinfo"))) = "name=my_fs";""", "-c", "-fno-pie", compiler=compiler)
    run("xz", module)
    record([MODULE + 2, MODULE + 256], machine=machine).write("perf.data")
    assert names(db, binaries="modules") == [("[my_fs]", "mount_it"), ("[my_fs]", "fail_it")]
    assert rows(db, "SELECT source_line FROM samples") == [3, 4]
    assert rows(db, "SELECT type, field FROM instructions WHERE symbol = 'fail_it' AND access = 'store'") == [
        ("struct mount", "count")
    ]


def test_bpf_programs_at_a_reused_address(db):
    recording = record([])
    thread = recording.process("demo")
    for name in "bpf_prog_1_first", "bpf_prog_2_second":
        recording.kernel.ksymbol(0xffffffffc0200000, 0x80, name)
        thread.sample(recording.events[0], 0xffffffffc0200010)
        recording.kernel.ksymbol(0xffffffffc0200000, 0x80, name, unregister=True)
    recording.write("perf.data")
    assert [symbol for _, symbol in names(db)] == ["bpf_prog_1_first", "bpf_prog_2_second"]


def test_kallsyms_in_a_kcore_recording(db):
    folder = record([LINKED + 0x110]).write("perf.data", "directory") / "kcore_dir"
    folder.mkdir()
    (folder / "kallsyms").write_text(KALLSYMS)
    assert names(db) == [("[kernel.kallsyms]", "schedule")]


@pytest.mark.parametrize("path, name", [("/home/u/vmlinux-build/foo.ko", "[foo]"),
                                        ("/lib/modules/vmlinux_helper.ko.xz", "[vmlinux_helper]")])
def test_a_module_whose_path_mentions_vmlinux(db, path, name):
    recording = Recording()
    event = recording.event()
    recording.map_kernel(0xffffffff81000000, 0x1000000)
    recording.kernel.mmap(0xffffffffc0000000, 0x4000, path)
    recording.build_id(path, b"m" * 20, "kernel")
    recording.process("demo").sample(event, 0xffffffffc0000010)
    recording.write("perf.data")
    assert rows(db, "SELECT dso FROM samples") == [name]
    assert rows(db, "SELECT dso FROM binaries WHERE build_id NOT NULL") == [name]
