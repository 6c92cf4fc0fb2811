"""Query Linux perf recordings with SQL.

    db = dtprof.connect("perf.data", binaries="build")
    db.execute("SELECT type, field, percent FROM report_fields LIMIT 3").fetchall()
"""
from dtprof._arrow import arrow
from dtprof._connection import Option, Path, connect, load, open_recording

__all__ = ["Option", "Path", "arrow", "connect", "load", "open_recording"]
