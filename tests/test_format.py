"""The perf.data format, in all its shapes."""
import json
import os
import sqlite3
import struct
import threading

import pytest

from support.database import EXTENSION, one, open_recording, rows
from support.events import BRANCH_ANY, BRANCH_COUNTERS, BRANCH_HW_INDEX, CONTEXT_USER
from support.recording import BASIC, COMPRESSED, SAMPLE, Branch, Field, Read, Recording
from support.tools import run
from support.tracepoints import PAYLOAD, TRACING_DATA

EVERY_FIELD = Field(sum(Field)) & ~Field.READ & ~Field.WEIGHT


def simple(machine="x86_64", count=500):
    recording = Recording(machine)
    events = recording.event("cycles"), recording.event("instructions", BASIC | Field.ADDR)
    thread = recording.process("demo", pid=7)
    for i in range(count):
        thread.sample(events[i % 2], 0x1000 + i, period=i + 1, time=2_000_000_000 + i, cpu=i % 4)
    return recording


def simple_rows(count=500):
    return [(("cycles", "instructions")[i % 2], 2_000_000_000 + i, i % 4, 7, "demo", 0x1000 + i, i + 1)
            for i in range(count)]


SIMPLE = "SELECT event, time, cpu, tid, comm, ip, period FROM samples ORDER BY time"


@pytest.mark.parametrize("machine", ["x86_64", "ppc64", "i686"])
@pytest.mark.parametrize("layout", ["file", "pipe", "directory"])
@pytest.mark.parametrize("compression", [None, 1, 2])
def test_formats(db, machine, layout, compression):
    simple(machine).write("perf.data", layout, compression)
    assert rows(db, SIMPLE) == simple_rows()
    assert one(db, "SELECT value FROM header WHERE key = 'arch'") == machine
    last = one(db, "SELECT id FROM samples WHERE period = 499")
    assert one(db, "SELECT period FROM samples WHERE id = ?", last) == 499


@pytest.mark.parametrize("padding", range(13000, 17000, 504))
def test_the_first_compressed_record_anywhere_in_the_window(db, padding):
    recording = simple(count=2000)
    recording.records.insert(0, recording.pack.record(99, bytes(padding)))
    recording.write("perf.data", compression=1)
    assert rows(db, SIMPLE) == rows(db, SIMPLE) == simple_rows(2000)


@pytest.mark.parametrize("machine", ["ppc64le", "ppc64"])
@pytest.mark.parametrize("attribute_size", [112, 136, 144, 176])
def test_every_field(db, machine, attribute_size):
    recording = Recording(machine)
    recording.attribute_size = attribute_size
    recording.clock_data(wall_time=1_700_000_000_000_000_000, time=1000)
    event = recording.event("cycles:pp", EVERY_FIELD, precise=2, user_registers=0b110, interrupt_registers=1 << 32 | 1,
                            branch_type=BRANCH_ANY | BRANCH_HW_INDEX | BRANCH_COUNTERS)
    recording.process("demo").sample(event, 0x1234, time=5000, cpu=3, period=9, address=0x5678,
                                     callchain=[CONTEXT_USER, 0x1234], raw=b"abc", exact=True,
                                     branches=[Branch(3, 4, True, 300, 6),
                                               Branch(0, 0),
                                               Branch(1, 2, False, 0, 4)], registers={
                                                   1: 5,
                                                   2: 6
                                               }, stack=bytes(24), weight=70, instruction_latency=80, third_weight=90,
                                     data_src=0x142, physical_address=0x9000, interrupt_registers={
                                         0: -1,
                                         32: 0x1234
                                     }, data_page_size=65536)
    recording.write("perf.data")
    assert one(
        db, """SELECT time, wall_time, cpu, period, ip, exact, data_address, line_address, weight, instruction_latency,
                      pipeline_latency, data_src, physical_address, data_page_size, mem_op, mem_level FROM samples"""
    ) == (5000, 1_700_000_000_000_004_000, 3, 9, 0x1234, 1, 0x5678, 0x5600, 70, 80, 90, 0x142, 0x9000, 65536, "load",
          "L1")
    assert json.loads(one(db, "SELECT registers FROM samples")) == {"r0": -1, "nip": 0x1234}
    assert rows(db, "SELECT sequence, from_ip, to_ip, mispredicted, cycles, kind FROM branches") == [
        (0, 1, 2, 0, None, "call"), (1, 3, 4, 1, 300, "return")]
    assert one(db, "SELECT name, precise_ip, pmu FROM events") == ("cycles", 2, "cpu")


def test_what_was_not_recorded_is_null(db):
    recording = Recording()
    event = recording.event("cycles", Field.IP, period=4000, flags=())
    recording.process("demo").sample(event, 0x10)
    recording.write("perf.data")
    assert one(
        db,
        "SELECT time, cpu, tid, comm, dso, symbol, weight, stack_id, period FROM samples") == (None, ) * 8 + (4000, )


def test_vector_registers_are_skipped(db):
    recording = Recording()
    event = recording.event("cycles", Field.IP | Field.REGS_USER | Field.WEIGHT, user_registers=1, flags=())
    recording.raw(SAMPLE, recording.pack.words(0x10, 2 | 4, 77, 2, 2, 1, 1, *[9] * 5, 123), 2)
    recording.write("perf.data")
    assert one(db, "SELECT event, weight, registers FROM samples") == (event.name, 123, '{"ax":77}')


def test_a_group_read_is_a_sample_of_each_member_that_advanced(db):
    recording = Recording()
    attributes = {"fields": BASIC | Field.READ, "read_format": Read.GROUP | Read.ID | Read.TIME_ENABLED | Read.LOST}
    leader, member = recording.event("cycles", **attributes), recording.event("instructions", **attributes)
    recording.group(leader, member)
    thread = recording.process("demo")
    for totals in (100, 50), (300, 50), (400, 450):
        thread.sample(leader, 0x10, counters=totals)
    recording.write("perf.data")
    assert rows(db, "SELECT event, period FROM samples") == [
        ("cycles", 100), ("instructions", 50), ("cycles", 200), ("cycles", 100), ("instructions", 400)]
    assert rows(db, "SELECT DISTINCT group_leader FROM events") == ["cycles"]
    assert one(db, "SELECT period FROM samples WHERE id = (SELECT max(id) FROM samples)") == 400
    assert one(db, "SELECT cycles, instructions, ipc FROM report_ipc") == (400, 450, 1.13)


def test_hybrid_cpus_keep_their_events_apart(db):
    recording = Recording()
    recording.pmus = {"cpu_core": 4, "cpu_atom": 8}
    recording.event("cpu_core/cycles:ppp/", type=0, config=4 << 32)
    recording.event("cpu_atom/cycles/", type=0, config=8 << 32)
    recording.process("demo")
    recording.write("perf.data")
    assert rows(db, "SELECT name, pmu FROM events") == [("cycles", "cpu_core"), ("cycles", "cpu_atom")]


def test_losses_and_unknown_parts_are_problems(db):
    recording = simple()
    thread = recording.process("other", pid=8)
    thread.lost(11)
    thread.throttle()
    recording.raw(55, bytes(16))
    recording.raw(99, bytes(8))
    recording.features[77] = bytes(40)
    recording.write("perf.data")
    assert rows(db, SIMPLE) == simple_rows()
    found = dict(rows(db, "SELECT kind, count FROM problems"))
    assert {"lost samples": 11, "throttled": 1, "unknown records": 2, "unknown features": 1}.items() <= found.items()


def test_cpus_and_switches(db):
    recording = Recording(cpus=4, nodes=2)
    recording.event()
    first, second = recording.process("first", pid=1), recording.process("second", pid=2)
    first.switch(True, second, preempted=True, cpu=3)
    second.switch(False)
    recording.write("perf.data")
    assert rows(db, "SELECT * FROM cpus") == [(0, 0, 0, 0), (1, 1, 0, 0), (2, 0, 1, 1), (3, 1, 1, 1)]
    assert rows(db, "SELECT cpu, comm, direction, preempted, other_tid FROM switches") == [
        (3, "first", "out", 1, 2), (0, "second", "in", None, None)]


def test_a_fifo_is_read_once_and_kept(db, tmp_path):
    contents = simple().write("stored", "pipe").read_bytes()
    os.mkfifo("fifo")
    writer = threading.Thread(target=(tmp_path / "fifo").write_bytes, args=[contents])
    writer.start()
    open_recording(db, "fifo")
    writer.join()
    assert rows(db, SIMPLE) == rows(db, SIMPLE) == simple_rows()


def test_perfs_messages_in_a_pipe_are_skipped(db):
    path = simple().write("perf.data", "pipe")
    path.write_bytes(path.read_bytes() + b"[ perf record: Woken up 1 times to write data ]\n")
    assert rows(db, SIMPLE) == simple_rows()


def data_section(contents):
    return struct.unpack_from("<QQ", contents, 40)


def test_a_recording_copied_while_being_written(db):
    path = simple().write("perf.data")
    contents = bytearray(path.read_bytes())
    start, size = data_section(contents)
    struct.pack_into("<Q", contents, 48, 0)
    path.write_bytes(contents[:start + size - 5])
    assert rows(db, SIMPLE) == simple_rows(499)
    assert "unfinished recording" in rows(db, "SELECT kind FROM problems")


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_a_recording_that_was_cut_off(db, layout):
    path = simple().write("perf.data", layout)
    contents = path.read_bytes()
    path.write_bytes(contents[:(len(contents) if layout == "pipe" else sum(data_section(contents))) - 5])
    with pytest.raises(sqlite3.OperationalError, match=r"perf.data: cut off.* at offset \d+.* \d+ bytes.*partial=1"):
        rows(db, SIMPLE)
    open_recording(db, path, partial=1)
    assert rows(db, SIMPLE) == simple_rows(499)
    assert "cut off" in rows(db, "SELECT kind FROM problems")


def test_a_damaged_record_is_an_error_with_its_offset(db):
    path = simple().write("perf.data")
    offset = one(db, "SELECT id FROM samples WHERE period = 300")
    contents = bytearray(path.read_bytes())
    struct.pack_into("<H", contents, offset + 6, 3)
    path.write_bytes(contents)
    assert one(db, "SELECT count(*) FROM events") == 2
    assert len(rows(db, "SELECT ip FROM samples LIMIT 10")) == 10
    for query in SIMPLE, "SELECT * FROM report_symbols":
        with pytest.raises(sqlite3.OperationalError, match=f"perf.data: damaged record at offset {offset}: .*size"):
            rows(db, query)


@pytest.mark.parametrize("contents, message", [(None, "No such file"), (b"", "empty"),
                                               (b"hello" * 50, "not a perf recording"),
                                               (b"PERFILE2" + struct.pack("<Q", 104), "damaged header"),
                                               (b"\x7fELF\2\1\1" + bytes(9), "not a perf recording|ELF")])
def test_what_is_no_recording(db, tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "bad.data").write_bytes(contents)
    with pytest.raises(sqlite3.OperationalError, match=f"bad.data: .*({message})"):
        open_recording(db, "bad.data")


def test_text_from_a_recording_is_made_printable(db):
    recording = Recording()
    event = recording.event()
    recording.process("a\x1b[2J'\udcff\n").sample(event, 1)
    recording.write("perf.data")
    assert one(db, "SELECT comm FROM samples") == r"a\x1b[2J'\xff\x0a"


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_tracepoint_fields_are_json(db, layout):
    recording = Recording()
    recording.features[1] = TRACING_DATA
    event = recording.event("demo:opened", BASIC | Field.RAW, type=2, config=42)
    recording.process("demo").sample(event, 1, raw=PAYLOAD)
    recording.write("perf.data", layout)
    assert json.loads(one(db, "SELECT payload FROM samples")) == {"level": -3, "name": 'a"b', "path": "/etc"}


def test_too_many_events_are_refused(db):
    recording = Recording()
    recording.features[12] = None
    recording.events = [recording.event()] * 16385
    recording.write("perf.data", "pipe")
    with pytest.raises(sqlite3.OperationalError, match="limit of 16384 events"):
        open_recording(db, "perf.data")


def test_a_decompression_bomb_is_refused(db):
    recording = simple(count=1)
    repeated_byte = struct.pack("<I", (128 << 10) << 3 | 2)[:3] + b"\x40"
    recording.raw(COMPRESSED, b"\x28\xb5\x2f\xfd\x00\x50" + repeated_byte * 8000)
    recording.write("perf.data")
    with pytest.raises(sqlite3.OperationalError, match="decompresses to more than 4096 times"):
        rows(db, "SELECT count(*) FROM samples")


@pytest.mark.parametrize("kind", [66, 32777])
def test_simpleperfs_tracing_record(db, kind):
    recording = Recording()
    event = recording.event("demo:opened", BASIC | Field.RAW, type=2, config=42)
    recording.raw(kind, struct.pack("<I", len(TRACING_DATA)) + TRACING_DATA + bytes(13))
    recording.process("demo").sample(event, 1, raw=PAYLOAD)
    recording.write("perf.data")
    assert one(db, "SELECT payload ->> 'path' FROM samples") == "/etc"


def test_samples_that_hold_what_looks_like_records(db):
    """Threads guess where records start, and here guess wrong."""
    recording = Recording()
    event = recording.event("cycles", BASIC | Field.RAW)
    thread = recording.process("demo")
    for i in range(101):
        thread.comm(f"name{i}")
        decoys = recording.pack.record(SAMPLE, bytes(8)) + recording.pack.record(3, bytes(8))
        thread.sample(event, i, raw=bytes(4) + decoys * 1000)
    recording.write("perf.data")
    open_recording(db, "perf.data", threads=3)
    assert rows(db, "SELECT comm FROM symbol_counts") == [f"name{i}" for i in range(101)]


def test_a_report_needs_far_less_memory_than_the_file(db):
    recording = simple(count=1000)
    recording.records += [b"".join(recording.records[1:])] * 1999
    size = recording.write("perf.data").stat().st_size
    samples, peak = run("sqlite3", ":memory:", f".load {EXTENSION}", "SELECT sum(samples) FROM report_fields",
                        ".shell grep VmHWM /proc/$PPID/status >status", "SELECT readfile('status')").split("\n")[:2]
    assert int(samples) == 2_000_000
    assert int(peak.split()[1]) * 1024 < size / 3
