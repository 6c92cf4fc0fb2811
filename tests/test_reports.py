"""The reports and pictures that need no trace."""
import sqlite3
from xml.etree import ElementTree

import pytest

from support.database import DEMO, one, open_recording, rows
from support.recording import Recording
from support.tools import build

SOURCE = """struct pair { long left, right; };
long get_left(struct pair *p) { return p->left; }
long get_right(struct pair *p) { return p->right; }
long clone(struct pair *p) asm("get_left.isra.0"); long clone(struct pair *p) { return p->left + 1; }
int main(void) {}
"""


def record(path, program, samples):
    """`samples` are (event, function, period)."""
    recording = Recording()
    events = {name: recording.event(name) for name in dict.fromkeys(event for event, _, _ in samples)}
    recording.group(*events.values())
    thread = recording.process("prog")
    elf = thread.load(program)
    for event, function, period in samples:
        thread.sample(events[event], elf[function], period=period)
    return recording.write(path)


def test_the_demo(db):
    open_recording(db, DEMO / "perf.data", binaries=DEMO)
    assert one(db, "SELECT samples FROM report_fields WHERE type = 'struct packet' AND field = 'ttl'") == 103
    assert one(
        db,
        "SELECT mnemonic, displacement FROM instructions WHERE symbol = 'load_ttl' AND access = 'load'") == ("lbz", 1)
    assert one(db, "SELECT sum(samples) FROM data_types") == 2867
    assert one(db, "SELECT DISTINCT data_symbol IS NOT NULL FROM samples WHERE symbol = 'store_misses'") == 1


@pytest.mark.parametrize("target, raw", [("powerpc64le", "380181E8"), ("powerpc64", "E8810138")])
def test_a_raw_powerpc_word(db, tmp_path, target, raw):
    program = build(tmp_path / "word", 'int main(void) { asm(".long 0xe8810138"); }',
                    compiler=f"{target}-linux-gnu-gcc")
    assert one(db, "SELECT hex(raw), mnemonic, operands, base_register, displacement FROM instructions(?) "
                   "WHERE symbol = 'main' AND opcode = 0xe8810138", program) == (raw, "ld", "r4,312(r1)", "r1", 312)


def test_events_do_not_add_up(db, tmp_path):
    record("perf.data", build(tmp_path / "prog", SOURCE),
           [("cycles", "get_left", 30), ("cycles", "get_right", 10), ("instructions", "get_right", 5)])
    assert rows(db, "SELECT event, percent, symbol, source_line FROM report_lines") == [
        ("cycles", 75, "get_left", 2), ("cycles", 25, "get_right", 3), ("instructions", 100, "get_right", 3)]
    assert rows(db, "SELECT percent FROM report_symbols WHERE symbol = 'get_right'") == [25, 100]
    assert rows(db, "SELECT events, percents, name FROM report_type_tree") == [
        ("cycles, instructions", "100.00 100.00", "struct pair"),
        ("cycles, instructions", " 75.00   0.00", "    +0 left"),
        ("cycles, instructions", " 25.00 100.00", "    +8 right")
    ]
    assert rows(db, "SELECT symbol, ipc FROM report_ipc") == [("get_left", 0), ("get_right", 0.5)]
    assert rows(db, "SELECT subject, count FROM problems WHERE kind = 'skid'") == [("cycles", 2), ("instructions", 1)]


def test_diffs_match_by_name(db, tmp_path):
    record("old.data", build(tmp_path / "old", SOURCE), [("cycles:u", "get_left.isra.0", 60),
                                                         ("cycles:u", "get_right", 40)])
    record("perf.data", build(tmp_path / "new", SOURCE.replace("left, right", "right, left")),
           [("cycles", "get_left", 10)])
    open_recording(db, "old.data", name="baseline")
    assert rows(db, "SELECT symbol, percent, baseline_percent, change FROM report_diff") == [
        ("get_left", 100, 60, -50), ("get_right", 0, 40, -40)]
    assert rows(db, "SELECT field, period, baseline_period FROM report_type_diff") == [("left", 10, 60),
                                                                                       ("right", 0, 40)]


@pytest.mark.parametrize("report, advice", [("report_ipc", "cycles,instructions"),
                                            ("report_children", "perf record -g"), ("report_callers", "perf record -g"),
                                            ("report_branches", "perf record -b"), ("report_diff", "name=")])
def test_a_report_without_its_data_says_how_to_get_it(db, report, advice):
    with pytest.raises(sqlite3.OperationalError, match=advice):
        rows(db, f"SELECT * FROM {report}(?)", DEMO / "perf.data")


def flames(svg):
    group = ElementTree.fromstring(svg).find("{*}g")
    return [(flame.find("{*}text").text, float(flame.get("x")[:-1]), float(flame.get("width")[:-1]),
             flame.find("{*}rect").get("fill")) for flame in group]


def test_flame_graph(db):
    hostile = "vector<T>]]></text><script>alert('&')</script>"
    svg = one(
        db, "SELECT flame_graph(column1, column2) FROM (VALUES ('main;z', 1), ('main;' || ?, 2), ('a' || char(1), 1))",
        hostile)
    assert [flame[:3] for flame in flames(svg)] == [("all", 0, 100), ("a\\x01", 0, 25), ("main", 25, 75),
                                                    (hostile, 25, 50), ("z", 75, 25)]
    assert svg.count("<script>") == 1
    assert one(db, "SELECT flame_graph('a', 1) WHERE 0") is None


def test_differential_flame_graph(db):
    svg = one(
        db,
        "SELECT flame_graph(column1, column2, column3) FROM (VALUES ('grew', 9, 1), ('shrank', 1, 0), ('shrank', 0, 9))"
    )
    assert [(name, colour.split(",")[0]) for name, _, _, colour in flames(svg)[1:]] == [("grew", "hsl(5"),
                                                                                        ("shrank", "hsl(215")]
