"""Runs, intervals, and what the diffs refuse to compare."""
import random
import shutil
import sqlite3

import pytest

from support.database import one, open_recording, rows
from support.recording import BASIC, Field, Recording
from support.tools import build, run

FUNCTIONS = [f"f{number}" for number in range(30)]
SOURCE = "struct s { long %s; } global;\n" % ", ".join(f"of_{name}" for name in FUNCTIONS) + "".join(
    f"long {name}(struct s *p) {{ return p->of_{name}; }}\n" for name in FUNCTIONS) + "int main(void) {}\n"
FEATURE_SAMPLE_TIME = 21
KERNEL = 0xffffffff81000000
GATE = "SELECT label FROM differences WHERE kind IN ('total', 'symbol') AND significant AND change_percent > 5"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("diffs") / "program", SOURCE)


def record(path, program, counts, events=("cycles",), start=None, period=1, name=None, **attributes):
    """`counts` has the samples of each function, or of the `kernel`, for every event. `start` is in the header."""
    recording = Recording()
    made = [recording.event(event, **attributes) for event in events]
    thread = recording.process("program")
    elf = thread.load(program, name=name)
    for event in made:
        for function, count in counts.items():
            thread.sample(event, KERNEL if function == "kernel" else elf[function], period=period, exact=True)
            recording.records += [recording.records.pop()] * count
    if start:
        recording.features[FEATURE_SAMPLE_TIME] = recording.pack.words(start, start + 1)
    return recording.write(path)


def open_sides(db, program, current, baseline, alternate=True):
    """Each side is a list of counts."""
    for side, (runs, options) in enumerate([(current, {}), (baseline, {"name": "baseline"})]):
        for number, counts in enumerate(runs, 1):
            start = 10 * number + side * (1 if alternate else 1000)
            open_recording(db, record(f"{side}-{number}.data", program, counts, start=start), run=number, **options)


def interval(db, report, baseline_total):
    return [percent * baseline_total / 100 for percent in
            one(db, "SELECT low_percent, high_percent FROM differences WHERE kind = ?", report)]


def test_runs_are_added_and_replaced_by_number(db, program):
    paths = [record(f"{count}.data", program, {"f0": count}) for count in (1, 2, 4, 8)]
    total = "SELECT sum(samples) FROM dtprof_runs({}) r, symbol_counts(r.argument)"
    open_recording(db, paths[1], run=7)
    open_recording(db, paths[0], run=3)
    open_recording(db, paths[2], name="baseline")
    open_recording(db, paths[3], name="baseline", run=2)
    assert rows(db, "SELECT run, argument FROM dtprof_runs") == [(3, "#3"), (7, "#7")]
    assert rows(db, "SELECT run, argument FROM dtprof_runs('baseline')") == [(1, "baseline#1"), (2, "baseline#2")]
    assert (one(db, total.format("")), one(db, total.format("'baseline'"))) == (3, 12)
    assert (one(db, "SELECT count(*) FROM samples"), one(db, "SELECT count(*) FROM samples('baseline')")) == (1, 4)
    assert one(db, "SELECT period, baseline_period, samples, baseline_samples FROM report_diff") == (2, 6, 3, 12)
    assert one(db, "SELECT runs, baseline_runs FROM differences('8.data') WHERE kind = 'total'") == (1, 2)
    open_recording(db, paths[0], name="baseline", run=2)
    assert one(db, total.format("'baseline'")) == 5
    open_recording(db, paths[1], name="baseline")
    assert one(db, total.format("'baseline'")) == 2
    with pytest.raises(sqlite3.OperationalError, match="run= belongs to one recording"):
        rows(db, "SELECT dtprof_defaults('run=2')")


def test_a_recording_that_is_given_twice_is_one_run(db, program):
    open_sides(db, program, [{"f0": 10}], [{"f0": 20}])
    open_recording(db, "0-1.data", run=2)
    open_recording(db, shutil.copy("0-1.data", "copy.data"), run=3)
    assert one(db, "SELECT runs, samples, basis FROM differences WHERE kind = 'total'") == (1, 10, "counts")


def test_parts_of_one_recording_are_different_runs(db, program):
    open_sides(db, program, [{"f0": 10, "f1": 30}], [{"f0": 20}])
    open_recording(db, "0-1.data", run=2, comm="absent")
    assert one(db, "SELECT runs, period FROM differences WHERE kind = 'total'") == (2, 20)


def test_without_a_baseline_the_reports_fail_and_the_table_says_why(db, program):
    open_recording(db, record("new.data", program, {"f0": 1}))
    assert "name=baseline" in one(db, "SELECT DISTINCT basis FROM differences")
    for report in "diff", "type_diff", "owner_diff", "total_diff":
        with pytest.raises(sqlite3.OperationalError, match="name=baseline"):
            rows(db, f"SELECT count(*) FROM report_{report}")


CURRENT, BASELINE = [1300, 1420, 1250, 1380, 1330], [1000, 1110, 930, 1040, 980, 1210]


def test_intervals_are_welchs(db, program):
    """From scipy's ttest_ind. The total has a quarter of the 5%, and a lone row has the rest."""
    open_sides(db, program, [{"f0": count} for count in CURRENT], [{"f0": count} for count in BASELINE])
    assert interval(db, "total", 1045) == pytest.approx([131.262260, 450.737740])
    for kind in "symbol", "field", "owner":
        assert interval(db, kind, 1045) == pytest.approx([166.188257, 415.811743])
    assert one(db, "SELECT change, significant, basis FROM report_total_diff") == (291, 1, "alternating runs")


def test_one_run_borrows_the_spread_of_the_other_side(db, program):
    open_sides(db, program, [{"f0": count} for count in BASELINE], [{"f0": 900}])
    shutil.move(record("middle.data", program, {"f0": 900}, start=35), "1-1.data")
    assert interval(db, "total", 900) == pytest.approx([-270.418658, 560.418658])


def test_one_run_a_side_has_the_interval_of_its_counts(db, program):
    open_sides(db, program, [{"f0": 1500, "f1": 1000, "f2": 1000}], [{"f0": 1000, "f1": 1000, "f2": 1000}])
    margin = 2.497705 * (3500 + 3000) ** 0.5  # the normal limit for 1.25%
    assert interval(db, "total", 3000) == pytest.approx([500 - margin, 500 + margin])
    assert rows(db, GATE) == ["total", "f0"]
    assert rows(db, "SELECT field FROM report_type_diff WHERE significant") == ["of_f0"]


def test_a_few_samples_against_none_prove_nothing(db, program):
    open_sides(db, program, [{"f0": 1000, "f1": 4}] * 5, [{"f0": 1000}])
    assert rows(db, "SELECT symbol FROM report_diff WHERE significant") == []


@pytest.mark.parametrize("factor, expected", [(1.15, []), (0.87, []), (2, ["total", "f0", "f1", "f2"])])
def test_one_run_cannot_tell_a_slower_machine(db, program, factor, expected):
    counts = {"f0": 9000, "f1": 8000, "f2": 7000}
    open_sides(db, program, [{name: round(count * factor) for name, count in counts.items()}], [counts])
    assert rows(db, "SELECT label FROM differences WHERE kind IN ('total', 'symbol') AND significant") == expected


def test_rows_that_scatter_widen_the_intervals_of_one_run(db, program):
    draw = random.Random(1)
    current, baseline = ({name: round(draw.gauss(2000, 200)) for name in FUNCTIONS} for _ in range(2))
    open_sides(db, program, [current | {"f7": 6000}], [baseline])
    assert rows(db, "SELECT symbol FROM report_diff WHERE significant") == ["f7"]


@pytest.mark.parametrize("alternate, expected", [(True, ["total", "f0"]), (False, [])])
def test_sides_that_did_not_alternate_may_have_drifted(db, program, alternate, expected):
    counts = [9700, 10300, 10000, 9800, 10200]
    open_sides(db, program, [{"f0": count + 700} for count in counts], [{"f0": count} for count in counts], alternate)
    assert rows(db, GATE) == expected


def test_many_rows_raise_few_false_alarms(db, program):
    """At 5% for each row alone, four trials in five would raise one."""
    draw, alarms = random.Random(1), 0
    for _ in range(12):
        runs = [{name: round(draw.gauss(300, 50)) for name in FUNCTIONS} for _ in range(8)]
        open_sides(db, program, runs[:4], runs[4:])
        alarms += one(db, "SELECT max(significant) FROM report_diff")
    assert alarms <= 2


def open_pair(db, program, current, baseline, counts=None, **baseline_attributes):
    counts = counts or {"f0": 3}
    open_recording(db, record("new.data", program, counts, current, period=10))
    open_recording(db, record("old.data", program, counts, baseline, period=7, **baseline_attributes), name="baseline")


@pytest.mark.parametrize("current, baseline, labels", [
    (["cpu-clock"], ["task-clock"], ["cpu-clock"]),
    (["cycles:P"], ["cycles:ppp"], ["cycles"]),
    (["cycles", "cycles:pp"], ["cycles:pp", "cycles"], ["cycles", "cycles:pp"]),
    (["cycles:u", "cycles:k"], ["cycles:ppk", "cycles:ppu"], ["cycles:k", "cycles:u"]),
    (["cpu-clock", "task-clock"], ["task-clock", "cpu-clock"], ["cpu-clock", "task-clock"]),
    (["cpu_atom/cycles/", "cpu_core/cycles/"], ["cpu_core/cycles/", "cpu_atom/cycles/"],
     ["cpu_atom/cycles/", "cpu_core/cycles/"]),
    (["cpu/event=0x0,umask=0x1/"], ["r100"], ["cpu"]),
])
def test_comparable_events_are_matched_and_never_added_up(db, program, current, baseline, labels):
    open_pair(db, program, current, baseline)
    for report in "diff", "type_diff", "owner_diff", "total_diff":
        assert rows(db, f"SELECT event, period, baseline_period FROM report_{report}") == [
            (label, 30, 21) for label in labels]


@pytest.mark.parametrize("current, baseline, attributes", [
    (["cycles"], ["cpu-clock"], {}),
    (["cycles:u"], ["cycles:k"], {}),
    (["cycles:u"], ["cycles"], {"flags": {"sample_id_all", "exclude_user"}}),
    (["cycles"], ["cycles:u", "cycles:k"], {}),
    (["cpu/event=0x0,umask=0x1/"], ["cpu/event=0x0,umask=0x8/"], {"config": 0x800}),
])
def test_other_events_fail_with_the_cause(db, program, current, baseline, attributes):
    open_pair(db, program, current, baseline, **attributes)
    cause = f"same -e: .*new.data has {current[0]}.*old.data has {baseline[0]}"
    with pytest.raises(sqlite3.OperationalError, match=cause):
        rows(db, "SELECT * FROM report_diff")


def test_the_two_kinds_of_core_are_not_compared(db):
    for pmu, number, options in ("cpu_core", 4, {}), ("cpu_atom", 10, {"name": "baseline"}):
        recording = Recording()
        recording.pmus = {"cpu_core": 4, "cpu_atom": 10}
        event = recording.event(f"{pmu}/cycles/", type=0, config=number << 32)
        recording.process("program").sample(event, 1)
        open_recording(db, recording.write(f"{pmu}.data"), **options)
    with pytest.raises(sqlite3.OperationalError, match="has cpu_core/cycles/, but .* has cpu_atom/cycles/"):
        rows(db, "SELECT * FROM report_diff")


def test_an_event_without_a_match_is_not_new(db, program):
    open_pair(db, program, ["cycles", "instructions"], ["cycles", "branches"])
    found = rows(db, "SELECT event, change, basis FROM report_diff")
    assert [row[:2] for row in found] == [("branches", None), ("cycles", 9), ("instructions", None)]
    assert found[0][2].endswith("new.data has no such event") and found[2][2].endswith("old.data has no such event")


def test_only_the_mode_that_both_sampled_is_compared(db, program):
    open_recording(db, record("new.data", program, {"f0": 300, "kernel": 300}, ["cpu-clock"]))
    open_recording(db, record("old.data", program, {"f0": 300}, ["task-clock:u"]), name="baseline")
    for report in "diff", "type_diff", "total_diff":
        assert one(db, f"SELECT period, change, basis FROM report_{report}") == (300, 0, "counts, user mode only")
    with pytest.raises(sqlite3.OperationalError, match="owners of cpu-clock cannot be compared"):
        rows(db, "SELECT * FROM report_owner_diff")


def test_owners_need_the_same_stacks(db, program):
    open_pair(db, program, ["cycles"], ["cycles"], fields=BASIC | Field.CALLCHAIN)
    with pytest.raises(sqlite3.OperationalError, match="same -g or --call-graph"):
        rows(db, "SELECT * FROM report_owner_diff")


@pytest.mark.parametrize("blind_side", ["baseline", "current"])
@pytest.mark.parametrize("name", ["program", "renamed"])
@pytest.mark.parametrize("fault", ["missing", "stripped"])
def test_a_binary_that_one_side_lacks_is_no_change(db, program, tmp_path, blind_side, name, fault):
    other = build(tmp_path / "other" / name, SOURCE + "int rebuilt;")
    paths = [record("seen.data", program, {"f0": 50}), record("blind.data", other, {"f0": 50})]
    run(*(["rm"] if fault == "missing" else ["strip"]), other)
    open_recording(db, paths[blind_side == "current"])
    open_recording(db, paths[blind_side == "baseline"], name="baseline")
    for report in "diff", "type_diff", "owner_diff":
        with pytest.raises(sqlite3.OperationalError, match=f"blind.data: 100% of its samples are in {name} "):
            rows(db, f"SELECT * FROM report_{report}")
    assert one(db, "SELECT change FROM report_total_diff") == 0


def test_a_small_missing_binary_widens_the_intervals(db, program, tmp_path):
    other = build(tmp_path / "other" / "program", SOURCE + "int rebuilt;")
    open_recording(db, record("new.data", program, {"f0": 50, "kernel": 10000}))
    open_recording(db, record("old.data", other, {"f0": 50, "kernel": 10000}), name="baseline")
    other.unlink()
    assert rows(db, "SELECT symbol, change, significant FROM report_diff WHERE change") == [
        (None, -50, 0), ("f0", 50, 0)]


def test_a_library_that_both_sides_lack_is_one_row(db, program, tmp_path):
    other = build(tmp_path / "other", SOURCE + "int rebuilt;")
    open_recording(db, record("new.data", other, {"f0": 5}, name="/absent/libz.so.1.3"))
    open_recording(db, record("old.data", other, {"f0": 4}, name="/absent/libz.so.1.2.13"), name="baseline")
    assert one(db, "SELECT symbol, dso, change FROM report_diff") == (None, "libz.so.1.3", 1)


def test_saved_profiles_give_the_same_rows(db, program):
    open_sides(db, program, [{"f0": count, "f1": 9} for count in CURRENT[:2]],
               [{"f0": count} for count in BASELINE[:2]])
    live = rows(db, "SELECT * FROM differences")
    for side in 0, 1:
        for number in 1, 2:
            open_recording(db, f"{side}-{number}.data")
            rows(db, "SELECT dtprof_save(?)", f"{side}-{number}.db")
    for side, options in enumerate([{}, {"name": "baseline"}]):
        for number in 1, 2:
            open_recording(db, f"{side}-{number}.db", run=number, **options)
    assert rows(db, "SELECT * FROM differences") == live
