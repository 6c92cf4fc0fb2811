"""How time and memory grow: with the file, with a second report, in joins, and over many recordings."""
import struct
import time
from pathlib import Path

import inputs
from measure import median_run, run_once, shell
from support.database import connect, open_recording, rows

LOG = """CREATE TABLE log AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {count} - 1),
         span AS (SELECT min(tid) AS tid, min(time) AS first, (max(time) - min(time)) / {count} AS step FROM samples)
         SELECT tid, first + i * step AS start, first + (i + 1) * step - 1 AS stop FROM n, span;"""
REQUESTS = "SELECT count(symbol) FROM log l JOIN samples s ON s.tid = l.tid AND s.time BETWEEN start AND stop"


def repeated(source: Path, times: int) -> Path:
    """The same records over again: more samples of the same places."""
    path = source.with_name(f"{source.stem}-x{times}.data")
    if path.exists():
        return path
    contents = source.read_bytes()
    start, size = struct.unpack_from("<QQ", contents, 40)
    head, tail = bytearray(contents[:start]), bytearray(contents[start + size:])
    struct.pack_into("<Q", head, 48, size * times)
    for section in range(int.from_bytes(contents[72:104], "little").bit_count()):
        struct.pack_into("<Q", tail, 16 * section, struct.unpack_from("<Q", tail, 16 * section)[0] + size * (times - 1))
    with open(path, "wb") as stream:
        stream.writelines([head, *[memoryview(contents)[start:start + size]] * times, tail])
    return path


def show(title: str, *runs: tuple[Path, str]) -> None:
    results = [median_run([run_once(shell(path, query)) for _ in range(3)]) for path, query in runs]
    print(
        f"| {title} | " + " | ".join(f"{path.stat().st_size / 1e6:.0f} MB: {run.seconds:.3f} s, {run.megabytes:.0f} MB"
                                     for (path, _), run in zip(runs, results)) + " |", flush=True)


def second_report(path: Path) -> None:
    db = connect()
    open_recording(db, path)
    times = []
    for report in "report_fields", "report_types":
        start = time.perf_counter()
        rows(db, f"SELECT * FROM {report}")
        times.append(f"{time.perf_counter() - start:.3f} s")
    print(f"| report_fields, then report_types | {' | '.join(times)} |")


def main() -> bool:
    small, short, stacks = inputs.python(), inputs.short_python(), inputs.python_with_stacks()
    print("| Query | Smaller | Larger |\n|---|---|---|")
    for path, report in (small, "report_symbols"), (small, "report_fields"), (stacks, "report_children"):
        show(report, *[(each, f"SELECT * FROM {report}") for each in (path, repeated(path, 10))])
    for query in "SELECT * FROM header", "SELECT ip FROM samples LIMIT 10":
        show(query, (short, query), (repeated(stacks, 10), query))
    huge = repeated(small, 160)
    show("report_fields", (small, "SELECT * FROM report_fields"), (huge, "SELECT * FROM report_fields"))
    huge.unlink()
    second_report(repeated(small, 10))
    show("request log to samples", (short, LOG.format(count=12500) + REQUESTS),
         (small, LOG.format(count=100000) + REQUESTS))
    for path, table, join in [(short, "instructions", "USING (binary_id, address)"),
                              (inputs.short_python_with_stacks(), "frames", "USING (stack_id)"),
                              (inputs.short_branch_stacks(), "branches", "ON sample_id = id")]:
        query = f"SELECT count(*) FROM samples JOIN {table} {join}"
        show(f"samples to {table}", (path, query), (repeated(path, 8), query))
    for copy in range(200):
        link = short.with_name(f"copy{copy}.data")
        link.unlink(missing_ok=True)
        link.symlink_to(short)
    show("report_types of 1 and of 200 recordings", *[(short, f"""SELECT count(*) FROM generate_series(0, {last}) n,
         report_types('{short.parent}/copy' || n.value || '.data')""") for last in (0, 199)])
    return True
