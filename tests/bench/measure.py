"""Times whole processes."""
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from inputs import FOLDER
from support.database import EXTENSION


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str


def run_once(command: list[str]) -> Run:
    """GNU time gives the memory, since a child of this process would start with Python's own peak."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder, tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        subprocess.run(["/usr/bin/time", "-o", "peak", "-f", "%M", *command], cwd=folder, stdin=subprocess.DEVNULL,
                       stdout=output, stderr=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, int(Path(folder, "peak").read_text()) / 1024, output.read())


def median_run(runs: list[Run]) -> Run:
    return Run(statistics.median(run.seconds for run in runs), runs[-1].megabytes, runs[-1].output)


def shell(path: Path, query: str) -> list[str]:
    return [
        "sqlite3", "-tabs", ":memory:", f".load {EXTENSION}", f"SELECT 1 WHERE dtprof_open('{path}') IS NULL", query
    ]
