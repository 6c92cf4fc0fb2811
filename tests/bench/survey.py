"""Times every report through the command, the shell and Python, beside its counterpart in perf. None may be under
twice as fast. It makes a small and a large input of each kind, or takes the recordings that it is given."""
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import dimensions
import inputs
import waits
from measure import COMMAND, command, fastest_perf, run_once, shell
from support.database import DEMO, EXTENSION, connect, rows

LEAST_RATIO = 2
MOST_RATIO = 10  # perf is stopped there
ROUNDS = 2
HEADER = "| Report | Input | Command, s | Shell, s | Python, s | perf, s | Lowest ratio |\n" + "|---" * 7 + "|"

FLAT = "report --stdio --no-children -g none "
COUNTERPARTS = {
    "annotate": "annotate --stdio",
    "callers": "report --stdio --no-children -g caller -s dso,sym --no-inline",
    "children": "report --stdio --children -g none -s dso,sym --no-inline",
    "diff": "diff {} {}",
    "fields": FLAT + "-s type,typeoff",
    "layout": "annotate --stdio --data-type",
    "lines": FLAT + "-s srcline",
    "symbols": FLAT + "-s dso,sym",
    "threads": FLAT + "-s pid",
    "timeline": FLAT + "-s time",
    "type_tree": FLAT + "--hierarchy -s type,typeoff",
    "types": FLAT + "-s type",
    "branches": FLAT + "-b -s dso_from,symbol_from,symbol_to",
    "c2c": "c2c report --stdio -g none",
    "false_sharing": "c2c report --stdio -g none",
    "ipc": FLAT + "--no-branch-stack --group -s dso,sym",
    "mem": FLAT + "--no-branch-stack --mem-mode -s mem,sym",
    "mispredictions": FLAT + "-b -s mispredict,symbol_from",
    "remote_types": FLAT + "--no-branch-stack --mem-mode -s mem,type",
} | {case.name: f"{case.perf} 2>&1" for case in waits.CASES}
NEED_HARDWARE = ["autofdo", "bolt", "branches", "c2c", "false_sharing", "ipc", "loops", "mem", "mispredictions",
                 "remote_types"]

# It prints its own time, without that of starting the interpreter.
IN_PYTHON = """import sqlite3, sys, time
start = time.perf_counter()
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
db.execute("SELECT dtprof_open(?)", sys.argv[2:3]).fetchall()
for query in sys.argv[3:]:
    db.execute(query).fetchall()
print(time.perf_counter() - start)
"""

# A JIT, short C programs with and without debug information, and much time in the kernel, all at once.
JAVASCRIPT = """const end = Date.now() + 1000 * process.argv[1];
for (let n = 0; Date.now() < end; n++) new Function("a", `let s = ${n}; for (const x of a) s += x * ${n}; return s`)(
    JSON.parse(JSON.stringify(Array.from({length: 20000}, (_, i) => i))));"""
WORKLOAD = f"""node -e '{JAVASCRIPT}' "$0" &
while kill -0 $! 2>/dev/null; do
    '{COMMAND}' -i '{DEMO}/perf.data' --binaries '{DEMO}' --json samples 2>&1 | sort | gzip | wc -c
done"""


@dataclass
class Timing:
    report: str
    input: str
    ours: list[float]  # through the command, the shell and Python
    perf: float | None  # infinite if it was stopped

    @property
    def ratio(self) -> float:
        return math.inf if self.perf is None else self.perf / max(self.ours)

    def __str__(self) -> str:
        peer = "none | "
        if self.perf is not None:
            peer = f"stopped | over {MOST_RATIO}" if self.perf == math.inf else f"{self.perf:.2f} | {self.ratio:.1f}"
        return f"| {self.report} | {self.input} | {' | '.join(f'{time:.3f}' for time in self.ours)} | {peer} |"


def input_for(report: str, is_large: bool) -> Path:
    """With no PMU, the branches and memory samples are made up."""
    size, seconds = ("large", 12) if is_large else ("small", 0.3)
    if report in NEED_HARDWARE:
        return dimensions.recording_of("places", 30 if is_large else 1)
    for case in waits.CASES:
        if case.name == report:
            path = inputs.FOLDER / f"survey-{size}-{report}.data"
            if not path.exists():
                waits.record(path, f"-m 64M {case.options}", "sh", "-c", WORKLOAD, seconds)
            return path
    rate = 40000 if is_large else 4000
    return inputs.record_command(f"survey-{size}", f"-g -m 16M -F {rate}", "sh", "-c", WORKLOAD, seconds)


def time_report(report: str, path: Path) -> Timing | None:
    """None if it fails, as when the recording lacks what the report needs. A diff compares it with itself."""
    queries, baseline = [f"SELECT * FROM report_{report}"], ""
    if report.endswith("diff"):
        queries.insert(0, f"SELECT 1 WHERE dtprof_open('{path}', 'name=baseline') IS NULL")
        baseline = '--baseline "$1"'
    processes = [command(path, f"{baseline} report_{report}"), shell(path, "; ".join(queries))]
    python = [sys.executable, "-c", IN_PYTHON, str(EXTENSION), str(path), *queries]
    try:
        ours = [min(run_once(words).seconds for _ in range(ROUNDS)) for words in processes]
        ours.append(min(float(run_once(python).output) for _ in range(ROUNDS)))
    except subprocess.CalledProcessError as error:
        print(f"| {report} | {path} | {' '.join(error.stderr.splitlines()[-1:])} |")
        return None
    fastest = fastest_perf(path, COUNTERPARTS[report], MOST_RATIO * max(ours)) if report in COUNTERPARTS else None
    if fastest and fastest[1].seconds < math.inf and not fastest[1].output:
        print(f"| {report} | {path} | perf printed nothing, as it does for an unknown key |")
        return None
    name = path.parent.name if path.name == "perf.data" else path.stem
    return Timing(report, f"{name}, {path.stat().st_size / 1e6:.1f} MB", ours, fastest[1].seconds if fastest else None)


def main(words: list[str]) -> bool:
    """`words` may pick reports, and give recordings."""
    known = rows(connect(), "SELECT substr(name, 8) FROM dtprof_tables WHERE kind = 'report' ORDER BY 1")
    given = [Path(word).resolve(strict=True) for word in words if word not in known]
    print(HEADER)
    timings, is_complete = [], True
    for report in [word for word in words if word in known] or known:
        for path in given or [input_for(report, is_large) for is_large in (False, True)]:
            if timing := time_report(report, path):
                timings.append(timing)
                print(timing, flush=True)
            elif not given:
                is_complete = False
    timings.sort(key=lambda timing: timing.ratio)
    print("\nThe five lowest ratios:\n", HEADER, *timings[:5], sep="\n")
    return is_complete and all(timing.ratio >= LEAST_RATIO for timing in timings)
