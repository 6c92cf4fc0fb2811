"""Costs that have no counterpart in perf: text against CSV, and reports from a saved profile."""
import subprocess

import inputs
from measure import command, median_run, run_once
from support.database import connect, rows

ROUNDS = 5
MOST_TIMES_CSV, MOST_SAVED_SECONDS, MOST_SAVED_SHARE = 2, 0.03, 0.1
MANY_ROWS = "'SELECT time, tid, comm, period, dso, symbol, ip FROM samples'"


def seconds(words: list[str]) -> float:
    return median_run([run_once(words) for _ in range(ROUNDS)]).seconds


def check_text() -> bool:
    text, csv = (seconds(command(inputs.short_python(), f"{option} {MANY_ROWS}")) for option in ("", "--csv"))
    print(f"0.1M rows take {text:.3f} s as text and {csv:.3f} s as CSV: {text / csv:.1f} times, of {MOST_TIMES_CSV} "
          "at most.\n")
    return text <= MOST_TIMES_CSV * csv


def check_saved() -> bool:
    recording, profile = inputs.python(), inputs.FOLDER / "python.db"
    profile.unlink(missing_ok=True)
    saving = run_once(command(recording, f"save '{profile}'"))
    share = profile.stat().st_size / recording.stat().st_size
    print(f"Saving {recording.name} takes {saving.seconds:.2f} s, and gives {share:.1%} of its size, of "
          f"{MOST_SAVED_SHARE:.0%} at most.\n")
    print(f"| Report from it | Time, of {MOST_SAVED_SECONDS} s at most | From the recording |\n|---|---|---|")
    times = []
    for report in rows(connect(), "SELECT name FROM dtprof_tables WHERE kind = 'report' ORDER BY name"):
        # A screenful, since printing 100,000 instructions takes longer wherever they come from.
        arguments = f"--csv -n 50 {report}"
        try:
            live = run_once(command(recording, arguments))
        except subprocess.CalledProcessError:
            continue  # it needs other events, or a baseline
        if run_once(command(profile, arguments)).output != live.output:
            print(f"| {report} | its rows differ |")
            return False
        times.append(seconds(command(profile, arguments)))
        print(f"| {report} | {times[-1]:.3f} s | {live.seconds:.3f} s |", flush=True)
    return share <= MOST_SAVED_SHARE and max(times) <= MOST_SAVED_SECONDS


def main() -> bool:
    return all([check_text(), check_saved()])
