"""Files that change under a connection, failures that pass, and what a connection keeps."""
import contextlib
import os
import re
import resource
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support.database import ROOT, connect, one, open_recording, rows
from support.elf import Elf
from support.recording import Recording
from support.tools import build, run

SOURCE = """struct point { long x, y; };
__attribute__((noinline)) long get(struct point *p) { return p->y; }
int main(int n, char **v) { return get((struct point *)v); }
"""
FOUND = [("get", 2, "y")]
QUERY = "SELECT symbol, source_line, field FROM samples"
# Enough units, and large enough, that a first row does not need them all.
UNIT = "struct s{0} {{ long {1}; }}; long f{0}(struct s{0} *p) {{ return p->m{0}_999; }}\n"
UNITS = 8


def record(*programs, path="perf.data", symbol="get"):
    recording = Recording()
    event = recording.event()
    for pid, program in enumerate(programs, 1):
        thread = recording.process("prog", pid=pid)
        thread.sample(event, thread.load(program)[symbol])
    return recording.write(path)


def in_child(function, *arguments):
    """Runs one of this file's functions in a process that may be killed, or have its limits changed."""
    code = f"import {__name__}; {__name__}.{function.__name__}(*{[str(argument) for argument in arguments]})"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-B", "-c", code], env=environment, check=True)


def with_build_id(image, old, number, path):
    path.write_bytes(image.replace(old, struct.pack("<I", number) * 5))
    return path


@pytest.fixture(scope="module")
def many_units(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    for n in range(UNITS):
        (folder / f"u{n}.c").write_text(UNIT.format(n, ", ".join(f"m{n}_{k}" for k in range(1000))))
    sources = [f"u{n}.c" for n in range(UNITS)]
    run("gcc", "-g", "-O1", "-shared", "-nostdlib", "-o", "whole", *sources, cwd=folder)
    run("gcc", "-g", "-O1", "-shared", "-nostdlib", "-gsplit-dwarf", "-fdebug-prefix-map=" + f"{folder}=/gone",
        "-o", "split", *sources, cwd=folder)
    run("gcc", "-g", "-O1", "-shared", "-nostdlib", "-flto", "-o", "linked", *sources, cwd=folder)
    run("objcopy", "--only-keep-debug", "whole", "stripped.debug", cwd=folder)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=stripped.debug", "whole", "stripped", cwd=folder)
    return folder


def read_while_overwritten(program, victims, how, rows_before):
    db = connect()
    query = "SELECT symbol, field FROM instructions(?) WHERE symbol_offset = 0"
    cursor = db.execute(query, [program])
    found = cursor.fetchmany(int(rows_before))
    for victim in Path().glob(victims):
        before = victim.stat()
        start = victim.read_bytes()[:4096] if how == "keep start" else b""
        victim.write_bytes(b"" if how == "truncate" else start.ljust(before.st_size, b"\xc3"))
        if how == "keep times":
            os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    try:
        found += cursor.fetchall()
    except sqlite3.OperationalError as error:
        assert re.search("changed while it was being read; run the statement again", str(error))
    else:
        # A .dwo that was not opened before it was spoiled is merely missing.
        assert len(found) == UNITS
    for symbol, field in found:
        assert field == f"m{symbol[1:]}_999" or (field is None and "dwo" in victims)
    with contextlib.suppress(sqlite3.OperationalError):
        rows(db, query, program)


@pytest.mark.parametrize("how", ["truncate", "keep start", "keep times"])
@pytest.mark.parametrize("program, victims", [("whole", "whole"), ("stripped", "stripped"),
                                              ("stripped", "stripped.debug"), ("split", "*.dwo")])
def test_a_file_that_is_overwritten_under_a_statement(db, many_units, program, victims, how):
    shutil.copytree(many_units, ".", dirs_exist_ok=True)
    in_child(read_while_overwritten, program, victims, how, 2)


@pytest.mark.parametrize("name", ["whole", "linked"])
def test_every_unit_of_a_large_file_is_read(db, many_units, name):
    """With link-time optimisation, a unit's types are in other units."""
    assert rows(db, "SELECT symbol, field, source_line FROM instructions(?) WHERE symbol_offset = 0 ORDER BY 1",
                many_units / name) == [(f"f{n}", f"m{n}_999", 1) for n in range(UNITS)]


def test_binaries_hold_no_descriptors(db, tmp_path):
    programs = [build(tmp_path / f"p{n}", SOURCE, *flags, compiler="clang")
                for n, flags in enumerate([[], ["-gsplit-dwarf"], ["-gz"]])]
    open_recording(db, record(*programs))
    before = len(os.listdir("/proc/self/fd"))
    assert rows(db, QUERY) == FOUND * 3
    assert len(os.listdir("/proc/self/fd")) == before


def run_out_of_descriptors():
    db = connect()
    open_recording(db, "perf.data")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    with pytest.raises(sqlite3.OperationalError, match="prog: Too many open files"):
        rows(db, QUERY)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert rows(db, QUERY) == FOUND


def test_a_lack_of_descriptors_is_an_error_that_passes(db, tmp_path):
    record(build(tmp_path / "prog", SOURCE))
    in_child(run_out_of_descriptors)


def run_out_of_disk():
    db = connect()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    with pytest.raises(sqlite3.OperationalError, match="set TMPDIR"):
        rows(db, "SELECT count(*) FROM samples")
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert one(db, "SELECT count(*), sum(ip) FROM samples") == (20000, sum(range(20000)))


def test_a_full_temporary_folder_is_an_error_that_passes(db):
    recording = Recording()
    event = recording.event()
    thread = recording.process("prog")
    for ip in range(20000):
        thread.sample(event, ip)
    recording.write("perf.data", compression=1)
    in_child(run_out_of_disk)


@pytest.mark.parametrize("missing, back, options", [
    ("prog", "prog", {}), ("prog", "folder/deep/renamed", {"binaries": "folder"}), ("prog.debug", "prog.debug", {}),
    ("prog.dwo", "prog.dwo", {})])
def test_a_missing_file_that_comes_back(db, tmp_path, missing, back, options):
    program = build(tmp_path / "prog", SOURCE, "-gsplit-dwarf", "-dumpbase", "prog", "-dumpdir", "")
    run("objcopy", "--only-keep-debug", program, "prog.debug")
    record(program)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=prog.debug", program)
    Path("folder/deep").mkdir(parents=True)
    Path("away").mkdir()
    shutil.copy("prog.debug", "folder/deep" if options else "away")
    os.rename(missing, "away/file")
    open_recording(db, "perf.data", **options)
    assert rows(db, QUERY) != FOUND and one(db, "SELECT status FROM binaries") != "ok"
    os.rename("away/file", back)
    assert rows(db, QUERY) == FOUND and one(db, "SELECT status FROM binaries") == "ok"


def counter(file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path("/proc/self", file).read_text(), re.M)[1])


def test_recordings_of_one_build_share_it(db, many_units):
    for name in "first", "second":
        record(shutil.copy(many_units / "whole", name), path=f"{name}.data", symbol="f0")
    read = []
    for name in "first", "second":
        before = counter("io", "rchar")
        assert len(rows(db, "SELECT type FROM type_members(?) WHERE field LIKE '%_999' UNION ALL "
                        "SELECT address FROM inlines(?) LIMIT 1", f"{name}.data", f"{name}.data")) == 1
        read.append(counter("io", "rchar") - before)
        assert one(db, "SELECT file FROM binaries(?)", f"{name}.data") == str(Path(name).absolute())
    assert read[1] < read[0] / 2


def test_files_that_differ_are_not_shared(db, tmp_path):
    program = build(tmp_path / "prog", SOURCE)
    run("strip", "-o", "bare", program)
    run("strip", "-g", "-o", "symbols", program)
    other = build(tmp_path / "twin", SOURCE.replace("x, y", "x, z").replace("->y", "->z"))
    for path, expected in ("bare", []), ("symbols", [None]), (program, ["y"]), (other, ["z"]), ("symbols", [None]):
        assert rows(db, "SELECT field FROM instructions(?) WHERE symbol = 'get' AND access = 'load' LIMIT 1",
                    path) == expected


def open_large_binaries(library, count):
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))  # an eighth of it is for unused binaries
    db = connect()
    image, build_id = Path(library).read_bytes(), Elf(library).build_id
    before = counter("status", "VmRSS")
    for number in range(1, int(count)):
        open_recording(db, with_build_id(image, build_id, number, Path(f"copy{number}")))
        assert one(db, "SELECT mnemonic FROM instructions LIMIT 1")
        Path(f"copy{number}").unlink()
    assert counter("status", "VmRSS") - before < 220 << 10


def test_unused_binaries_are_kept_up_to_a_size(db, tmp_path):
    library = build(tmp_path / "large", 'int f(void) { return 1; } asm(".text; .fill 24 << 20");', "-shared",
                    "-nostdlib")
    in_child(open_large_binaries, library, 16)


@pytest.mark.parametrize("kind", ["TABLE", "VIEW", "TEMP TABLE"])
def test_stored_tables_do_not_feed_the_reports(db, tmp_path, kind):
    record(build(tmp_path / "prog", SOURCE))
    reports = ["SELECT symbol, samples FROM report_symbols", "SELECT field, samples FROM report_fields"]
    for table in re.findall(r"^## (?!report_|dtprof_)(\w+)", (ROOT / "docs/tables.md").read_text(), re.M):
        db.execute(f"CREATE {kind} dtprof_{table} AS SELECT 'stored' AS nothing_else")
    assert [rows(db, report) for report in reports] == [[("get", 1)], [("y", 1)]]
    for report in re.findall(r"^## (report_\w+)", (ROOT / "docs/tables.md").read_text(), re.M):
        try:
            rows(db, f"SELECT * FROM {report}")
        except sqlite3.OperationalError as error:
            assert "no such" not in str(error) and "not a function" not in str(error)
