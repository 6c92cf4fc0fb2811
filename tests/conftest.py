"""Fixtures that every test may use."""
import importlib
import os
import sqlite3
import sys
from pathlib import Path

import pytest

from support.database import EXTENSION, ROOT, connect

# For the programs that tests start. LeakSanitizer misreads the thread-local data of a loaded library, and now and then
# crashes on it. A sanitizer reserves terabytes of addresses, so it needs a memory limit of its own.
os.environ["ASAN_OPTIONS"] = "intercept_tls_get_addr=0:hard_rss_limit_mb=2048:allocator_may_return_null=1"

# The Python package is this tree's, in the tests and in the processes of Dask that they start.
sys.path.insert(0, str(ROOT / "ext/python"))


@pytest.fixture(scope="module")
def dtprof():
    """The Python package, with the extension that was built."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DTPROF_EXTENSION", str(EXTENSION))
        yield importlib.import_module("dtprof")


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
