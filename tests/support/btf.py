"""Small kernels whose types are in BTF, which pahole makes from their DWARF."""
from pathlib import Path

from support.database import ROOT
from support.tools import run

SOURCE = ROOT / "tests" / "programs" / "types" / "kernel.c"


def build_kernel(path: Path, target: str = "x86_64", *flags: str | Path) -> Path:
    """With DWARF, and no BTF yet."""
    run(f"{target}-linux-gnu-gcc", "-g", "-O2", "-fno-pic", "-no-pie", "-static", "-nostdlib", "-Wl,-e,0",
        "-Wl,--build-id=none,--unique=.data..percpu", SOURCE, *flags, "-o", path)
    return path


def encode(binary: Path, *options: str | Path) -> bytes:
    raw = binary.with_suffix(".btf")
    raw.unlink(missing_ok=True)
    run("pahole", "--btf_gen_floats", *options, f"--btf_encode_detached={raw}", binary)
    return raw.read_bytes()


def with_btf(binary: Path, btf: bytes, path: Path, target: str = "x86_64", keeps_dwarf: bool = False) -> Path:
    raw = path.with_suffix(".section")
    raw.write_bytes(btf)
    strip = [] if keeps_dwarf else ["--strip-debug"]
    run(f"{target}-linux-gnu-objcopy", *strip, f"--add-section=.BTF={raw}", binary, path)
    return path
