"""The build backend (PEP 517) that pip runs. It needs no Python package, since the Makefile does the building.

The Makefile runs it in turn, as `backend.py ROOT PLATFORM FOLDER`, to pack the files under ROOT as a wheel in FOLDER.
"""
from __future__ import annotations

import base64
import hashlib
import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"^VERSION := (.*)", (SOURCE / "Makefile").read_text(), re.M)[0]
RELEASE = f"dtprof-{VERSION}"

METADATA = f"""\
Metadata-Version: 2.1
Name: dtprof
Version: {VERSION}
Summary: Query Linux perf recordings with SQL
License: MIT, and for the libraries inside it the licences in licenses/libraries
Requires-Python: >=3.9
Classifier: Framework :: Datasette
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Provides-Extra: arrow
Requires-Dist: pyarrow>=14; extra == "arrow"
Provides-Extra: fleet
Requires-Dist: dask[dataframe,distributed]>=2025.5; extra == "fleet"
Provides-Extra: datasette
Requires-Dist: datasette>=0.65,<1; extra == "datasette"
Description-Content-Type: text/markdown

{(SOURCE / "README.md").read_text(encoding="utf-8")}"""

ENTRY_POINTS = """\
[console_scripts]
dtprof = dtprof.__main__:main

[datasette]
dtprof = dtprof._datasette
"""


def build_wheel(wheel_directory: str, config_settings: Mapping[str, str] | None = None,
                metadata_directory: str | None = None) -> str:
    libraries = (config_settings or {}).get("libraries", "bundled")
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["make", "-C", SOURCE, "wheel", f"BUILD={build}", f"PYTHON={sys.executable}",
                        f"WHEEL_LIBRARIES={libraries}"], check=True)
        (wheel,) = Path(build).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    def without_caches(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if member.name.endswith("__pycache__") else member

    name = f"{RELEASE}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for part in "CHANGELOG.md LICENSE Makefile README.md pyproject.toml arch docs examples ext sql".split():
            archive.add(SOURCE / part, f"{RELEASE}/{part}", filter=without_caches)
        information = tarfile.TarInfo(f"{RELEASE}/PKG-INFO")
        information.size = len(METADATA.encode())
        archive.addfile(information, io.BytesIO(METADATA.encode()))
    return name


def pack_wheel(root: Path, platform: str, folder: Path) -> Path:
    # The package calls no Python API from C, so one wheel serves every Python.
    tag = f"py3-none-{platform}"
    information = root / f"{RELEASE}.dist-info"
    (information / "METADATA").write_text(METADATA, encoding="utf-8")
    (information / "entry_points.txt").write_text(ENTRY_POINTS)
    (information / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: dtprof\nRoot-Is-Purelib: false\nTag: {tag}\n")
    wheel = folder / f"{RELEASE}-{tag}.whl"
    record = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in [*sorted((root / "dtprof").rglob("*")), *sorted(information.rglob("*"))]:
            if path.is_file():
                content = path.read_bytes()
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
                record.append(f"{path.relative_to(root)},sha256={digest},{len(content)}\n")
                archive.write(path, path.relative_to(root))
        archive.writestr(f"{information.name}/RECORD", "".join(record) + f"{information.name}/RECORD,,\n")
    return wheel


if __name__ == "__main__":
    print(pack_wheel(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
