"""Libraries that few queries need are loaded when one does."""
import os
import subprocess

import pytest

from support.database import DEMO, EXTENSION
from support.kernel_events import KernelEvents
from support.tools import build, run


def switches():
    kernel = KernelEvents("sched:sched_switch")
    thread = kernel.process("first", 10)
    kernel.switch(100, 0, thread, kernel.idle)
    kernel.switch(200, 0, kernel.idle, thread)
    return kernel.recording


# Each library, with a recording and a query that need it.
USES = {"capstone": (lambda path: DEMO / "perf.data", "SELECT count(DISTINCT mnemonic) FROM instructions"),
        "traceevent": (lambda path: switches().write(path), "SELECT count(*) FROM report_off_cpu")}


def soname(library):
    path = run("gcc", f"-print-file-name=lib{library}.so").strip()
    return run("objdump", "-p", path).split("SONAME")[1].split()[0]


@pytest.mark.parametrize("fault", ["not a library", "lacks the functions"])
@pytest.mark.parametrize("library", USES)
def test_a_broken_library_fails_only_the_queries_that_need_it_until_it_is_mended(tmp_path, library, fault):
    write, query = USES[library]
    broken = tmp_path / soname(library)
    if fault == "not a library":
        broken.write_text("junk")
    else:
        build(broken, "", "-shared")
    script = f""".load {EXTENSION}
        SELECT 1 WHERE dtprof_open('{write(tmp_path / "perf.data")}', 'binaries={DEMO}') IS NULL;
        {query};
        SELECT 'still working' FROM report_symbols('{DEMO}/perf.data') LIMIT 1;\n.shell rm {broken}
        {query};"""
    shell = subprocess.run(["sqlite3"], input=script, text=True, capture_output=True,
                           env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert shell.stderr.count("this query needs that library") == 1 and str(broken) in shell.stderr
    working, count = shell.stdout.splitlines()
    assert working == "still working" and int(count) > 0
