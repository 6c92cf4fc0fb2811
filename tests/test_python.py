"""The Python package: connections, and queries as Arrow batches."""
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.database import DEMO, ROOT, one, rows
from support.mixed import write_mixed
from support.recording import Recording
from support.tools import run

DEMO_SAMPLES = 2867  # as perf counts them
TYPED = "SELECT count(type) FROM samples"


@pytest.fixture
def demo(dtprof):
    connection = dtprof.connect(DEMO / "perf.data", binaries=DEMO)
    yield connection
    connection.close()


@pytest.fixture
def pyarrow():
    return pytest.importorskip("pyarrow")


def test_options_take_paths_lists_flags_and_none(dtprof, tmp_path):
    db = dtprof.connect(DEMO / "perf.data", binaries=[tmp_path, str(DEMO)], skid=False, threads=1, symfs=None)
    assert one(db, "SELECT count(*) FROM samples") == DEMO_SAMPLES and one(db, TYPED) >= 2800
    with pytest.raises(sqlite3.OperationalError, match="unknown option 'colour=red'"):
        dtprof.connect(DEMO / "perf.data", colour="red")


@pytest.mark.parametrize("options, pids", [
    ({"pid": [1, 3]}, [1, 3]), ({"comm": {"p1", "p2"}}, [1, 2]), ({"tid": range(2, 4)}, [2, 3]),
    ({"time": (2.5, None)}, [3]), ({"time": (1e-5, 2)}, [1, 2]), ({"time": ["+0.5", "+1.5"]}, [2]),
    ({"time": ["1,1", "3,3"]}, None), ({"pid": []}, None), ({"symfs": ["/", "/"]}, None)])
def test_a_list_keeps_all_its_values_or_is_refused(dtprof, tmp_path, options, pids):
    recording = Recording()
    event = recording.event()
    for pid in 1, 2, 3:
        recording.process(f"p{pid}", pid, time=0).sample(event, 0x20, time=pid * 10**9)
    path = recording.write(tmp_path / "perf.data")
    if pids:
        assert rows(dtprof.connect(path, **options), "SELECT pid FROM samples") == pids
    else:
        with pytest.raises(ValueError, match="cannot be"):
            dtprof.connect(path, **options)


def test_the_optional_packages_are_imported_only_when_needed():
    script = "import sys, dtprof; print(*{'dask', 'pyarrow', 'datasette'} & set(sys.modules))"
    assert run(sys.executable, "-c", script, cwd=ROOT / "ext/python").split() == []


def test_options_hold_for_recordings_that_are_opened_later(dtprof, tmp_path):
    copy = shutil.copy(DEMO / "perf.data", tmp_path / os.fsdecode(b"not utf-8 \xff"))
    db = dtprof.connect(binaries=DEMO)
    assert "ppc64le" in dtprof.open_recording(db, copy, name="baseline")
    assert one(db, TYPED + "('baseline')") == one(db, TYPED + "(?)", DEMO / "perf.data") >= 2800


def test_a_connection_of_the_callers_own_gets_the_tables_and_cannot_load_more(dtprof, tmp_path):
    db = sqlite3.connect(tmp_path / "own.db")
    db.row_factory = lambda cursor, row: {"row": row}
    dtprof.load(db)
    dtprof.open_recording(db, DEMO / "perf.data")
    assert db.execute("SELECT count(*) FROM samples").fetchone() == {"row": (DEMO_SAMPLES,)}
    with pytest.raises(sqlite3.OperationalError, match="not authorized"):
        db.execute("SELECT load_extension('other')")


def test_ctrl_c_stops_a_query(dtprof):
    script = """import dtprof
db = dtprof.connect()
db.create_function('announce', 0, lambda: print(flush=True) or 1, deterministic=True)
db.execute('WITH RECURSIVE n(i) AS (SELECT announce() UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n')"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          cwd=ROOT / "ext/python",
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as python:
        try:
            python.stdout.readline()
            python.send_signal(signal.SIGINT)
            assert b"OperationalError" in python.communicate(timeout=60)[1]
        finally:
            python.kill()


def test_every_table_has_its_declared_types_even_with_no_rows(dtprof, demo, pyarrow):
    names = {"INTEGER": "int64", "REAL": "double", "TEXT": "string", "BLOB": "binary"}
    dtprof.open_recording(demo, DEMO / "perf.data", name="baseline")
    for table in rows(demo, "SELECT name FROM dtprof_tables"):
        declared = rows(demo, "SELECT name, type FROM pragma_table_info(?)", table)
        schema = dtprof.arrow(demo, f"SELECT * FROM {table} LIMIT 0").schema
        assert [(field.name, str(field.type)) for field in schema] == [(name, names[kind]) for name, kind in declared]


def test_the_values_of_every_table_fit_its_types(dtprof, tmp_path, pyarrow):
    path = write_mixed(tmp_path / "perf.data", 300)
    db = dtprof.connect(path)
    dtprof.open_recording(db, path, name="baseline")
    compared = 0
    for table in rows(db, "SELECT name FROM dtprof_tables"):
        try:
            expected = db.execute(f"SELECT * FROM {table}").fetchall()
        except sqlite3.OperationalError:  # it needs another kind of recording
            continue
        found = dtprof.arrow(db, f"SELECT * FROM {table}").read_all().to_pylist()
        assert [tuple(row.values()) for row in found] == expected, table
        compared += len(expected) > 0
    assert compared > 30


def test_batches_hold_the_rows(dtprof, demo, pyarrow):
    query = "SELECT id, ip, binary_id, type, field FROM samples WHERE id > :least ORDER BY type; -- NULLs come first"
    batches = list(dtprof.arrow(demo, query, {"least": -1}, batch_rows=10))
    assert len(batches) == 287 and batches[0]["type"].null_count == 10
    assert [tuple(row.values()) for batch in batches for row in batch.to_pylist()] == \
        demo.execute(query, {"least": -1}).fetchall()


def test_an_expression_has_the_type_of_its_first_values_or_of_its_cast(dtprof, demo, pyarrow):
    table = dtprof.arrow(demo, """
        SELECT nullif(max(column1, 2), 2) AS late, column1 / 2.0 AS half, NULL AS absent, CAST(NULL AS TEXT) AS empty,
               column1 + 1 AS chosen, x'00' AS bytes FROM (VALUES (1), (2), (3))""",
                         types={"chosen": pyarrow.int8()}, batch_rows=1).read_all()
    assert [str(field.type) for field in table.schema] == ["int64", "double", "null", "string", "int8", "binary"]
    assert table["late"].to_pylist() == [None, None, 3]


@pytest.mark.parametrize("values, batch_rows", [("(1), (1.5)", 1), ("(1), ('many')", 1), ("(1), ('7')", 2)])
def test_a_value_is_never_cut_to_fit(dtprof, demo, pyarrow, values, batch_rows):
    with pytest.raises(ValueError, match="'mixed' have no one type"):
        dtprof.arrow(demo, f"SELECT column1 AS mixed FROM (VALUES {values})", batch_rows=batch_rows).read_all()


def test_another_thread_can_take_the_batches(dtprof, demo, pyarrow):
    reader = dtprof.arrow(demo, "SELECT ip FROM samples")
    with ThreadPoolExecutor() as threads:
        assert len(threads.submit(reader.read_all).result()) == DEMO_SAMPLES


def test_two_readers_share_a_read_only_connection(dtprof, tmp_path, pyarrow):
    recording = Recording()
    event, thread = recording.event(), recording.process("busy")
    for ip in range(100):
        thread.sample(event, ip)
    db = dtprof.connect(recording.write(tmp_path / "perf.data"))
    db.execute("PRAGMA query_only = 1")
    first = dtprof.arrow(db, "SELECT ip FROM samples", batch_rows=10)
    first.read_next_batch()
    assert dtprof.arrow(db, "SELECT ip FROM samples").read_all()["ip"].to_pylist() == list(range(100))
    assert first.read_all()["ip"].to_pylist() == list(range(10, 100))
