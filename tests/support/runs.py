"""The traced and sampled runs that tests, examples and the benchmark share."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from .coresight import Options
from .memory_run import PLATFORMS, MemoryRun
from .pt_run import PtRun
from .traced_run import TracedRun

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
COMPILERS = {"aarch64": ["aarch64-linux-gnu-gcc", "-march=armv8.1-a"], "ppc64le": ["powerpc64le-linux-gnu-gcc"],
             "x86_64": ["x86_64-linux-gnu-gcc"]}
SHARING_FUNCTIONS = ["count_hit", "read_limit", "add_to_total", "count_in_slot", "use_entry"]


def build(machine: str, source: Path, output: Path, flags: Sequence[str] = ()) -> Path:
    subprocess.run([*COMPILERS[machine], "-O2", "-g", "-pthread", *flags, source, "-o", output], check=True)
    return output.absolute()


def traced_run(folder: Path, rounds: int) -> TracedRun:
    return TracedRun(build("aarch64", PROGRAMS / "traced.c", folder / "traced"), [str(rounds)])


def pt_run(folder: Path, rounds: int) -> PtRun:
    return PtRun(build("x86_64", PROGRAMS / "traced.c", folder / "traced"), [str(rounds)])


def sharing_run(folder: Path, name: str, ways: str, rounds: int, padded: bool = False) -> MemoryRun:
    """`name` is a key of PLATFORMS."""
    program = build(PLATFORMS[name], PROGRAMS / "sharing.c", folder / f"sharing-{name}{'-padded' * padded}",
                    ["-DPADDED"] * padded)
    return MemoryRun(name, program, SHARING_FUNCTIONS, [ways, str(rounds)])


def write_large_trace(path: Path, branches: int = 6_000_000) -> None:
    run = traced_run(path.parent, 200)
    once = len(run.write_etm(path, Options(), quantum=500_000))
    run.write_etm(path, Options(), quantum=500_000, repeats=-(-branches // once))


def write_large_branch_stacks(path: Path, branches: int = 6_000_000) -> None:
    run = traced_run(path.parent, 200)
    run.write_branch_stacks(path, repeats=-(-branches // run.write_branch_stacks(path)))


def write_large_memory_recording(path: Path, samples: int = 1_000_000, name: str = "intel") -> None:
    run = sharing_run(path.parent, name, "fields,counter,neighbours,table", 3000)
    run.write(path, processes=-(-samples // len(run.samples)))
