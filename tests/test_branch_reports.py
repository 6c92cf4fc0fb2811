"""Branch stacks taken from a real run: ranges, mispredictions, loops and the exported profiles."""
import collections
import re

import pytest

from support.database import one, open_recording, rows
from support.events import BRANCH_ANY, BRANCH_CALL_STACK
from support.recording import BASIC, Branch, Field, Recording
from support.runs import traced_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return traced_run(tmp_path_factory.mktemp("traced"), 4)


def one_stack(run, branches, branch_type=BRANCH_ANY):
    """Takes the oldest branch first."""
    recording = Recording("aarch64")
    event = recording.event("cycles", BASIC | Field.BRANCH_STACK, branch_type=branch_type)
    thread = recording.process("traced")
    run.emulation.load_into(thread)
    thread.sample(event, branches[-1].target, branches=branches[::-1])
    return recording.write("perf.data")


def test_rows_and_counts(db, run, tmp_path):
    assert run.write_branch_stacks(tmp_path / "perf.data") == one(db, "SELECT sum(branches) FROM report_branches")
    found = rows(db, "SELECT from_ip, to_ip, mispredicted, coalesce(cycles, 0) FROM branches WHERE tid = 4001")
    assert found == [branch[:4] for branch in run.taken_branches(1)[:len(found)]]
    assert rows(db, "SELECT DISTINCT kind FROM branches WHERE from_ip = ?",
                run.emulation.files[0]["compare"] + run.emulation.files[0].size("compare") - 4) == ["return"]
    assert set(rows(db, "SELECT kind, from_dso, addr_from, addr_to, branches, mispredicted, cycles FROM branch_counts")
               ) == set(rows(db, """SELECT kind, from_dso, addr_from, addr_to, count(*), sum(mispredicted), sum(cycles)
                                    FROM branches GROUP BY 1, 2, 3, 4, to_dso"""))
    assert one(db, "SELECT sum(mispredicted) FROM report_mispredictions") == \
        one(db, "SELECT sum(mispredicted) FROM branches")


def test_ranges_lie_between_entries(db, run, tmp_path):
    run.write_branch_stacks(tmp_path / "perf.data")
    assert set(rows(db, "SELECT dso, start_address, end_address, executions, cycles FROM range_counts")) == set(rows(
        db, """SELECT a.to_dso, a.to_address, b.from_address, count(*), sum(b.cycles)
               FROM branches a JOIN branches b ON b.segment = a.segment AND b.sequence = a.sequence + 1
               GROUP BY 1, 2, 3"""))


def test_impossible_ranges_are_left_out(db, run):
    program, library = run.emulation.files[0], run.emulation.files[1]
    compare, size = program["compare"], program.size("compare")
    ranges = [(compare, compare + size - 4), (compare + 8, compare), (compare, library["qsort"]),
              (compare, compare + size + 8), (compare + 4, compare + 6)]  # the fourth passes a return
    targets, sources = zip(*ranges)
    branches = [Branch(*ends) for ends in zip((compare, *sources), (*targets, compare))]
    one_stack(run, branches)
    assert rows(db, "SELECT symbol, instructions, executions FROM range_counts") == [("compare", size // 4, 1)]
    open_recording(db, one_stack(run, branches, BRANCH_ANY | BRANCH_CALL_STACK))
    assert rows(db, "SELECT * FROM range_counts") == []


def test_trip_counts_are_estimated(db, run, tmp_path):
    run.write_branch_stacks(tmp_path / "perf.data")
    assert dict(rows(db, "SELECT symbol, trips FROM report_loops WHERE symbol IN ('deposit', 'sort_keys')")) == \
        {"deposit": pytest.approx(25, rel=0.2), "sort_keys": pytest.approx(40, rel=0.2)}


def test_autofdo_profile(db, run, tmp_path):
    expected = run.write_etm(tmp_path / "perf.data", quantum=10**9)
    program = run.emulation.files[0]
    lines = iter(rows(db, "SELECT line FROM report_autofdo WHERE dso = 'traced'"))
    ranges, addresses, branches = ([[int(n, 16) for n in re.split("->?", ends)] + [int(count)] for ends, count in
                                    [next(lines).split(":") for _ in range(int(next(lines)))]] for _ in range(3))
    assert addresses == [] and next(lines, None) is None

    def inside(ip):
        return ip - program.bias if program.read(ip, 4) else 0

    assert {ip: count for start, end, count in ranges for ip in range(start, end + 4, 4)}.keys() == \
        {inside(ip) for path in run.paths for ip in path} - {0}
    assert sum((end - start + 4) // 4 * count for start, end, count in ranges) == \
        sum(bool(inside(ip)) for path in run.paths for ip in path)
    assert {(source, target): count for source, target, count in branches} == collections.Counter(
        (inside(row.from_ip), inside(row.to_ip)) for row in expected if "tr " not in row.flags and inside(row.from_ip))


def test_bolt_profile(db, run):
    program, library = run.emulation.files[0], run.emulation.files[1]
    start, last = program["compare"], program["compare"] + program.size("compare") - 4
    one_stack(run, [Branch(library["qsort"], start, False), Branch(last, start, True), Branch(last, library["qsort"])])
    start, last = start - program.bias, last - program.bias
    assert sorted(rows(db, "SELECT line FROM report_bolt WHERE dso = 'traced'")) == sorted([
        f"B X:0 {start:x} 1 0", f"B {last:x} {start:x} 1 1", f"B {last:x} X:0 1 0", f"F {start:x} {last:x} 2"])
