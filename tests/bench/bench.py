"""Runs dtprof and perf side by side, as whole processes, and prints a table of times, ratios and peak memory.

Its arguments are the names of some cases, or else one of CHECKS; or one of TOOLS, and its own arguments."""
import importlib
import sys

import pt
from cases import CASES, Case
from inputs import FOLDER, PERFS
from measure import Run, command, fastest_perf, median_run, perf_command, perf_version, run_once, shell

# Each is a module with a `main`. They are imported only when they are run, since some need packages of their own.
CHECKS = ["diffs", "fleet", "large-cxx", "outputs", "owners", "scale", "stalls", "waits"]
TOOLS = ["growth", "survey", "tables"]

LEAST_AGREEMENT = 0.98
MOST_PERF_RUNS, PERF_SECONDS, OUR_RUNS_FOR_EACH = 5, 6, 3


def our_command(case: Case) -> list[str]:
    return (command if case.uses_command else shell)(case.make_input(), case.query)


def agreement_of(case: Case, perf: str, ours: Run, theirs: Run) -> float:
    agreement = case.agreement([line.split("\t") for line in ours.output.splitlines()], theirs.output)
    closer = case.closer_look
    if not closer:
        return agreement
    their_command = perf_command(perf, closer.make_input(), closer.perf)
    return min(agreement, agreement_of(closer, perf, run_once(our_command(closer)), run_once(their_command)))


def compare(case: Case) -> bool:
    path, ours = case.make_input(), our_command(case)
    run_once(ours)  # so that all find the files in the page cache
    fastest = fastest_perf(path, case.perf)
    if not fastest:
        print(f"| {case.name} | no perf can run `{case.perf}`; name a newer one with PERF=PATH |")
        return True
    perf, their_runs = fastest[0], [fastest[1]]
    our_runs = [run_once(ours) for _ in range(OUR_RUNS_FOR_EACH)]
    while len(their_runs) < MOST_PERF_RUNS and sum(run.seconds for run in their_runs) < PERF_SECONDS:
        their_runs.append(run_once(perf_command(perf, path, case.perf)))
        our_runs += [run_once(ours) for _ in range(OUR_RUNS_FOR_EACH)]
    dtprof, peer = median_run(our_runs), median_run(their_runs)
    agreement, ratio = agreement_of(case, perf, dtprof, peer), peer.seconds / dtprof.seconds
    print(f"| {case.name} | {path.stat().st_size / 1e6:.0f} MB | {perf_version(perf)} | {peer.seconds:.2f} s "
          f"| {dtprof.seconds:.3f} s | {ratio:.1f} | {case.wanted} | {peer.megabytes:.0f} / {dtprof.megabytes:.0f} MB "
          f"| {agreement:.2%} |", flush=True)
    return agreement >= LEAST_AGREEMENT and ratio >= case.wanted


def compare_cases(names: list[str]) -> bool:
    cases = {case.name: case for case in CASES + pt.CASES}
    if unknown := [name for name in names if name not in cases]:
        sys.exit(f"{unknown[0]}: give one of {', '.join([*CHECKS, *TOOLS])}, or some of {', '.join(cases)}")
    print(f"Against the fastest of perf {' and '.join(map(perf_version, PERFS))}.\n")
    print("| Case | Input | Peer | perf | dtprof | Ratio | Wanted | Memory, perf / dtprof | Agreement |")
    print("|---" * 9 + "|")
    failed = [name for name in names or cases if not compare(cases[name])]
    if failed:
        print(f"\nUnder the wanted ratio, or under {LEAST_AGREEMENT:.0%} agreement: {', '.join(failed)}")
    return not failed


def main(words: list[str]) -> bool:
    FOLDER.mkdir(exist_ok=True)
    if len(words) == 1 and words[0] in CHECKS:
        return bool(importlib.import_module(words[0].replace("-", "_")).main())
    if words and words[0] in TOOLS:
        return bool(importlib.import_module(words[0]).main(words[1:]))
    return compare_cases(words)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
