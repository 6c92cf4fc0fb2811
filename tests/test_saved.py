"""Saved profiles give what their recordings give, through dtprof and through plain SQLite."""
import shutil
import sqlite3

import pytest

from support.database import DEMO, one, open_recording, rows
from support.mixed import write_mixed


def outcome(db, sql, *parameters):
    try:
        return rows(db, sql, *parameters)
    except sqlite3.OperationalError as error:
        return str(error)


def save(db, path, *options):
    return one(db, f"SELECT dtprof_save(?{', ?' * len(options)})", path, *options)


def assert_same_as_live(db, saved):
    """The current recording is the one that was saved."""
    states = dict(rows(db, "SELECT name, state FROM saved_contents(?)", saved))
    plain = sqlite3.connect(saved)
    has_copy = rows(plain, "SELECT name FROM saved_contents WHERE plain_copy = name")
    assert "report_symbols" in has_copy
    for name, kind in rows(db, "SELECT name, kind FROM dtprof_tables"):
        if kind == "table" and states.get(name) != "whole":
            continue
        live = outcome(db, f"SELECT * FROM {name}")
        assert outcome(db, f"SELECT * FROM {name}(?)", saved) == live, name
        if name in has_copy:
            assert rows(plain, f"SELECT * FROM {name}") == live, name
    plain.close()


@pytest.fixture
def mixed(db, tmp_path):
    open_recording(db, write_mixed(tmp_path / "mixed.data", 900))
    return db


def test_every_table_and_report_is_the_same(mixed):
    save(mixed, "saved.db", "samples=1")
    assert_same_as_live(mixed, "saved.db")


def test_it_needs_neither_the_recording_nor_the_binaries(db, tmp_path):
    shutil.copytree(DEMO, tmp_path / "demo")
    open_recording(db, "demo/perf.data", binaries="demo")
    reports = rows(db, "SELECT name FROM dtprof_tables WHERE kind = 'report'")
    live = {name: outcome(db, f"SELECT * FROM {name}") for name in reports}
    save(db, "saved.db")
    shutil.rmtree(tmp_path / "demo")
    assert open_recording(db, "saved.db").startswith("saved.db: saved profile of perf.data: ppc64le")
    assert {name: outcome(db, f"SELECT * FROM {name}") for name in reports} == live
    assert len(live["report_layout"]) > 10 and len(live["report_annotate"]) > 100
