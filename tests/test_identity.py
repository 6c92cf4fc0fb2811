"""A file is used only if it is the one that ran."""
import os
import shutil
import time
from pathlib import Path

import pytest

from support.database import one, open_recording, rows
from support.elf import Elf
from support.local import finish, local_recording, map_code, running, running_in_container
from support.recording import MEMORY, Recording
from support.tools import build, needs_perf_record, run

SOURCE = """#include <unistd.h>
long total;
__attribute__((noinline)) long NAME(long n) { unsigned long x = 1; while (n--) x = x * 77 + (x >> 7); return x; }
int main(int n, char **v) { return n > 1 ? NAME(50000000) == 5 : write(1, "\\n", 1) + read(0, v, 1); }
"""
ANOTHER_DEVICE = os.makedev(0, 77)
HUGE_PAGE = 2 << 20


def program(path, name, *flags, age=3600):
    path = build(Path(path).absolute(), SOURCE.replace("NAME", name), *flags)
    os.utime(path, (time.time() - age,) * 2)
    return path


def sample(recording, path, symbol, name=None, pid=0x7fff_0000, **how):
    thread = recording.process("prog", pid=pid)
    thread.sample(recording.events[0], map_code(thread, path, name, **how)[symbol])


def started(path, symbol, hostname=None, **how):
    recording = local_recording(hostname)
    recording.event()
    sample(recording, path, symbol, **how)
    return recording


def symbols(db, **options):
    open_recording(db, "perf.data", **options)
    return rows(db, "SELECT symbol FROM samples")


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("device", [None, ANOTHER_DEVICE], ids=["ext4", "btrfs or overlayfs"])
def test_the_file_that_ran(db, has_id, device):
    path = program("prog", "ran")
    finish(started(path, "ran", device=device), *[path] * has_id, seconds=60)
    assert symbols(db) == ["ran"]


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("how", ["rename", "overwrite"])
def test_a_file_that_was_replaced_during_the_recording(db, has_id, how):
    path, newer = program("prog", "ran"), program("newer", "never_ran")
    recording = started(path, "ran")
    Path("kept").mkdir()
    shutil.copy(path, "kept")
    if how == "rename":
        newer.rename(path)
    else:
        path.write_bytes(newer.read_bytes())
    finish(recording, *[path] * has_id, seconds=60)
    assert symbols(db, binaries=".") != ["never_ran"]
    assert symbols(db) == [None] and "missing binary" in rows(db, "SELECT kind FROM problems")
    assert symbols(db, binaries="kept") == ["ran"]


@pytest.mark.parametrize("hostname", [None, "elsewhere"])
def test_both_the_old_file_and_its_replacement_ran(db, hostname):
    path = program("prog", "old")
    recording = started(path, "old", hostname)
    program("newer", "new").rename(path)
    sample(recording, path, "new", pid=0x7fff_0001)
    finish(recording, path)
    assert symbols(db) == [None, "new"]


def test_copies_of_one_build_in_two_containers(db):
    path = program("image/prog", "ran")
    recording = started(path, "ran", "elsewhere", name="/app/prog")
    sample(recording, path, "ran", "/app/prog", 0x7fff_0001, device=ANOTHER_DEVICE, inode=5)
    recording.build_id("/app/prog", Elf(path).build_id)
    finish(recording)
    assert symbols(db, binaries="image") == ["ran", "ran"]


def test_the_same_build_installed_again_after_the_recording(db):
    path = program("prog", "ran")
    os.utime(finish(started(path, "ran"), path), (time.time() - 60.5,) * 2)
    Path(shutil.copy2(path, "again")).rename(path)
    assert symbols(db) == ["ran"]


def test_a_real_recording_of_a_program_that_is_then_replaced(db):
    needs_perf_record()
    program("prog", "ran")
    program("newer", "never_ran")
    run("perf", "record", "-q", "-e", "cpu-clock:u", "-o", "perf.data", "sh", "-c", "./prog spin; mv newer prog")
    assert rows(db, "SELECT DISTINCT symbol FROM samples WHERE dso = 'prog'") == [None]


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("device", [None, ANOTHER_DEVICE])
def test_the_hosts_file_at_a_containers_path(db, tmp_path, has_id, device):
    hosts = program("prog", "of_the_host")
    inner = program(f"root{hosts}", "ran")
    finish(started(inner, "ran", name=hosts, device=device), *[hosts] * has_id)
    if device and run("stat", "-f", "-c", "%T", ".").strip() == "overlayfs":
        pytest.skip("on overlayfs an inode tells nothing unless the devices are equal")
    assert symbols(db) == [None]
    assert symbols(db, symfs="root") == ["ran"]


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("hostname", [None, "elsewhere"])
def test_a_recording_that_was_copied_to_another_machine(db, has_id, hostname):
    path = program("there/prog", "ran")
    recording = started(path, "ran", hostname, name="/srv/app/prog", inode=12)
    if has_id:
        recording.build_id("/srv/app/prog", Elf(path).build_id)
    finish(recording)
    Path("root/srv/app").mkdir(parents=True)
    shutil.copy(path, "root/srv/app")
    assert symbols(db, symfs="root") == symbols(db, binaries="there") == ["ran"]


def test_this_machines_namesake_of_another_machines_file(db):
    path = program("prog", "here")
    finish(started(path, "here", "elsewhere", inode=12))
    assert (symbols(db), symbols(db, symfs="/")) == ([None], ["here"])


def test_a_deleted_binary(db):
    path = program("prog", "ran")
    finish(started(path, "ran", name=f"{path} (deleted)"))
    Path("kept").mkdir()
    shutil.copy(path, "kept")
    program("newer", "never_ran").rename(path)
    assert symbols(db) == symbols(db, symfs="/") == [None]
    assert symbols(db, binaries="kept") == ["ran"]


def test_a_deleted_binary_that_still_runs(db):
    path = program("prog", "ran")
    with running(path) as pid:
        finish(started(path, "ran", name=f"{path} (deleted)", pid=pid))
        path.unlink()
        assert symbols(db) == ["ran"]


@pytest.mark.parametrize("has_id", [True, False])
def test_a_container_that_still_runs(db, tmp_path, has_id):
    path = program("root/app/prog", "ran", "-static")
    (tmp_path / "root/usr/lib/debug/app").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", path, "root/usr/lib/debug/app/prog.debug")
    address = Elf(path)["ran"]
    run("objcopy", "-S", "--add-gnu-debuglink=root/usr/lib/debug/app/prog.debug", path)
    with running_in_container(tmp_path / "root", "/app/prog") as pid:
        for hostname, options in (None, {}), ("elsewhere", {"symfs": f"/proc/{pid}/root"}):
            recording = local_recording(hostname)
            thread = recording.process("prog", pid=pid, event=recording.event())
            map_code(thread, path, "/app/prog")
            thread.sample(recording.events[0], address)
            if has_id:
                recording.build_id("/app/prog", Elf(path).build_id)
            finish(recording)
            assert symbols(db, **options) == ["ran"]


@pytest.mark.parametrize("flag", ["-no-pie", "-pie"])
def test_a_build_whose_code_was_moved_within_the_file(db, flag):
    """patchelf makes room for its headers by moving everything by a page. The mapping shows the file that ran."""
    path = program("build/prog", "ran", flag)
    recording = Recording()
    event = recording.event("page-faults", MEMORY)
    for pid, moved in enumerate([4096, 0], 1):
        thread, elf = recording.process("prog", pid=pid), Elf(path, 0x5555_0000)
        (code,) = [segment for segment in elf.segments if segment.flags & 1]
        thread.mmap(elf.bias + code.address, 4096, f"/opt/{pid}/prog", code.offset + moved, build_id=elf.build_id)
        thread.sample(event, elf["ran"], address=elf["total"])
    recording.write("perf.data")
    open_recording(db, "perf.data", binaries="build")
    assert rows(db, "SELECT symbol, symbol_offset, data_symbol FROM samples") == [("ran", 0, "total")] * 2


@pytest.fixture
def large(db):
    """A library with a function in each of four huge pages."""
    source = "".join(f'asm(".text; .p2align 21; .skip 64; .type f{n}, @function; f{n}: ret; .size f{n}, 1");'
                     for n in range(4))
    return Elf(build(Path("large.so").absolute(), source, "-shared", "-nostdlib", "-Wl,-z,max-page-size=4096"), 1 << 32)


def map_part(thread, elf, start, end, **when):
    (code,) = [segment for segment in elf.segments if segment.flags & 1]
    thread.mmap(start, end - start, elf.path, start - elf.bias - code.address + code.offset, **when)


@pytest.mark.parametrize("path", ["//anon", "/anon_hugepage (deleted)", "/mnt/huge/libhugetlbfs.tmp.aB3 (deleted)"])
@pytest.mark.parametrize("is_program, size, expected", [
    (True, 4096, "f1"), (True, HUGE_PAGE, "f1"), (False, HUGE_PAGE, "f1"), (False, 4096, None)])
def test_code_that_was_copied_to_anonymous_pages(db, large, path, is_program, size, expected):
    """A few pages over a library may be a compiler's, after the library was unloaded."""
    recording = Recording()
    event = recording.event()
    thread = recording.process("server")
    if not is_program:
        thread.mmap(0x1000, 0x1000, "/srv/server")
    thread.load(large.path, large.bias)
    thread.mmap(large["f1"] - 64, size, path)
    thread.sample(event, large["f1"])
    thread.fork(101).sample(event, large["f1"])
    recording.write("perf.data")
    assert rows(db, "SELECT symbol FROM samples") == [expected] * 2
    assert expected is None or one(db, "SELECT count(*) FROM binaries WHERE dso LIKE '[JIT]%'") == 0


@pytest.mark.parametrize("has_head", [True, False])
def test_code_that_was_copied_before_the_recording(db, large, has_head):
    recording = Recording()
    event = recording.event()
    thread = recording.process("server", time=0)
    start, end = large["f1"] - 64, large["f3"] - 64
    if has_head:
        map_part(thread, large, start - HUGE_PAGE, start, time=0)
    thread.mmap(start, end - start, "//anon", time=0)
    map_part(thread, large, end, end + 4096, time=0)
    for name in "f1", "f2", "f3":
        thread.sample(event, large[name])
    recording.write("perf.data")
    assert rows(db, "SELECT symbol FROM samples") == ["f1", "f2", "f3"]
