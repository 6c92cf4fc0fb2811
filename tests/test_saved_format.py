"""Saved profiles from other releases, damaged ones and hostile ones."""
import lzma
import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.database import ROOT, connect, one, open_recording, rows
from support.mixed import write_mixed
from support.saved import blobs_of, outcome, read_blob, rewrite_table, save, write_blob

NOT_SAVED = "was not saved in this file"
QUERIES = ["SELECT * FROM report_symbols", "SELECT * FROM report_annotate", "SELECT * FROM frames",
           "SELECT * FROM data_types d CROSS JOIN type_members USING (type_id)"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    with closing(connect()) as db:
        save(db, folder / "saved.db", f"recording={write_mixed(folder / 'perf.data', 900)}")
    return folder / "saved.db"


@pytest.fixture
def saved(db, original, tmp_path):
    shutil.copy(original, "saved.db")
    open_recording(db, "saved.db")
    return tmp_path / "saved.db"


def run_plain(path, script):
    with closing(sqlite3.connect(path)) as plain:
        plain.executescript(script)


def test_the_first_format_still_opens(db, tmp_path):
    """The file must never be made anew. It has 900 samples of support.mixed, and its plain copies give its rows."""
    (tmp_path / "old.db").write_bytes(lzma.decompress((ROOT / "tests/saved/format-1.db.xz").read_bytes()))
    assert open_recording(db, "old.db", keep_going=1).endswith("cycles, page-faults; saved with cpu=0-3")
    assert one(db, "SELECT count(*) FROM samples") == one(db, "SELECT sum(samples) FROM report_symbols") == 900
    assert NOT_SAVED in outcome(db, "SELECT * FROM branches")
    assert "no lock events" in outcome(db, "SELECT * FROM report_locks")
    assert one(db, "SELECT count(*) FROM data_types JOIN type_members USING (member_id)") > 10
    open_recording(db, "old.db", name="baseline")
    assert rows(db, "SELECT DISTINCT change FROM report_diff") == [0]
    with closing(sqlite3.connect("old.db")) as plain:
        names = rows(plain, "SELECT name FROM saved_contents WHERE state = 'whole' AND rows > 0")
        assert len(names) > 30
        for name in names:
            columns = one(plain, "SELECT group_concat(printf('\"%w\"', name)) FROM pragma_table_info(?)", name)
            assert rows(db, f"SELECT {columns} FROM {name}") == rows(plain, f"SELECT {columns} FROM {name}"), name


def test_a_file_that_lacks_a_column_or_a_table(db, saved):
    whole = rows(db, "SELECT * FROM symbol_counts")
    position = rows(db, "SELECT name FROM dtprof_columns WHERE table_name = 'symbol_counts'").index("period")
    rewrite_table(saved, "symbol_counts", lambda entry: entry.replace("\tperiod\t", "\tretired\t"))
    rewrite_table(saved, "symbol_totals", lambda entry: entry.replace("\tperiod\t", "\tretired\t"))
    rewrite_table(saved, "threads", lambda entry: "retired_" + entry)
    rewrite_table(saved, "report_symbols", lambda entry: "retired_" + entry)
    assert rows(db, "SELECT * FROM symbol_counts") == [(*row[:position], None, *row[position + 1:]) for row in whole]
    assert one(db, "SELECT sum(samples) FROM symbol_counts") == 900
    for query in ("sum(period) FROM symbol_counts", "* FROM symbol_counts WHERE period > 0"):
        assert f"`symbol_counts.period` {NOT_SAVED}" in outcome(db, f"SELECT {query}")
    assert f"`symbol_totals.period` {NOT_SAVED}" in outcome(db, "SELECT * FROM report_symbols")
    assert f"`threads` {NOT_SAVED}" in outcome(db, "SELECT count(*) FROM threads")


def test_a_report_that_a_file_lacks_is_worked_out_from_its_tables(db, saved):
    names = ["report_symbols", "report_annotate", "report_layout", "report_children", "report_branches", "report_mem"]
    expected = [rows(db, f"SELECT * FROM {name}") for name in names]
    periods = rows(db, "SELECT symbol, period FROM report_lines")
    for name in names:
        rewrite_table(saved, name, lambda entry: "retired_" + entry)
    rewrite_table(saved, "report_lines", lambda entry: entry.replace("\tperiod\tINTEGER", "\tperiod\tTEXT"))
    assert all(expected) and [rows(db, f"SELECT * FROM {name}") for name in names] == expected
    assert rows(db, "SELECT symbol, period FROM report_lines") == periods


def test_a_later_release_may_add_lines_but_not_change_the_format(db, saved):
    expected = rows(db, QUERIES[0])
    rewrite_table(saved, "report_symbols", lambda entry: entry + "\nnovelty\t1\t2")
    rewrite_table(saved, "threads", lambda entry: entry.replace("whole", "sampled"))
    assert rows(db, QUERIES[0]) == expected
    assert NOT_SAVED in outcome(db, "SELECT * FROM threads")
    run_plain(saved, "PRAGMA user_version = 2")
    assert re.search("saved it in format 2, and this one reads format 1; upgrade", outcome(db, QUERIES[0]))


def test_columns_are_read_as_the_manual_says(db, saved):
    """A table in two parts, packed by hand."""
    for number, data in enumerate([
            bytes([1, 0, 3, 11, 3, 0]),  # changes: +5, +1, NULL
            bytes([0, 0, 3, 2, 1, 1, 3, 14, 3]),  # listed: new, new, the first; 7 and 7 - 2
            bytes([0, 2, 3, 2, 1, 1, 0, 2, 2]),  # with the last as context: new, new, as seen with 7; 1 and 2
            bytes([1, 1, 3, 3, 1, 0]),  # changes, less the first column: +1, +0, NULL
            bytes([1, 0, 1, 2]), bytes([0, 0, 1, 0, 0]), bytes([0, 0, 1, 0, 2]), bytes([1, 0, 1, 1])], 9000):
        write_blob(saved, number, data)
    columns = "".join(f"\ncolumn\t{name}\tINTEGER" for name in ("cpu", "core", "socket", "node"))
    rewrite_table(saved, "cpus", lambda _: f"cpus\twhole\t{columns}\npart\t3\t9000\npart\t1\t9004")
    expected = [(5, 7, 1, 6), (6, 5, 2, 7), (None, 7, 1, None), (-1, None, None, 0)]
    assert rows(db, "SELECT * FROM cpus") == expected
    assert rows(db, "SELECT a.cpu, b.cpu FROM cpus a JOIN cpus b ON a.node = b.cpu + 1 ORDER BY 1") == [
        (-1, -1), (5, 5), (6, 6)]
    assert len(rows(db, "SELECT * FROM cpus WHERE cpu = 5 OR node = 0")) == 2


@pytest.mark.parametrize("form, guide_type, guide_values, expected", [
    (0, "TEXT", b"x\0y\0", ["y", "own", "x"]), (1, "BLOB", b"\2\1\xab\1\xcd", ["cd", "own", "01ab"]),
    (2, "BLOB", b"\2\1\xab\1\xcd", ["cd", "own", "ab01"])])
def test_guided_columns_are_read_as_the_manual_says(db, saved, form, guide_type, guide_values, expected):
    write_blob(saved, 9000, bytes([0, 0, 2, 2, 1, 1]) + guide_values)
    write_blob(saved, 9001, bytes([1, 0, 3, 3, 0, 2]))  # the guide's rows: 1, none and 0
    write_blob(saved, 9002, bytes([2, 1, 3, form, 1, 1, 1]) + b"own\0" + bytes([1]))
    rewrite_table(saved, "header", lambda _: (
        f"leader\twhole\ncolumn\tkey\t{guide_type}\npart\t2\t9000\n"
        "table\theader\twhole\nguide\tleader\ncolumn\tguide row\tINTEGER\ncolumn\tkey\tTEXT\npart\t3\t9001"))
    assert rows(db, "SELECT key FROM header") == expected


def test_changes_to_the_plain_side_do_not_reach_dtprof(db, saved):
    expected = [rows(db, query) for query in QUERIES]
    run_plain(saved, "DROP TABLE dtprof_values; DROP TABLE report_symbols; CREATE TABLE notes(text);"
                     "CREATE VIEW report_symbols AS SELECT dtprof_error('it ran'); VACUUM; PRAGMA journal_mode = WAL")
    assert [rows(db, query) for query in QUERIES] == expected


@pytest.mark.parametrize("replacement", [
    "CREATE VIEW dtprof_packed AS WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT max(n) FROM t",
    "CREATE VIEW dtprof_packed AS SELECT * FROM moved",
    "CREATE VIRTUAL TABLE dtprof_packed USING fts5(data, content=moved, content_rowid=id)",
    "CREATE TABLE dtprof_packed(id INTEGER PRIMARY KEY, data AS (substr(other, 1)), other);"
    "INSERT INTO dtprof_packed(id, other) SELECT id, x'00' FROM moved",
    "CREATE TABLE dtprof_packed(id INTEGER PRIMARY KEY, data); INSERT INTO dtprof_packed VALUES (1, 3.5)",
    "CREATE TABLE dtprof_packed(id INTEGER PRIMARY KEY, data); INSERT INTO dtprof_packed VALUES (1, x'')",
    # A frame that claims a terabyte.
    "CREATE TABLE dtprof_packed(id INTEGER PRIMARY KEY, data);"
    "INSERT INTO dtprof_packed VALUES (1, x'28b52ffde00000000000010000010000')", ""])
def test_nothing_in_its_schema_runs(db, saved, replacement):
    run_plain(saved, f"ALTER TABLE dtprof_packed RENAME TO moved; {replacement}")
    assert "saved.db: this saved profile is damaged" in outcome(db, QUERIES[0])


def test_control_characters_stay_text(db, saved):
    number = blobs_of(saved, "threads")["comm"]
    write_blob(saved, number, read_blob(saved, number).replace(b"first\0", b"\x1b[2J\n\xff\0"))
    rewrite_table(saved, "samples", lambda entry: entry + "\x1b]0;")
    assert r"\x1b[2J\x0a\xff" in rows(db, "SELECT comm FROM threads")
    assert outcome(db, "SELECT * FROM samples").endswith(r"\x1b]0;")


@pytest.mark.parametrize("line", ["part\t99999999999\t2", "part\t-1\t2", "part\t1\t9223372036854775807", "part\t3\t2",
                                  "guide\tthreads", "guide\tframes", "column\tlate\tINTEGER", "key\tnothing"])
def test_a_directory_that_lies(db, saved, line):
    rewrite_table(saved, "threads", lambda entry: f"{entry}\n{line}")
    assert "is damaged" in outcome(db, "SELECT * FROM threads")


def test_damage_gives_an_error_and_never_other_rows(db, saved):
    expected = [rows(db, query) for query in QUERIES]
    with closing(sqlite3.connect(saved)) as plain:
        packed_size = 1024 * one(plain, "SELECT max(pageno) FROM dbstat WHERE name = 'dtprof_packed'")
    whole, generator, errors = saved.read_bytes(), random.Random(1), 0
    for number in range(120):
        damaged = bytearray(whole if number % 10 else whole[:generator.randrange(len(whole))])
        for _ in range(20):
            damaged[generator.randrange(min(packed_size, len(damaged)))] ^= 1 << generator.randrange(8)
        path = saved.with_name(f"{number}.db")
        path.write_bytes(damaged)
        if isinstance(outcome(db, "SELECT dtprof_open(?)", path), str):
            continue
        for query, right in zip(QUERIES, expected):
            found = outcome(db, query)
            errors += isinstance(found, str)
            assert found == right or f"{number}.db" in found
    assert errors > 20


def test_columns_with_good_checksums_and_bad_contents(db, saved):
    generator, errors = random.Random(1), 0
    for table in ("report_annotate", "frames", "type_members"):
        for number in blobs_of(saved, table).values():
            whole = read_blob(saved, number)
            for reach in (6, len(whole)):
                damaged = bytearray(whole)
                damaged[generator.randrange(min(reach, len(whole)))] = generator.choice([0, 1, 2, 3, 0x7f, 0xff])
                write_blob(saved, number, bytes(damaged))
                open_recording(db, saved)
                errors += any("is damaged" in outcome(db, query) for query in QUERIES[1:])
            write_blob(saved, number, whole)
    assert errors > 20


def test_keep_going_finds_damage_when_it_opens(db, saved):
    open_recording(db, saved, keep_going=1)
    assert one(db, "SELECT sum(samples) FROM symbol_counts") == 900
    number = blobs_of(saved, "frames")["ip"]
    run_plain(saved, f"UPDATE dtprof_packed SET data = substr(data, 1, 20) WHERE id = {number}")
    assert rows(db, "SELECT * FROM symbol_counts") == []
    assert "is damaged" in one(db, "SELECT advice FROM problems")
