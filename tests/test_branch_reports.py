"""Branch stacks taken from a real run: ranges, mispredictions, loops and the exported profiles."""
import collections
import re
import shutil

import pytest

from support.database import one, open_recording, rows
from support.events import BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_COUNTERS, BRANCH_HW_INDEX
from support.recording import BASIC, Branch, Field, Recording
from support.runs import traced_run
from support.tools import build
from support.tools import run as run_program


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


@pytest.mark.parametrize("branch_type, executions, mispredicted", [
    (BRANCH_ANY, [2], 0), (BRANCH_HW_INDEX, [2], None), (0, [2], None), (1 << 4, [], 0)],
    ids=["recorded", "injected", "injected by an old perf", "calls only"])
def test_injected_stacks_have_every_branch_and_no_prediction(db, run, branch_type, executions, mispredicted):
    program = run.emulation.files[0]
    one_stack(run, [Branch(program["compare"] + 8, program["compare"], False)] * 3, branch_type)
    assert rows(db, "SELECT executions FROM range_counts") == executions
    assert rows(db, "SELECT mispredicted FROM branches UNION SELECT mispredicted FROM branch_counts") == [mispredicted]


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_the_ranges_of_what_perf_injects_did_run(db, run, tmp_path):
    run.write_etm(tmp_path / "etm.data", quantum=10**9)
    run_program("perf", "inject", "--itrace=i100il", "--strip", "-i", "etm.data", "-o", "perf.data")
    program = run.emulation.files[0]
    ranges = rows(db, "SELECT start_address, end_address FROM range_counts WHERE dso = 'traced'")
    covered = {program.bias + address for start, end in ranges for address in range(start, end + 4, 4)}
    executed = {ip for path in run.paths for ip in path if program.read(ip, 4)}
    assert covered <= executed and len(covered) > 0.8 * len(executed)


def test_a_members_branch_counters_are_in_the_stacks_of_its_whole_group(db):
    recording = Recording()
    fields = BASIC | Field.BRANCH_STACK | Field.WEIGHT
    events = [recording.event(name, fields, branch_type=kind)
              for name, kind in [("cycles", BRANCH_ANY), ("branches", BRANCH_COUNTERS), ("instructions", BRANCH_ANY)]]
    recording.group(*events)
    thread = recording.process("p")
    for event in [*events, recording.event("cache-misses", fields)]:
        thread.sample(event, 0x1000, branches=[(0x1000, 0x2000)] * 2, weight=77)
    recording.write("perf.data")
    assert rows(db, "SELECT weight FROM samples") == [77] * 4


@pytest.fixture
def power(db, tmp_path):
    """A function that records a stack, the oldest branch first; and a program, its call and that call's target."""
    program = build(tmp_path / "program", "int n; __attribute__((noipa)) int f(void) { return n; }\n"
                    "int main(void) { return f() + 1; }", compiler="powerpc64le-linux-gnu-gcc")
    listing = run_program("objdump", "-d", "--disassemble=main", program)
    call, target = (int(number, 16) for number in re.search(r"(\w+):.*\tbl +(\w+) <f\+0x8>", listing).groups())
    recording = Recording("ppc64le")
    event, thread = recording.event("cycles", BASIC | Field.BRANCH_STACK), recording.process("p")
    elf = thread.load(program)

    def record(*branches):
        stack = [[end and end + elf.bias for end in ends] for ends in branches[::-1]]
        thread.sample(event, elf["main"], branches=stack)
        recording.write("perf.data")

    return record, elf, call, target


def test_a_call_to_a_local_entry_is_a_call_to_the_function(db, power):
    record, elf, call, target = power
    record((call, target), (call, target + 4))
    assert rows(db, "SELECT addr_to, to_address FROM branches") == [("f", target), ("f+0xc", target + 4)]
    assert f"{call:x}->{elf.address('f'):x}:1" in rows(db, "SELECT line FROM report_autofdo")


def test_an_end_of_zero_is_unknown(db, power):
    """POWER's driver gives 0 for a source that was overwritten, and for a target whose instruction it cannot read."""
    record, elf, call, target = power
    record((0, call - 4), (call, 0), (0, target))
    expected = [(None, None, call - 4), ("call", call, None), (None, None, target)]
    for table in ("branches", "branch_counts"):
        assert rows(db, f"SELECT kind, from_address, to_address FROM {table}") == expected
    assert rows(db, "SELECT from_ip IS NULL, to_ip IS NULL FROM branches") == [(1, 0), (0, 1), (1, 0)]
    assert rows(db, "SELECT line FROM report_bolt") == [f"F {call - 4:x} {call:x} 1"]
    assert "unmapped addresses" not in rows(db, "SELECT kind FROM problems")
