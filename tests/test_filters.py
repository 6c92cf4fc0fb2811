"""The filters time, pid, tid, comm, cpu and event."""
import os
import random
import re
import sqlite3
from collections import Counter

import pytest

from support import small_traces
from support.database import DEMO, connect, one, open_recording, rows
from support.events import CONTEXT_USER
from support.kernel_events import MUTEX, PREEMPTED, SPIN, KernelEvents
from support.mixed import write_mixed
from support.recording import BASIC, MEMORY, Field, Read, Recording
from support.tools import needs_perf_record, run
from test_skid import PILE, compiled, x86  # noqa: F401

PERF = os.environ.get("PERF", "perf")
SECOND = 10 ** 9


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


def random_filters(db, choices):
    """Options, and the WHERE that they stand for."""
    options, terms = {}, []
    for key in choices.sample(["time", "pid", "tid", "comm", "cpu", "event"], choices.randint(1, 3)):
        present = rows(db, f"SELECT DISTINCT {key} FROM samples WHERE {key} IS NOT NULL")
        values = sorted(choices.choices(present, k=2))
        if key == "time":
            options[key] = ",".join(map(seconds, values))
            terms.append(f"time BETWEEN {values[0]} AND {values[1]}")
        else:
            options[key] = ",".join(map(str, values))
            terms.append(f"{key} IN {tuple(values)}")
    return options, " AND ".join(terms)


def summed(table, keys):
    return f"SELECT {keys}, sum(samples) FROM {table} GROUP BY {keys}", \
           f"SELECT {keys}, count(*) FROM samples WHERE {{where}} GROUP BY {keys}"


# A query under the filters, and one without them that must give the same rows.
AGREEMENTS = [
    ("SELECT * FROM samples", "SELECT * FROM samples WHERE {where}"),
    ("SELECT * FROM branches", "SELECT * FROM branches WHERE {where}"),
    ("SELECT event, dso, symbol, samples, period FROM report_symbols",
     "SELECT event, dso, symbol, count(*), sum(period) FROM samples WHERE {where} GROUP BY 1, 2, 3"),
    ("SELECT event, kind, addr_from, addr_to, sum(branches) FROM branch_counts GROUP BY 1, 2, 3, 4",
     "SELECT event, kind, addr_from, addr_to, count(*) FROM branches WHERE {where} GROUP BY 1, 2, 3, 4"),
    ("SELECT line_address, sum(loads) FROM cachelines GROUP BY 1",
     "SELECT line_address, count(*) FROM samples WHERE {where} AND line_address IS NOT NULL GROUP BY 1"),
    summed("sample_counts", "event, comm, dso, address, field, blamed_address"),
    summed("data_types", "event, type, field, type_reason"),
    summed("owner_counts", "event, comm, owner, owner_reason"),
    summed("stack_counts", "event, comm, stack_id"),
    summed("memory_counts", "event, dso, address, mem_level"),
    summed("report_threads", "event, pid, tid, comm"),
    summed("report_mem", "event, symbol, mem_level"),
]


def check_against_where(db, path, agreements, rounds):
    open_recording(db, path, binaries=DEMO)
    filtered = connect()
    choices = random.Random(1)
    kept = 0
    for _ in range(rounds):
        options, where = random_filters(db, choices)
        open_recording(filtered, path, binaries=DEMO, **options)
        kept += one(filtered, "SELECT count(*) FROM samples")
        for query, plain in agreements:
            assert Counter(rows(filtered, query)) == Counter(rows(db, plain.format(where=where))), (options, query)
    filtered.close()
    assert 0 < kept < rounds * one(db, "SELECT count(*) FROM samples")


def test_a_filter_is_the_same_as_where(db, tmp_path):
    check_against_where(db, write_mixed(tmp_path / "perf.data", 300), AGREEMENTS, 30)


def test_a_filter_is_the_same_as_where_in_spe_records(db):
    path = small_traces.spe_recording().write("perf.data")
    check_against_where(db, path, [AGREEMENTS[0], AGREEMENTS[2]], 20)


@pytest.mark.parametrize("form, threads", [("file", 1), ("file", 3), ("directory", 2), ("compressed", 2)])
def test_a_window_in_a_large_file_that_is_out_of_order(db, form, threads):
    """Its records are long, so that it has many parts which can be passed over."""
    choices = random.Random(1)
    recording = Recording()
    event = recording.event("cycles", BASIC | Field.RAW)
    thread = recording.process("demo", time=1)
    times = [SECOND + 1000 * n + choices.choice([0] * 200 + [900_000]) for n in range(4000)]
    for time in times:
        thread.sample(event, 0x10, time=time, raw=bytes(2004))
    path = recording.write("perf.data", *{"compressed": ["file", 1]}.get(form, [form]))
    for _ in range(12):
        start = choices.choice(times) - min(times)
        end = start + choices.choice([0, 5000, 2_500_000])
        open_recording(db, path, threads=threads, time=f"+{seconds(start)},+{seconds(end)}")
        expected = sorted(time for time in times if start <= time - min(times) <= end)
        assert rows(db, "SELECT time FROM samples ORDER BY 1") == expected
        assert one(db, "SELECT samples FROM report_symbols") == len(expected)
        assert one(db, "SELECT first_time, last_time FROM thread_counts") == (expected[0], expected[-1])


def write_times(*times):
    recording = Recording()
    event = recording.event()
    thread = recording.process("demo", time=1)
    for time in times:
        thread.sample(event, 0x10, time=time)
    return recording.write("perf.data")


@pytest.mark.parametrize("window, expected", [
    ("12,14", [12, 13, 14]), ("12.000000001,13.999999999", [13]), ("18.5,", [19, 20]), (",11", [10, 11]),
    ("19,0", [19, 20]), ("10,11 19.,20", [10, 11, 19, 20]), ("13,15 12,14", [12, 13, 14, 15]), ("+1.5,+3", [12, 13]),
    ("+9,", [19, 20]), (",+.5", [10]), ("+0,+0", [10]), ("20%-50%", [12, 13, 14]), ("20%", [10, 11]),
    ("20%/5", [18, 19, 20]), ("10%/1,10%/3", [10, 12]), ("0%-12.5%,90%-100%", [10, 11, 19, 20])])
def test_the_forms_of_time(db, window, expected):
    """The file has neither the earliest sample first, nor the latest last."""
    open_recording(db, write_times(*(n * SECOND for n in (15, 16, 20, 17, 18, 19, 10, 11, 12, 13, 14))), time=window)
    assert rows(db, "SELECT time / 1000000000 FROM samples ORDER BY 1") == expected


def test_a_late_time_is_exact(db):
    time = 1_800_000_000 * SECOND + 1
    open_recording(db, write_times(time - 1, time, time + 1), time="1800000000.000000001,1800000000.000000001")
    assert rows(db, "SELECT time FROM samples") == [time]


@pytest.mark.parametrize("option", [
    "time=5", "time=3,2", "time=1,2,3", "time=1.0000000001,", "time=1s,2s", "time=100,+2", "time=99999999999,",
    "time=-1,", "time=101%", "time=10%/11", "time=10%/0", "time=0%", "time=30%-20%", "pid=a", "pid=1,", "pid=1,,2",
    "pid=-1", "tid=4294967296", "cpu=3-1", "cpu=1-", "cpu=0x1", "comm="])
def test_a_filter_that_cannot_be_read(db, option):
    with pytest.raises(sqlite3.Error, match=f"bad option {re.escape(option)}: give"):
        one(db, "SELECT dtprof_defaults(?)", option)


@pytest.mark.parametrize("option, cause", [
    ("cpu=0", "record with --sample-cpu"), ("time=1,", "record with -T"), ("time=+1,", "record with -T"),
    ("comm=demo", "which thread"), ("event=cycles,cache", "no event named 'cache'; it has cycles$")])
def test_a_filter_on_what_was_not_recorded(db, option, cause):
    recording = Recording()
    event = recording.event("cycles", Field.IP)
    recording.process("demo").sample(event, 0x10)
    with pytest.raises(sqlite3.Error, match=f"perf.data: cannot filter by {re.escape(option)}: .*{cause}"):
        one(db, "SELECT dtprof_open(?, ?)", recording.write("perf.data"), option)


@pytest.mark.parametrize("names, expected", [
    ("cycles", [0]), ("cycles:u", [1]), ("instructions", [2, 3]), ("cpu/event=0x3c,umask=1/,cycles", [0, 4])])
def test_the_names_of_events(db, names, expected):
    recording = Recording()
    events = [recording.event(name) for name in (
        "cycles", "cycles:u", "cpu_core/instructions/", "cpu_atom/instructions/P", "cpu/event=0x3c,umask=1/")]
    thread = recording.process("demo")
    for number, event in enumerate(events):
        thread.sample(event, number)
    open_recording(db, recording.write("perf.data"), event=names)
    assert rows(db, "SELECT ip FROM samples") == expected


def test_filters_that_select_nothing_are_a_problem(db):
    path = write_times(SECOND, 3 * SECOND)
    query = "SELECT subject FROM problems WHERE kind = 'nothing selected'"
    open_recording(db, path, time="1.5,2", comm="demo")
    assert rows(db, query) == ["time=1.5,2 comm=demo"]
    open_recording(db, path, time="1.5,3", comm="demo")
    assert rows(db, query) == []


def test_defaults_hold_for_paths_and_a_later_filter_replaces_one(db):
    recording = Recording()
    event = recording.event()
    for pid in range(1, 9):
        recording.process("demo", pid).sample(event, cpu=pid % 2)
    recording.write("perf.data")
    one(db, "SELECT dtprof_defaults('pid=7, 2-4', 'cpu=1')")
    assert rows(db, "SELECT pid FROM samples('perf.data')") == [3, 7]
    open_recording(db, "perf.data", cpu=0)
    assert rows(db, "SELECT pid FROM samples") == [2, 4]
    assert one(db, "SELECT count(*) FROM symbols(?)", DEMO / "workload") > 0


def test_a_group_keeps_its_periods(db):
    recording = Recording()
    attributes = {"fields": BASIC | Field.READ, "read_format": Read.GROUP | Read.ID}
    leader, member = recording.event("cycles", **attributes), recording.event("instructions", **attributes)
    recording.group(leader, member)
    thread = recording.process("demo", time=1)
    for time, totals in enumerate([(100, 50), (300, 70), (400, 450)], 1):
        thread.sample(leader, 0x10, counters=totals, time=time * SECOND)
    open_recording(db, recording.write("perf.data"), time="3,", event="instructions")
    assert rows(db, "SELECT event, period FROM report_symbols") == [("instructions", 380)]


def test_skid_is_learned_from_the_samples_that_are_left_out(x86):  # noqa: F811
    scene = x86("cycles").sample("second_load", cpu=1).sample("the_return", PILE, cpu=0)
    assert scene.blame("second_load", cpu=1) == ("load", "first")


def test_two_addresses_stay_one_line_without_the_process_that_joins_them(db):
    """The uses of the page by 1 and by 3 are far apart, and each overlaps with that by 2."""
    recording = Recording()
    loads = recording.event("loads", MEMORY | Field.PHYS_ADDR)
    threads = {pid: recording.process("demo", pid) for pid in (1, 2, 3)}
    for pid in 2, 1, 3, 2:
        threads[pid].sample(loads, 0x400, address=pid << 12, physical_address=0x9000, data_src=0x142)
    open_recording(db, recording.write("perf.data"), pid="1,3")
    assert rows(db, "SELECT loads FROM cachelines") == [2]


def test_threads_and_switches(db):
    recording = Recording()
    recording.event()
    shell = recording.process("sh", 10, time=1)
    early, late = shell.fork(11, time=1 * SECOND), shell.fork(12, time=5 * SECOND)
    early.switch(False, time=1 * SECOND + 1, cpu=1)
    early.exec("cc1,plus", time=2 * SECOND)
    early.switch(True, time=2 * SECOND + 1, cpu=1)
    early.exit(time=3 * SECOND)
    late.switch(False, time=6 * SECOND, cpu=2)
    recording.write("perf.data")

    def selected(**options):
        open_recording(db, "perf.data", **options)
        return rows(db, "SELECT tid FROM threads WHERE tid"), rows(db, "SELECT time / 1000000000 FROM switches")
    assert selected(comm="cc1,plus") == ([11], [2])
    assert selected(comm="sh") == ([10, 11, 12], [1, 6])
    assert selected(time="4,") == ([10, 12], [6])
    assert selected(tid=12) == ([12], [6])
    assert selected(cpu=1, event="cycles") == ([10, 11, 12], [1, 2])


@pytest.mark.parametrize("options, off_cpu, latency", [
    ({}, [(10, 1, 6), (20, 1, 2)], [(10, 1, 3), (20, 1, 2)]),
    ({"time": "2,3"}, [(10, 1, 1)], []),
    ({"time": "5,8"}, [(10, 1, 2), (20, 1, 1)], [(10, 1, 2), (20, 1, 1)]),
    ({"time": "7,"}, [(20, 1, 2)], [(20, 1, 2)]),
    ({"time": "0,2 6,7"}, [(10, 1, 2)], [(10, 1, 1)]),
    ({"comm": "first"}, [(10, 1, 6)], [(10, 1, 3)]),
    ({"pid": 20}, [(20, 1, 2)], [(20, 1, 2)]),
    ({"cpu": 0}, [(10, 1, 6)], []),
    ({"cpu": 1}, [(20, 1, 2)], [(10, 1, 3)]),
    ({"event": "sched:sched_waking"}, [(10, 1, 6), (20, 1, 2)], [(10, 1, 3), (20, 1, 2)])])
def test_waits_are_paired_first_and_then_cut_to_the_window(db, options, off_cpu, latency):
    kernel = KernelEvents("sched:sched_switch", "sched:sched_waking")
    first, second = kernel.process("first", 10), kernel.process("second", 20)
    kernel.switch(1 * SECOND, 0, first, kernel.idle)
    kernel.wake(4 * SECOND, 1, second, 10)
    kernel.switch(7 * SECOND, 1, second, first, PREEMPTED)
    kernel.switch(9 * SECOND, 2, kernel.idle, second)
    open_recording(db, kernel.recording.write("perf.data"), **options)
    query = "SELECT tid, waits, wait_time / 1e9 FROM {} ORDER BY 1"
    assert rows(db, query.format("off_cpu_counts")) == off_cpu
    assert rows(db, query.format("latency_counts")) == latency


@pytest.mark.parametrize("options, expected", [
    ({"time": "2,6"}, [("mutex", 1, 2, 0), ("spinlock", 1, 1, 0)]), ({"comm": "first"}, [("mutex", 1, 3, 0)]),
    ({"cpu": 1}, [("spinlock", 1, 2, 1)]), ({"time": "7.5,"}, [("spinlock", 0, 0, 1)])])
def test_waits_for_locks(db, options, expected):
    kernel = KernelEvents("lock:contention_begin", "lock:contention_end")
    first, second = kernel.process("first", 10), kernel.process("second", 20)
    kernel.begin(1 * SECOND, 0, first, 0x1000, MUTEX)
    kernel.end(4 * SECOND, 1, first, 0x1000)
    kernel.begin(5 * SECOND, 1, second, 0x2000, SPIN)
    kernel.end(7 * SECOND, 1, second, 0x2000)
    kernel.begin(8 * SECOND, 1, second, 0x2000, SPIN)
    open_recording(db, kernel.recording.write("perf.data"), **options)
    assert rows(db, "SELECT kind, waits, wait_time / 1e9, unmeasured FROM lock_counts ORDER BY 1") == expected


def test_a_total_of_time_off_the_cpu_is_in_no_window(db):
    recording = Recording()
    event = recording.event("offcpu-time", BASIC | Field.CALLCHAIN)
    thread = recording.process("demo", 10, time=1)
    thread.sample(event, 0x5000, period=3 * SECOND, callchain=[CONTEXT_USER, 0x5000], time=4 * SECOND)
    thread.sample(event, 0x6000, period=900, callchain=[CONTEXT_USER, 0x6000], time=0xffffffff00000000)
    open_recording(db, recording.write("perf.data"), time="2,3")
    assert rows(db, "SELECT wait_time, unmeasured FROM off_cpu_counts") == [(SECOND, 0), (0, 1)]
    open_recording(db, "perf.data", time=",+1")
    assert rows(db, "SELECT wait_time, unmeasured FROM off_cpu_counts") == [(3 * SECOND, 0), (0, 1)]


def test_filters_agree_with_perf_script(db):
    needs_perf_record()
    run(PERF, "record", "-q", "-o", "perf.data", "-e", "page-faults:u", "-c", "1", "--sample-cpu",
        "--timestamp-boundary", "sh", "-c", "ls; ls | cat")
    samples = rows(db, "SELECT time, pid, cpu FROM samples ORDER BY time")
    start, (end, pid, cpu) = samples[len(samples) // 3][0], samples[len(samples) // 2]
    for flag, value in [("time", f"{seconds(start)},{seconds(end)}"), ("time", "25%/2,25%/4"), ("pid", pid),
                        ("cpu", cpu), ("comm", "cat,sh")]:
        listed = run(PERF, "script", "-i", "perf.data", "--ns", "-F", "time", f"--{flag}={value}")
        open_recording(db, "perf.data", **{flag: value})
        assert sorted(map(seconds, rows(db, "SELECT time FROM samples"))) == sorted(re.findall(r"[\d.]+", listed)), flag
