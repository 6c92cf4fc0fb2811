"""The extension inside a C program: lack of memory, interrupts, threads and leaks. """
import os
import sqlite3
import subprocess
import threading

import pytest

from support.command import COMMAND
from support.database import BUILD, DEMO, EXTENSION
from support.events import CONTEXT_USER
from support.kernel_events import KernelEvents
from support.mixed import write_mixed
from support.recording import Recording
from support.small_traces import etm_recording, spe_recording
from support.tools import build, run

IS_SANITIZED = any(name in EXTENSION.read_bytes() for name in (b"__asan_init", b"__tsan_init"))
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


def test_each_allocation_may_fail_in_a_saved_profile(small, tmp_path):
    saved = tmp_path / "saved.db"
    run(COMMAND, "-i", small, "--binaries", DEMO, "save", saved)
    query = ("SELECT * FROM report_annotate; SELECT count(*) FROM stack_counts CROSS JOIN frames USING (stack_id);"
             "SELECT count(*) FROM data_types CROSS JOIN type_members USING (type_id)")
    assert int(host("allocations", saved, query, BUILD / "tests/failing/dtprof.so")) > 30
    assert host("leaks", saved, query) == ""


def test_a_thousand_opens_leak_nothing(small):
    assert host("leaks", small, "SELECT * FROM data_types; SELECT count(source_line) FROM frames") == ""


def test_two_connections_on_two_threads(large):
    assert host("threads", large, ";".join(QUERIES)) == ""


def test_a_trace_decodes_on_two_threads_of_each_connection(tmp_path):
    recording = etm_recording(chunks=500).write(tmp_path / "perf.data")
    assert host("threads", recording, "SELECT * FROM report_branches; SELECT * FROM problems") == ""


def test_stacks_of_waits_are_found_on_two_threads(tmp_path):
    kernel = KernelEvents("sched:sched_switch", "sched:sched_waking", stacks=True)
    sleeper = kernel.process("sleeper", 10)
    main = sleeper.load(build(tmp_path / "demo", "int main(void) {}"), time=2)["main"]
    for start in range(100, 2_000_000, 100):
        kernel.switch(start, 0, sleeper, kernel.idle, stack=[CONTEXT_USER, main + start % 7, main + start % 4096])
        kernel.switch(start + 50, 0, kernel.idle, sleeper)
    assert host("threads", kernel.recording.write(tmp_path / "perf.data"), "SELECT * FROM report_off_cpu") == ""


def test_an_interrupt_leaves_nothing_half_built(large):
    assert int(host("interrupts", large, ";".join(QUERIES)).split()[0]) > 0


def test_an_interrupt_ends_a_wait_inside_the_extension(db):
    os.mkfifo("fifo")
    timer = threading.Timer(0.1, db.interrupt)
    timer.start()
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        db.execute("SELECT * FROM samples('fifo')")
    timer.join()


@pytest.mark.parametrize("steps", [1000, 50000])
def test_a_progress_handler_ends_a_wait_inside_the_extension(db, steps):
    os.mkfifo("fifo")
    calls = []
    rescue = threading.Timer(30, db.interrupt)
    rescue.start()
    db.set_progress_handler(lambda: calls.append(1) or 1, steps)
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        db.execute("SELECT * FROM samples('fifo')")
    rescue.cancel()
    assert calls


def record_libraries(tmp_path, *flags):
    recording = Recording()
    event = recording.event()
    thread = recording.process("prog")
    for n, flag in enumerate(flags * 2):
        source = "struct s { long a, b; };" + "".join(
            f"long f{n}_{k}(struct s *p) {{ return p->b + {k}; }}\n" for k in range(60))
        library = thread.load(build(tmp_path / f"lib{n}.so", source, "-shared", flag))
        for k in range(60):
            thread.sample(event, library[f"f{n}_{k}"])
    return recording.write(tmp_path / "perf.data")


def test_debug_information_is_read_on_two_threads(tmp_path):
    """Each binary goes to one thread, so a data race needs several, of each kind that is read differently."""
    libraries = record_libraries(tmp_path, "-gsplit-dwarf", "-gz", "-gdwarf-4")
    assert host("threads", libraries, """SELECT * FROM report_lines;
        SELECT dtprof_error('untyped') FROM report_fields WHERE field IS NOT 'b' OR samples <> 360""") == ""


@pytest.mark.parametrize("query", ["SELECT * FROM report_lines", "SELECT * FROM report_fields",
                                   "SELECT field, source_line FROM samples LIMIT 400", "SELECT * FROM inlines"])
def test_memory_that_runs_out_inside_libdw(tmp_path, query):
    """The host fails each of the blocks that libdw asks for."""
    if IS_SANITIZED:
        pytest.skip("a sanitizer has its own allocator")
    assert int(host("libdw", record_libraries(tmp_path, "-gdwarf-5", "-gdwarf-4"), query)) > 3


def test_a_limit_on_memory_gives_rows_or_an_error():
    if IS_SANITIZED:
        pytest.skip("a sanitizer reserves terabytes of addresses")
    query = f"SELECT count(source_line), count(type) FROM instructions('{EXTENSION}') WHERE symbol_offset = 0"
    command = ["sqlite3", ":memory:", f".load {EXTENSION}", query]
    outcomes = set()
    for megabytes in [*range(28, 64, 2), 1000]:
        result = subprocess.run(["prlimit", f"--as={megabytes << 20}", *command], capture_output=True, text=True)
        if "failed to map segment" not in result.stderr and "cannot open shared object" not in result.stderr:
            outcomes.add("no memory" if "out of memory" in result.stderr else result.stdout + result.stderr)
    assert outcomes == {"no memory", run(*command)}
