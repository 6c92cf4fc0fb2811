"""The extension inside a C program: lack of memory, interrupts, threads and leaks. """
import os
import sqlite3
import threading

import pytest

from support.database import BUILD, DEMO, EXTENSION
from support.mixed import write_mixed
from support.small_traces import etm_recording, spe_recording
from support.tools import run

QUERIES = ["SELECT * FROM report_layout_advice",
           "SELECT layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size) FROM report_layout",
           "SELECT * FROM samples LIMIT 30", "SELECT * FROM report_fields", "SELECT * FROM report_lines",
           "SELECT * FROM report_callers", "SELECT * FROM report_branches", "SELECT * FROM problems",
           "SELECT * FROM type_members", "SELECT * FROM report_annotate", "SELECT * FROM report_mem",
           "SELECT flame_graph(folded, period) FROM stack_counts",
           "SELECT symbol, count(*) FROM samples WHERE comm IN ('first', '007') GROUP BY 1",
           "SELECT count(function) FROM threads CROSS JOIN samples USING (tid) JOIN inlines USING (binary_id, address)"]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write_mixed(tmp_path_factory.mktemp("hosting") / "perf.data", 60)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_mixed(tmp_path_factory.mktemp("hosting") / "perf.data", 12000)


def host(mode, recording, query, extension=EXTENSION):
    return run("env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0", BUILD / "tests/hosts/host", mode, extension, "",
               f"SELECT dtprof_open('{recording}', 'binaries={DEMO}', 'threads=2'); {query}")


@pytest.mark.parametrize("query", QUERIES)
def test_each_allocation_may_fail(small, query):
    assert int(host("allocations", small, query, BUILD / "tests/failing/dtprof.so")) > 30


@pytest.mark.parametrize("make, query", [
    (etm_recording, "SELECT * FROM branches; SELECT * FROM calls; SELECT * FROM range_counts; SELECT * FROM problems"),
    (spe_recording, "SELECT * FROM report_c2c; SELECT * FROM report_false_sharing; SELECT * FROM cacheline_accesses")])
def test_each_allocation_may_fail_in_a_trace(tmp_path, make, query):
    assert int(host("allocations", make().write(tmp_path / "perf.data"), query, BUILD / "tests/failing/dtprof.so")) > 30


def test_a_thousand_opens_leak_nothing(small):
    assert host("leaks", small, "SELECT * FROM data_types; SELECT count(source_line) FROM frames") == ""


def test_two_connections_on_two_threads(large):
    assert host("threads", large, ";".join(QUERIES)) == ""


def test_a_trace_decodes_on_two_threads_of_each_connection(tmp_path):
    recording = etm_recording(chunks=500).write(tmp_path / "perf.data")
    assert host("threads", recording, "SELECT * FROM report_branches; SELECT * FROM problems") == ""


def test_an_interrupt_leaves_nothing_half_built(large):
    assert int(host("interrupts", large, ";".join(QUERIES)).split()[0]) > 0


def test_an_interrupt_ends_a_wait_inside_the_extension(db):
    os.mkfifo("fifo")
    timer = threading.Timer(0.1, db.interrupt)
    timer.start()
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        db.execute("SELECT * FROM samples('fifo')")
    timer.join()
