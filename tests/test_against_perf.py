"""Recordings made here with software events, against this machine's perf."""
import re
from collections import Counter

import pytest

from support.database import DEMO, one, rows
from support.tools import needs_perf_record, run


@pytest.fixture
def workload(db, tmp_path):
    needs_perf_record()
    run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", "workload", DEMO / "workload.c")
    return tmp_path / "workload"


@pytest.mark.parametrize("options, arguments", [
    ("-e page-faults:u -c 1 -d", "faults"), ("-e cpu-clock:u", "spin 1"), ("-e cpu-clock:u -z", "spin 1"),
    ("-e {page-faults,task-clock}:uS -c 1", "faults")])
def test_symbols_agree_with_perf_report(db, workload, options, arguments):
    run("perf", "record", "-q", "-o", "perf.data", *options.split(), workload, *arguments.split())
    report = run("perf", "report", "-i", "perf.data", "--stdio", "--no-group", "-n", "-s", "dso,sym")
    expected = Counter()
    for count, symbol in re.findall(r"^ +[\d.]+% +(\d+) +workload +\[\.\] (\w+) *$", report, re.M):
        expected[symbol] += 0 if symbol.startswith("0x") else int(count)
    assert +expected and +expected == dict(
        rows(
            db, """SELECT symbol, sum(samples) FROM report_symbols
                                                       WHERE dso = 'workload' AND symbol NOT LIKE '%@plt' GROUP BY 1""")
    )
    assert one(db, "SELECT count(*) FROM report_types WHERE type LIKE 'struct %'") > 0


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_stacks_agree_with_perf_script(db, workload, method):
    run("perf", "record", "-q", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "300", "--call-graph", method, workload,
        "spin", "1")
    script = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym,dso")
    expected = [";".join(re.findall(r" ([\w.@]+) \(.*/workload\)", stack)) for stack in script.strip().split("\n\n")]
    found = rows(db, """SELECT (SELECT coalesce(group_concat(symbol, ';'), '') FROM frames f
                                WHERE f.stack_id = s.stack_id AND dso = 'workload') FROM samples s ORDER BY time""")
    # perf's unwinder gives up in an epilogue, so some of its stacks are shorter.
    assert all(ours.startswith(theirs) for ours, theirs in zip(found, expected, strict=True))
    assert sum(ours == theirs for ours, theirs in zip(found, expected)) > 0.8 * len(found)
