"""Grows each of dimensions.py's recordings tenfold. No table, report or common join may take over 15 times as long.

Each query runs on a new connection with one thread, and is timed by the CPU clock, so that neither the number of cores
nor other work on the machine matters much."""
import math
import sqlite3
import time
from pathlib import Path

from dimensions import MAKERS, recording_of
from support.database import connect, open_recording, rows

MOST_TIMES = 15
TRIES = 3
NOISE_SECONDS = 0.002  # a shorter time counts as this

JOINS = {
    "samples by symbol": "SELECT count(*) FROM (SELECT count(*) FROM samples GROUP BY dso, symbol)",
    "samples to instructions": "SELECT count(mnemonic) FROM samples JOIN instructions USING (binary_id, address)",
    "samples to inlines": "SELECT count(function) FROM samples JOIN inlines USING (binary_id, address)",
    "samples to frames": "SELECT count(f.symbol) FROM samples JOIN frames f USING (stack_id)",
    "samples to branches": "SELECT count(to_symbol) FROM samples JOIN branches ON sample_id = id",
    "samples to threads": "SELECT count(start_time) FROM samples JOIN threads USING (tid)",
    "samples to cpus": "SELECT count(node) FROM samples JOIN cpus USING (cpu)",
    "samples to binaries": "SELECT count(path) FROM samples JOIN binaries USING (binary_id)",
    "samples to symbols": """SELECT count(size) FROM samples s
        JOIN symbols y ON y.binary_id = s.binary_id AND y.address = s.symbol_address""",
    "samples to cachelines": "SELECT count(hitm) FROM samples JOIN cachelines USING (pid, line_address)",
    "samples to members": "SELECT count(field_size) FROM samples JOIN type_members USING (member_id)",
    "cachelines to accesses": """SELECT count(symbol) FROM cachelines
        JOIN cacheline_accesses USING (address_space, line_address)""",
    "a join with IS": """SELECT count(b.samples) FROM place_counts a
        LEFT JOIN place_counts b ON b.dso IS a.dso AND b.address IS a.address AND b.comm IS a.comm""",
    "a join with absent keys": "SELECT count(b.id) FROM samples a LEFT JOIN samples b ON b.time = a.time + 1",
    "the last sample before": """SELECT count((SELECT ip FROM samples b WHERE b.tid = a.tid AND b.time < a.time
        ORDER BY b.time DESC LIMIT 1)) FROM samples a""",
}


def whole_tables() -> dict[str, str]:
    """Queries that read every cell, and give one row."""
    counts = rows(connect(), """SELECT table_name, group_concat(format('count("%w")', name)) FROM dtprof_columns
                                WHERE table_name NOT LIKE 'dtprof%' GROUP BY table_name""")
    return {table: f"SELECT {columns} FROM {table}" for table, columns in counts}


def cpu_seconds(path: Path, query: str, limit: float = math.inf) -> float:
    """Gives up after `limit`, and then returns infinity."""
    db = connect()
    open_recording(db, path, threads=1)
    open_recording(db, path, threads=1, name="baseline")
    start = time.process_time()
    db.set_progress_handler(lambda: time.process_time() - start > limit, 2000)
    try:
        rows(db, query)
        return max(time.process_time() - start, NOISE_SECONDS)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_INTERRUPT":
            raise
        return math.inf
    finally:
        db.close()


def measure(small: Path, large: Path, query: str) -> tuple[float, float]:
    """Noise only adds time, so a query that looks too slow is tried again, and its best times count."""
    short = long = math.inf
    for _ in range(TRIES):
        short = min(short, cpu_seconds(small, query))
        long = min(long, cpu_seconds(large, query, 2 * MOST_TIMES * short))
        if long <= MOST_TIMES * short:
            break
    return short, long


def check(dimension: str, queries: dict[str, str]) -> bool:
    """Prints each query that fails, or else the one that came nearest."""
    small, large = recording_of(dimension, 1), recording_of(dimension, 10)
    results = []
    for name, query in queries.items():
        try:
            short, long = measure(small, large, query)
            results.append((long / short, name, short, long))
        except sqlite3.OperationalError as error:
            if not name.startswith("report_"):
                raise RuntimeError(name) from error

    results.sort(reverse=True)
    failures = [result for result in results if result[0] > MOST_TIMES]
    for ratio, name, short, long in failures or results[:1]:
        growth = f"stopped | over {2 * MOST_TIMES}" if long == math.inf else f"{long:.3f} s | {ratio:.1f}"
        print(f"| {dimension} | {len(results)} of {len(queries)} | {name} | {short:.3f} s | {growth} |", flush=True)
    return not failures


def main(names: list[str]) -> bool:
    """`names` may pick dimensions, and queries by the beginning of their names."""
    dimensions = [name for name in names if name in MAKERS] or list(MAKERS)
    prefixes = tuple(name for name in names if name not in MAKERS) or ("",)
    queries = {name: query for name, query in (whole_tables() | JOINS).items() if name.startswith(prefixes)}
    print("| Dimension | Queries that apply | Worst | Small | Tenfold | Times |\n" + "|---" * 6 + "|")
    return all([check(dimension, queries) for dimension in dimensions])
