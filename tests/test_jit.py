"""Code that is compiled at run time."""
import re
import struct
from pathlib import Path

import pytest

from support.database import one, open_recording, rows
from support.local import finish, local_recording, running_in_container
from support.recording import Recording
from support.tools import build, needs_perf_record, run

MAP = "7f00a000 40 JS:*main app.js:9\n7f00a040 2c Builtin: with spaces\n0x7f00a000 0x20 JS:*main app.js:9\n"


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
    assert rows(db, "SELECT symbol FROM samples") == ["JS:*main app.js:9", "Builtin: with spaces", None]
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


def sampled(db, *ips, **options):
    recording, event, thread = jitting()
    for ip in ips:
        thread.sample(event, ip)
    open_recording(db, recording.write("perf.data"), **options)
    return rows(db, "SELECT symbol FROM samples")


def test_addresses_that_a_map_gives_to_two_functions_have_no_name(db):
    Path("perf-4242.map").write_text("7f00a000 40 old\n7f00a030 20 new\n7f00b000 40 long\n7f00b000 10 short\n")
    assert sampled(db, 0x7f00a02f, 0x7f00a030, 0x7f00a03f, 0x7f00a040, 0x7f00b00f, 0x7f00b010, binaries=".") == [
        "old", None, None, "new", None, "long"]
    assert one(db, "SELECT count FROM problems WHERE kind = 'replaced code'") == 3


def test_a_forked_worker_has_its_own_map_and_its_parents(db):
    Path("perf-4242.map").write_text("7f00a000 40 before_fork\n7f00b000 40 of_parent\n")
    Path("perf-4243.map").write_text("7f00b010 40 of_worker\n")
    recording, event, parent = jitting()
    worker = parent.fork(4243)
    for thread in parent, worker, worker.fork(4244), parent.fork(4245):
        thread.sample(event, 0x7f00a010)
        thread.sample(event, 0x7f00b010)
    open_recording(db, recording.write("perf.data"), binaries=".")
    assert rows(db, "SELECT symbol FROM samples") == [
        "before_fork", "of_parent", "before_fork", "of_worker", "before_fork", "of_worker", "before_fork", "of_parent"]


def test_a_map_that_grows_is_read_again(db):
    assert sampled(db, 0x7f00a000, binaries=".") == [None]
    for text, expected in ("7f00b000 4 other\n", None), ("7f00b000 4 other\n7f00a000 4 late\n", "late"):
        Path("perf-4242.map").write_text(text)
        assert one(db, "SELECT symbol FROM samples") == expected


def test_the_map_of_a_container_that_still_runs(db, tmp_path):
    source = '#include <unistd.h>\nint main(int n, char **v) { write(1, "\\n", 1); read(0, v, 1); }'
    build(tmp_path / "root/app", source, "-static", "-w")
    Path("root/tmp").mkdir()
    Path("root/tmp/perf-1.map").write_text("7f00a000 40 scripted\n")
    with running_in_container(tmp_path / "root", "/app") as pid:
        recording = local_recording()
        event = recording.event()
        thread = recording.process("app", pid=pid)
        thread.mmap(0x7f000000, 0x100000, "//anon")
        thread.sample(event, 0x7f00a000)
        finish(recording)
        assert one(db, "SELECT symbol FROM samples") == "scripted"


@pytest.mark.parametrize("options", [{"symfs": "root"}, {"binaries": "root/tmp"}])
def test_the_map_of_a_container_that_has_gone(db, options):
    Path("root/tmp").mkdir(parents=True)
    Path("root/tmp/perf-1.map").write_text("7f00a000 40 scripted\n")
    Path("root/tmp/perf-7.map").write_text("6f00a000 40 another_process\n")
    assert sampled(db, 0x7f00a000, **options) == ["scripted"]
    Path("root/tmp/perf-8.map").write_text("7f00a000 40 its_twin\n")
    assert sampled(db, 0x7f00a000, **options) == [None]


def dump_record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def compiled(name, address, time=0, lines=(), size=0x100):
    """Lines are (offset, line, file)."""
    entries = b"".join(struct.pack("<QII", address + at, line, 0) + file + b"\0" for at, line, file in lines)
    load = struct.pack("<IIQQQQ", 4242, 4242, address, address, size, address) + name.encode() + b"\0" + bytes(size)
    debug = dump_record(2, time, struct.pack("<QQ", address, len(lines)) + entries) if lines else b""
    return debug + dump_record(0, time, load)


def with_jitdump(db, records, ips, clock=1):
    Path("jit-4242.dump").write_bytes(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 4242, 0, 0) + b"".join(records))
    recording, event, thread = jitting()
    recording.features[29] = None if clock is None else recording.pack("IIQQ", 1, clock, 10**18, 10**9)
    thread.mmap(0x6000_0000, 4096, "/srv/jit-4242.dump")
    for ip in ips:
        thread.sample(event, ip)
    open_recording(db, recording.write("perf.data"), binaries=".")


@pytest.mark.parametrize("bias", [0, 0x40], ids=["as specified", "as V8 and LLVM write them"])
def test_lines_from_a_jitdump(db, bias):
    lines = [(bias, 42, b"my.lang"), (bias + 8, 43, b"\xff"), (bias + 0x80, 7, b"inlined.lang")]
    move = dump_record(1, 0, struct.pack("<II5Q", 4242, 4242, 0x7f005000, 0x7f001000, 0x7f005000, 0x100, 0x7f001000))
    with_jitdump(db, [compiled("lined", 0x7f001000, lines=lines), compiled("bare", 0x7f002000), move,
                      compiled("garbled", 0x7f003000, lines=[(bias, 1, b"a"), (1 << 40, 2, b"b")])],
                 [0x7f001007, 0x7f001008, 0x7f0010ff, 0x7f002000, 0x7f003000, 0x7f005008])
    assert rows(db, "SELECT symbol, source_file, source_line FROM samples") == [
        ("lined", "my.lang", 42), ("lined", "my.lang", 43), ("lined", "inlined.lang", 7), ("bare", None, None),
        ("garbled", None, None), ("lined", "my.lang", 43)]


@pytest.mark.parametrize("clock", [None, 0, 4, 7], ids=["perf's own", "realtime", "raw", "boottime"])
def test_a_jitdump_on_another_clock(db, clock):
    late = 9_000_000_000
    with_jitdump(db, [compiled("alone", 0x7f001000, late), compiled("old", 0x7f002000, late),
                      compiled("new", 0x7f002080, late + 5)], [0x7f001000, 0x7f002000, 0x7f002080, 0x7f002100], clock)
    assert rows(db, "SELECT symbol FROM samples") == ["alone", "old", None, "new"]
    assert one(db, "SELECT count FROM problems WHERE kind = 'replaced code'") == 1


@pytest.mark.parametrize("signature, name", [
    ("Lshop/Cart;total(I)J", "shop.Cart.total(int)"), ("Lshop/Cart;<init>()V", "shop.Cart<init>()"),
    ("La/B$C;f([[ZLjava/lang/String;[La/D;)[B", "a.B$C.f(boolean[][], java.lang.String, a.D[])"),
    ("Lshop/Cart;::total", None), ("LazyCompile:f(x) a.js;g(I)", None), ("La;f(I", None), ("La;f(Q)V", None)])
def test_java_signatures(db, signature, name):
    with_jitdump(db, [compiled(signature, 0x7f001000)], [0x7f001000])
    assert one(db, "SELECT symbol FROM samples") == (name or signature)


COMPILER = r"""#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
int main(void) {
    static const unsigned char countdown[] = {0x90, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    char path[64], name[] = NAME, *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sprintf(path, "jit-%d.dump", getpid());
    int file = open(path, O_CREAT | O_RDWR, 0644);
    mmap(0, 4096, 5, MAP_PRIVATE, file, 0);
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    uint64_t now = clock.tv_sec * 1000000000ull + clock.tv_nsec, at = (uint64_t)code;
    struct { uint32_t words[6]; uint64_t time, flags; } header = {{0x4a695444, 1, 40, 62, 0, getpid()}, now};
    struct { uint32_t kind, size; uint64_t time, code, count; struct { uint64_t at; int line, _; char file[8]; } e[2]; }
        lines = {2, sizeof lines, now, at, 2, {{at + BIAS, 41, 0, "my.lang"}, {at + BIAS + 1, 42, 0, "my.lang"}}};
    struct { uint32_t kind, size; uint64_t time; uint32_t pid, tid; uint64_t vma, code, count, index; }
        load = {0, sizeof load + sizeof name + sizeof countdown, now, getpid(), getpid(), at, at, sizeof countdown, 1};
    write(file, &header, sizeof header), write(file, &lines, sizeof lines), write(file, &load, sizeof load);
    write(file, name, sizeof name), write(file, countdown, sizeof countdown);
    ((void (*)(long))memcpy(code, countdown, sizeof countdown))(200000000);
}"""


@pytest.mark.parametrize("name, bias", [("Lshop/Cart;total(ILjava/lang/String;)J", 0), ("JS:*total", 0x40)])
def test_what_perf_injects_agrees_with_the_jitdump(db, tmp_path, name, bias):
    needs_perf_record()
    if run("uname", "-m").strip() != "x86_64":
        pytest.skip("the compiler writes x86 code")
    build(tmp_path / "compiler", COMPILER, "-w", f'-DNAME="{name}"', f"-DBIAS={bias}")
    run("perf", "record", "-q", "-k", "mono", "-e", "cpu-clock:u", "-o", "dump.data", "./compiler")
    run("perf", "inject", "--jit", "-i", "dump.data", "-o", "injected.data")
    printed = re.search(r"\[\.\] (.*\S)", run("perf", "report", "-i", "injected.data", "-q", "--stdio", "-s", "sym"))[1]
    for path in "dump.data", "injected.data":
        assert rows(db, "SELECT DISTINCT symbol, source_file, source_line FROM samples(?) "
                    "WHERE symbol LIKE '%total%' AND symbol_offset > 0", path) == [(printed, "my.lang", 42)]
