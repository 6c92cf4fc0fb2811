"""Other programs, which make the inputs of tests and give their expected values."""
import functools
import subprocess
from pathlib import Path

import pytest


def run(*command: object, cwd: Path | None = None, stdin: str | None = None) -> str:
    return subprocess.run([str(word) for word in command], cwd=cwd, input=stdin, check=True, text=True,
                          stdout=subprocess.PIPE, errors="surrogateescape").stdout


def build(output: Path, source: str, *flags: object, compiler: str = "gcc", language: str = "c") -> Path:
    """Compiles source text, with debug information."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path = output.with_name(f"{output.stem}.{language}")
    path.write_text(source)
    run(compiler, "-g", "-O1", "-o", output, path, *flags, cwd=output.parent)
    return output


@functools.cache
def can_record() -> bool:
    return not subprocess.run("perf record -q -N -e cpu-clock:u -o /dev/null true", shell=True,
                              capture_output=True).returncode


def needs_perf_record() -> None:
    if not can_record():
        pytest.skip("perf cannot record software events here")
