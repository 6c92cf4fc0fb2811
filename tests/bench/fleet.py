"""1,000 recordings of three builds of CPython, totalled by field: on one connection, on one Dask worker, on two, and on
two of which one is killed part way. It needs a Python with Dask and pyarrow."""
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import dtprof
import inputs
from support.database import BUILD, EXTENSION
from support.tools import build

HOSTS = 1000
BUILDS = 3
RECORDINGS_OF_A_BUILD = 6
WANTED_RATIO = 1.6
QUERY = "SELECT type_id, type, field, sum(samples) AS samples FROM sample_counts GROUP BY type_id, field"

Totals = dict[tuple[Any, ...], int]


def make_recordings() -> list[Path]:
    """The hosts take turns at the recordings, each under a path of its own. Debian's python3.11-dbg has the debug
    information of all three builds."""
    folder = inputs.FOLDER / "fleet"
    shared = folder / "python3.11-shared"
    if not shared.exists():
        build(shared, "int Py_BytesMain(int, char **); int main(int n, char **all) { return Py_BytesMain(n, all); }",
              "-l:libpython3.11.so.1.0")
    programs = [Path("/usr/bin/python3.11d"), Path("/usr/bin/python3.11"), shared]
    workload = Path(__file__).with_name("workload.py")
    recordings = [inputs.record_command(f"fleet/{program.name}-{number}", "-F 40000", program, workload, 1)
                  for number in range(RECORDINGS_OF_A_BUILD) for program in programs]
    paths = [folder / f"host{number}.data" for number in range(HOSTS)]
    for number, path in enumerate(paths):
        path.unlink(missing_ok=True)
        os.link(recordings[number % len(recordings)], path)
    return paths


def on_one_connection(paths: list[Path]) -> tuple[list[float], list[list[Any]]]:
    """The CPU time and the rows of each."""
    db = dtprof.connect(threads=1)
    seconds, results = [], []
    for path in paths:
        start = time.process_time()
        dtprof.open_recording(db, path)
        results.append(db.execute(QUERY).fetchall())
        seconds.append(time.process_time() - start)
    return seconds, results


def show_costs(title: str, paths: list[Path], seconds: list[float], results: list[list[Any]]) -> None:
    kilobytes = statistics.mean(path.stat().st_size for path in paths) / 1e3
    samples = statistics.mean(sum(row[-1] for row in rows) for rows in results)
    print(f"| {title} | {kilobytes:.0f} kB | {samples:.0f} | {statistics.mean(map(len, results)):.0f} "
          f"| {statistics.mean(seconds[:BUILDS]) * 1e3:.1f} ms | {statistics.median(seconds) * 1e3:.1f} ms |")


def save(recording: Path) -> Path:
    saved = recording.with_suffix(".db")
    subprocess.run([BUILD / "bin/dtprof", "-i", recording, "save", saved], check=True, capture_output=True)
    return saved


def die_once(partition: Any, fatal_path: str, mark: Path) -> Any:
    if fatal_path in set(partition.recording) and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return partition


def on_workers(paths: list[Path], expected: Totals, kills: bool = False) -> float:
    """The time that the current cluster takes. Dask replaces the worker that is killed."""
    import pandas

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        frame = dtprof.fleet.query(paths, QUERY)
        if kills:
            frame = frame.map_partitions(die_once, str(paths[HOSTS // 2]), Path(folder, "killed"), meta=frame)
        sums = frame.groupby(["type_id", "field"], dropna=False).samples.sum(split_out=1).compute()
        seconds = time.perf_counter() - start
        assert Path(folder, "killed").exists() == kills
    totals = {tuple(None if pandas.isna(part) else part for part in key): count for key, count in sums.items()}
    assert totals == expected, "the totals are not those of one connection"
    return seconds


def main() -> bool:
    if subprocess.run([sys.executable, "-c", "import dtprof.fleet"]).returncode:
        print("Name a Python that has Dask and pyarrow with PYTHON=PATH.")
        return False
    os.environ["DTPROF_EXTENSION"] = str(EXTENSION)
    paths = make_recordings()
    print("| File | Size | Samples | Rows | CPU, first of a build | CPU, median |\n|---|---|---|---|---|---|")
    cpu_seconds, results = on_one_connection(paths)
    show_costs("Recording", paths, cpu_seconds, results)
    saved = [save(path) for path in paths[:BUILDS]] * 10
    show_costs("Saved profile", saved, *on_one_connection(saved))
    expected: Counter[tuple[Any, ...]] = Counter()
    for rows in results:
        for type_id, _, field, samples in rows:
            expected[type_id, field] += samples

    from support.cluster import local_cluster

    # Workers start before the clock, with nothing analysed.
    with local_cluster(1):
        one, one_again = on_workers(paths, expected), on_workers(paths, expected)
    with local_cluster(2):
        two, two_again = on_workers(paths, expected), on_workers(paths, expected)
    with local_cluster(2):
        killed = on_workers(paths, expected, kills=True)
    print("\n| Query | One worker | Two | Ratio |\n|---|---|---|---|")
    for title, alone, shared in ("First", one, two), ("Again", one_again, two_again), ("One killed", one, killed):
        print(f"| {title} | {alone:.1f} s | {shared:.1f} s | {alone / shared:.2f} |")
    return one / two >= WANTED_RATIO


if __name__ == "__main__":
    sys.exit(not main())
