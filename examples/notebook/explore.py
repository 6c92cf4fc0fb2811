"""Explores a recording from Python. Each `# %%` starts a cell, for editors that run them."""
# %% Load the extension and open a recording.
import os
import sqlite3
from pathlib import Path

demo = Path(__file__).resolve().parent.parent / "demo"
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(os.environ.get("DTPROF_EXTENSION", "dtprof"))
print(db.execute("SELECT dtprof_open(?, ?)", (str(demo / "perf.data"), f"binaries={demo}")).fetchone()[0])

# %% What would make the answers incomplete?
for kind, subject, count in db.execute("SELECT kind, subject, count FROM problems"):
    print(f"{kind}: {subject} ({count} samples)")

# %% The hottest type, and its fields.
(hottest,) = db.execute("SELECT type FROM report_types WHERE type IS NOT NULL LIMIT 1").fetchone()
print(hottest)
for field, percent in db.execute("SELECT field, percent FROM report_fields WHERE type = ?", (hottest,)):
    print(f"  {field:12} {'#' * round(percent * 5)} {percent}%")

# %% When was it accessed?
for millisecond, samples in db.execute("""
        SELECT (time - (SELECT min(time) FROM samples)) / 20000000 * 20, count(*)
        FROM samples WHERE type = ? GROUP BY 1""", (hottest,)):
    print(f"{millisecond:5} ms: {samples}")
