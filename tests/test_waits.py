"""Time off the CPU, and waits for a CPU."""
import random
import sqlite3
from collections import Counter

import pytest

from support.database import one, open_recording, rows
from support.events import BASIC, CONTEXT_USER, Field
from support.kernel_events import HARD_INTERRUPT, IDLE, PREEMPTED, UNINTERRUPTIBLE, ZOMBIE, KernelEvents
from support.recording import Recording
from support.tools import build

SCHEDULER = "sched:sched_switch", "sched:sched_waking"
OFF_CPU = "SELECT tid, state, waits, wait_time, unmeasured FROM report_off_cpu"
LATENCY = "SELECT tid, waits, wait_time, max_wait, unmeasured FROM report_sched_latency"


def scheduler(*names, **options):
    kernel = KernelEvents(*(names or SCHEDULER), **options)
    return kernel, kernel.process("first", 10), kernel.process("second", 20)


def ask(db, kernel, query):
    open_recording(db, kernel.recording.write("perf.data"))
    return rows(db, query)


@pytest.mark.parametrize("machine", ["x86_64", "ppc64"])
def test_a_wait_has_its_state_its_waker_and_its_runnable_part(db, machine):
    kernel, first, second = scheduler(machine=machine)
    kernel.switch(100, 0, first, second, UNINTERRUPTIBLE)
    kernel.wake(700, 0, second, 10)
    kernel.wake(750, 0, second, 10)
    kernel.switch(1000, 0, second, first, PREEMPTED)
    kernel.wake(1100, 0, first, 20)
    kernel.switch(1200, 0, first, second)
    kernel.wake(1210, 0, second, 10, context=HARD_INTERRUPT)
    kernel.switch(1250, 1, kernel.idle, first)
    assert ask(db, kernel, "SELECT comm, state, wait_time, waker, waker_tid FROM report_off_cpu") == [
        ("first", "D", 900, "second", 20), ("second", "R", 200, None, None), ("first", "S", 50, "[interrupt]", None)]
    assert rows(db, LATENCY) == [(10, 2, 340, 300, 0), (20, 1, 200, 200, 0)]
    assert rows(db, "SELECT mean_wait, max_wait_start FROM report_sched_latency") == [(170, 700), (200, 1000)]


def test_a_stack_with_several_wakers_is_one_row_and_draws_a_flame_graph(db, tmp_path):
    kernel, first, second = scheduler(stacks=True)
    third = kernel.process("third", 30)
    source = "void nap(void) {} void rest(void) {} int main(void) { nap(); rest(); }"
    program = first.load(build(tmp_path / "demo", source, "-O0"), time=2)
    waits = (100, 300, second, "nap"), (1000, 100, third, "nap"), (2000, 5, third, "rest")
    for start, length, waker, function in waits:
        kernel.switch(start, 0, first, kernel.idle, stack=[CONTEXT_USER, program[function], program["main"] + 8])
        kernel.wake(start + 1, 1, waker, 10)
        kernel.switch(start + length, 0, kernel.idle, first)
    assert ask(db, kernel, "SELECT folded, caller, waits, max_wait, waker, waker_percent FROM report_off_cpu") == [
        ("first;main;nap", "nap", 2, 300, "second", 75), ("first;main;rest", "rest", 1, 5, "third", 100)]
    assert "nap" in one(db, "SELECT flame_graph(folded, wait_time) FROM report_off_cpu")
    first_stack = one(db, "SELECT stack_id FROM report_off_cpu LIMIT 1")
    assert rows(db, "SELECT symbol FROM frames WHERE stack_id = ?", first_stack) == ["nap", "main"]


@pytest.mark.parametrize("threads", [1, 4])
def test_threads_that_decode_find_the_same_stacks(db, tmp_path, threads):
    """Each chain ends in other junk."""
    kernel, first, _ = scheduler(stacks=True)
    source = "void nap(void) {} void rest(void) {} int main(void) { nap(); rest(); }"
    program = first.load(build(tmp_path / "demo", source, "-O0"), time=2)
    choices, expected = random.Random(1), Counter()
    for start in range(100, 2_000_000, 100):
        function, length = choices.choice(["nap", "rest"]), choices.randrange(1, 90)
        stack = [CONTEXT_USER, program[function], program["main"] + 8, choices.randrange(1, 4096)]
        kernel.switch(start, 0, first, kernel.idle, stack=stack)
        kernel.switch(start + length, 0, kernel.idle, first)
        expected[f"first;main;{function}"] += length
    open_recording(db, kernel.recording.write("perf.data"), threads=threads)
    assert dict(rows(db, "SELECT folded, wait_time FROM report_off_cpu")) == expected


def test_idle_kernel_threads_come_last(db):
    kernel, first, second = scheduler()
    kernel.switch(100, 0, first, second, IDLE)
    kernel.switch(900, 0, second, first)
    kernel.switch(910, 1, kernel.idle, second)
    assert ask(db, kernel, OFF_CPU) == [(20, "S", 1, 10, 0), (10, "I", 1, 800, 0)]


def test_an_old_kernel_has_other_state_bits_and_only_sched_wakeup(db):
    states = ('"%s", REC->prev_state & (1024-1) ? __print_flags(REC->prev_state & (1024-1), "|", { 1, "S"} , '
              '{ 2, "D" }, { 16, "Z" }, { 32, "X" }, { 64, "x" }, { 128, "K" }, { 256, "W" }) : "R"')
    kernel, first, second = scheduler("sched:sched_switch", "sched:sched_wakeup",
                                      print_formats={"sched:sched_switch": states})
    kernel.switch(100, 0, first, second, 130)
    kernel.wake(150, 0, second, 10, "sched:sched_wakeup", context=HARD_INTERRUPT)
    kernel.switch(200, 0, second, first, 1024)
    kernel.switch(230, 0, first, second, 64)
    assert ask(db, kernel, OFF_CPU) == [(10, "D|K", 1, 100, 0), (20, "R", 1, 30, 0)]
    assert rows(db, "SELECT waker FROM report_off_cpu") == [None, None]
    assert rows(db, LATENCY) == [(10, 1, 50, 50, 0), (20, 1, 30, 30, 0)]


def test_a_wait_without_both_ends_has_no_length(db):
    kernel, first, second = scheduler()
    kernel.switch(100, 0, kernel.idle, first)
    kernel.switch(200, 0, first, kernel.idle)
    kernel.switch(500, 0, first, kernel.idle)
    kernel.switch(520, 0, kernel.idle, first)
    kernel.switch(600, 0, first, second)
    assert ask(db, kernel, OFF_CPU) == [(10, "S", 1, 20, 2)]


def test_a_thread_that_is_not_followed_has_no_latency(db):
    """A recording of one process also names those that it wakes and makes way for."""
    kernel, first, second = scheduler()
    kernel.wake(100, 0, first, 20)
    kernel.wake(150, 0, second, 10)
    kernel.switch(170, 0, kernel.idle, first)
    kernel.switch(9000, 0, first, second)
    assert ask(db, kernel, LATENCY) == [(10, 1, 20, 20, 0)]


@pytest.mark.parametrize("shows_exit", [True, False])
def test_a_reused_tid_is_another_thread(db, shows_exit):
    kernel, first, second = scheduler()
    kernel.switch(100, 0, first, second, PREEMPTED)
    kernel.switch(130, 1, kernel.idle, first)
    kernel.switch(200, 1, first, kernel.idle, ZOMBIE if shows_exit else PREEMPTED)
    again = second.fork(10, time=5000)
    kernel.switch(5100, 1, kernel.idle, again)
    kernel.switch(5200, 1, again, kernel.idle, PREEMPTED)
    kernel.switch(5207, 1, kernel.idle, again)
    assert ask(db, kernel, "SELECT comm, wait_time, unmeasured FROM report_off_cpu") == [
        ("first", 30, 0 if shows_exit else 1), ("second", 7, 0)]
    assert rows(db, "SELECT comm, tid, wait_time FROM report_sched_latency") == [("first", 10, 30), ("second", 10, 7)]


@pytest.mark.parametrize("notice", ["lost", "total"])
def test_a_wait_across_lost_records_is_not_measured(db, notice):
    """CPU 1 loses what follows 300, and says so only long afterwards, or not at all."""
    kernel, first, second = scheduler()
    kernel.record_on(1, 0, 2, 3)
    kernel.recording.features[7] = kernel.recording.pack("II", 1, 1)
    kernel.switch(100, 0, first, kernel.idle)
    kernel.switch(110, 0, kernel.idle, first)
    kernel.switch(300, 1, kernel.idle, second)
    kernel.switch(400, 0, first, kernel.idle)
    kernel.switch(900, 0, kernel.idle, first)
    kernel.switch(2100, 0, first, kernel.idle)
    kernel.switch(2103, 0, kernel.idle, first)
    if notice == "lost":
        second.lost(2, time=2000, cpu=1)
    second.lost_samples(2, time=0, cpu=0)
    assert ask(db, kernel, OFF_CPU) == [(10, "S", 2, 13, 1) if notice == "lost" else (10, "S", 1, 10, 2)]


@pytest.mark.parametrize("fault", ["some CPUs", "frequency", "period", "no events"])
@pytest.mark.parametrize("report", ["report_off_cpu", "report_sched_latency"])
def test_a_recording_that_cannot_show_waits_says_how_to_record(db, report, fault):
    options = {"frequency": {"frequency": 99}, "period": {"period": 10, "fields": BASIC & ~Field.PERIOD}}
    kernel, first, second = scheduler(**options.get(fault, {}))
    if fault == "some CPUs":
        kernel.record_on(0)
    if fault != "no events":
        kernel.switch(100, 0, first, second, PREEMPTED)
        kernel.switch(200, 0, second, first)
    with pytest.raises(sqlite3.OperationalError, match="perf record .*sched:sched_switch"):
        ask(db, kernel, f"SELECT * FROM {report}")


def test_switch_records_alone(db):
    recording = Recording()
    recording.event("dummy")
    thread = recording.process("demo", 10, time=1)
    for start, length, preempted in (100, 50, False), (200, 7, True):
        thread.switch(True, preempted=preempted, time=start)
        thread.switch(False, time=start + length, cpu=1)
    thread.exit(time=300)
    thread.switch(True, time=310)
    open_recording(db, recording.write("perf.data"))
    assert rows(db, OFF_CPU) == [(10, None, 1, 50, 0), (10, "R", 1, 7, 0)]
    assert rows(db, LATENCY) == [(10, 1, 7, 7, 1)]


def test_samples_of_context_switches_give_switch_records_their_stacks(db):
    recording = Recording()
    event = recording.event("context-switches", BASIC | Field.CALLCHAIN)
    thread = recording.process("demo", 10, time=1)
    for start, address in (100, 0x5000), (200, 0x6000), (300, 0x6000):
        thread.sample(event, address, callchain=[CONTEXT_USER, address], time=start)
        thread.switch(True, preempted=True, time=start + 1)
        thread.switch(False, time=start + 10)
    open_recording(db, recording.write("perf.data"))
    assert rows(db, "SELECT state, ip, wait_time FROM off_cpu_counts JOIN frames USING (stack_id) ORDER BY ip") == [
        ("R", 0x5000, 10), ("R", 0x6000, 20)]
    assert rows(db, LATENCY) == [(10, 3, 30, 10, 0)]


@pytest.mark.parametrize("host_offset", [0, 10])
def test_a_switch_that_is_told_twice_counts_once_in_any_namespace(db, host_offset):
    kernel, first, second = scheduler()
    for start in 100, 1000:
        kernel.switch(start, 0, first, kernel.idle, UNINTERRUPTIBLE, host_offset)
        first.switch(True, time=start + 1)
        kernel.wake(start + 40, 1, second, 10 + host_offset)
        first.switch(False, time=start + 50)
    assert ask(db, kernel, OFF_CPU) == [(10, "D", 2, 100, 0)]
    assert rows(db, LATENCY) == [(10, 2, 20, 10, 0)]


def test_the_totals_of_perf_s_own_off_cpu_have_no_count(db):
    recording = Recording()
    event = recording.event("offcpu-time", BASIC | Field.CALLCHAIN)
    thread = recording.process("demo", 10)
    thread.sample(event, 0x5000, period=70, callchain=[CONTEXT_USER, 0x5000])
    thread.sample(event, 0x6000, period=900, callchain=[CONTEXT_USER, 0x6000], time=0xffffffff00000000)
    open_recording(db, recording.write("perf.data"))
    assert rows(db, "SELECT comm, wait_time, waits, max_wait FROM off_cpu_counts") == [
        ("demo", 70, 1, 70), ("demo", 900, None, None)]
    assert rows(db, "SELECT wait_time, waits, max_wait FROM report_off_cpu") == [(970, None, None)]


@pytest.mark.parametrize("form, threads", [("file", 1), ("file", 3), ("directory", 2), ("compressed", 2)])
def test_cpus_whose_records_are_far_apart_in_the_file(db, form, threads):
    """Threads move between CPUs, whose buffers are emptied in turn, and that of CPU 3 only at the end."""
    choices = random.Random(1)
    kernel = KernelEvents("sched:sched_switch")
    waiting = [kernel.process("demo", tid) for tid in range(10, 17)]
    running = [waiting.pop() for _ in range(4)]
    stopped, expected, buffers = {}, Counter(), [[], [], [], []]
    for time in range(10, 400_000, 10):
        cpu = choices.choice([0, 0, 1, 1, 2, 2, 3])
        stopping, starting = running[cpu], waiting.pop(choices.randrange(3))
        buffers[cpu].append((time, cpu, stopping, starting, PREEMPTED))
        expected[starting.tid] += time - stopped.get(starting.tid, time)
        stopped[stopping.tid], running[cpu] = time, starting
        waiting.append(stopping)
        for buffer in buffers[:3] if time % 100_000 == 0 else buffers if time == 399_990 else []:
            for switch in buffer:
                kernel.switch(*switch)
            buffer.clear()
    path = kernel.recording.write("perf.data", *{"compressed": ("file", 2)}.get(form, (form,)))
    open_recording(db, path, threads=threads)
    assert dict(rows(db, "SELECT tid, wait_time FROM report_sched_latency")) == expected
    assert dict(rows(db, "SELECT tid, wait_time FROM report_off_cpu")) == expected


def test_a_real_kernel_s_latencies_are_perf_s(db, corpus):
    """From `perf sched latency -p`, which also counts a wait of 0 for a thread that it first sees as it starts."""
    open_recording(db, corpus / "x86_64-kernel/locks.data")
    found = rows(db, """SELECT tid, waits, round(mean_wait / 1e6, 3), round(max_wait / 1e6, 3)
                        FROM report_sched_latency WHERE tid IN (18, 19, 28, 31) ORDER BY tid""")
    assert found == [(18, 82, 28.799, 100.74), (19, 226, 25.364, 165.432), (28, 75, 26.804, 132.91),
                     (31, 16, 67.956, 202.576)]
