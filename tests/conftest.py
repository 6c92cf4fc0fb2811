"""Fixtures that every test may use."""
import os
import sqlite3
from pathlib import Path

import pytest

from support.database import ROOT, connect


@pytest.fixture
def db(tmp_path, monkeypatch) -> sqlite3.Connection:
    """A connection with the extension loaded, in an empty folder and with an empty build-id cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    connection = connect()
    yield connection
    connection.close()


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Recordings from real machines, which are not part of the project."""
    folder = Path(os.environ.get("DTPROF_CORPUS", ROOT.parent / "shared" / "corpus"))
    if not folder.is_dir():
        pytest.skip("set DTPROF_CORPUS to run the checks on the corpus")
    return folder
