"""Threads and mappings over time."""
import random

import pytest

from support.database import one, rows
from support.recording import MEMORY, Field, Recording
from support.tools import build


def test_fork_exec_and_rename(db):
    recording = Recording()
    event = recording.event()
    parent = recording.process("shell", pid=10)
    parent.mmap(0x1000, 0x1000, "/bin/shell")
    child = parent.fork(11)
    parent.mmap(0x1000, 0x1000, "/lib/later")
    child.sample(event, 0x1100)
    child.exec("tool")
    child.sample(event, 0x1100)
    child.mmap(0x1000, 0x1000, "/bin/tool")
    worker = child.spawn(12)
    worker.sample(event, 0x1100)
    worker.comm("worker")
    worker.sample(event, 0x1100)
    parent.sample(event, 0x1100)
    worker.exit(time=2_000_000_000)
    parent.fork(12).sample(event, 0x1100)
    recording.write("perf.data")
    assert rows(db, "SELECT pid, tid, comm, dso FROM samples") == [
        (11, 11, "shell", "shell"), (11, 11, "tool", None), (11, 12, "tool", "tool"), (11, 12, "worker", "tool"),
        (10, 10, "shell", "later"), (12, 12, "shell", "later")]
    assert rows(db, "SELECT pid, comm, parent_tid, end_time FROM threads WHERE tid = 12") == [
        (11, "worker", 11, 2_000_000_000), (12, "shell", 10, None)]
    assert one(db, "SELECT count(*) FROM mappings WHERE pid = 10 AND start_address = 0x1000 AND executable") == 2


def test_overlapping_mappings_in_any_file_order(db):
    generator = random.Random(1)
    recording = Recording()
    event = recording.event()
    thread = recording.process("demo", time=1)
    pages, actions, expected = {}, [], []
    for time in range(10, 4000):
        page = generator.randrange(1, 200)
        if generator.random() < 0.1:
            size = generator.choice([1, 1, 2, 5, 60])
            pages |= dict.fromkeys(range(page, page + size), f"file{time}")
            actions.append((thread.mmap, (page << 16, size << 16, f"/lib/file{time}"), time))
        else:
            actions.append((thread.sample, (event, (page << 16) + generator.choice([0, 0xffff])), time))
            expected.append(pages.get(page))
    generator.shuffle(actions)
    for action, arguments, time in actions:
        action(*arguments, time=time)
    recording.write("perf.data")
    assert rows(db, "SELECT dso FROM samples ORDER BY time") == expected


def test_without_times_the_order_of_the_file_counts(db):
    recording = Recording()
    event = recording.event("cycles", Field.IP | Field.TID, flags=())
    thread = recording.process("demo")
    for name in "first", "second":
        thread.mmap(0x1000, 0x1000, f"/lib/{name}", version=1)
        thread.sample(event, 0x1000)
    recording.write("perf.data")
    assert rows(db, "SELECT dso FROM samples") == ["first", "second"]


def test_guests_and_the_hypervisor_do_not_use_the_hosts_mappings(db, tmp_path):
    recording = Recording()
    event = recording.event()
    recording.map_kernel(0xffffffff81000000, 0x100000)
    thread = recording.process("qemu")
    thread.mmap(0x1000, 0x1000, "/bin/qemu")
    thread.sample(event, 0x1000, mode="guest-user")
    thread.sample(event, 0x1000, mode="hypervisor")
    thread.sample(event, 0xffffffff81000010, mode="guest-kernel")
    recording.write("perf.data")
    (tmp_path / "host").write_text("ffffffff81000000 T _text\n")
    (tmp_path / "guest").write_text("ffffffff81000000 T in_guest\n")
    db.execute("SELECT dtprof_defaults('kallsyms=host', 'guest_kallsyms=guest')")
    assert rows(db, "SELECT mode, dso, symbol FROM samples") == [
        ("guest-user", None, None), ("hypervisor", None, None), ("guest-kernel", "[guest.kernel.kallsyms]", "in_guest")]


@pytest.mark.parametrize("path, first_page, expected", [
    ("/data/file", 0, None), ("/data/file", 3, None), ("//anon", 0, None), ("//anon", 3, "counter")])
def test_a_variable_is_gone_once_something_else_is_mapped_over_its_library(db, tmp_path, path, first_page, expected):
    """Anonymous memory that starts within a library is its .bss."""
    source = "long counter[4096]; long get(void) { return counter[0]; }"
    library = build(tmp_path / "lib.so", source, "-shared", "-fPIC")
    recording = Recording()
    event = recording.event("page-faults", MEMORY)
    thread = recording.process("demo")
    elf = thread.load(library)
    address = elf["counter"] + 8 * 4000
    thread.sample(event, 0x1000, address=address)
    thread.mmap(elf.bias + first_page * 4096, 1 << 20, path, protection="rw-")
    thread.sample(event, 0x1000, address=address)
    recording.write("perf.data")
    assert rows(db, "SELECT data_symbol FROM samples") == ["counter", expected]


def test_losses_add_up(db):
    recording = Recording()
    recording.event()
    thread = recording.process("p")
    thread.lost(3)
    thread.lost(4)
    recording.write("perf.data")
    assert rows(db, "SELECT count FROM problems WHERE kind = 'lost samples'") == [7]


@pytest.mark.parametrize("seed", range(3))
def test_forks_inherit_what_was_mapped_by_then(db, seed):
    """Long chains with branches off them, where parents go on mapping after they fork."""
    generator = random.Random(seed)
    recording = Recording()
    event = recording.event()
    processes, expected = [(recording.process("demo"), {})], []
    for step in range(3000):
        thread, pages = generator.choice(processes[-2:] if generator.random() < 0.8 else processes)
        page, action = generator.randrange(1, 400), generator.random()
        if action < 0.06:
            processes.append((thread.fork(1000 + step), dict(pages)))
        elif action < 0.2:
            size = generator.choice([1, 2, 5, 30])
            pages |= dict.fromkeys(range(page, page + size), f"file{step}")
            thread.mmap(page << 16, size << 16, f"/lib/file{step}")
        else:
            thread.sample(event, (page << 16) + generator.choice([0, 0xffff]))
            expected.append(pages.get(page))
    recording.write("perf.data")
    assert rows(db, "SELECT dso FROM samples") == expected
