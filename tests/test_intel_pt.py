"""Intel PT of real runs under qemu, whose executed path is the truth."""
import collections
import dataclasses
import re
import shutil
import statistics
import subprocess

import pytest

from support import intel_pt as pt
from support.database import one, open_recording, rows
from support.intel_pt import Setup
from support.pt_processor import Habits
from support.pt_run import Plan
from support.runs import pt_run
from test_etm import COUNTED_AND_GROUPED, TRACE_AGREEMENTS, check_field_counts
from test_filters import check_against_where

ROUNDS, THREADS = 3, 2
MTC_PERIOD = pt.TICKS_PER_MTC // pt.TICKS_PER_NANOSECOND
TIMED = Setup().config
EVERY_FORM = (pt.UPDATE_16, pt.FULL, pt.UPDATE_32, pt.UPDATE_48, pt.SIGN_EXTENDED)
PLANS = {
    "plain": Plan(),
    "noretcomp": Plan(Setup(TIMED | pt.NO_RETURN_COMPRESSION)),
    "cycles": Plan(Setup(TIMED | pt.CYC)),
    "no timestamps": Plan(Setup(0, per_thread=True)),
    "per thread": Plan(Setup(per_thread=True)),
    "whole CPUs": Plan(Setup(whole_cpus=True), buffer_size=1 << 20),
    "no AUX records": Plan(announces=False, buffer_size=1 << 20),
    "no switch records": Plan(Setup(switch_records=False)),
    "deferred TIPs": Plan(habits=Habits(defers_tips=True, tnt_size=47)),
    "every form of address": Plan(habits=Habits(address_forms=EVERY_FORM, sync_period=100)),
    "one sync point": Plan(habits=Habits(sync_period=10**9), quantum=501),
    "packets to skip": Plan(habits=Habits(is_noisy=True)),
    "cut in mid-packet": Plan(buffer_size=24),
    "snapshots": Plan(Setup(snapshots=True), Habits(sync_period=300), quantum=2001, buffer_size=1024),
    "overflows": Plan(overflow_period=700),
}
BRANCHES = "SELECT tid, cpu, from_ip, to_ip, flags FROM branches"
PROBLEMS = "SELECT kind, count FROM problems WHERE kind != 'no debug information'"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return pt_run(tmp_path_factory.mktemp("traced"), ROUNDS)


@pytest.fixture
def timed(db, run, tmp_path):
    run.write(tmp_path / "pt.data", dataclasses.replace(PLANS["cycles"], quantum=3001))
    open_recording(db, "pt.data")
    return db


def by_queue(branches):
    """Only the order within a CPU, or else a thread, is certain."""
    return sorted(branches, key=lambda row: row[0] if row[1] is None else row[1])


def filtered_to(run, first, last):
    program = run.emulation.files[0]
    start, size = program.address(first), program.address(last) + program.size(last) - program.address(first)
    return Plan(Setup(filters=f"filter {start:#x}/{size:#x}@{program.path}"),
                traced=range(program[first], program[first] + size))


def without_ending(row):
    """perf does not mark the last branch before an overflow, and perf 6.1 names no interrupt that ends a trace."""
    source, target, flags, _ = row
    return source, target, re.sub("tr end|async", "", flags).strip()


def perf_script(folder, options):
    return subprocess.run(f"perf script --ns {options}".split(), cwd=folder, capture_output=True, text=True,
                          env={"PATH": "/usr/bin", "HOME": str(folder)}).stdout


@pytest.mark.parametrize("name", PLANS)
def test_branches_and_samples_are_the_executed_path(db, run, tmp_path, name):
    truth = run.write(tmp_path / "perf.data", PLANS[name])
    assert by_queue(rows(db, BRANCHES)) == by_queue(truth.rows)
    assert {row.flags for row in truth.rows} >= {"call", "return", "jcc", "jmp", "tr end syscall", "tr end async"}
    order = "id" if PLANS[name].setup.per_thread else "time, id"
    for tid, path in truth.instructions.items():
        assert rows(db, f"SELECT ip FROM samples WHERE tid = ? ORDER BY {order}", tid) == path
        assert truth.overflows or path == run.paths[tid - 4000]
    assert rows(db, PROBLEMS) == [("trace overflow", truth.overflows)] * (name == "overflows")


# perf gives a CPU's trace to its first thread if there are no switch records, and loses its way in small buffers.
@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
@pytest.mark.parametrize("name", sorted(set(PLANS) - {"no switch records", "cut in mid-packet"}))
def test_perf_decodes_the_same(db, run, tmp_path, name):
    plan = PLANS[name]
    run.write(tmp_path / "perf.data", plan)
    is_timed = not plan.setup.per_thread
    script = perf_script(tmp_path, "--itrace=b -F tid,ip,addr,flags" + ",time" * is_timed)
    theirs = collections.defaultdict(list)
    for tid, time, flags, source, target in re.findall(r"(\d+) +(?:([\d.]+):)? +([a-z ]+?) +(\w+) => +(\w+)", script):
        theirs[int(tid)].append((int(source, 16) or None, int(target, 16) or None, " ".join(flags.split()),
                                 int(time.replace(".", "")) if is_timed else None))
    assert len(theirs) == 1 + THREADS
    for tid, expected in theirs.items():
        found = rows(db, f"""SELECT from_ip, to_ip, flags, {'time' if is_timed else 'NULL'} FROM branches
                             WHERE tid = ? ORDER BY 4""", tid)
        assert list(map(without_ending, found)) == list(map(without_ending, expected))
        if is_timed:
            # Where trace starts, perf adds a guess from the instructions that came since the last packet of time.
            differences = [abs(ours[3] - row[3]) for ours, row in zip(found, expected)]
            assert max(differences) <= 2 * MTC_PERIOD and statistics.median(differences) == 0


@pytest.mark.parametrize("name, tolerance", [("plain", MTC_PERIOD), ("cycles", 1)])
def test_times_are_as_exact_as_the_packets_allow(db, run, tmp_path, name, tolerance):
    truth = run.write(tmp_path / "perf.data", dataclasses.replace(PLANS[name], habits=Habits(50, tnt_size=1)))
    found = rows(db, "SELECT time, kind IN ('call', 'jmp') FROM branches")
    assert all(time <= true_time for (time, _), true_time in zip(found, truth.times))
    lags = [true_time - time for (time, is_silent), true_time in zip(found, truth.times) if not is_silent]
    assert max(lags) <= tolerance


def test_an_address_filter(db, run, tmp_path):
    truth = run.write(tmp_path / "perf.data", filtered_to(run, "descend", "sort_keys"))
    assert rows(db, BRANCHES) == truth.rows
    assert {"tr end call", "tr end return"} <= {row.flags for row in truth.rows}
    assert rows(db, PROBLEMS) == []


def test_field_counts_are_exact(timed):
    check_field_counts(timed, ROUNDS * THREADS)


@pytest.mark.parametrize("counted, grouped", COUNTED_AND_GROUPED)
def test_counted_tables_equal_their_group_by(timed, counted, grouped):
    assert collections.Counter(rows(timed, counted)) == collections.Counter(rows(timed, grouped))


@pytest.mark.parametrize("name", ["plain", "one sync point", "cut in mid-packet", "overflows"])
def test_counts_do_not_depend_on_the_threads_used(db, run, tmp_path, name):
    run.write(tmp_path / "perf.data", PLANS[name])
    results = []
    for threads in (1, 7):
        open_recording(db, "perf.data", threads=threads)
        results.append([rows(db, f"SELECT * FROM {table}") for table in ("branch_counts", "range_counts", "problems")])
    assert results[0] == results[1]


@pytest.mark.parametrize("name", ["cycles", "whole CPUs", "one sync point", "cut in mid-packet", "per thread"])
@pytest.mark.parametrize("table, key", [("samples", "id"), ("branches", "sample_id")])
def test_a_where_skips_only_what_it_rejects(db, run, tmp_path, name, table, key):
    run.write(tmp_path / "perf.data", PLANS[name])
    columns = f"{key}, time, tid, cpu" + (", depth, instructions, segment, sequence" if table == "branches" else "")
    everything = rows(db, f"SELECT {columns} FROM {table}")
    ids, times = (sorted(filter(None, [row[column] for row in everything])) for column in (0, 1))
    (first, last), (early, late) = ((values[len(values) // 3], values[len(values) // 2]) for values in (ids, times))
    conditions = {"tid = 4001": lambda row: row[2] == 4001,
                  f"time BETWEEN {early} AND {late}": lambda row: early <= row[1] <= late,
                  f"{key} BETWEEN {first} AND {last}": lambda row: row[0] and first <= row[0] <= last}
    if name != "per thread":
        conditions["cpu = 2"] = lambda row: row[3] == 2
    for condition, keeps in conditions.items():
        assert rows(db, f"SELECT {columns} FROM {table} WHERE {condition}") == list(filter(keeps, everything)) != []


def test_the_filters_of_a_recording_are_the_same_as_where(db, tmp_path):
    pt_run(tmp_path, 1).write(tmp_path / "perf.data", dataclasses.replace(PLANS["cycles"], quantum=9001))
    check_against_where(db, tmp_path / "perf.data", TRACE_AGREEMENTS, 8)


@pytest.mark.parametrize("name", ["cycles", "whole CPUs", "no AUX records", "per thread"])
def test_calls_follow_a_thread_from_cpu_to_cpu(db, run, tmp_path, name):
    run.write(tmp_path / "perf.data", dataclasses.replace(PLANS[name], quantum=1009))
    program = run.emulation.files[0]
    inside = sum(0 <= ip - program["deposit"] < program.size("deposit") for path in run.paths for ip in path)
    assert one(db, "SELECT count(*), sum(instructions) FROM calls WHERE to_symbol = 'deposit'") == (6, inside)
    lengths = []
    for path in run.paths[1:]:
        starts = [index for index, ip in enumerate(path) if ip == program["sort_keys"]]
        lengths += [path.index(run.transfer(path[start - 1]).after, start) - start for start in starts]
    assert rows(db, "SELECT instructions FROM calls WHERE to_symbol = 'sort_keys' ORDER BY tid, time") == lengths
    assert one(db, "SELECT min(gaps) FROM calls WHERE to_symbol = 'sort_keys'") >= min(lengths) // 1009 > 0
    depths = rows(db, "SELECT depth FROM calls WHERE to_symbol = 'descend' AND tid = 4001 LIMIT 6")
    assert depths == list(range(depths[0], depths[0] - 6, -1))


def test_durations_and_cycles_are_those_of_the_run(db, run, tmp_path):
    run.write(tmp_path / "perf.data", Plan(Setup(TIMED | pt.CYC), Habits(tnt_size=1), quantum=10**9))
    found = rows(db, "SELECT instructions, duration, cycles FROM calls WHERE to_symbol = 'compare'")
    assert len(found) > 100
    for instructions, duration, cycles in found:
        assert abs(duration - instructions) <= 1 and cycles == 3 * instructions


@pytest.mark.parametrize("name", ["plain", "deferred TIPs"])
def test_a_missing_library_ends_segments_and_invents_nothing(db, run, tmp_path, name):
    truth = run.write(tmp_path / "perf.data", dataclasses.replace(PLANS[name], quantum=10**9))
    (tmp_path / "perf.data").write_bytes((tmp_path / "perf.data").read_bytes().replace(b"libc.so.6", b"gone.so.6"))
    path = iter((row.tid, row.from_ip, row.to_ip) for row in truth.rows)
    assert all(row in path for row in rows(db, "SELECT tid, from_ip, to_ip FROM branches WHERE from_ip AND to_ip"))
    # Each call from the library has its address, but a deferred one is no place to start.
    entries = sum(path.count(run.emulation.files[0]["compare"]) for path in run.paths)
    found = one(db, "SELECT count(*) FROM branches WHERE trace_begin AND to_symbol = 'compare'")
    assert found == entries if name == "plain" else found < entries
    assert "trace without code" in rows(db, "SELECT kind FROM problems WHERE subject LIKE '%gone.so.6'")
    assert name != "plain" or not rows(db, "SELECT 1 FROM problems WHERE kind = 'trace contradicts code'")
