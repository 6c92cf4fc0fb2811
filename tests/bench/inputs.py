"""Makes the benchmark's recordings, once."""
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from support import runs
from support.database import BUILD

FOLDER = BUILD / "bench"
PERF = os.environ.get("PERF", "perf")


def record(name: str, options: str, seconds: float) -> Path:
    """python3.11d is in Debian's python3.11-dbg."""
    path = FOLDER / f"{name}.data"
    if not path.exists():
        workload = Path(__file__).with_name("workload.py")
        subprocess.run([PERF, "record", "-q", "-e", "cpu-clock", *options.split(), "-o", path,
                        "python3.11d", workload, str(seconds)], check=True)
    return path


def python() -> Path:
    return record("python", "-F 40000", 20)


def short_python() -> Path:
    return record("python-short", "-F 40000", 2.5)


def python_with_stacks() -> Path:
    return record("python-g", "-F 40000 -g", 25)


def python_with_copied_stacks() -> Path:
    return record("python-dwarf", "-F 2000 --call-graph dwarf -m 8192", 10)


def generate(name: str, write: Callable[[Path], None]) -> Path:
    """Each has a folder of its own, for the program that it ran."""
    path = FOLDER / name / "perf.data"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        write(path)
    return path


def etm_trace() -> Path:
    return generate("etm", runs.write_large_trace)


def branch_stacks() -> Path:
    return generate("stacks", runs.write_large_branch_stacks)


def memory_samples() -> Path:
    return generate("memory", runs.write_large_memory_recording)
