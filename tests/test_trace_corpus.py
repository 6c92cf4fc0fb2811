"""Traces, branch stacks and memory samples from real hardware."""
import collections
import os
import re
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
    ("simpleperf/etm/perf_v0_filtered.data", "trace without code"),
    ("quipper/perf.data.intel_pt-4.14", "undecoded trace"),
    ("quipper/perf.data.piped.intel_pt-4.14", "undecoded trace")])
def test_what_cannot_be_decoded_is_a_problem(db, corpus, name, problem):
    assert problem in rows(db, "SELECT kind FROM problems(?)", corpus / "public" / name)


def test_memory_samples_of_an_intel_machine(db, corpus):
    open_recording(db, corpus / "public" / "quipper" / "perf.data.weight_struct")
    assert one(db, "SELECT sum(samples) FROM report_mem WHERE mem_op = 'load'") == 14
