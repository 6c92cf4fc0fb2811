"""`dtprof pprof`, `folded`, `flame` and `heatmap`. pprof itself reads the profiles."""
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from support.command import COMMAND, ON_DEMO, dtprof, on_terminal
from support.database import rows
from support.events import CONTEXT_USER
from support.mixed import write_mixed
from support.recording import BASIC, Field, Recording
from support.tools import build, run

SOURCE = """struct shelf { long *counts; long size; } shelf;
static inline __attribute__((always_inline)) long size_of(struct shelf *s) { return *(volatile long *)&s->size; }
__attribute__((noinline)) long measure(struct shelf *s) { return size_of(s) + 1; }
__attribute__((noinline)) void clear(struct shelf *s, long i) { s->counts[i] = 0; }
int main(int count) { clear(&shelf, count); return measure(&shelf); }
"""


def write_shelf(db, folder, name="perf.data", scale=1, event_name="page-faults"):
    """Thirty samples of 7 on `size`, ten of 5 on what `counts` points to, and two of another event without stacks."""
    path = build(folder / "shelf", SOURCE, "-O2")
    load, store = rows(db, "SELECT max(address) FROM instructions(?) WHERE type IS NOT NULL AND symbol != 'main' "
                           "GROUP BY symbol ORDER BY symbol DESC", path)
    recording = Recording()
    event, clock = recording.event(event_name, BASIC | Field.CALLCHAIN), recording.event("cpu-clock")
    thread = recording.process("sh;elf")
    program = thread.load(path)
    returns = rows(db, "SELECT address + size FROM instructions(?) "
                       "WHERE symbol = 'main' AND branch_kind = 'call'", path)
    for address, caller, period, count in (load, returns[1], 7, 30), (store, returns[0], 5, 10):
        chain = [CONTEXT_USER, program.bias + address, program.bias + caller]
        for _ in range(count):
            thread.sample(event, chain[1], period=period * scale, callchain=chain)
    for _ in range(2):
        thread.sample(clock, program.bias + load, period=1000)
    return recording.write(folder / name)


def export_profile(recording):
    with open("profile.pb.gz", "wb") as file:
        subprocess.run([COMMAND, "-i", recording, "pprof"], stdout=file, check=True)


def top(*options):
    """Each name with its flat and its cumulative value."""
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", *options, "profile.pb.gz")
    found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)", text, re.M)
    return {re.sub(r" /.*/", " ", name): (int(flat), int(cumulative)) for flat, cumulative, name in found}


def test_pprof_reads_stacks_lines_and_events(db, tmp_path):
    export_profile(write_shelf(db, tmp_path))
    assert top() == {"size_of (inline)": (210, 210), "clear": (50, 50), "measure": (0, 210), "main": (0, 260)}
    assert top("-lines", "-sample_index=page-faults_samples") == {
        "size_of shelf.c:2 (inline)": (30, 30), "clear shelf.c:4": (10, 10), "measure shelf.c:3": (0, 30),
        "main shelf.c:5": (0, 40)}
    assert top("-lines", "-sample_index=cpu-clock", "-unit=ns") == {"measure shelf.c:3": (2000, 2000)}
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", tmp_path / "shelf"))[1]
    assert f"{tmp_path}/shelf {build_id}" in run("go", "tool", "pprof", "-raw", "profile.pb.gz")


def test_pprof_has_fields_and_owners_as_labels(db, tmp_path):
    export_profile(write_shelf(db, tmp_path))
    assert top("-tagfocus=field=struct shelf.size")["main"] == (0, 210)
    assert top("-tagfocus=owner=shelf.counts") == {"clear": (50, 50), "main": (0, 50)}
    assert top("-tagfocus=comm=sh.elf")["main"] == (0, 260)


@pytest.mark.parametrize("options", [[], ["--samples"]])
def test_a_saved_profile_gives_the_same_exports(db, tmp_path, options):
    export_profile(write_shelf(db, tmp_path))
    views = [["-lines"], ["-lines", "-sample_index=cpu-clock", "-unit=ns", "-tagfocus=field=size"]]
    views += [["-tagfocus=owner=shelf.counts"]] * bool(options)
    live = [top(*view) for view in views], dtprof("folded").stdout
    dtprof("save", "saved.db", *options, check=True)
    (tmp_path / "shelf").unlink()
    export_profile("saved.db")
    assert ([top(*view) for view in views], dtprof("-i", "saved.db", "folded").stdout) == live


def test_folded_is_of_one_event(db, tmp_path):
    write_shelf(db, tmp_path)
    assert dtprof("folded").stdout == "sh:elf;main;clear 50\nsh:elf;main;measure;size_of 210\n"
    assert dtprof("folded", "-e", "cpu-clock").stdout == "sh:elf;measure 2000\n"
    assert "-e picks another event" in dtprof("-i", write_mixed(tmp_path / "mixed.data", 50), "folded").stderr


def test_a_baseline_is_matched_by_the_plain_name_of_its_event(db, tmp_path):
    write_shelf(db, tmp_path)
    old = write_shelf(db, tmp_path, "old.data", 2, "page-faults:u")
    assert dtprof("--baseline", old, "folded").stdout.splitlines()[0] == "sh:elf;main;clear 100 50"
    assert "clear (50, 19.23%; was 100, -50)" in dtprof("--baseline", old, "flame").stdout
    result = dtprof("--baseline", write_shelf(db, tmp_path, "other.data", 2, "cycles"), "flame")
    assert result.returncode == 1 and "the baseline has no call stacks of page-faults" in result.stderr


def test_a_flame_graph_names_its_event(db, tmp_path):
    write_shelf(db, tmp_path)
    assert ElementTree.fromstring(dtprof("flame").stdout).find("{*}text").text == "page-faults"


def test_a_heat_map_of_a_named_type():
    def types(*arguments):
        picture = ElementTree.fromstring(dtprof(*ON_DEMO, "heatmap", *arguments).stdout)
        return [title.text for title in picture.findall("{*}g/{*}title") if ": offset" not in title.text]
    assert types("tree") == ["struct tree"]
    assert len(types()) == 3 and types("-n", 1) == ["struct packet"]
    assert "did you mean" in dtprof(*ON_DEMO, "heatmap", "pakcet").stderr


def test_what_an_export_cannot_use_is_refused():
    assert ">profile.pb.gz" in "".join(on_terminal(*ON_DEMO, "pprof"))
    for arguments in ["folded", "out.txt"], ["script", "--baseline", ON_DEMO[1]]:
        result = dtprof(*ON_DEMO, *arguments)
        assert (result.returncode, result.stdout) == (2, "")
