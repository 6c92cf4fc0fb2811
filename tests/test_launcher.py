"""The `dtprof` command, and installing it."""
import json
import contextlib
import os
import pty
import subprocess

import pytest

from support.database import BUILD, DEMO, ROOT
from support.mixed import write_mixed
from support.recording import Recording
from support.tools import build, run

LAUNCHER = BUILD / "bin" / "dtprof"
ON_DEMO = ["-i", DEMO / "perf.data", f"--binaries={DEMO}"]


def dtprof(*arguments, **more):
    return subprocess.run([LAUNCHER, *arguments], capture_output=True, text=True, **more)


def test_formats(tmp_path):
    assert dtprof(*ON_DEMO, "-n", "1",
                  "types").stdout.splitlines()[1].split()[2:] == ["633", "633", "633", "struct", "packet"]
    assert json.loads(dtprof(*ON_DEMO, "--json", "type-tree").stdout)[0]["name"] == "struct packet"
    assert dtprof(*ON_DEMO, "--csv", "SELECT count(*) AS n FROM samples").stdout.split() == ["n", "2867"]
    assert dtprof(*ON_DEMO, input="SELECT count(*) FROM samples;").stdout.split()[-1] == "2867"
    assert dtprof("-i", "-", "events", stdin=open(DEMO / "perf.data")).stdout.count("page-faults") == 3
    assert "struct packet" in dtprof(*ON_DEMO, "heatmap").stdout
    assert "type_tree" in dtprof("list").stdout
    odd = write_mixed(tmp_path / "it's \"odd\".data", 10)
    (tmp_path / "it's \"my\".sql").write_text("-- mine\nSELECT 1;\nSELECT count(*) FROM samples;\n")
    assert dtprof("-i", odd, tmp_path / "it's \"my\".sql").stdout.split()[-1] == "10"
    assert "red grew" in dtprof("-i", odd, "--baseline", odd, "flame").stdout


@pytest.mark.parametrize("arguments, status, message", [(["--colour"], 2, "unknown option"),
                                                        (["-i"], 2, "needs a value"),
                                                        (["nonesuch"], 2, "no report or table"),
                                                        (["-n", "x", "types"], 2, "needs a number"),
                                                        (["absent.sql"], 2, "cannot read"),
                                                        (["types"], 1, "perf.data: cannot open"),
                                                        (["SELECT nonesuch"], 1, "no such column"),
                                                        (["-o", "a=b", "types"], 1, "unknown option"),
                                                        ([*ON_DEMO, "flame"], 1, "no call stacks")])
def test_exit_status(tmp_path, arguments, status, message):
    result = dtprof(*arguments, cwd=tmp_path)
    assert result.returncode == status and message in result.stderr


def lines_on_terminal(arguments, tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run([LAUNCHER, *arguments], stdout=theirs, stderr=theirs, env=os.environ | {
        "COLUMNS": "90",
        "HOME": str(tmp_path)
    }, check=True)
    os.close(theirs)
    output = b""
    with contextlib.suppress(OSError):  # how a terminal tells that its other side is closed
        while piece := os.read(ours, 1 << 16):
            output += piece
    os.close(ours)
    return output.decode().splitlines()


def test_on_a_terminal_tables_fit_and_problems_are_told(tmp_path):
    arguments = [*ON_DEMO, "-n", "5", "lines"]
    assert "dtprof: missing binary: [kernel.kallsyms]" in dtprof(*arguments).stderr
    lines = lines_on_terminal(arguments, tmp_path)
    assert "dtprof: missing binary: [kernel.kallsyms]: give vmlinux=FILE or kallsyms=FILE" in lines
    assert max(len(line) for line in lines[-6:]) <= 90


def test_names_are_short_only_on_a_terminal(tmp_path):
    source = "#include <vector>\nint main() { std::vector<int> numbers; numbers.push_back(1); }"
    recording = Recording()
    event = recording.event()
    thread = recording.process("program")
    elf = thread.load(build(tmp_path / "program", source, "-O0", compiler="g++", language="cc"))
    thread.sample(event, elf["_ZNSt6vectorIiSaIiEE9push_backEOi"])
    arguments = ["-i", recording.write(tmp_path / "perf.data"), "symbols"]
    assert "std::vector<int, std::allocator<int> >::push_back" in dtprof(*arguments).stdout
    assert "std::vector<int>::push_back" in lines_on_terminal(arguments, tmp_path)[-1]


def test_install_and_uninstall(tmp_path):
    make = ["env", "-u", "MAKEFLAGS", "make", "-s", "-C", ROOT, f"BUILD={BUILD}", f"PREFIX={tmp_path}"]
    run(*make, "install")
    demo = tmp_path / "share/doc/dtprof/examples/demo"
    assert "struct packet" in run(tmp_path / "bin/dtprof", "--binaries", ".", "types", cwd=demo)
    run(*make, "uninstall")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
