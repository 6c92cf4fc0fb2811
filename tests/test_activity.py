"""Samples by thread and by time."""
import sqlite3
from collections import Counter

import pytest

from support import small_traces
from support.database import DEMO, one, open_recording, rows
from support.mixed import write_mixed
from support.recording import Field, Recording
from support.runs import pt_run
from test_intel_pt import PLANS

MILLISECOND = 10 ** 6
START = 8123 * 10 ** 9 + 456
THREAD = "event, pid, tid, comm"


def check_against_samples(db):
    db.execute("CREATE TEMP TABLE s AS SELECT event, pid, tid, comm, time, period, dso, symbol FROM samples")
    assert one(db, "SELECT count(*) FROM s") > 2
    assert Counter(rows(db, f"SELECT {THREAD}, samples, period, first_time, last_time FROM thread_counts")) == Counter(
        rows(db, f"SELECT {THREAD}, count(*), sum(period), min(time), max(time) FROM s GROUP BY {THREAD}"))
    in_bin = "s.event = c.event AND coalesce(time >= start_time AND time < end_time, time IS start_time)"
    of_thread = "s.event = c.event AND s.pid IS c.pid AND s.tid IS c.tid AND s.comm IS c.comm"
    for table, where in ("time_counts", in_bin), ("thread_time_counts", f"{in_bin} AND {of_thread}"):
        assert rows(db, f"SELECT samples, period FROM {table}") == rows(
            db, f"SELECT (SELECT count(*) FROM s WHERE {where}), (SELECT total(period) FROM s WHERE {where}) "
                f"FROM {table} c")
        assert one(db, f"SELECT sum(samples) FROM {table}") == one(db, "SELECT count(*) FROM s")
    same_function = "s.dso IS c.dso AND s.symbol IS c.symbol"
    for table, where, period, keys, chosen in [
            ("time_counts", in_bin, "symbol_period", "dso, symbol", same_function),
            ("time_counts", in_bin, "thread_period", THREAD, of_thread),
            ("thread_counts", of_thread, "symbol_period", "dso, symbol", same_function)]:
        for given, greatest, of_chosen in rows(db, f"""
                SELECT {period}, (SELECT sum(period) FROM s WHERE {where} GROUP BY {keys} ORDER BY 1 DESC),
                       (SELECT sum(period) FROM s WHERE {where} AND {chosen}) FROM {table} c WHERE samples"""):
            assert given == greatest == of_chosen


@pytest.mark.parametrize("options", [{}, {"comm": "007,first", "time": "30%-60%"}])
def test_the_counts_are_those_of_the_samples(db, tmp_path, options):
    open_recording(db, write_mixed(tmp_path / "perf.data", 400), binaries=DEMO, **options)
    check_against_samples(db)


@pytest.mark.parametrize("make", [small_traces.etm_recording, small_traces.spe_recording])
def test_the_counts_of_a_trace(db, make):
    recording = make()
    open_recording(db, recording.write("perf.data"), binaries=DEMO)
    check_against_samples(db)


def test_the_counts_of_intel_pt(db, tmp_path):
    pt_run(tmp_path, 1).write(tmp_path / "perf.data", PLANS["cycles"])
    open_recording(db, "perf.data")
    assert Counter(rows(db, f"SELECT {THREAD}, samples, first_time, last_time FROM thread_counts")) == Counter(
        rows(db, f"SELECT {THREAD}, count(*), min(time), max(time) FROM samples GROUP BY {THREAD}"))
    timed = one(db, "SELECT count(time) FROM samples")
    assert one(db, "SELECT sum(samples) FROM time_counts WHERE start_time") == timed


def write_phases():
    """For 4 ms a reader runs beside an idle CPU. After a pause, two workers run for 3 ms."""
    recording = Recording()
    clock = recording.event("cpu-clock")
    reader, idle = recording.process("reader", 10, time=1), recording.process("swapper", 0, time=1)
    reader.mmap(0x1000, 0x1000, "/bin/reader", time=1)
    reader.mmap(0x2000, 0x1000, "/lib/libz.so", time=1)
    workers = [reader.spawn(tid, time=2) for tid in (11, 12)]
    period = MILLISECOND // 4

    def run(thread, ip, times):
        for time in times:
            thread.sample(clock, ip, time=START + time * period, period=period)
    run(reader, 0x1000, range(16))
    run(idle, 0, range(48))
    run(workers[0], 0x2000, range(40, 52))
    run(workers[1], 0x1000, range(40, 52, 2))
    return recording.write("perf.data")


def test_the_timeline_shows_when_it_was_busy_and_leads_there(db):
    open_recording(db, write_phases())
    timeline = rows(db, "SELECT time, cpus, bar, tid, dso, symbol_percent FROM report_timeline")
    assert timeline == [
        *((f"+0.00{n},+0.00{n + 1}", 1, "#######", 10, "reader", 100) for n in range(4)),
        *((f"+0.00{n},+0.{n + 1:03}", 0, "", None, None, None) for n in range(4, 10)),
        *((f"+0.0{n},+0.0{n + 1}", 1.5, "##########", 11, "libz.so", 66.67) for n in range(10, 13))]
    assert rows(db, "SELECT tid, percent, activity, dso FROM report_threads WHERE tid") == [
        (10, 19.51, "9999.........", "reader"), (11, 14.63, "..........999", "libz.so"),
        (12, 7.32, "..........555", "reader")]
    open_recording(db, "perf.data", time=timeline[-1][0])
    assert rows(db, "SELECT tid, samples FROM report_threads") == [(11, 4), (12, 2)]
    assert one(db, "SELECT min(time), max(time) FROM report_timeline") == ("+0.01200,+0.01205", "+0.01275,+0.01280")


def test_other_events_of_the_idle_thread_are_work(db):
    recording = Recording()
    event = recording.event("cycles")
    recording.process("swapper", 0).sample(event, 0x10, period=7)
    open_recording(db, recording.write("perf.data"))
    assert one(db, "SELECT time, percent, cpus, comm FROM report_timeline") == (
        "+0.00000000,+0.00000001", 100, None, "swapper")


def test_without_times_there_are_threads_but_no_timeline(db):
    recording = Recording()
    event = recording.event("cycles", Field.IP | Field.TID)
    recording.process("demo").sample(event, 0x10)
    open_recording(db, recording.write("perf.data"))
    assert one(db, "SELECT comm, samples, activity FROM report_threads") == ("demo", 1, None)
    with pytest.raises(sqlite3.Error, match="no times; record with `perf record -T`"):
        rows(db, "SELECT * FROM report_timeline")
    open_recording(db, "perf.data", pid=1)
    assert rows(db, "SELECT * FROM report_timeline") == []
