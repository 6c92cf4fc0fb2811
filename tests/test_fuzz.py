"""A short seeded round of each fuzzer, after `make fuzzers`. DTPROF_FUZZ_SECONDS makes it a long one."""
import os
import subprocess

import pytest

from support import seeds
from support.database import BUILD, DEMO, ROOT

FUZZ = BUILD / "fuzz"
SECONDS = os.environ.get("DTPROF_FUZZ_SECONDS")


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/fuzz/*.c")))
def test_fuzzer(name, tmp_path):
    if not (FUZZ / "tests" / "fuzz" / name).exists():
        pytest.skip("run `make fuzzers` first")
    (tmp_path / "seeds").mkdir()
    getattr(seeds, name)(tmp_path / "seeds")
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", "-runs=5000", "-max_total_time=15"]
    environment = os.environ | {
        "DTPROF_EXTENSION": str(FUZZ / "dtprof.so"),
        "DTPROF_BINARIES": str(DEMO),
        "HOME": str(tmp_path)
    }
    result = subprocess.run([FUZZ / "tests" / "fuzz" / name, "-timeout=5", *length, "seeds"], cwd=tmp_path,
                            env=environment, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-6000:]}"
