"""Times every table on given recordings, in the shell, from C and from Python, the costliest rows first."""
import sqlite3
import subprocess
import time
from pathlib import Path

from measure import run_once, shell
from support.database import BUILD, EXTENSION, connect, one, open_recording, rows

MOST_ROWS = 200000


def in_python(path: Path, query: str) -> tuple[float, int]:
    start = time.perf_counter()
    db = connect()
    open_recording(db, path)
    open_recording(db, path, name="baseline")
    count = sum(1 for _ in db.execute(query))
    db.close()
    return time.perf_counter() - start, count


def in_c(path: Path, query: str) -> float:
    return float(subprocess.run([BUILD / "tests/hosts/host", "time", EXTENSION, f"SELECT dtprof_open('{path}')", query],
                                check=True, capture_output=True).stdout)


def main(names: list[str]) -> bool:
    db = connect()
    for path in (Path(name).absolute() for name in names):
        samples = max(1, one(db, "SELECT count(*) FROM samples(?)", path))
        print(f"\n{path.name}: {samples} samples\n\n| Table | Rows | Shell | C | Python | µs a row or sample |\n" +
              "|---" * 6 + "|")
        lines = []
        for name in rows(db, "SELECT name FROM dtprof_tables"):
            query = f"SELECT * FROM {name} LIMIT {MOST_ROWS}"
            try:
                python, count = in_python(path, query)
            except sqlite3.OperationalError:
                continue  # a report that needs other data
            query = f"SELECT 1 WHERE dtprof_open('{path}', 'name=baseline') IS NULL; {query}"
            c = in_c(path, query)
            cost = c * 1e6 / (count if count == MOST_ROWS else max(count, samples))
            in_shell = run_once(shell(path, query)).seconds
            lines.append((cost, f"| {name} | {count} | {in_shell:.3f} | {c:.3f} | {python:.3f} | {cost:.2f} |"))
        print("\n".join(line for _, line in sorted(lines, reverse=True)), flush=True)
    return True
