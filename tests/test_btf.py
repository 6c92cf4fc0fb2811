"""Types from BTF: against what programs/types/kernel.c says that it accesses, and against the same code's DWARF."""
import random
import struct
from pathlib import Path

import pytest

from support.btf import SOURCE, build_kernel, encode, with_btf
from support.database import one, open_recording, rows
from support.kernels import RELEASE, Kernel, bzimage, compress
from support.tools import build, run
from test_types import TARGETS, check


def stripped_kernel(folder, target="x86_64", *flags):
    full = build_kernel(folder / "full", target, *flags)
    return with_btf(full, encode(full), folder / "vmlinux", target)


def fields_of(db, kernel, function):
    return set(rows(db, "SELECT type || ' ' || field FROM instructions(?) WHERE symbol = ? AND field IS NOT NULL",
                    kernel, function))


@pytest.mark.parametrize("target", TARGETS)
def test_accesses(db, tmp_path, target):
    kernel = stripped_kernel(tmp_path, target)
    assert "cloned.constprop" in run("nm", kernel) or "cloned.isra" in run("nm", kernel)
    assert ".debug_info" not in run("readelf", "-S", kernel)
    check(db, SOURCE, kernel)


@pytest.mark.parametrize("target", TARGETS)
def test_layouts_and_ids_are_those_of_dwarf(db, tmp_path, target):
    kernel = stripped_kernel(tmp_path, target)
    query = """SELECT type, ordinal, field, type_id, member_id, parent_id, type_offset, type_size, field_size,
                      bit_offset, bit_size, hole_after, alignment, replace(field_type, '[3][5]', '[15]')
               FROM type_members(?) ORDER BY 1, 2"""
    expected = rows(db, query, tmp_path / "full")
    assert {"struct shapes", "atomic_t", "struct pipe"} <= {row[0] for row in expected}
    assert rows(db, query, kernel) == expected
    assert rows(db, "SELECT field FROM type_members(?) WHERE type = 'pte_t'", kernel) == ["bits"]


@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "aarch64"])
def test_current_and_structs_that_are_passed_by_value(db, tmp_path, target):
    kernel = stripped_kernel(tmp_path, target)
    assert "struct task_struct pid" in fields_of(db, kernel, "current_pid")
    assert fields_of(db, kernel, "after_struct") == {"struct task_struct flags"}


def test_per_cpu_data_static_branches_and_assembly(db, tmp_path):
    kernel = stripped_kernel(tmp_path)
    assert fields_of(db, kernel, "count_running") == {"struct rq running"}
    assert fields_of(db, kernel, "switched") == {"struct task_struct pid"}
    assert set(rows(db, "SELECT type_reason FROM instructions(?) WHERE symbol = 'in_assembly'", kernel)) == {
        "no debug info"}


def test_calls_to_the_tracer_and_through_thunks(db, tmp_path):
    kernel = stripped_kernel(tmp_path, "x86_64", "-pg", "-mfentry", "-mindirect-branch=thunk-extern",
                             "-mfunction-return=thunk-extern", "-fcf-protection=none")
    check(db, SOURCE, kernel)
    assert fields_of(db, kernel, "third_argument") == {"struct task_struct pid"}


def test_static_functions_that_share_a_name_get_what_their_callers_pass(db, tmp_path):
    for name in "apple", "pear":
        (tmp_path / f"{name}.c").write_text(f"""
            struct {name} {{ long {name}_first, {name}_second; }};
            static __attribute__((noipa)) long show(struct {name} *it) {{ return it->{name}_second; }}
            long show_{name}(struct {name} *it) {{ return show(it) + 1; }}""")
    kernel = stripped_kernel(tmp_path, "x86_64", tmp_path / "apple.c", tmp_path / "pear.c")
    query = "SELECT field FROM instructions(?) WHERE symbol = 'show' AND base_register = 'rdi' ORDER BY address"
    assert rows(db, query, kernel) == ["apple_second", "pear_second"]


@pytest.mark.parametrize("flag", ["-femit-struct-debug-baseonly", "-g1"])
def test_btf_is_used_where_dwarf_is_reduced(db, tmp_path, flag):
    (tmp_path / "other_name.c").write_text(f'#include "{SOURCE}"\n')
    run("gcc", "-g", flag, "-O2", "-fno-pic", "-no-pie", "-static", "-nostdlib", "-Wl,-e,0", "other_name.c", "-o",
        "reduced")
    assert not fields_of(db, tmp_path / "reduced", "from_parameter")
    btf = encode(build_kernel(tmp_path / "full"))
    check(db, SOURCE, with_btf(tmp_path / "reduced", btf, tmp_path / "vmlinux", keeps_dwarf=True))


def test_full_dwarf_comes_before_btf(db, tmp_path):
    full = build_kernel(tmp_path / "full")
    kernel = with_btf(full, encode(full), tmp_path / "vmlinux", keeps_dwarf=True)
    assert rows(db, "SELECT DISTINCT variable FROM instructions(?) WHERE symbol = 'from_parameter' AND field = 'mm'",
                kernel) == ["task"]


TASKS = """struct task { long state; struct task *parent; };
    long parent_state(struct task *task) { return task->parent->state; }
    struct task *find_task(void) { return 0; }"""


def put(name, data):
    path = Path("root", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def test_layouts_without_code_and_fields_from_a_boot_file(db, tmp_path):
    kernel = Kernel(tmp_path / "kernel", TASKS)
    kernel.record([kernel.elf["parent_state"]]).write("perf.data")
    Path("kallsyms").write_text(kernel.kallsyms())
    put("sys/kernel/btf/vmlinux", kernel.btf)
    open_recording(db, "perf.data", symfs="root", kallsyms="kallsyms")
    assert rows(db, "SELECT field, type_offset FROM type_members WHERE type = 'struct task'") == [
        ("state", 0), ("parent", 8)]
    plain = kernel.copy("--strip-all")
    put(f"boot/vmlinuz-{RELEASE}", bzimage(compress(plain, "gzip"), len(plain)))
    open_recording(db, "perf.data", symfs="root", kallsyms="kallsyms")
    assert one(db, "SELECT type, field FROM samples") == ("struct task", "parent")


@pytest.mark.parametrize("fits_kernel", [True, False])
def test_split_btf_of_a_module(db, tmp_path, capfd, fits_kernel):
    kernel = Kernel(tmp_path / "kernel", TASKS)
    module = build(tmp_path / "fs.ko", """struct task { long state; struct task *parent; } *find_task(void);
        struct mount { long flags; struct task owner; };
        __attribute__((section(".modinfo"))) const char name[] = "name=fs";
        long state(struct mount *mount) { return mount->owner.parent->state; }
        struct task *parent(void) { return find_task()->parent; }""", "-c")
    members = "SELECT field, type_id, member_id FROM type_members(?) WHERE type = 'struct mount'"
    expected = rows(db, members, module)
    put("sys/kernel/btf/fs", encode(module, "--btf_base", kernel.folder / "btf"))
    other = Kernel(tmp_path / "other", "struct some_other_struct { int member; } *pointer;" + TASKS)
    put("sys/kernel/btf/vmlinux", kernel.btf if fits_kernel else other.btf)
    run("strip", "-g", module)
    put(f"lib/modules/{RELEASE}/fs.ko", module.read_bytes())
    recording = kernel.record([0xffffffffc0000000 + offset for offset in range(12)])
    recording.kernel.mmap(0xffffffffc0000000, 0x1000, f"/lib/modules/{RELEASE}/fs.ko", version=1, time=0)
    recording.write("perf.data")
    capfd.readouterr()  # the linker's warnings
    open_recording(db, "perf.data", symfs="root")
    fields = rows(db, "SELECT symbol, type, field FROM instructions WHERE field IS NOT NULL ORDER BY address")
    assert fields == fits_kernel * [("state", "struct mount", "owner.parent"), ("state", "struct task", "state"),
                                    ("parent", "struct task", "parent")]
    assert rows(db, members, "perf.data") == fits_kernel * expected
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("target", ["x86_64", "powerpc64"])
def test_damaged_btf_is_silent(db, tmp_path, capfd, target):
    full = build_kernel(tmp_path / "full", target)
    btf = encode(full)
    image = with_btf(full, btf, tmp_path / "vmlinux", target).read_bytes()
    order = "<" if target == "x86_64" else ">"
    header_size, _, types_size = struct.unpack_from(order + "III", btf, 4)
    # A longer header, and a last record that is cut short, are what libbpf warns of.
    changes = [(4, header_size + 8), (12, types_size - 4), (12, types_size - 8)]
    generator = random.Random(1)
    for _ in range(60):
        changes.append((generator.randrange(0, header_size + types_size, 4),
                        generator.choice([0, 1, 7, 40, 0x04000fff, 0x1f000000, 0xffffffff])))
    counts = set()
    for number, (offset, word) in enumerate(changes):
        damaged = bytearray(image)
        struct.pack_into(order + "I", damaged, image.index(btf) + offset, word)
        path = tmp_path / f"damaged{number}"
        path.write_bytes(damaged)
        counts.add(one(db, "SELECT count(field) FROM instructions(?)", path))
        one(db, "SELECT count(field_type) FROM type_members(?)", path)
    assert 0 in counts and len(counts) > 1
    assert capfd.readouterr().err == ""
