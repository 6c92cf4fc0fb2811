"""Times whole processes."""
import math
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from inputs import FOLDER, PERFS
from support.database import BUILD, EXTENSION

COMMAND = str(BUILD / "bin/dtprof")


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
                       stdout=output, stderr=subprocess.PIPE, errors="replace", check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, int(Path(folder, "peak").read_text()) / 1024, output.read())


def median_run(runs: list[Run]) -> Run:
    return Run(statistics.median(run.seconds for run in runs), runs[-1].megabytes, runs[-1].output)


def shell(path: Path, query: str) -> list[str]:
    return [
        "sqlite3", "-tabs", ":memory:", f".load {EXTENSION}", f"SELECT 1 WHERE dtprof_open('{path}') IS NULL", query
    ]


def command(path: Path, arguments: str) -> list[str]:
    """`arguments` are shell words, and may redirect the output."""
    return ["sh", "-c", f'exec "$0" -i "$1" {arguments}', COMMAND, str(path)]


def perf_command(perf: str, path: Path, arguments: str) -> list[str]:
    """`arguments` are shell words, with {} for the input. Without that, -i goes after the tool's name."""
    if "{}" not in arguments:
        tool, _, rest = arguments.partition(" ")
        if tool in ("c2c", "mem"):
            tool, rest = f"{tool} report", rest.removeprefix("report ")
        arguments = f"{tool} -i {{}} {rest}"
    return ["sh", "-c", f"{shlex.quote(perf)} {arguments.replace('{}', shlex.quote(str(path)))}"]


def fastest_perf(path: Path, arguments: str, limit: float = math.inf) -> tuple[str, Run] | None:
    """Runs each of PERFS once, and stops it at `limit` or once it has lost. A run that was stopped at `limit` has
    infinite seconds. None if all of them fail."""
    timed_out = 124
    results = []
    for perf in PERFS:
        try:
            run = run_once(["timeout", "--kill-after=5", str(limit), *perf_command(perf, path, arguments)])
            results.append((perf, run))
            limit = run.seconds
        except subprocess.CalledProcessError as error:
            if error.returncode == timed_out:
                results.append((perf, Run(math.inf, 0, "")))
    if not results:
        return None
    return min(results, key=lambda result: result[1].seconds)


def perf_version(perf: str) -> str:
    return subprocess.run([perf, "--version"], check=True, text=True, capture_output=True).stdout.split()[-1]
