"""Makes the benchmark's recordings, once."""
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from support import runs
from support.database import BUILD, ROOT

FOLDER = BUILD / "bench"
# dtprof is timed against the fastest of these. The first makes the recordings.
PERFS = os.environ.get("PERF", "perf").split()
PERF = PERFS[0]


def record_command(name: str, options: str, *command: object) -> Path:
    path = FOLDER / f"{name}.data"
    if not path.exists():
        subprocess.run([PERF, "record", "-q", "-e", "cpu-clock", *options.split(), "-o", path, *map(str, command)],
                       check=True, stdout=subprocess.DEVNULL)
    return path


def record(name: str, options: str, seconds: float) -> Path:
    """python3.11d is in Debian's python3.11-dbg."""
    return record_command(name, options, "python3.11d", Path(__file__).with_name("workload.py"), seconds)


def parallel_build() -> Path:
    """System-wide, with thousands of short processes."""
    return record_command("build", "-a -g -F 4000", "sh", "-c", f"""for round in 1 2 3; do
        make -B -j8 -C {ROOT} BUILD={FOLDER}/build CFLAGS=-O0; done""")


def large_cxx_program() -> Path:
    return record_command("clang", "-g -F 10000", "sh", "-c", f"""cd {ROOT}; for file in ext/types/*.c; do
        clang -O2 -D_GNU_SOURCE -Iext -Iarch -c -o /dev/null $file; done""")


def compressed_python() -> Path:
    return record("python-zstd", "-F 40000 -z", 10)


def tiny() -> Path:
    return record("tiny", "-F 1000", 0.1)


def short_python_with_stacks() -> Path:
    return record("python-short-g", "-F 40000 -g", 2.5)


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


def short_branch_stacks() -> Path:
    return generate("short-stacks", lambda path: runs.write_large_branch_stacks(path, 500_000))


def memory_samples() -> Path:
    return generate("memory", runs.write_large_memory_recording)
