"""A kernel's code and BTF, from the files that a machine has without its debug package."""
import ctypes
import os
import random
import re
import struct
from pathlib import Path

import pytest

from support.database import one, open_recording, rows
from support.kernels import MACHINES, RELEASE, Kernel, bzimage, compress, write_kcore
from support.tools import build, run

SLIDE = 0x1a00000
SOURCE = """struct rq { long a, n; };
long first(void) { return 1; }
long pick(struct rq *q) { return q->n; }"""
LOADS = {"x86_64": "mov", "aarch64": "ldr", "ppc64le": "ld"}
BOOT = f"root/boot/vmlinuz-{RELEASE}"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return {machine: Kernel(tmp_path_factory.mktemp(machine), SOURCE, machine) for machine in MACHINES}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return Kernel(tmp_path_factory.mktemp("other"), SOURCE + "const char more[999] = {1};")


def put(path, contents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(contents)


def open_with(db, kernel, listed=None, anchor="_text", **options):
    kernel.record([kernel.elf["pick"]], SLIDE, anchor).write("perf.data")
    Path("root").mkdir(exist_ok=True)
    Path("kallsyms").write_text(listed or kernel.kallsyms(SLIDE))
    open_recording(db, "perf.data", symfs="root", kallsyms="kallsyms", **options)


def sampled_instruction(db):
    return rows(db, "SELECT s.symbol, i.mnemonic, i.displacement FROM samples s LEFT JOIN instructions i "
                    "USING (binary_id, address)")


def described(db, column="status"):
    return one(db, f"SELECT {column} FROM binaries WHERE dso = '[kernel.kallsyms]'")


def packed_bzimage(kernel, *command):
    plain = kernel.copy("-S")
    return bzimage(compress(plain + b"relocations", *command), len(plain) + len("relocations"))


def zboot(kernel, tool):
    payload = compress(kernel.copy("-O", "binary"), tool)
    return struct.pack("<4s4sII8x40s", b"MZ", b"zimg", 64, len(payload), tool.encode()) + payload + bytes(4)


def zimage(kernel):
    put("payload", compress(kernel.copy("-S"), "gzip"))
    run(kernel.prefix + "objcopy", "-S", "--add-section", ".kernel:vmlinux.strip=payload", "-R", ".notes",
        kernel.elf.path, "wrapper")
    return Path("wrapper").read_bytes()


def uimage(kernel):
    payload = compress(kernel.copy("-O", "binary"), "gzip")
    return struct.pack(">I8xI48x", 0x27051956, len(payload)) + payload


FORMS = {
    "bzImage, gzip": ("x86_64", lambda kernel: packed_bzimage(kernel, "gzip")),
    "bzImage, xz": ("x86_64", lambda kernel: packed_bzimage(kernel, "xz", "--check=crc32", "--x86", "--lzma2")),
    "bzImage, lzma": ("x86_64", lambda kernel: packed_bzimage(kernel, "xz", "--format=lzma")),
    "bzImage, zstd": ("x86_64", lambda kernel: packed_bzimage(kernel, "zstd")),
    "stripped": ("x86_64", lambda kernel: kernel.copy("-S")),
    "Image": ("aarch64", lambda kernel: kernel.copy("-O", "binary")),
    "Image.gz": ("aarch64", lambda kernel: compress(kernel.copy("-O", "binary"), "gzip")),
    "zboot, gzip": ("aarch64", lambda kernel: zboot(kernel, "gzip")),
    "zboot, zstd": ("aarch64", lambda kernel: zboot(kernel, "zstd")),
    "stripped powerpc": ("ppc64le", lambda kernel: kernel.copy("-S")),
    "zImage": ("ppc64le", zimage),
    "uImage": ("ppc64le", uimage),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_code_is_found_in_each_form(db, kernels, form):
    machine, make = FORMS[form]
    kernel = kernels[machine]
    put(BOOT, make(kernel))
    open_with(db, kernel)
    address = one(db, "SELECT hex_address(address) FROM samples")
    assert sampled_instruction(db) == [("pick", LOADS[machine], 8)]
    file = str(Path(BOOT).resolve())
    assert described(db, "file, debug_file, status") == (file, file, "types from BTF, and no lines")
    # An Image does not say where it was linked.
    assert address == hex(kernel.elf["pick"] + (SLIDE if machine == "aarch64" else 0))
    assert rows(db, "SELECT kind FROM problems") == ["no source lines"]


def test_an_image_whose_kallsyms_begins_after_the_header(db, kernels):
    kernel = kernels["aarch64"]
    put("Image", kernel.copy("-O", "binary"))
    open_with(db, kernel, kernel.kallsyms(SLIDE, without=["_text"]), "_stext", vmlinux="Image")
    assert sampled_instruction(db) == [("pick", "ldr", 8)]


def test_binary_id_does_not_depend_on_the_files(db, kernels):
    kernel = kernels["x86_64"]
    open_with(db, kernel, vmlinux=kernel.elf.path)
    expected = described(db, "binary_id")
    put(BOOT, packed_bzimage(kernel, "zstd"))
    open_with(db, kernel)
    assert described(db, "binary_id") == expected


@pytest.mark.parametrize("make, cause", [
    (lambda kernel, other: packed_bzimage(other, "zstd"), "another build"),
    (lambda kernel, other: bzimage(compress(kernel.copy("-S"), "zstd"), 0, "6.1.0"), "another release"),
    (lambda kernel, other: bzimage(b"\x02\x21\x4c\x18 and so on", 99), "compressed with lz4"),
    (lambda kernel, other: bzimage(compress(kernel.copy("-S"), "zstd")[:-9], 99), "damaged"),
    (lambda kernel, other: packed_bzimage(kernel, "gzip")[:2700], "cut off"),
    (lambda kernel, other: b"hello", "not a kernel image")])
def test_a_boot_file_that_does_not_do_leaves_the_names(db, kernels, other, make, cause):
    put(BOOT, make(kernels["x86_64"], other))
    open_with(db, kernels["x86_64"])
    assert sampled_instruction(db) == [("pick", None, None)]
    assert one(db, "SELECT type_reason FROM samples") == "no binary"
    assert f"{BOOT}: {cause}" in described(db)


@pytest.mark.parametrize("form", ["bzImage, zstd", "stripped"])
def test_code_is_not_read_by_another_builds_kallsyms(db, kernels, other, form):
    put(BOOT, FORMS[form][1](kernels["x86_64"]))
    open_with(db, kernels["x86_64"], other.kallsyms(SLIDE))
    assert rows(db, "SELECT mnemonic FROM instructions") == []
    assert "the kallsyms is of another build" in described(db)


def test_btf_without_code(db, kernels):
    put("root/sys/kernel/btf/vmlinux", kernels["x86_64"].btf)
    open_with(db, kernels["x86_64"])
    assert one(db, "SELECT symbol, type_reason FROM samples") == ("pick", "no binary")
    assert described(db, "debug_file").endswith("root/sys/kernel/btf/vmlinux")
    assert "--kcore" in one(db, "SELECT advice FROM problems WHERE kind = 'missing code'")


def test_damaged_btf_is_not_announced_as_types(db, kernels):
    put("root/sys/kernel/btf/vmlinux", kernels["x86_64"].btf[:-9])
    open_with(db, kernels["x86_64"])
    assert "its BTF is damaged" in described(db) and "types from BTF" not in described(db)
    assert rows(db, "SELECT kind FROM problems") == ["no debug information"]


@pytest.mark.parametrize("evidence", ["notes", "boot file"])
def test_btf_of_another_build_is_refused(db, kernels, other, evidence):
    put("root/sys/kernel/btf/vmlinux", other.btf)
    if evidence == "notes":
        put("root/sys/kernel/notes", other.copy("-O", "binary", "-j", ".notes"))
    else:
        put(BOOT, packed_bzimage(other, "zstd"))
    open_with(db, kernels["x86_64"])
    assert described(db, "debug_file") is None
    assert rows(db, "SELECT kind FROM problems") == ["no debug information"]


def test_code_from_a_kcore_alone(db, kernels):
    kernel = kernels["x86_64"]
    folder = kernel.record([kernel.elf["pick"]], SLIDE).write("perf.data", "directory")
    write_kcore(folder, kernel.kallsyms(SLIDE), kernel.address + SLIDE, kernel.copy("-O", "binary", "-j", ".text"))
    assert sampled_instruction(db) == [("pick", "mov", 8)]
    assert described(db, "file").endswith("kcore_dir/kcore")


@pytest.mark.parametrize("tool, ending", [("gzip", "gz"), ("xz", "xz"), ("zstd", "zst")])
def test_a_compressed_module_with_the_btf_in_sysfs(db, tmp_path, kernels, tool, ending):
    kernel, path = kernels["x86_64"], f"/lib/modules/{RELEASE}/my-fs.ko.{ending}"
    module = build(tmp_path / "my-fs.ko", """struct mount { long a, b, n; };
        long count(struct mount *m) { return m->n; }""", "-c")
    run("pahole", "--btf_encode_detached=my_fs", "--btf_base", kernel.folder / "btf", module)
    run("strip", "-g", module)
    put("root" + path, compress(module.read_bytes(), tool))
    put("root/sys/kernel/btf/my_fs", Path("my_fs").read_bytes())
    recording = kernel.record([0xffffffffc0000000])
    recording.kernel.mmap(0xffffffffc0000000, 0x1000, path, version=1, time=0)
    recording.write("perf.data")
    open_recording(db, "perf.data", symfs="root")
    assert sampled_instruction(db) == [("count", "mov", 16)]
    assert "its BTF needs the kernel's" in one(db, "SELECT status FROM binaries WHERE dso = '[my_fs]'")
    put("root/sys/kernel/btf/vmlinux", kernel.btf)
    assert one(db, "SELECT status FROM binaries WHERE dso = '[my_fs]'") == "types from BTF, and no lines"


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


def test_later_recordings_of_a_kernel_read_neither_its_code_nor_its_kallsyms(db, kernels):
    kernel, size = kernels["x86_64"], 1 << 20
    plain = kernel.copy("-S") + random.Random(1).randbytes(size)
    put(BOOT, bzimage(compress(plain, "gzip"), len(plain)))
    Path("kallsyms").write_text(kernel.kallsyms(SLIDE) + "\n" * size)
    sizes_read = []
    # The first is never asked for code, so the second must still unpack it.
    for name in "names", "first", "second":
        kernel.record([kernel.elf["pick"]], SLIDE, "_text").write(name)
        before = bytes_read()
        open_recording(db, name, symfs="root", kallsyms="kallsyms")
        assert rows(db, "SELECT symbol FROM samples") == ["pick"]
        assert name == "names" or sampled_instruction(db) == [("pick", "mov", 8)]
        sizes_read.append(round((bytes_read() - before) / size))
    assert sizes_read == [1, 1, 0]
    assert described(db) == "types from BTF, and no lines"


def test_a_kallsyms_that_was_replaced_in_place_is_read_again(db, kernels):
    kernel = kernels["x86_64"]
    for name in "pick", "take":
        Path("kallsyms").write_text(kernel.kallsyms(SLIDE).replace("pick", name))
        os.utime("kallsyms", (1, 1))
        open_recording(db, kernel.record([kernel.elf["pick"]], SLIDE, "_text").write(name), kallsyms="kallsyms")
        assert rows(db, "SELECT symbol FROM samples") == [name]


@pytest.fixture
def overwritten_when_freed():
    """Has glibc overwrite what is freed, so that a later use of it shows."""
    perturb = -6
    ctypes.CDLL(None).mallopt(perturb, 0x55)
    yield
    ctypes.CDLL(None).mallopt(perturb, 0)


def test_names_from_a_kallsyms_outlive_the_recording_that_first_showed_them(db, kernels, overwritten_when_freed):
    kernel = kernels["x86_64"]
    Path("kallsyms").write_text(kernel.kallsyms(SLIDE))
    for count in range(1, 4):  # each takes the place of the last
        kernel.record([kernel.elf["pick"]] * count, SLIDE, "_text").write("perf.data")
        open_recording(db, "perf.data", kallsyms="kallsyms")
        assert rows(db, "SELECT symbol FROM samples") == ["pick"] * count
