"""Traces, branch stacks and memory samples from real hardware."""
import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.database import one, open_recording, rows


@pytest.fixture
def device(db, corpus):
    """The recording of an Android device, and its folder. Its binary is not in the corpus."""
    binaries = Path(os.environ.get("DTPROF_CORPUS_BINARIES", corpus / "binaries"))
    if not (binaries / "etm_test_loop").exists():
        pytest.skip("set DTPROF_CORPUS_BINARIES to a folder with etm_test_loop")
    folder = corpus / "public" / "simpleperf" / "etm"
    open_recording(db, folder / "perf_etm.data", binaries=binaries)
    return folder


def test_branches_agree_with_perf(db, device):
    script = re.findall(r"^ +(.+?) +(\w+) \[unknown\]", (device / "perf_etm.perf-script.txt").read_text(), re.MULTILINE)
    expected = [(" ".join(flags.split()), int(ip, 16) or None) for flags, ip in script]
    # perf calls the PLT's indirect jump a return, and drops the last branch of the trace.
    expected[3] = ("tr end jmp", expected[3][1])
    found = rows(db, "SELECT flags, from_ip FROM branches")
    assert found[:-1] == expected and found[-1][0] == "tr end return"


def test_counts_agree_with_simpleperf(db, device):
    expected = re.sub(r"//.*", "", (device / "perf_etm.expected-autofdo.txt").read_text()).split()
    # simpleperf does not give the target of Loop's return to main.
    expected[expected.index("1088->0:1")] = "1088->10a4:1"
    assert collections.Counter(rows(db, "SELECT line FROM report_autofdo WHERE dso = 'etm_test_loop'")) == \
        collections.Counter(expected)


@pytest.mark.parametrize("name, problem", [
    ("simpleperf/etm/perf_with_missing_aux_data.data", "missing trace"),
    ("simpleperf/etm/perf_kernel.data", "trace buffer full"),
    ("simpleperf/etm/perf_with_unformatted_trace.data", "trace without code"),
    ("simpleperf/etm/perf_v0_filtered.data", "trace without code")])
def test_what_cannot_be_decoded_is_a_problem(db, corpus, name, problem):
    assert problem in rows(db, "SELECT kind FROM problems(?)", corpus / "public" / name)


@pytest.mark.parametrize("name, fragments", [("perf.data.intel_pt-4.14", 10), ("perf.data.piped.intel_pt-4.14", 8)])
def test_intel_pt_without_its_code(db, corpus, name, fragments):
    """The kernel switched trace on at the same instruction for each of the AUX records that `perf report -D` shows."""
    open_recording(db, corpus / "public" / "quipper" / name)
    assert one(db, "SELECT count(*) FROM branches WHERE trace_begin AND to_ip = 0xffffffffb960d302") == fragments
    assert rows(db, "SELECT DISTINCT kind FROM problems WHERE kind LIKE '%trace%'") == ["trace without code"]
    assert set(rows(db, "SELECT subject FROM problems WHERE kind = 'trace without code'")) >= \
        {"[kernel.kallsyms]", "/usr/bin/coreutils", "/lib64/libc-2.23.so"}


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_intel_pt_has_the_threads_and_times_of_perf(db, corpus, tmp_path):
    """Without code, both know where trace was switched on, and each interrupt. perf cannot read the piped recording."""
    path = corpus / "public" / "quipper" / "perf.data.intel_pt-4.14"
    script = subprocess.run(["perf", "script", "--ns", "--itrace=b", "-F", "cpu,tid,time,ip,addr", "-i", path],
                            capture_output=True, text=True, env={"PATH": "/usr/bin", "HOME": str(tmp_path)}).stdout
    lines = re.findall(r"(\d+) +\[(\d+)\] +([\d.]+): +(\w+) => +(\w+)", script)
    theirs = {(int(cpu), int(tid), int(time.replace(".", "")), int(source, 16) or int(target, 16))
              for tid, cpu, time, source, target in lines}
    starts = rows(db, "SELECT cpu, tid, time, to_ip FROM branches(?) WHERE trace_begin", path)
    found = {(cpu, tid, time, ip % 2**64) for cpu, tid, time, ip in starts}
    assert {row[:2] for row in found} == {row[:2] for row in theirs}
    assert {row for row in theirs if row[3] == 0xffffffffb960d302} < found
    # perf misses an interrupt that comes while it looks for code.
    assert len(found & theirs) > 0.85 * len(found) > 100


def test_memory_samples_of_an_intel_machine(db, corpus):
    open_recording(db, corpus / "public" / "quipper" / "perf.data.weight_struct")
    assert one(db, "SELECT sum(samples) FROM report_mem WHERE mem_op = 'load'") == 14
