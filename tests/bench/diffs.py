"""How often `--fail-above 5` raises a false alarm, and how often it finds 30% more work in one function."""
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from inputs import FOLDER, PERF
from measure import COMMAND
from support.tools import run

TRIALS, RUNS, MOST_FALSE_ALARMS = 20, 5, 1
SLOWER = 3  # the command's exit status
RECORD = [PERF, "record", "-q", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock", "-F", "4000", "-o"]

Recorder = Callable[[Path], None]
Side = Sequence[Path]


def program_recorder(folder: Path, extra_percent: int) -> Recorder:
    program = folder / f"extra{extra_percent}"
    run("cc", "-O2", "-g", f"-DEXTRA={extra_percent}", "-o", program, Path(__file__).with_name("mixed_work.c"))

    def record(path: Path) -> None:
        run(*RECORD, path, program)
    return record


def record_redis(path: Path) -> None:
    """A fixed number of requests, over a socket in a private folder."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        server = subprocess.Popen([*RECORD, path, "redis-server", "--port", "0", "--unixsocket", socket, "--save", ""],
                                  cwd=folder, stdout=subprocess.DEVNULL)
        try:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.01)
            run("redis-benchmark", "-s", socket, "-q", "-n", 60000, "-P", 32, "-r", 100000, "-t", "set,get,lpush,zadd")
            run("redis-cli", "-s", socket, "shutdown", "nosave")
            server.wait(timeout=30)
        finally:
            server.terminate()


def record_trials(folder: Path, recorders: dict[str, Recorder]) -> dict[str, list[Side]]:
    """The recorders take turns. For each, it gives the runs of every trial."""
    for trial in range(TRIALS):
        for number in range(RUNS):
            for name, record in recorders.items():
                record(folder / f"{name}-{trial}-{number}.data")
    return {name: [[folder / f"{name}-{trial}-{number}.data" for number in range(RUNS)] for trial in range(TRIALS)]
            for name in recorders}


def fails_gate(current: Side, baseline: Side, culprit: str) -> bool:
    inputs = [f"--input={path}" for path in current] + [f"--baseline={path}" for path in baseline]
    result = subprocess.run([COMMAND, *inputs, "diff", "--fail-above", "5"], capture_output=True, text=True)
    if result.returncode not in (0, SLOWER):
        raise RuntimeError(result.stderr)
    return result.returncode == SLOWER and culprit in result.stderr


def show(title: str, current: list[Side], baseline: list[Side], culprit: str = "") -> int:
    """Returns how many trials of alternating runs failed the gate. The other two ways of using the same runs are shown
    for comparison: a trial's runs against the next trial's, and one run against one."""
    designs = [zip(current, baseline), zip(current[1:] + current[:1], baseline),
               [(ours[:1], theirs[:1]) for ours, theirs in zip(current, baseline)]]
    failures = [sum(fails_gate(*sides, culprit) for sides in design) for design in designs]
    print(f"| {title} | " + " | ".join(f"{count} of {TRIALS}" for count in failures) + " |", flush=True)
    return failures[0]


def main() -> bool:
    print(f"| Trials that fail the gate | {RUNS} alternating runs | {RUNS} runs, then {RUNS} | One run a side |")
    print("|---" * 4 + "|")
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        folder = Path(name)
        plain = program_recorder(folder, 0)
        runs = record_trials(folder, {"baseline": plain, "same": plain, "slower": program_recorder(folder, 30)})
        holds = show("an unchanged program", runs["same"], runs["baseline"]) <= MOST_FALSE_ALARMS
        holds &= show("30% more in a function, which is named", runs["slower"], runs["baseline"], "checksum") == TRIALS
        if not shutil.which("redis-server"):
            print("Install redis-server for the last row.")
            return False
        runs = record_trials(folder, {"first": record_redis, "second": record_redis})
        return show("an unchanged redis", runs["second"], runs["first"]) <= MOST_FALSE_ALARMS and holds
