"""Runs dtprof and perf side by side, as whole processes, and prints a table of times, ratios and peak memory."""
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from cases import CASES, Case
from inputs import FOLDER, PERF
from support.database import EXTENSION

LEAST_AGREEMENT = 0.98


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


def compare(case: Case) -> bool:
    path = case.make_input()
    ours = ["sqlite3", "-tabs", ":memory:", f".load {EXTENSION}", f"SELECT 1 WHERE dtprof_open('{path}') IS NULL",
            case.query]
    tool, arguments = case.perf.split(" ", 1)
    if tool in ("c2c", "mem"):
        tool, arguments = f"{tool} report", arguments.removeprefix("report ")
    theirs = ["sh", "-c", f"{shlex.quote(PERF)} {tool} -i {shlex.quote(str(path))} {arguments}"]
    run_once(ours)  # so that both find the files in the page cache
    our_runs: list[Run] = []
    their_runs: list[Run] = []
    while len(their_runs) < 5 and sum(run.seconds for run in their_runs) < 15:
        their_runs.append(run_once(theirs))
        our_runs += [run_once(ours) for _ in range(3)]
    dtprof, perf = median_run(our_runs), median_run(their_runs)
    agreement = case.agreement([line.split("\t") for line in dtprof.output.splitlines()], perf.output)
    ratio = perf.seconds / dtprof.seconds
    print(f"| {case.name} | {os.path.getsize(path) / 1e6:.0f} MB | {perf.seconds:.2f} s | {dtprof.seconds:.3f} s "
          f"| {ratio:.1f} | {case.wanted} | {perf.megabytes:.0f} MB | {dtprof.megabytes:.0f} MB | {agreement:.2%} |",
          flush=True)
    return agreement >= LEAST_AGREEMENT


def main(names: list[str]) -> int:
    FOLDER.mkdir(exist_ok=True)
    print(subprocess.run([PERF, "--version"], check=True, text=True, capture_output=True).stdout)
    print("| Case | Input | perf | dtprof | Ratio | Wanted | perf's memory | dtprof's | Agreement |\n" + "|---" * 9 + "|")
    return not all([compare(case) for case in CASES if not names or case.name in names])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
