"""Fields and lines for samples that are spread over a large C++ library, whose DWARF inflates to 270 MB."""
import random
import sysconfig
from pathlib import Path

from inputs import generate
from measure import median_run, run_once, shell
from support.objdump import disassemble
from support.recording import Recording

# Debian's librados2 has it, and librados2-dbg its debug file.
LIBRARY = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "ceph/libceph-common.so.2")
SAMPLES, ROUNDS = 10_000, 3
THREADS = 2  # each further one takes about 10 MB
MOST_MEGABYTES = {"report_fields": 600, "report_lines": 300}


def write_spread_samples(path: Path) -> None:
    recording = Recording()
    event = recording.event("cpu-clock")
    process = recording.process("ceph")
    library = process.load(LIBRARY)
    for line in random.Random(1).sample(disassemble(LIBRARY, "-j", ".text"), SAMPLES):
        process.sample(event, library.bias + line.address)
    recording.write(path)


def main() -> bool:
    if not LIBRARY.exists():
        print("Install librados2 and librados2-dbg.")
        return False
    path = generate("large-cxx", write_spread_samples)
    print("| Report | Time | Memory | Most wanted | Rows |\n" + "|---" * 5 + "|")
    is_within_limits = True
    for report, most in MOST_MEGABYTES.items():
        query = f"SELECT 1 WHERE dtprof_open('{path}', 'threads={THREADS}') IS NULL; SELECT * FROM {report}"
        run = median_run([run_once(shell(path, query)) for _ in range(ROUNDS)])
        rows = len(run.output.splitlines())
        print(f"| {report} | {run.seconds:.2f} s | {run.megabytes:.0f} MB | {most} MB | {rows} |", flush=True)
        # Without the debug file there would be a few rows, and nothing to measure.
        is_within_limits &= run.megabytes <= most and rows > SAMPLES / 10
    return is_within_limits
