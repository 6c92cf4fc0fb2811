"""Runs dtprof and perf side by side, as whole processes, and prints a table of times, ratios and peak memory.
Its arguments are the names of cases; or `scale`, `stalls`, `owners` or `waits`; or `survey` and some recordings."""
import os
import shlex
import subprocess
import sys
from pathlib import Path

import owners
import scale
import stalls
import survey
import waits
from cases import CASES, Case
from inputs import FOLDER, PERF
from measure import Run, median_run, run_once, shell

CHECKS = {"stalls": stalls.main, "owners": owners.main, "waits": waits.main}

LEAST_AGREEMENT = 0.98


def compare(case: Case) -> bool:
    path = case.make_input()
    ours = shell(path, case.query)
    tool, arguments = case.perf.split(" ", 1)
    if tool in ("c2c", "mem"):
        tool, arguments = f"{tool} report", arguments.removeprefix("report ")
    theirs = ["sh", "-c", f"{shlex.quote(PERF)} {tool} -i {shlex.quote(str(path))} {arguments}"]
    run_once(ours)  # so that both find the files in the page cache
    our_runs: list[Run] = []
    their_runs: list[Run] = []
    while len(their_runs) < 5 and sum(run.seconds for run in their_runs) < 15:
        try:
            their_runs.append(run_once(theirs))
        except subprocess.CalledProcessError:
            print(f"| {case.name} | this perf cannot run `{case.perf}`; name a newer one with PERF=PATH |")
            return True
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
    if names == ["scale"]:
        scale.main()
        return 0
    if len(names) == 1 and names[0] in CHECKS:
        return not CHECKS[names[0]]()
    if names[:1] == ["survey"]:
        survey.main([Path(name).absolute() for name in names[1:]])
        return 0
    print(subprocess.run([PERF, "--version"], check=True, text=True, capture_output=True).stdout)
    print("| Case | Input | perf | dtprof | Ratio | Wanted | perf's memory | dtprof's | Agreement |\n" + "|---" * 9 +
          "|")
    return not all([compare(case) for case in CASES if not names or case.name in names])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
