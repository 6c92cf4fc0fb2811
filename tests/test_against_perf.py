"""Recordings made here with software events, against the perf that PERF names, or else this machine's."""
import os
import re
import subprocess
from collections import Counter

import pytest

from support.database import DEMO, one, rows
from support.tools import needs_perf_record, run

PERF = os.environ.get("PERF", "perf")


@pytest.fixture
def workload(db, tmp_path):
    needs_perf_record()
    run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", "workload", DEMO / "workload.c")
    return tmp_path / "workload"


@pytest.mark.parametrize("options, arguments", [
    ("-e page-faults:u -c 1 -d", "faults"), ("-e cpu-clock:u", "spin 1"), ("-e cpu-clock:u -z", "spin 1"),
    ("-e {page-faults,task-clock}:uS -c 1", "faults")])
def test_symbols_agree_with_perf_report(db, workload, options, arguments):
    run(PERF, "record", "-q", "-o", "perf.data", *options.split(), workload, *arguments.split())
    report = run(PERF, "report", "-i", "perf.data", "--stdio", "--no-group", "-n", "-s", "dso,sym")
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
    run(PERF, "record", "-q", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "300", "--call-graph", method, workload,
        "spin", "1")
    script = run(PERF, "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym,dso")
    expected = [";".join(re.findall(r" ([\w.@]+) \(.*/workload\)", stack)) for stack in script.strip().split("\n\n")]
    found = rows(db, """SELECT (SELECT coalesce(group_concat(symbol, ';'), '') FROM frames f
                                WHERE f.stack_id = s.stack_id AND dso = 'workload') FROM samples s ORDER BY time""")
    # perf's unwinder gives up in an epilogue, so some of its stacks are shorter.
    assert all(ours.startswith(theirs) for ours, theirs in zip(found, expected, strict=True))
    assert sum(ours == theirs for ours, theirs in zip(found, expected)) > 0.8 * len(found)


@pytest.mark.parametrize("options", ["", "-z", "-o -", "-z -o -", "--call-graph dwarf", "--latency"])
def test_each_sample_agrees_with_perf_script(db, workload, options):
    """Through a shell, so that there are forks and execs."""
    if options == "--latency" and "--latency" not in subprocess.run([PERF, "record", "-h"], capture_output=True,
                                                                    text=True).stderr:
        pytest.skip("this perf has no --latency")
    with open("perf.data" if "-o" in options else "output", "wb") as output:
        subprocess.run([PERF, "record", "-q", "-e", "cpu-clock:u", "-F", "499", "--sample-cpu", *options.split(), "sh",
                        "-c", f"{workload} spin 1 >/dev/null; {workload} faults >/dev/null; true"], stdout=output,
                       check=True)
    script = run(PERF, "script", "-i", "perf.data", "-G", "--ns",
                 "-F", "comm,pid,tid,cpu,time,period,ip,sym,symoff,dso")
    expected = []
    for line in script.splitlines():
        comm, *numbers, ip, label, path = re.fullmatch(
            r" *(\S+) +(\d+)/(\d+) +\[(\d+)\] +([\d.]+): +(\d+) +(\w+) (.*) \((.*)\)", line).groups()
        is_named = path == str(workload) and "+0x" in label and "@plt" not in label and not label.startswith("_")
        expected.append((comm, *[int(number.replace(".", "")) for number in numbers], int(ip, 16),
                         os.path.basename(path), label if is_named else None))
    found = rows(db, """SELECT comm, pid, tid, cpu, time, period, ip, coalesce(dso, '[unknown]'),
                               printf('%s+0x%x', symbol, symbol_offset) FROM samples ORDER BY time, cpu""")
    expected.sort(key=lambda row: (row[4], row[3]))
    assert [(*ours[:-1], theirs[-1] and ours[-1]) for ours, theirs in zip(found, expected, strict=True)] == expected
    assert sum(row[-1] is not None for row in expected) > 10
