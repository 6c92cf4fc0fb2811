"""Debug information that is split, shared, missing or left over; and Go's own tables."""
import os
import re
import shutil
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.database import EXTENSION, one, open_recording, rows
from support.elf import Elf
from support.recording import Recording
from support.tools import build, run

HEADER = """struct parcel { long id; int weight; int height; };
static inline __attribute__((always_inline)) int twice(int n) { return 2 * n; }
"""
SOURCES = {"first.c": '#include "parcel.h"\nint weigh(struct parcel *p) { return twice(p->weight); }\n',
           "second.c": '#include "parcel.h"\n\nint measure(struct parcel *p) { return twice(p->height); }\n'}
WHOLE = [("weigh", "weight"), ("measure", "height")]


def library(*flags, compiler="gcc", name="lib.so", machine="x86_64"):
    for file, text in {"parcel.h": HEADER, **SOURCES}.items():
        Path(file).write_text(text)
    run(compiler, "-g", "-O2", "-fPIC", "-c", *SOURCES, *flags)
    run(compiler, "-shared", "-nostdlib", "-o", name, "first.o", "second.o")
    recording = Recording(machine)
    event = recording.event()
    thread = recording.process("prog")
    elf = thread.load(name)
    for symbol, _ in WHOLE:
        thread.sample(event, elf[symbol])
    recording.write("perf.data")


def fields(db, **options):
    open_recording(db, "perf.data", **options)
    return rows(db, "SELECT symbol, field FROM samples")


def status(db):
    text = one(db, "SELECT status FROM binaries")
    problems = rows(db, "SELECT advice FROM problems WHERE kind LIKE '% debug information'")
    assert [text in advice for advice in problems] == [True] * (text != "ok")
    return text


def pack(tool):
    run(tool, "-o", "lib.so.dwp", "first.dwo", "second.dwo")
    for name in "first.dwo", "second.dwo":
        os.unlink(name)


@pytest.mark.parametrize("compiler, version, tool, machine", [
    ("gcc", 4, "dwp", "x86_64"), ("clang", 4, "dwp", "x86_64"), ("clang", 5, "llvm-dwp", "x86_64"),
    ("powerpc64-linux-gnu-gcc", 4, "powerpc64-linux-gnu-dwp", "ppc64")])
def test_a_package_of_split_units(db, compiler, version, tool, machine):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    library("-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler, machine=machine)
    queries = ["SELECT symbol, field FROM instructions WHERE field NOT NULL", "SELECT * FROM inlines"]
    with_files = [rows(db, query) for query in queries]
    pack(tool)
    assert [rows(db, query) for query in queries] == with_files and with_files[0] == WHOLE
    assert set(rows(db, "SELECT function FROM inlines")) == {"twice", "weigh", "measure"}
    assert status(db) == "ok"
    Path("folder").mkdir()
    shutil.move("lib.so.dwp", "folder")
    assert "2 of 2 units" in status(db)
    open_recording(db, "perf.data", binaries="folder")
    assert rows(db, queries[0]) == WHOLE


@pytest.mark.parametrize("flags", ["-gz", "-fdebug-types-section", "-gdwarf-4 -fdebug-types-section"])
def test_kinds_of_split_file(db, flags):
    library("-gsplit-dwarf", *flags.split())
    assert (fields(db), status(db)) == (WHOLE, "ok")


@pytest.mark.parametrize("spoil, cause", [
    (os.unlink, "No such file"), (lambda path: os.truncate(path, 300), "damaged"),
    (lambda path: shutil.copy("first.dwo", path), "another build")])
def test_a_split_file_that_cannot_be_used(db, spoil, cause):
    library("-gsplit-dwarf")
    spoil("second.dwo")
    assert fields(db) == [WHOLE[0], ("measure", None)]
    assert re.search(f"1 of 2 units.*second.dwo: .*{cause}", status(db))


def test_a_missing_split_file_is_announced(db):
    library("-gsplit-dwarf")
    os.unlink("second.dwo")
    log = run("sqlite3", ":memory:", ".log stdout", f".load {EXTENSION}", "SELECT * FROM report_fields")
    assert "incomplete debug information" in log


@pytest.mark.parametrize("flags, section", [(["-gz"], ".debug_info"), ([], ".debug_info"), ([], ".debug_abbrev")])
def test_debug_information_that_is_damaged(db, flags, section):
    library()
    if flags:
        run("objcopy", "--compress-debug-sections", "lib.so")
    with open("lib.so", "r+b") as stream:
        header = ELFFile(stream).get_section_by_name(section).header
        skipped = 30 if flags else 0
        stream.seek(header["sh_offset"] + skipped)
        stream.write(b"\xfe" * (header["sh_size"] - skipped))
    assert fields(db) == [(symbol, None) for symbol, _ in WHOLE]
    assert status(db).startswith("incomplete debug information")


@pytest.mark.parametrize("version", [[], ["-5"]])
def test_a_file_that_dwz_shares(db, version):
    library("-O1", name="twin.so")
    library()
    run("dwz", *version, "-m", "common", "-M", "common", "lib.so", "twin.so")
    assert (fields(db), status(db)) == (WHOLE, "ok")
    assert set(rows(db, "SELECT function FROM inlines")) == {"twice", "weigh", "measure"}
    for name in "a", "b":
        build(Path(name).absolute(), "struct other { long x; } other; int main(void) {}")
    run("dwz", *version, "-m", "common", "a", "b")
    assert fields(db) == [(symbol, None) for symbol, _ in WHOLE]
    assert "another build" in status(db)


@pytest.mark.parametrize("version", [[], ["-5"]])
def test_a_file_in_which_dwz_shares_only_strings(db, tmp_path, version):
    for kind in "int", "long":
        source = f"struct parcel {{ {kind} weight; }}; {kind} weigh(struct parcel *p) {{ return p->weight; }}"
        build(tmp_path / f"{kind}.so", source, "-shared", "-nostdlib")
    run("dwz", *version, "-m", "common", "int.so", "long.so")
    assert ".debug_info" not in run("readelf", "-S", "common")
    assert one(db, "SELECT type, field FROM instructions('int.so') LIMIT 1") == ("struct parcel", "weight")


@pytest.mark.parametrize("flags", ["", "-gdwarf-4", "-fuse-ld=lld", "-fuse-ld=gold"])
def test_lines_of_a_function_that_the_linker_removed(db, tmp_path, flags):
    source = "long live(long n) { return n * n + 3; }\nint main(int n) { return live(n); }\n"
    source += "void removed(volatile char *p) {\n" + "*p = 1;\n" * 3000 + "}\n"
    program = build(tmp_path / "prog", source, "-O0", "-ffunction-sections", "-Wl,--gc-sections", *flags.split())
    assert set(rows(db, "SELECT symbol, source_line FROM instructions(?) WHERE source_line", program)) == {
        ("live", 1), ("main", 2)}


GO_SOURCE = """package main

//go:noinline
func serve(n uint64) uint64 {
\treturn n*77 + n>>7
}

func main() { println(serve(3)) }
"""


@pytest.mark.parametrize("architecture, mode", [("amd64", "pie"), ("ppc64", "exe")])
def test_a_stripped_go_program(db, tmp_path, architecture, mode):
    if not shutil.which("go"):
        pytest.skip("needs go")
    Path("main.go").write_text(GO_SOURCE)
    cache = os.environ.get("GOCACHE", tmp_path.parent / "go")
    run("env", f"GOARCH={architecture}", "CGO_ENABLED=0", f"GOCACHE={cache}", "go", "build", f"-buildmode={mode}",
        "-o", "whole", "main.go")
    run("objcopy", "--strip-all", "whole", "stripped")
    symbols = Elf("whole").symbols
    found = dict(rows(db, "SELECT symbol, address FROM symbols('stripped')"))
    for name in "main.serve", "main.main", "runtime.mallocgc":
        assert found[name] == symbols[name][0]
    lines = rows(db, "SELECT DISTINCT source_file, source_line FROM instructions('stripped') "
                 "WHERE symbol = 'main.serve' AND source_line")
    assert (str(tmp_path / "main.go"), 5) in lines and {line for _, line in lines} <= {4, 5}
