"""ETM traces of real runs under qemu, whose executed path is the truth."""
import collections
import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.coresight import Options
from support.database import connect, one, open_recording, rows
from support.runs import traced_run
from test_filters import AGREEMENTS, check_against_where

ROUNDS, THREADS = 3, 2
SETUPS = {
    "plain": Options(),
    "timestamps and cycles": Options(timestamps=True, cycle_counts=True),
    "return stack": Options(return_stack=True),
    "TRBE": Options(raw=True),
    "per thread": Options(per_thread=True, context_ids=False),
    "no context ids": Options(context_ids=False),
}
BRANCHES = "SELECT tid, cpu, from_ip, to_ip, flags FROM branches"
COUNTED_AND_GROUPED = [
    ("SELECT comm, mode, binary_id, address, field, samples, period FROM sample_counts",
     "SELECT comm, mode, binary_id, address, field, count(*), sum(period) FROM samples GROUP BY 1, 2, 3, 4, 5"),
    ("SELECT kind, from_dso, addr_from, to_dso, addr_to, branches, cycles FROM branch_counts",
     "SELECT kind, from_dso, addr_from, to_dso, addr_to, count(*), sum(cycles) FROM branches GROUP BY 1, 2, 3, 4, 5"),
    ("SELECT dso, sum(executions * instructions) FROM range_counts GROUP BY 1",
     "SELECT dso, count(*) FROM samples GROUP BY 1"),
]
# What the filters of a recording give, and the same by WHERE.
TRACE_AGREEMENTS = [
    ("SELECT id, time, tid FROM samples", "SELECT id, time, tid FROM samples WHERE {where}"),
    *AGREEMENTS[1:3],
    ("SELECT kind, addr_from, addr_to, sum(branches), sum(cycles) FROM branch_counts GROUP BY 1, 2, 3",
     "SELECT kind, addr_from, addr_to, count(*), sum(cycles) FROM branches WHERE {where} GROUP BY 1, 2, 3"),
    ("SELECT symbol, sum(executions * instructions) FROM range_counts GROUP BY 1",
     "SELECT symbol, count(*) FROM samples WHERE {where} GROUP BY 1"),
    ("SELECT field, sum(samples) FROM data_types WHERE type = 'struct account' GROUP BY 1",
     "SELECT field, count(*) FROM samples WHERE {where} AND type = 'struct account' GROUP BY 1"),
    ("SELECT * FROM calls", "SELECT * FROM calls WHERE {where}"),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return traced_run(tmp_path_factory.mktemp("traced"), ROUNDS)


@pytest.fixture
def timed(db, run, tmp_path):
    run.write_etm(tmp_path / "etm.data", SETUPS["timestamps and cycles"], quantum=3001)
    open_recording(db, "etm.data")
    return db


@pytest.mark.parametrize("setup", SETUPS)
def test_branches_are_the_executed_path(db, run, tmp_path, setup):
    expected = run.write_etm(tmp_path / "perf.data", SETUPS[setup], quantum=7001)
    assert rows(db, BRANCHES) == expected
    assert {"call", "return", "jcc", "jmp", "tr strt", "tr end syscall", "tr end hw int"} == {r.flags for r in expected}
    assert rows(db, "SELECT kind FROM problems WHERE kind != 'no debug information'") == []


def test_samples_are_the_executed_instructions(timed, run):
    for thread, path in enumerate(run.paths):
        assert rows(timed, "SELECT ip FROM samples WHERE tid = 4000 + ?", thread) == path
    assert one(timed, "SELECT DISTINCT pid, comm, period, exact, mode FROM samples") == (4000, "traced", 1, 1, "user")
    ids = rows(timed, "SELECT id FROM samples")
    assert ids == sorted(set(ids)) and ids[-1] < 2**53


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_perf_decodes_the_same_branches(run, tmp_path):
    expected = run.write_etm(tmp_path / "perf.data", quantum=10**9)
    script = subprocess.run("perf script --itrace=b -F tid,ip,addr,flags".split(), cwd=tmp_path, capture_output=True,
                            text=True, env={"PATH": "/usr/bin", "HOME": str(tmp_path)}).stdout
    found = re.findall(r"(\d+) +(?:jmp|jcc|call|return) +(\w+) => +(\w+)", script)
    assert collections.Counter((int(tid), int(source, 16), int(target, 16)) for tid, source, target in found) == \
        collections.Counter((row.tid, row.from_ip, row.to_ip) for row in expected if "tr " not in row.flags)


def check_field_counts(timed, calls):
    assert rows(timed, """SELECT field, loads, stores FROM data_types WHERE type = 'struct account'
                          AND field != 'flags' ORDER BY field""") == \
        [("balance", 5 * calls, 5 * calls), ("deposits", 5 * calls, 5 * calls)]
    assert one(timed, "SELECT loads FROM data_types WHERE type = 'struct account' AND field = 'flags'") == 25 * calls


def test_field_counts_are_exact(timed):
    check_field_counts(timed, ROUNDS * THREADS)


@pytest.mark.parametrize("counted, grouped", COUNTED_AND_GROUPED)
def test_counted_tables_equal_their_group_by(timed, counted, grouped):
    assert collections.Counter(rows(timed, counted)) == collections.Counter(rows(timed, grouped))


def test_counts_do_not_depend_on_the_threads_used(timed):
    for table in ("sample_counts", "branch_counts", "range_counts"):
        results = []
        for threads in (1, 5):
            open_recording(timed, "etm.data", threads=threads)
            results.append(rows(timed, f"SELECT * FROM {table}"))
        assert results[0] == results[1]


@pytest.mark.parametrize("setup", ["plain", "timestamps and cycles", "per thread"])
@pytest.mark.parametrize("table, key", [("samples", "id"), ("branches", "sample_id")])
def test_filters_skip_only_what_they_reject(db, run, tmp_path, setup, table, key):
    run.write_etm(tmp_path / "perf.data", SETUPS[setup], quantum=9001)
    columns = f"{key}, time, cpu, tid" + (", depth, instructions, sequence" if table == "branches" else "")
    everything = rows(db, f"SELECT {columns} FROM {table}")
    (first, early, *_), (last, late, *_) = everything[len(everything) // 3], everything[len(everything) // 2]
    for condition, keeps in {
            "cpu = 2": lambda row: row[2] == 2,
            "tid = 4001": lambda row: row[3] == 4001,
            f"time BETWEEN {early} AND {late}": lambda row: early <= row[1] <= late,
            f"{key} BETWEEN {first} AND {last}": lambda row: row[0] and first <= row[0] <= last}.items():
        assert rows(db, f"SELECT {columns} FROM {table} WHERE {condition}") == list(filter(keeps, everything)) != []


def test_the_filters_of_a_recording_are_the_same_as_where(db, tmp_path):
    traced_run(tmp_path, 1).write_etm(tmp_path / "perf.data", SETUPS["timestamps and cycles"], quantum=9001)
    check_against_where(db, tmp_path / "perf.data", TRACE_AGREEMENTS, 8)


def test_a_limit_or_filter_opens_only_the_code_that_it_reaches(run, tmp_path):
    run.write_etm(tmp_path / "perf.data", quantum=2000)
    program = str(run.emulation.program)
    with contextlib.closing(connect()) as db:
        open_recording(db, tmp_path / "perf.data")
        start = one(db, "SELECT time FROM samples LIMIT 1")
        assert one(db, "SELECT count(*) FROM samples WHERE time <= ?", start) == 2000
        assert program not in Path("/proc/self/maps").read_text()
        assert one(db, "SELECT count(*) FROM samples") == sum(map(len, run.paths))
        assert program in Path("/proc/self/maps").read_text()


def test_a_branch_names_its_instruction(timed):
    assert one(timed, """SELECT count(*) FROM branches b JOIN samples s ON s.id = b.sample_id
                         WHERE s.ip = coalesce(from_ip, to_ip)""") == \
        one(timed, "SELECT count(*) FROM branches WHERE kind IS NOT 'hw int'")


def test_calls_have_their_length_and_depth(timed, run):
    program = run.emulation.files[0]
    inside = sum(0 <= ip - program["deposit"] < program.size("deposit") for path in run.paths for ip in path)
    assert one(timed, "SELECT count(*), sum(instructions) FROM calls WHERE to_symbol = 'deposit'") == (6, inside)
    assert one(timed, "SELECT DISTINCT cycles / instructions FROM calls WHERE to_symbol = 'compare' AND NOT gaps") == 2
    depths = rows(timed, "SELECT depth FROM calls WHERE to_symbol = 'descend' AND tid = 4001 LIMIT 6")
    assert depths == list(range(depths[0], depths[0] - 6, -1))
    assert one(timed, "SELECT count(*), count(instructions) FROM calls WHERE from_symbol = 'getppid'"
                      "AND kind = 'syscall'") == (6, 6)


def test_durations_follow_the_timestamps(db, run, tmp_path):
    run.write_etm(tmp_path / "perf.data", Options(timestamps=True), quantum=10**9)
    for instructions, duration in rows(db, "SELECT instructions, duration FROM calls WHERE to_symbol = 'sort_keys'"):
        assert duration == pytest.approx(instructions, rel=0.25)
    run.write_etm(tmp_path / "untimed.data", quantum=10**9)
    assert one(db, "SELECT count(duration), count(instructions) > 0 FROM calls('untimed.data')") == (0, 1)


def test_loops_have_exact_trip_counts(timed):
    assert rows(timed, """SELECT symbol, entries, trips FROM report_loops
                          WHERE symbol IN ('deposit', 'sort_keys') ORDER BY 1""") == \
        [("deposit", 6, 25), ("sort_keys", 6, 40)]


def test_a_missing_library_ends_segments_and_invents_nothing(db, run, tmp_path):
    expected = run.write_etm(tmp_path / "perf.data", quantum=10**9)
    (tmp_path / "perf.data").write_bytes((tmp_path / "perf.data").read_bytes().replace(b"libc.so.6", b"gone.so.6"))
    truth = iter((row.tid, row.from_ip, row.to_ip) for row in expected)
    found = rows(db, "SELECT tid, from_ip, to_ip FROM branches WHERE NOT trace_begin")
    assert all(row in truth for row in found)
    assert rows(db, "SELECT DISTINCT flags FROM branches WHERE from_symbol = 'compare'") == ["tr end return"]
    assert one(db, "SELECT count(*), min(gaps) > 0 FROM calls WHERE to_symbol = 'sort_keys' AND instructions") == (6, 1)
    assert set(rows(db, "SELECT kind FROM problems WHERE subject LIKE '%gone.so.6'")) == \
        {"missing binary", "trace without code"}
