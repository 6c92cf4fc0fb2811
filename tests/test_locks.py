"""Waits for the kernel's locks and for futexes; allocations; and the names and words in a tracepoint's fields."""
import json
import lzma
import platform
import sqlite3
from pathlib import Path

import pytest

from support.database import BUILD, one, open_recording, rows
from support.events import CONTEXT_KERNEL, CONTEXT_USER
from support.kernel_events import FORMATS, KERNEL, MUTEX, READ, SPIN, WRITE, KernelEvents
from support.tools import build
from test_damage import damage_recordings
from test_hosting import host

LOCKS = "lock:contention_begin", "lock:contention_end"
FUTEXES = "syscalls:sys_enter_futex", "syscalls:sys_exit_futex"
SYMBOLS = {name: KERNEL + 0x1000 * n for n, name in enumerate("""_text rwsem_down_write_slowpath down_write
    __mutex_lock.constprop.0 download fill _etext table_mutex _end""".split())}
HEAP = 0xffff888000001000
PRIVATE, WAIT, WAKE, LOCK_PI, WAIT_BITSET = 128, 0, 1, 6, 9
REPORT = "SELECT kind, waits, wait_time, max_wait, unmeasured FROM report_locks"


def kernel_with(*names, **options):
    kernel = KernelEvents(*names, stacks=True, **options)
    kernel.recording.map_kernel(KERNEL, SYMBOLS["_etext"] - KERNEL)
    return kernel, kernel.process("demo", 10)


def ask(db, kernel, query):
    Path("kallsyms").write_text("".join(f"{address:x} {'d' if name == 'table_mutex' else 'T'} {name}\n"
                                        for name, address in SYMBOLS.items()))
    open_recording(db, kernel.recording.write("perf.data"), kallsyms="kallsyms")
    return rows(db, query)


def stack(*functions):
    return [CONTEXT_KERNEL, *[SYMBOLS[name] + 8 for name in functions]]


@pytest.mark.parametrize("machine", ["x86_64", "ppc64"])
def test_a_lock_has_its_kind_its_caller_and_a_global_s_name(db, machine):
    kernel, thread = kernel_with(*LOCKS, machine=machine)
    for start, lock in (100, HEAP), (200, HEAP + 64):
        kernel.begin(start, 0, thread, lock, WRITE, stack=stack("rwsem_down_write_slowpath", "down_write", "download"))
        kernel.end(start + start // 10, 1, thread, lock)
    kernel.begin(1000, 0, thread, SYMBOLS["table_mutex"], MUTEX | SPIN, stack=stack("__mutex_lock.constprop.0", "fill"))
    kernel.end(1500, 0, thread, SYMBOLS["table_mutex"])
    assert ask(db, kernel, "SELECT * FROM report_locks") == [
        ("table_mutex", "mutex", "fill", 1, 500, 500, 0, 1, hex(SYMBOLS["table_mutex"])),
        (None, "rwsem:W", "download", 2, 30, 20, 0, 2, None)]


def test_a_mutex_that_spins_and_sleeps_is_one_wait_and_waits_nest(db):
    kernel, thread = kernel_with(*LOCKS)
    kernel.begin(100, 0, thread, HEAP, MUTEX | SPIN)
    kernel.begin(110, 0, thread, HEAP + 8, SPIN)
    kernel.end(113, 0, thread, HEAP + 8)
    kernel.begin(120, 0, thread, HEAP, MUTEX)
    kernel.begin(800, 1, thread, HEAP, MUTEX | SPIN)
    kernel.end(900, 1, thread, HEAP)
    # A semaphore begins with its spinlock.
    kernel.begin(1000, 0, thread, HEAP + 64, 0)
    kernel.begin(1050, 0, thread, HEAP + 64, SPIN)
    kernel.end(1052, 0, thread, HEAP + 64)
    kernel.end(1060, 0, thread, HEAP + 64)
    assert ask(db, kernel, REPORT) == [("mutex", 1, 800, 800, 0), ("semaphore", 1, 60, 60, 0), ("spinlock", 2, 5, 3, 0)]


def test_a_mutex_s_wait_that_began_before_the_recording_has_no_length(db):
    """Its later turns of spinning look like a first, except for where in the kernel they are."""
    kernel, thread = kernel_with(*LOCKS)
    first, sleep, again = (KERNEL + offset for offset in (16, 32, 48))
    kernel.begin(100, 0, thread, HEAP, MUTEX | SPIN, ip=again)
    kernel.end(101, 0, thread, HEAP)
    kernel.begin(200, 0, thread, HEAP, MUTEX | SPIN, ip=first)
    kernel.begin(210, 0, thread, HEAP, MUTEX, ip=sleep)
    kernel.begin(290, 0, thread, HEAP, MUTEX | SPIN, ip=again)
    kernel.end(300, 0, thread, HEAP)
    assert ask(db, kernel, REPORT) == [("mutex", 1, 100, 100, 1)]


def test_each_cpu_s_idle_thread_waits_on_its_own(db):
    kernel, _ = kernel_with(*LOCKS)
    kernel.begin(100, 0, kernel.idle, HEAP, SPIN)
    kernel.end(130, 0, kernel.idle, HEAP)
    kernel.begin(110, 1, kernel.idle, HEAP, SPIN)
    kernel.end(150, 1, kernel.idle, HEAP)
    assert ask(db, kernel, REPORT) == [("spinlock", 2, 70, 40, 0)]


def test_a_wait_whose_ends_are_not_certain_has_no_length(db):
    kernel, thread = kernel_with(*LOCKS)
    other = kernel.process("other", 20)
    kernel.end(50, 0, thread, HEAP)
    kernel.begin(100, 0, thread, HEAP, READ)  # its end is missing
    kernel.begin(200, 0, thread, HEAP, READ)
    kernel.end(207, 0, thread, HEAP)
    kernel.begin(300, 0, other, HEAP, READ)  # and so is this one's, before the tid is reused
    kernel.end(500, 0, thread.fork(20, time=400), HEAP)
    kernel.begin(600, 1, other, HEAP + 64, MUTEX | SPIN)
    kernel.end(601, 1, other, HEAP + 64)
    kernel.begin(700, 0, thread, HEAP, READ)  # it may have ended and begun again on CPU 1
    kernel.begin(710, 0, thread, HEAP + 8, SPIN)  # but a spinlock's waiter stays where it is
    kernel.end(714, 0, thread, HEAP + 8)
    kernel.end(800, 0, thread, HEAP)
    thread.lost(4, time=900, cpu=1)
    kernel.begin(1000, 1, other, HEAP + 64, MUTEX)  # it began to spin in the loss
    kernel.end(1100, 1, other, HEAP + 64)
    kernel.begin(1200, 0, thread, HEAP, READ)
    assert ask(db, kernel, REPORT) == [("rwsem:R", 1, 7, 7, 4), ("spinlock", 1, 4, 4, 0), ("mutex", 1, 1, 1, 1)]


def test_past_the_limit_of_locks_waits_lose_only_their_address(db):
    kernel, thread = kernel_with(*LOCKS)
    for number in range(65536 + 10):
        kernel.begin(10 * number + 10, 0, thread, HEAP + 8 * number, SPIN)
        kernel.end(10 * number + 13, 0, thread, HEAP + 8 * number)
    assert ask(db, kernel, "SELECT waits, wait_time, locks FROM report_locks") == [(65546, 3 * 65546, None)]
    assert one(db, "SELECT count(*), max(waits) FROM lock_counts") == (65537, 10)


def test_futexes(db, tmp_path):
    source = """int guard, ready;
                void pthread_mutex_lock(void) {} void pthread_cond_wait(void) {} void work(void) {} int main(void) {}"""
    kernel, thread = kernel_with(*FUTEXES)
    program = thread.load(build(tmp_path / "demo", source, "-O0"), time=2)
    worker = thread.spawn(11, time=3)

    def inside(function):
        return [CONTEXT_USER, program[function], program["work"] + 4]

    kernel.futex(100, 400, worker, program["guard"], WAIT | PRIVATE, stack=inside("pthread_mutex_lock"))
    kernel.futex(500, 510, worker, program["guard"], WAIT | PRIVATE, result=-11, stack=inside("pthread_mutex_lock"))
    kernel.futex(600, 690, worker, program["guard"], WAKE | PRIVATE)
    kernel.futex(700, 720, worker, 0x7000_0000, LOCK_PI | PRIVATE, stack=inside("pthread_mutex_lock"))
    kernel.futex(1000, 5000, worker, program["ready"], WAIT_BITSET | PRIVATE, stack=inside("pthread_cond_wait"))
    kernel.futex(10, 9000, thread, 0x7000_1000, WAIT_BITSET | 256, value=11, stack=[CONTEXT_USER, program["main"]])
    assert ask(db, kernel, "SELECT owner, kind, caller, waits, wait_time FROM report_locks") == [
        ("guard", "futex", "work", 1, 300), (None, "futex:pi", "work", 1, 20),
        (None, "futex:join", "main", 1, 8990), ("ready", "futex:condition", "work", 1, 4000)]


def test_the_caller_that_a_chain_of_frame_pointers_skips(db, tmp_path):
    source = """void pthread_mutex_lock(void) {} void deposit(void) { pthread_mutex_lock(); }
                int main(void) { deposit(); __asm__(".globl after; after:"); }"""
    kernel, thread = kernel_with(*FUTEXES)
    program = thread.load(build(tmp_path / "demo", source, "-O0"), time=2)
    chain = [CONTEXT_USER, program["pthread_mutex_lock"], program["after"]]
    kernel.futex(100, 400, thread, 0x7000_0000, WAIT | PRIVATE, stack=chain)
    assert ask(db, kernel, "SELECT caller FROM report_locks") == ["deposit"]


def test_a_futex_s_owner_is_the_member_that_was_locked(db, tmp_path):
    source = """#include <sys/types.h>
                struct Account { long balance; pthread_mutex_t guard; };
                #define APART __attribute__((noipa))
                APART void pthread_mutex_lock(void *lock) {}
                APART void deposit(struct Account *account) { pthread_mutex_lock(&account->guard); account->balance++; }
                int main(void) {}"""
    kernel, thread = kernel_with(*FUTEXES)
    program = thread.load(build(tmp_path / "demo", source), time=2)
    open_recording(db, tmp_path / "demo")
    after_call = one(db, """SELECT address + size FROM instructions
                            WHERE symbol = 'deposit' AND mnemonic IN ('call', 'bl')""")
    kernel.recording.machine = platform.machine()
    chain = [*stack("fill"), CONTEXT_USER, program["pthread_mutex_lock"], program.bias + after_call]
    kernel.futex(100, 400, thread, 0x7000_0000, WAIT | PRIVATE, stack=chain)
    assert ask(db, kernel, "SELECT owner, caller FROM report_locks") == [("Account.guard", "deposit")]


def test_no_contention_is_an_empty_report_and_no_events_an_error(db):
    assert ask(db, kernel_with(*LOCKS)[0], "SELECT * FROM report_locks") == []
    assert ask(db, kernel_with("kmem:kmalloc")[0], "SELECT * FROM report_allocations") == []
    for kernel, _ in kernel_with(LOCKS[0]), kernel_with(*LOCKS, frequency=99):
        with pytest.raises(sqlite3.OperationalError, match="perf record -g -e lock:contention_begin"):
            ask(db, kernel, "SELECT * FROM report_locks")
    with pytest.raises(sqlite3.OperationalError, match="perf kmem record"):
        rows(db, "SELECT * FROM report_allocations")


def test_allocations_by_call_site(db):
    kernel, thread = kernel_with("kmem:kmalloc", "kmem:kmalloc_node", "kmem:kfree")
    site, last = SYMBOLS["download"] + 0x20, SYMBOLS["fill"]
    kernel.fire("kmem:kmalloc", 10, 0, thread, site, HEAP, 40, 64, 0xcc0, -1)
    kernel.fire("kmem:kmalloc_node", 20, 0, thread, site, HEAP, 56, 64, 0xcc0, 0)
    kernel.fire("kmem:kmalloc", 30, 0, thread, site, 0, 9000, 16384, 0xcc0, -1)
    kernel.fire("kmem:kfree", 40, 0, thread, site, HEAP)
    kernel.fire("kmem:kmalloc", 50, 0, thread, last, HEAP, 8, 8, 0x140, -1)
    assert ask(db, kernel, "SELECT * FROM report_allocations") == [
        ("download", 0x20, "[kernel.kallsyms]", 2, 96, 128, 25, 1, "GFP_KERNEL", hex(site)),
        ("download", 0x1000, "[kernel.kallsyms]", 1, 8, 8, 0, 0, "__GFP_IO|__GFP_ZERO", hex(last))]


def test_symbol_at(db, tmp_path):
    kernel, thread = kernel_with("kmem:kfree")
    program = thread.load(build(tmp_path / "demo", "long totals[4]; int main(void) {}"), time=2)
    for pointer in SYMBOLS["table_mutex"], HEAP, program["totals"] + 8, 0x7000_0000:
        kernel.fire("kmem:kfree", 10, 0, thread, SYMBOLS["fill"] + 0x1c, pointer)
    query = "SELECT symbol_at(payload ->> 'call_site'), symbol_at(payload ->> 'ptr', pid, time) FROM samples"
    assert ask(db, kernel, query) == [("fill+0x1c", name) for name in ("table_mutex", None, "totals+0x8", None)]
    assert one(db, "SELECT symbol_at(?1, 10), symbol_at(?1), symbol_at(?1, 11), symbol_at(NULL), symbol_at('x')",
               program["main"]) == ("main", None, None, None, None)
    with pytest.raises(sqlite3.OperationalError, match="missing.data"):
        one(db, "SELECT symbol_at(1, NULL, NULL, 'missing.data')")


@pytest.mark.parametrize("print_format, flags, words", [
    (None, MUTEX | SPIN, "SPIN|MUTEX"),
    (None, 0x102, "READ|0x100"),
    ('"%s", __print_symbolic(REC->flags, { 1, "ONE" }, { LEFT_AS_ENUM, "LOST" }, { 1 + 2, "THREE" })', 3, "THREE"),
    ('"%s", __print_symbolic(REC->flags & 0xf, { (LEFT) | 4, "LOST" }, { 1, "ONE" })', 0x14, "0x4"),
    ('"%s", REC->flags ? __print_flags(REC->flags, ",", { 7 & ~(3 - 1), "FIVE" }) : "none"', 5, "FIVE"),
    ('"%s", REC->flags ? __print_flags(REC->flags, ",", { 1, "ONE" }) : "none"', 0, "none"),
    ('"%s", __print_flags(REC->flags >> 1, "|", { 1, "SHIFTED" })', 1, None),
    ('"%s", __print_flags(REC->flags, "|", { ' + "(" * 20000, 1, None),
    ('"%s", __print_flags(REC->flags, "|", { 1, "cut', 1, None),
], ids=range(9))
def test_flags_have_the_words_of_their_format(db, print_format, flags, words):
    kernel, thread = kernel_with(*LOCKS, print_formats={LOCKS[0]: print_format} if print_format else None)
    kernel.begin(10, 0, thread, 64, flags)
    expected = {"lock_addr": 64, "flags": flags} | ({"flags_text": words} if words else {})
    assert [json.loads(payload) for payload in ask(db, kernel, "SELECT payload FROM samples")] == [expected]


def write_every_event(path):
    kernel, thread = kernel_with(*FORMATS)
    other = thread.spawn(11, time=2)
    kernel.record_on(-1)
    for time in range(100, 1000, 100):
        kernel.begin(time, 0, thread, HEAP, MUTEX | SPIN, stack=stack("down_write", "fill"))
        kernel.switch(time + 1, 0, thread, other, stack=stack("fill"))
        kernel.futex(time + 2, time + 3, other, 0x7000_0000, WAIT, value=10)
        kernel.wake(time + 4, 0, other, 10)
        kernel.switch(time + 5, 0, other, thread)
        thread.switch(False, time=time + 6)
        kernel.end(time + 7, 0, thread, HEAP)
        kernel.fire("kmem:kmalloc", time + 8, 0, thread, SYMBOLS["fill"], HEAP, 40, 64, 0xcc0, -1)
    thread.lost(1, time=2000)
    return kernel.recording.write(path)


def test_damaged_recordings(tmp_path):
    damage_recordings(tmp_path, [write_every_event(tmp_path / "perf.data")])


def test_each_allocation_may_fail(tmp_path):
    query = "".join(f"SELECT * FROM {name}_counts;" for name in ("off_cpu", "latency", "lock", "allocation"))
    query += "SELECT symbol_at(payload ->> 'call_site') FROM samples WHERE time < 110"
    recording = write_every_event(tmp_path / "perf.data")
    assert int(host("allocations", recording, query, BUILD / "tests/failing/dtprof.so")) > 30


def test_a_real_kernel_s_contentions_are_perf_s(db, corpus):
    """From `perf lock contention`, with and without -l."""
    Path("kallsyms").write_bytes(lzma.decompress((corpus / "x86_64-kernel/locks.kallsyms.xz").read_bytes()))
    open_recording(db, corpus / "x86_64-kernel/locks.data", kallsyms="kallsyms")
    assert one(db, "SELECT sum(waits), round(sum(wait_time) / 1e9, 1) FROM report_locks") == (106, 6.6)
    assert one(db, "SELECT kind, caller, waits, max_wait / 10000 FROM report_locks LIMIT 1") == (
        "rwsem:W", "__vm_munmap", 31, 34740)
    assert one(db, "SELECT wait_time / 10000 FROM report_locks WHERE owner = 'jump_label_mutex'") == 6842
