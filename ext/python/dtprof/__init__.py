"""Query Linux perf recordings with SQL.

    db = dtprof.connect("perf.data", binaries="build")
    db.execute("SELECT type, field, percent FROM report_fields LIMIT 3").fetchall()
"""
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from dtprof._arrow import arrow
from dtprof._connection import Option, Path, connect, load, open_recording

__all__ = ["Option", "Path", "arrow", "connect", "load", "open_recording"]

# dtprof.fleet is imported on first use, since it needs Dask.
if TYPE_CHECKING:
    from dtprof import fleet as fleet  # noqa: F401
else:
    def __getattr__(name: str) -> ModuleType:
        if name != "fleet":
            raise AttributeError(f"module 'dtprof' has no attribute {name!r}")
        return importlib.import_module("dtprof.fleet")
