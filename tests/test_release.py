"""The wheel and the .deb: what they hold, and what they need."""
import importlib.util
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.database import BUILD, DEMO, ROOT
from support.small_traces import etm_recording
from support.tools import run

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-shlibdeps") or not shutil.which("patchelf"),
                                reason="releases are built on Debian, with dpkg-dev and patchelf")

# A holder of copyright in each library, from its own source.
NOTICES = {"libiberty-dev": "Free Software Foundation", "libxxhash-dev": "Yann Collet", "libdw1": "Red Hat",
           "libcapstone4": "Nguyen Anh Quynh", "libopencsd1": "ARM", "libzstd1": "Facebook",
           "libprotobuf-c1": "Dave Benson"}
HAS_LIBIPT = b"libipt.so" in (BUILD / "dtprof.so").read_bytes()
if HAS_LIBIPT:
    NOTICES["libipt2"] = "Intel"


def make(goal, folder):
    run("env", "-u", "MAKEFLAGS", "make", "-s", "-C", ROOT, f"BUILD={BUILD}", f"RELEASE_DIR={folder}", goal)


def check_notices(folder):
    for package, holder in NOTICES.items():
        assert holder in (folder / f"{package}.copyright").read_text()
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (folder / "LGPL-2.1").read_text()
    assert re.search(r"libiberty=\d", (folder / "README").read_text())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder that pip has installed the wheel in."""
    folder = tmp_path_factory.mktemp("wheel")
    make("wheel", folder)
    (wheel,) = folder.glob("dtprof-*-py3-none-manylinux_*.whl")
    run(sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install", "-q", "--no-index",
        "--root-user-action=ignore", "--target", folder / "site", wheel)
    return folder / "site"


def run_installed(installed, *command):
    return run("env", "-u", "DTPROF_EXTENSION", f"PYTHONPATH={installed}", *command, cwd=DEMO)


def test_the_wheel_runs_on_its_own_libraries_and_hides_them(installed, tmp_path):
    script = f"""import ctypes, re, dtprof
def libraries():
    return set(re.findall(r"/\\S+\\.so\\S*", open("/proc/self/maps").read()))
def is_global():
    return [hasattr(ctypes.CDLL(None), name) for name in ("ZSTD_isError", "dwarf_begin", "cs_open")]
before, was_global = libraries(), is_global()
db = dtprof.connect("perf.data", binaries=".")
assert db.execute("SELECT count(*) FROM instructions WHERE mnemonic = 'mflr'").fetchone()[0]
assert db.execute("SELECT count(*) FROM branches(?)", ["{etm_recording().write(tmp_path / "etm.data")}"]).fetchone()[0]
assert is_global() == was_global
print(*libraries() - before)"""
    loaded = [Path(path) for path in run_installed(installed, sys.executable, "-c", script).split()]
    assert {path.name.split(".")[0] for path in loaded if installed not in path.parents} <= {
        "libstdc++", "libgcc_s", "libm", "libz"}
    assert any("libopencsd" in path.name for path in loaded)


def test_the_wheel_has_the_command(installed):
    output = run_installed(installed, installed / "bin/dtprof", "--binaries", ".", "fields")
    assert re.search(r"\b103\b.*struct packet.*ttl", output)
    assert f"{installed}/dtprof/bin/../lib/libsqlite3" in run("ldd", installed / "dtprof/bin/dtprof")


def test_the_wheel_has_a_notice_for_every_library(installed):
    (folder,) = installed.glob("dtprof-*.dist-info/licenses/libraries")
    check_notices(folder)
    for library in installed.glob("dtprof/lib/lib*"):
        package = run("dpkg-query", "--search", "*/" + library.name.replace("-dtprof", "")).split(":")[0]
        assert (folder / f"{package}.copyright").exists()


@pytest.mark.skipif(not importlib.util.find_spec("datasette"), reason="datasette is not installed")
def test_datasette_finds_the_plugin(installed, tmp_path):
    (tmp_path / "metadata.yaml").write_text("plugins: {dtprof: {demo: {path: perf.data, binaries: [.]}}}")
    page = run_installed(installed, sys.executable, "-m", "datasette", "-m", tmp_path / "metadata.yaml",
                         "--setting", "sql_time_limit_ms", "600000", "--get", "/demo/report_types.json")
    assert "struct packet" in page


@pytest.mark.skipif(not importlib.util.find_spec("auditwheel"), reason="auditwheel is not installed")
def test_auditwheel_agrees_with_the_tag(installed):
    (wheel,) = installed.parent.glob("*.whl")
    report = run(sys.executable, "-m", "auditwheel", "show", wheel)
    needed = re.search(r'tag:\s+"manylinux_2_(\d+)_', report)
    assert needed and int(needed[1]) <= int(re.search(r"manylinux_2_(\d+)_", wheel.name)[1]), report


def test_the_deb_depends_on_late_libraries_too_and_has_notices(tmp_path):
    make("deb", tmp_path)
    (deb,) = tmp_path.glob("*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert [name for name in ("libdw", "libcapstone", "libopencsd", "libtraceevent", "libsqlite3", "libprotobuf-c")
            if name not in depends] == []
    assert ("libipt" in depends) == HAS_LIBIPT
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    check_notices(tmp_path / "root/usr/share/doc/dtprof/libraries")
    assert "struct packet" in run(tmp_path / "root/usr/bin/dtprof", "--binaries", ".", "types", cwd=DEMO)
