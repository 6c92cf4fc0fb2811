"""The `dtprof` command as a person at a terminal sees it."""
import json
import os
import re
import unicodedata

import pytest

from support.command import ON_DEMO, dtprof, on_terminal
from support.database import DEMO, open_recording, rows
from support.mixed import write_mixed
from support.recording import Recording
from support.runs import sharing_run
from support.tools import build, run
from test_command import HOSTILE, write_named

LONG_NAMES = ["std::_Hashtable<" + "std::pair<std::string const, name::Node*>, " * 9 + "int>::_M_find_before_node",
              "<petgraph::graph_impl::Neighbors<E, Ix> as core::iter::traits::iterator::Iterator>::next"]


def cells(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def report_lines(*arguments, **more):
    """Without the warnings and errors."""
    shown = "".join(line + "\n" for line in on_terminal(*arguments, **more))
    return re.sub(r"^(paged:)?dtprof: .*\n((paged:)? {8}\S.*\n)*", "", shown, flags=re.M).splitlines()


@pytest.mark.parametrize("width", [50, 80, 120])
def test_nothing_wraps(db, tmp_path, width):
    write_mixed(tmp_path / "perf.data", 200)
    names = rows(db, "SELECT name FROM dtprof_tables WHERE name <> 'script'")  # which is perf's text
    shown = 0
    for what in ["summary", "list", "SELECT * FROM samples LIMIT 2", "SELECT * FROM report_fields", *names]:
        lines = report_lines(what, "-n", "40", width=width)
        assert max(map(cells, lines), default=0) <= width, what
        shown += len(lines) > 2
        assert lines or dtprof(what, "-n", "1").returncode, what
    assert shown > len(names) / 2
    lines = report_lines(*write_named(tmp_path, HOSTILE + LONG_NAMES), "symbols", width=width)
    assert max(map(cells, lines)) <= width


def test_problems_are_told_on_the_screen():
    lines = on_terminal(*ON_DEMO, "symbols", "-n", "1", width=60)
    assert lines[0].startswith("dtprof: missing binary: ") and max(map(len, lines)) <= 60
    assert not any(line.startswith("dtprof: ") for line in on_terminal(*ON_DEMO, "summary"))


def test_a_long_name_keeps_what_it_is(tmp_path):
    arguments = [*write_named(tmp_path, LONG_NAMES), "symbols"]
    shown = "\n".join(on_terminal(*arguments, width=60))
    assert "_Hashtable<...>::_M_find_before_node" in shown and "<Neighbors<E, Ix> as Iterator>::next" in shown
    assert all(name in dtprof(*arguments).stdout for name in LONG_NAMES)


def test_what_never_changes_is_no_column():
    caption, *_, heading, _, _ = report_lines(*ON_DEMO, "symbols", "load_*", "-n", "2", width=200)
    assert "event: page-faults" in caption and "dso: workload" in caption
    assert heading.split()[0] == "percent" and not {"event", "dso"} & set(heading.split())
    assert "type_reason" not in "".join(report_lines(*ON_DEMO, "fields", width=200))


def test_rows_with_no_type_are_summed_at_the_foot(db):
    open_recording(db, DEMO / "perf.data", binaries=DEMO)
    share, = rows(db, "SELECT 100.0 * sum(type IS NULL) / count(*) FROM samples")
    for report in ("types", "fields", "type_tree"):
        foot = report_lines(*ON_DEMO, report, "-n", "2", width=200)[-1]
        assert "with no type" in foot and float(foot.split()[0]) == pytest.approx(share, abs=0.03)


def test_the_pager_gets_only_what_is_too_tall(tmp_path):
    pager = {"PAGER": "sed s/^/paged:/", "height": 24}
    short = report_lines(*ON_DEMO, "symbols", "-n", "3", **pager)
    assert short and not any(line.startswith("paged:") for line in short)
    tall = report_lines(*ON_DEMO, "samples", **pager)
    assert len(tall) > 2867 and all(line.startswith("paged:") for line in tall)
    assert not any("paged:" in line for line in report_lines(*ON_DEMO, "samples", "--no-pager", **pager))
    assert len(report_lines(*ON_DEMO, "samples", PAGER="head -n 30", height=24)) <= 30


def test_the_summary_is_one_screen():
    lines = report_lines(*ON_DEMO, "summary", height=24, PAGER="false")
    assert 15 < len(lines) < 24 and lines[0].startswith("2867 samples of page-faults")
    shown = "\n".join(lines)
    assert shown.index("Hot functions") < shown.index("struct account") < shown.index("missing binary")


ANNOTATED = """struct item { long key; struct item *next; };
long helper(long);
long walk(struct item *item) {
\tlong total = 0;
\tfor (; item; item = item->next)
\t\ttotal += helper(item->key); /* \033[2J */
\treturn total;
}
__attribute__((noipa)) long helper(long key) { return key + 1; }
int main(void) { return walk(0); }
"""


@pytest.mark.parametrize("machine, prefix", [("x86_64", ""), ("aarch64", "aarch64-linux-gnu-"),
                                             ("ppc64le", "powerpc64le-linux-gnu-")])
def test_annotate(db, tmp_path, machine, prefix):
    program = build(tmp_path / "built/program", ANNOTATED, compiler=prefix + "gcc")
    recording = Recording(machine)
    event, thread = recording.event(), recording.process("program")
    thread.sample(event, thread.load(program)["walk"])
    recording.write("perf.data")
    listing = dtprof("annotate", "walk", "--raw").stdout
    dump = run("objdump", "-dw", "--disassemble=walk", program)
    instructions = [(int(address, 16), raw) for address, raw in re.findall(r"^ *(\w+):\t([0-9a-f ]+?) *\t", dump, re.M)]
    words = [bytes.fromhex(raw)[::-1 if machine == "ppc64le" else 1].hex() for _, raw in instructions]
    assert re.findall(r"^[ \d.]+\+0x(\w+)  (\w+)", listing, re.M) == [
        (f"{address - instructions[0][0]:x}", word) for (address, _), word in zip(instructions, words)]
    assert re.search(r"(call|bl) +helper$", listing, re.M)
    for offset in re.findall(r"<walk(\+0x\w+)>$", dump, re.M):
        assert re.search(rf"[ ,]\{offset}$", listing, re.M)
    source_line = listing.index("program.c:6  total += helper(item->key); /* \\x1b[2J */")
    assert source_line < listing.index("struct item.key") and "struct item.next" in listing

    os.utime(program, (1, 1))
    assert "newer than the binary" in dtprof("annotate", "walk").stdout
    (tmp_path / "built/program.c").rename(tmp_path / "program.c")
    assert "--source DIR" in dtprof("annotate", "walk").stdout
    assert "total += helper" in dtprof("annotate", "walk", "--source", ".").stdout


def test_a_call_through_the_got_is_named(db, tmp_path):
    program = build(tmp_path / "program", "int puts(char *); int main(void) { return puts(0) + 1; }", "-fno-plt", "-w")
    recording = Recording()
    event, thread = recording.event(), recording.process("program")
    thread.sample(event, thread.load(program)["main"])
    recording.write("perf.data")
    assert {row["target"] for row in json.loads(dtprof("annotate", "main", "--json").stdout)} == {None, "puts"}


def test_c2c_and_mem(db, tmp_path):
    sharing = sharing_run(tmp_path, "intel", "fields", rounds=100)
    sharing.write(tmp_path / "perf.data")
    stores = sum(access.is_store for _, access, _ in sharing.samples)
    shown = report_lines("c2c", width=120)
    assert shown[0].startswith(f"{len(sharing.samples) - stores} loads and {stores} stores")
    heading = f"Line {sharing.emulation.files[0]['stats']:#x}"
    offsets = shown[next(i for i, line in enumerate(shown) if line.startswith(heading)):]
    assert any("hits" in line and "count_hit" in line for line in offsets)
    assert any("limit" in line and "read_limit" in line for line in offsets)
    shown = "\n".join(report_lines("mem", "report", width=120))
    assert "snoop" in shown and "hitm" in shown and "tlb" in shown
    assert "no memory samples" in on_terminal(*ON_DEMO, "mem")[-1]
