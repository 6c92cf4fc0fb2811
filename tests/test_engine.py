"""The traps of SQLite's virtual tables, and the life of a connection."""
import os
import random
import sqlite3

import pytest

from support.database import DEMO, EXTENSION, ROOT, connect, one, open_recording, rows
from support.recording import Recording


def write(path, ips):
    recording = Recording()
    event = recording.event()
    thread = recording.process("demo")
    for ip in ips:
        thread.sample(event, ip)
    return recording.write(path)


@pytest.fixture
def runs(db):
    for path, ips in ("perf.data", [1, 2]), ("a.data", [10, 20, 30]), ("b.data", [100, 200, 300]):
        write(path, ips)
    db.executescript("CREATE TABLE runs(path); INSERT INTO runs VALUES ('a.data'), ('b.data')")


def test_arguments_names_and_the_current_recording(db, runs):
    assert one(db, "SELECT sum(ip) FROM samples") == 3
    assert "a.data: x86_64" in open_recording(db, "a.data")
    open_recording(db, "b.data", name="baseline")
    assert [
        one(db, f"SELECT sum(ip) FROM samples{argument}")
        for argument in ("", "('baseline')", "('perf.data')", "(NULL)")
    ] == [60, 600, 3, None]
    assert rows(db, "SELECT path, samples FROM runs r, report_symbols(r.path)") == [("a.data", 3), ("b.data", 3)]


@pytest.mark.parametrize("query", [
    "SELECT sum(ip) FROM runs r, samples(r.path)", "SELECT sum(ip) FROM samples(r.path), runs r",
    "SELECT sum(ip) FROM runs r LEFT JOIN samples(r.path)", "SELECT sum(ip) FROM samples(r.path) CROSS JOIN runs r",
    "SELECT sum(ip) FROM runs r RIGHT JOIN samples(r.path)", "SELECT sum(ip) FROM samples WHERE recording IN runs",
    "SELECT sum(ip) FROM runs r, samples(r.path) WHERE ip < 25 OR period = 1",
    "SELECT sum(ip) FROM samples WHERE recording = 'a.data' OR (recording = 'b.data' AND ip > 0)",
    "SELECT sum((SELECT sum(ip) FROM samples(r.path))) FROM runs r"])
def test_no_plan_falls_back_on_the_default_recording(db, runs, query):
    try:
        assert one(db, query) == 660
    except sqlite3.OperationalError as error:
        assert ("CROSS" in query or "RIGHT" in query) and "no query solution" in str(error)


def test_rowids_depend_on_the_recording_and_not_the_plan(db, runs):
    assert one(db,
               "SELECT rowid FROM samples('a.data') WHERE ip = 20") == rows(db,
                                                                            "SELECT rowid FROM samples('a.data')")[1]
    assert one(db, "SELECT count(DISTINCT s.rowid) FROM runs r, samples(r.path) s") == 6


def test_columns_past_the_sixty_third_do_not_matter(db):
    assert one(db, "SELECT max(position) FROM dtprof_columns") < 63


def test_loading_twice_keeps_the_state(db, runs):
    open_recording(db, "a.data")
    db.load_extension(str(EXTENSION))
    assert one(db, "SELECT sum(ip) FROM samples") == 60


def test_the_recording_does_not_change_under_a_statement(db, runs):
    with pytest.raises(sqlite3.OperationalError, match="while a statement is reading"):
        rows(db, "SELECT dtprof_open('a.data') FROM samples")
    assert one(db, "SELECT sum(ip) FROM samples") == 3


def test_reports_survive_rollback_and_query_only(db, runs):
    other = sqlite3.connect(":memory:", isolation_level=None)
    other.enable_load_extension(True)
    other.execute("BEGIN")
    other.load_extension(str(EXTENSION))
    other.execute("ROLLBACK")
    other.execute("PRAGMA query_only = 1")
    assert one(other, "SELECT samples FROM report_symbols") == 2
    other.close()


def test_a_database_cannot_open_files(db, runs):
    with pytest.raises(sqlite3.OperationalError, match="no such module"):
        db.execute("CREATE VIRTUAL TABLE stored USING samples")
    for query in "* FROM samples('a.data')", "* FROM report_symbols", "dtprof_open('a.data')":
        db.executescript(f"DROP VIEW IF EXISTS stored; CREATE VIEW stored AS SELECT {query}")
        with pytest.raises(sqlite3.OperationalError, match="unsafe use"):
            rows(db, "SELECT * FROM stored")


def test_a_users_table_hides_ours_but_not_from_reports(db, runs):
    db.executescript("CREATE TABLE samples(x); CREATE TABLE symbol_counts(x); CREATE TABLE events(x)")
    assert one(db, "SELECT count(*) FROM dtprof_samples") == one(db, "SELECT samples FROM report_symbols") == 2


def test_a_file_recorded_anew_is_read_anew(db, runs):
    open_recording(db, "a.data")
    assert one(db, "SELECT samples FROM report_symbols") == 3
    write("a.data", [1] * 5)
    assert one(db, "SELECT samples FROM report_symbols") == 5


@pytest.mark.parametrize("change", [lambda path: path.write_bytes(b""), lambda path: write("new", [1]).replace(path)])
def test_a_file_cut_or_replaced_during_a_query_is_an_error(db, change):
    path = write("perf.data", range(30000))
    cursor = db.execute("SELECT ip FROM samples")
    cursor.fetchone()
    change(path)
    with pytest.raises(sqlite3.OperationalError, match="changed while it was being read"):
        cursor.fetchall()


def test_after_a_failed_open_there_is_no_current_recording(db, runs):
    with pytest.raises(sqlite3.OperationalError):
        open_recording(db, "absent.data")
    with pytest.raises(sqlite3.OperationalError, match="no current recording"):
        rows(db, "SELECT * FROM samples")
    assert one(db, "SELECT count(*) FROM samples('a.data')") == 3


@pytest.mark.parametrize("option, message", [("colour=red", "unknown option 'colour=red'.*symfs, vmlinux"),
                                             ("partial", "write key=value"), ("symfs=absent", "No such file"),
                                             ("vmlinux=.", "not a file"), ("cacheline_size=100", "power of two"),
                                             ("partial=yes", "from 0 to 1"), (None, "NULL")])
def test_bad_options(db, runs, option, message):
    with pytest.raises(sqlite3.OperationalError, match=message):
        db.execute("SELECT dtprof_open('a.data', ?)", [option])


def test_keep_going_turns_an_unreadable_file_into_a_problem(db, runs):
    path = write("damaged.data", [1, 2, 3])
    offset = one(db, "SELECT id FROM samples('damaged.data') WHERE ip = 2")
    contents = path.read_bytes()
    path.write_bytes(contents[:offset] + bytes(8) + contents[offset + 8:])
    db.executescript(
        "INSERT INTO runs VALUES ('absent.data'), ('damaged.data'); SELECT dtprof_defaults('keep_going=1')")
    assert one(db, "SELECT sum(ip) FROM runs r, samples(r.path)") == 660
    assert rows(db, "SELECT path FROM runs r, problems(r.path) WHERE kind = 'unreadable recording'") == [
        "absent.data", "damaged.data"
    ]


def test_a_locked_connection_reads_only_what_was_opened(db, runs):
    open_recording(db, "a.data", name="shared")
    db.execute("SELECT dtprof_lock()")
    assert one(db, "SELECT samples FROM report_symbols('shared')") == 3
    for query in ("* FROM samples('b.data')", "* FROM samples", "dtprof_open('b.data', 'name=shared')",
                  "dtprof_defaults('symfs=/')"):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            rows(db, f"SELECT {query}")
    assert one(db, "SELECT sum(ip) FROM samples('shared')") == 60


def test_functions(db):
    assert one(db,
               "SELECT hex_address(-1), hex_address(255), hex_address(NULL)") == ("0xffffffffffffffff", "0xff", None)
    assert rows(db, "SELECT base_symbol(column1) FROM (VALUES ('f.part.0.isra.1'), ('f.cold'), ('app.partial'))") == [
        "f", "f", "app.partial"
    ]
    assert f"## {one(db, 'SELECT dtprof_version()')}" in (ROOT / "CHANGELOG.md").read_text()


def test_each_report_file_is_its_built_in_table(db):
    copy = connect()
    for connection in db, copy:
        open_recording(connection, DEMO / "perf.data", binaries=DEMO)
        open_recording(connection, DEMO / "perf.data", name="baseline", binaries=DEMO)
    for path in ROOT.glob("sql/*.sql"):
        copy.executescript(path.read_text())
        assert rows(copy, "SELECT name FROM pragma_table_info(?, 'temp')", path.stem) == rows(
            db, "SELECT name FROM dtprof_columns WHERE table_name = ?", path.stem)
        try:
            expected = rows(copy, f"SELECT * FROM temp.{path.stem}")
        except sqlite3.OperationalError as error:
            assert "perf " in str(error)
            continue
        assert rows(db, f"SELECT * FROM {path.stem}") == expected
    copy.close()


def test_only_what_fits_in_memory_is_sorted_there(db, runs):
    def is_left_to_sqlite(path):
        plan = rows(db, f"EXPLAIN QUERY PLAN SELECT ip, count(*) FROM samples('{path}') GROUP BY 1")
        return any("TEMP B-TREE" in step[-1] for step in plan)

    recording = Recording()
    recording.process("demo", event=recording.event())
    path = recording.write("huge.data", "directory")
    os.truncate(path / "data.0", 8 << 30)
    assert (is_left_to_sqlite("a.data"), is_left_to_sqlite(path)) == (False, True)


def steps_of(db, query):
    """How much work SQLite does, in hundreds of its instructions, with the answer."""
    steps = []
    db.set_progress_handler(lambda: steps.append(1), 100)
    found = rows(db, query)
    db.set_progress_handler(None, 0)
    return len(steps), found


@pytest.fixture
def many_threads(db, tmp_path):
    """3,000 samples out of the order of time, half of them with no symbol, and a plain copy of them."""
    generator = random.Random(1)
    recording = Recording()
    event = recording.event()
    threads = [recording.process("jit", pid) for pid in range(1, 5)]
    for thread in threads:
        thread.mmap(0x10000, 0x10000, "//anon")
        (tmp_path / f"perf-{thread.pid}.map").write_text("".join(f"{0x10000 + 16 * n:x} 10 f{n}\n" for n in range(500)))
    for time in generator.sample(range(1000, 9000), 3000):
        generator.choice(threads).sample(event, 0x10000 + 16 * generator.randrange(1000), time=time)
    open_recording(db, recording.write("perf.data"), binaries=tmp_path)
    db.executescript("CREATE TABLE plain AS SELECT id, ip, tid, time, symbol, address FROM samples;"
                     "CREATE INDEX by_time ON plain(tid, time); CREATE INDEX by_symbol ON plain(symbol, ip)")


@pytest.mark.parametrize("query", [
    "SELECT a.id, b.id FROM plain a LEFT JOIN {} b ON b.symbol IS a.symbol AND b.ip IS a.ip ORDER BY 1, 2",
    "SELECT count(b.id) FROM plain a LEFT JOIN {} b ON b.symbol = 'absent' || a.id",
    "SELECT (SELECT id FROM {} b WHERE b.time < a.time ORDER BY b.time DESC LIMIT 1) FROM plain a",
    "SELECT (SELECT id FROM {} b WHERE b.tid = a.tid AND b.time < a.time ORDER BY b.time DESC LIMIT 1) FROM plain a",
    "SELECT (SELECT id FROM {} b WHERE b.tid = a.tid AND b.time > a.time ORDER BY b.time LIMIT 2, 1) FROM plain a",
    "SELECT (SELECT id FROM {} b WHERE b.tid = a.tid ORDER BY b.ip DESC, id DESC LIMIT 1) FROM plain a WHERE id % 9",
    "SELECT (SELECT max(time) FROM {} b WHERE b.tid = a.tid AND b.time <= a.time - 5) FROM plain a",
    "SELECT (SELECT ip FROM {} b WHERE b.id > a.id ORDER BY b.id LIMIT 1) FROM plain a"])
def test_a_look_up_does_not_visit_every_row(db, many_threads, query):
    steps, found = steps_of(db, query.format("samples"))
    assert found == rows(db, query.format("plain"))
    assert steps < 3000 * 3


def test_counting_keeps_rowids_and_stops_early(db, many_threads):
    assert rows(db, "SELECT rowid FROM samples") == rows(db, "SELECT rowid FROM samples WHERE ip > 0")
    assert one(db, "SELECT count(*) FROM samples") == 3000
    last = one(db, "SELECT max(id) FROM plain")
    with open("perf.data", "r+b") as file:
        file.seek(last)
        file.write(bytes(8))
    assert one(db, "SELECT EXISTS (SELECT 1 FROM samples)") == 1
    with pytest.raises(sqlite3.OperationalError, match="damaged"):
        rows(db, "SELECT count(*) FROM samples")
