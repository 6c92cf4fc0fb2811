"""Code that is compiled at run time."""
import struct

import pytest

from support.database import one, open_recording, rows
from support.recording import Recording
from support.tools import build

MAP = "7f00a000 40 JS:*old app.js:1\n7f00a040 2c Builtin: with spaces\n0x7f00a000 0x20 JS:*new app.js:9\n"


def jitting():
    recording = Recording()
    event = recording.event()
    thread = recording.process("node", pid=4242)
    thread.mmap(0x7f000000, 0x100000, "//anon")
    return recording, event, thread


@pytest.mark.parametrize("change", [
    str, lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\n", " \n\n"),
    lambda text: text.replace("7f00a", "7F00A").replace("2c", "2C"), str.rstrip
])
def test_perf_map(db, tmp_path, change):
    recording, event, thread = jitting()
    thread.sample(event, 0x7f00a010)
    thread.mmap(0x7f008000, 0x4000, "//anon", protection="rw-")
    thread.sample(event, 0x7f00a06b)
    thread.sample(event, 0x7f00a06c)
    recording.write("perf.data")
    (tmp_path / "perf-4242.map").write_text(change(MAP))
    open_recording(db, "perf.data", binaries=".")
    assert rows(db, "SELECT symbol FROM samples") == ["JS:*new app.js:9", "Builtin: with spaces", None]
    assert one(db, "SELECT DISTINCT dso FROM samples") == "[JIT] tid 4242"


def test_bad_lines_and_a_missing_map_are_problems(db, tmp_path):
    recording, event, thread = jitting()
    thread.sample(event, 0x7f00a010)
    recording.write("perf.data")
    assert "recorded on another machine" in one(db, "SELECT advice FROM problems WHERE kind = 'missing binary'")
    (tmp_path / "perf-4242.map").write_text(MAP + "oops\n")
    open_recording(db, "perf.data", binaries=".")
    assert "line 4" in one(db, "SELECT advice FROM problems WHERE kind = 'unreadable lines'")


@pytest.mark.parametrize("order", "<>")
def test_jitdump_with_code_that_moves(db, tmp_path, order):
    def entry(kind, time, numbers, tail=b""):
        body = struct.pack(f"{order}II{len(numbers)}Q", 4242, 4242, *numbers) + tail
        return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

    start = 2_000_000_000
    (tmp_path / "jit-4242.dump").write_bytes(
        struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 4242, 0, 0)
        + entry(0, start + 10, [0x7f001000, 0x7f001000, 16, 1], b"mover\0" + bytes(16))
        + entry(1, start + 30, [0x7f002000, 0x7f001000, 0x7f002000, 16, 1])
        + entry(0, start + 40, [0x7f001000, 0x7f001000, 16, 2], b"newcomer\0" + bytes(16)) + b"\0\0\0")
    recording, event, thread = jitting()
    recording.clock_data(0, 0)
    thread.mmap(0x6000_0000, 4096, "/srv/jit-4242.dump")
    thread.mmap(0x7f000000, 0x100000, "//anon", time=start + 15)
    for time, ip in (5, 0x7f001004), (20, 0x7f001004), (35, 0x7f002004), (50, 0x7f001004):
        thread.sample(event, ip, time=start + time)
    recording.write("perf.data")
    open_recording(db, "perf.data", binaries=".")
    assert rows(db, "SELECT symbol, symbol_offset FROM samples") == [(None, None), ("mover", 4), ("mover", 4),
                                                                     ("newcomer", 4)]


def test_injected_code_is_not_hidden_by_a_later_anonymous_mapping(db, tmp_path):
    recording, event, thread = jitting()
    injected = thread.load(build(tmp_path / "jitted-4242-1.so", "int compiled(void) { return 1; }", "-shared"),
                           0x7f010000)
    thread.mmap(0x7f000000, 0x100000, "//anon")
    thread.sample(event, injected["compiled"])
    recording.write("perf.data")
    assert one(db, "SELECT symbol FROM samples") == "compiled"
