"""Finding the right files, and the names and lines in them."""
import functools
import http.server
import os
import re
import shutil
import socket
import struct
import threading
from pathlib import Path

import pytest

from support.database import one, open_recording, rows
from support.elf import Elf
from support.recording import Recording
from support.tools import build, run

SOURCE = """#include <stdio.h>
struct point { int x, y; };
static inline __attribute__((always_inline)) int inner(struct point *p) { return p->y * 3; }
static inline __attribute__((always_inline)) int outer(struct point *p) {
    return inner(p) + p->x; }
__attribute__((noinline)) int f(struct point *p) { return outer(p); }
__attribute__((noinline)) static int hidden(int n) { return printf("%d", n) + 1; }
int main(int n, char **v) { return f((struct point *)v) + hidden(n); }
"""
FOUND = [("f", 3), ("hidden", 7)]


def record(program, name="/opt/app/prog", machine="x86_64", symbols=("f", "hidden"), host="testhost", **how):
    recording = Recording(machine, hostname=host)
    event = recording.event()
    thread = recording.process("prog")
    elf = thread.load(program, name=name, **how)
    for symbol in symbols:
        thread.sample(event, elf[symbol])
    return recording


def names(db, **options):
    open_recording(db, "perf.data", **options)
    return rows(db, "SELECT symbol, source_line FROM samples")


def place(source, target):
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(source, target))


def id_path(program):
    digits = Elf(program).build_id.hex()
    return f".build-id/{digits[:2]}/{digits[2:]}"


def split_off_debug(program):
    run("objcopy", "--only-keep-debug", program, f"{program}.debug")
    run("strip", program)
    return Path(f"{program}.debug")


@pytest.fixture
def program(db, tmp_path):
    path = build(tmp_path / "made" / "prog", SOURCE)
    record(path).write("perf.data")
    return path


@pytest.mark.parametrize("target, options", [
    ("root/opt/app/prog", {"symfs": "root"}), ("folder/prog", {"binaries": "folder"}),
    ("folder/deep/down/renamed", {"binaries": "folder"}), (".debug/{id}/elf", {}), (".debug/{id}", {}),
    ("archive/{id}/elf", {"buildid_dir": "archive"}), ("archive/{id}/elf", {"binaries": "archive"})])
def test_where_a_binary_is_found(db, program, target, options):
    place(program, target.format(id=id_path(program)))
    assert names(db, **options) == FOUND
    assert one(db, "SELECT status FROM binaries") == "ok"


@pytest.mark.parametrize("target", ["root/usr/lib/debug/{id}.debug", "root/opt/app/prog.debug",
                                    "root/opt/app/.debug/prog.debug", "root/usr/lib/debug/opt/app/prog.debug"])
def test_where_a_debug_file_is_found(db, program, target):
    debug = split_off_debug(program)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    debug = place(debug, target.format(id=id_path(program)))
    place(program, "root/opt/app/prog")
    assert names(db, symfs="root") == FOUND
    assert one(db, "SELECT debug_file FROM binaries") == str(debug.absolute())


def test_a_debug_file_alone_gives_names(db, program):
    place(split_off_debug(program), "folder/prog.debug")
    assert names(db, binaries="folder") == FOUND
    assert "missing code" in rows(db, "SELECT kind FROM problems")


def test_a_debug_link_without_a_build_id_is_checked(db, tmp_path):
    program = build(tmp_path / "made" / "prog", SOURCE, "-Wl,--build-id=none")
    record(program, name=None).write("perf.data")
    debug = split_off_debug(program)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    assert names(db) == FOUND
    debug.write_bytes(debug.read_bytes() + b"changed")
    assert names(db) == [(None, None)] * 2


def test_symbols_only_in_gnu_debugdata(db, program):
    run("objcopy", "--only-keep-debug", program, "mini")
    run("strip", "--strip-debug", "mini")
    run("xz", "mini")
    run("strip", program)
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert names(db, binaries="made") == [("f", None), ("hidden", None)]


def test_a_stripped_binary_gives_no_guesses(db, tmp_path):
    program = build(tmp_path / "made" / "prog", SOURCE, "-rdynamic")
    record(program).write("perf.data")
    run("strip", program)
    assert names(db, binaries="made") == [("f", None), (None, None)]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gz=zlib"), ("gcc", "-Wl,--compress-debug-sections=zstd"), ("gcc", "-gsplit-dwarf"), ("gcc", "-gdwarf-4"),
    ("gcc", "-gdwarf-4 -gsplit-dwarf"), ("gcc", "-no-pie"), ("gcc", "-static"), ("gcc", "-fuse-ld=lld"),
    ("gcc", "-Wl,--build-id=md5"), ("gcc", "-fuse-ld=lld -Wl,--build-id=fast"), ("clang", "-fuse-ld=lld"),
    ("gcc", "-Wl,-z,noseparate-code")])
@pytest.mark.parametrize("build_id", ["header", "mmap"])
def test_ways_to_build(db, tmp_path, compiler, flags, build_id):
    program = build(tmp_path / "made" / "prog", SOURCE, *flags.split(), compiler=compiler)
    record(program, build_id=build_id).write("perf.data")
    assert names(db, binaries="made") == FOUND
    assert one(db,
               "SELECT address, type, field FROM samples LIMIT 1") == (Elf(program).address("f"), "struct point", "y")
    assert rows(db, "SELECT function FROM samples JOIN inlines USING (binary_id, address) WHERE symbol = 'f'") == [
        "inner", "outer", "f"]


def test_a_short_build_id_padded_with_zeros(db, tmp_path):
    program = build(tmp_path / "made" / "prog", SOURCE, "-Wl,--build-id=md5")
    recording = record(program)
    recording.build_id("/opt/app/prog", Elf(program).build_id + bytes(4))
    recording.write("perf.data")
    place(program, f".debug/{id_path(program)}/elf")
    assert names(db) == FOUND


def test_dwz(db, program):
    shutil.copy(program, "made/twin")
    run("dwz", "-m", "made/common", "-M", "/usr/lib/debug/.dwz/common", program, "made/twin")
    place(program, "root/opt/app/prog")
    assert names(db, symfs="root") == [("f", None), ("hidden", None)]
    assert "the debug file needs it" in one(db, "SELECT status FROM binaries")
    place("made/common", "root/usr/lib/debug/.dwz/common")
    assert names(db, symfs="root") == FOUND
    assert one(db, "SELECT type FROM samples LIMIT 1") == "struct point"


def test_a_rebuilt_binary_is_not_used(db, tmp_path):
    program = build(tmp_path / "prog", SOURCE)
    record(program, name=None).write("perf.data")
    assert names(db) == FOUND
    build(program, SOURCE.replace("* 3", "* 5"))
    assert rows(db, "SELECT dso, address, symbol, type_reason FROM samples") == [("prog", None, None, "no binary")] * 2
    subject, count, advice = one(db, "SELECT subject, count, advice FROM problems WHERE kind = 'missing binary'")
    assert (subject, count) == (str(program),
                                2) and f"another build, with build id {Elf(program).build_id.hex()}" in advice


def test_without_a_build_id_other_evidence_counts(db, tmp_path):
    program = build(tmp_path / "prog", SOURCE)
    record(program, name=None, build_id=None, host=socket.gethostname()).write("perf.data")
    assert names(db) == FOUND
    os.utime(program, (2**32, 2**32))
    assert names(db) == [(None, None)] * 2
    assert "changed after the recording" in one(db, "SELECT status FROM binaries")
    libc = os.path.realpath(run("gcc", "-print-file-name=libc.so.6").strip())
    record(libc, name=None, symbols=["malloc"], build_id=None).write("perf.data")
    assert names(db) == [(None, None)]
    assert names(db, symfs="/")[0][0] == "malloc"


def test_one_path_in_two_containers(db, tmp_path):
    recording = Recording()
    event = recording.event()
    for pid, name in enumerate(["first", "second"], 1):
        program = build(tmp_path / "images" / name / "app", SOURCE.replace("hidden", name))
        thread = recording.process("app", pid=pid)
        thread.sample(event, thread.load(program, name="/usr/bin/app", build_id="mmap")[name])
    recording.write("perf.data")
    assert names(db, binaries="images") == [("first", 7), ("second", 7)]
    assert one(db, "SELECT count(DISTINCT binary_id) FROM samples") == 2


def test_paths_in_a_recording_are_not_trusted(db, tmp_path):
    os.mkfifo("fifo")
    recording = Recording()
    event = recording.event()
    thread = recording.process("demo")
    for page, path in enumerate([tmp_path / "fifo", "/dev/null", tmp_path, tmp_path / "perf.data", "/" + "x" * 5000],
                                1):
        thread.mmap(page << 12, 4096, path)
        thread.sample(event, page << 12)
    recording.write("perf.data")
    assert names(db) == [(None, None)] * 5
    assert one(db, "SELECT count(*) FROM problems WHERE kind = 'missing binary'") == 5


def test_split_dwarf_that_is_a_fifo(db, tmp_path):
    record(build(tmp_path / "made" / "prog", SOURCE, "-gsplit-dwarf")).write("perf.data")
    (split,) = tmp_path.glob("made/*.dwo")
    split.unlink()
    os.mkfifo(split)
    assert names(db, binaries="made") == FOUND
    assert rows(db, "SELECT type FROM samples") == [None, None]
    assert rows(db, "SELECT type FROM type_members") == []


def test_debuginfod_is_asked_only_on_request(db, program, monkeypatch):
    digits = Elf(program).build_id.hex()
    place(split_off_debug(program), f"served/buildid/{digits}/debuginfo")
    place(program, f"served/buildid/{digits}/executable")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").absolute()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            assert (names(db), requests) == ([(None, None)] * 2, [])
            assert names(db, debuginfod=1) == FOUND
        finally:
            server.shutdown()


@pytest.mark.parametrize("machine, compiler, flags", [
    ("x86_64", "gcc", ""), ("x86_64", "gcc", "-fcf-protection -Wl,-z,ibtplt,-z,now"), ("x86_64", "gcc", "-fuse-ld=lld"),
    ("aarch64", "aarch64-linux-gnu-gcc", ""), ("aarch64", "aarch64-linux-gnu-gcc", "-no-pie -Wl,-z,force-bti")])
def test_plt_entries_as_objdump_names_them(db, tmp_path, machine, compiler, flags):
    program = build(tmp_path / "prog", SOURCE, *flags.split(), compiler=compiler)
    expected = {(int(address, 16), name)
                for address, name in re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program), re.M)}
    assert expected and set(rows(db, "SELECT address, symbol FROM symbols(?) WHERE symbol LIKE '%@plt'",
                                 program)) == expected


@pytest.mark.parametrize("machine, target", [("ppc64", "powerpc64"), ("ppc64le", "powerpc64le"), ("ppc64", "powerpc"),
                                             ("aarch64", "aarch64")])
def test_other_architectures(db, tmp_path, machine, target):
    record(build(tmp_path / "made" / "prog", SOURCE, compiler=f"{target}-linux-gnu-gcc"),
           machine=machine).write("perf.data")
    assert [symbol for symbol, _ in names(db, binaries="made")] == ["f", "hidden"]


def test_aliases_and_demangling(db, tmp_path):
    program = build(tmp_path / "prog", """
        namespace space { template <class T> struct box { static int get(T) { return 1; } }; }
        extern "C" int f() { return space::box<long>::get(2); }
        extern "C" int __strong() { return 2; }
        extern "C" int weak_but_longer() __attribute__((weak, alias("__strong")));
        extern "C" int __two() { return 3; }
        extern "C" int one() __attribute__((alias("__two")));
        extern "C" int longest() __attribute__((alias("__two")));
        int legacy() asm("_ZN4core3fmt5write17h0123456789abcdefE"); int legacy() { return 4; }
        int current() asm("_RNvCs15kBYyAo9fc_7mycrate7example"); int current() { return 5; }
        int main() {}""", "-O0", compiler="g++", language="cc")
    found = set(rows(db, "SELECT symbol FROM symbols(?)", program))
    assert {"space::box<long>::get", "f", "__strong", "longest", "core::fmt::write", "mycrate::example"} <= found
    assert not {"weak_but_longer", "one", "__two", "float"} & found


@pytest.mark.parametrize("compiler, language", [("gcc", "c"), ("clang", "c"), ("g++", "cc")])
def test_lines_and_inlines_agree_with_addr2line(db, tmp_path, compiler, language):
    program = build(tmp_path / "prog", SOURCE, "-O2", "-gdwarf-4", compiler=compiler, language=language)
    open_recording(db, program, source_prefix=f"{tmp_path}/")
    for address in rows(db, "SELECT address FROM instructions WHERE symbol IN ('f', 'main', 'hidden') AND source_line"):
        expected = re.findall(r"/(prog\.c+):(\d+)", run("addr2line", "-i", "-e", program, hex(address)))
        assert rows(db, "SELECT source_file, source_line || '' FROM inlines WHERE address = ?", address) == expected
    assert one(db, "SELECT DISTINCT symbol_file FROM instructions WHERE symbol = 'f'") == f"prog.{language}"


def sized(data):
    return struct.pack("<I", len(data)) + data


@pytest.mark.parametrize("feature, contents", [
    (128,
     sized(b"/app/lib\0" + struct.pack("<IQIQI", 2, 0x5000, 1, 0x5100, 0x20) + b"stored\0" +
           struct.pack("<Q", 0x1000))),
    (132,
     sized(b"\x0a\x08/app/lib\x10\x02\x18\x80\xa0\x01\x22\x0e\x08\x80\xa2\x01\x10\x20\x1a\x06stored\x32\x03\x08\x80\x20"
           )),
    (192, struct.pack("<I", 1) + sized(b"/app/lib\0") + struct.pack("<IQQ", 3, 0x5000, 0x1000) + sized(b"\0") +
     struct.pack("<IQI", 1, 0x5100, 0x20) + sized(b"stored\0"))
])
def test_symbols_that_simpleperf_and_hiperf_store(db, feature, contents):
    recording = Recording("aarch64")
    recording.features[feature] = contents
    event = recording.event()
    thread = recording.process("app")
    thread.mmap(0x70000, 0x1000, "/app/lib", 0x1000)
    for ip in 0x70110, 0x70120:
        thread.sample(event, ip)
    recording.write("perf.data")
    assert rows(db, "SELECT address, symbol FROM samples") == [(0x5110, "stored"), (0x5120, None)]


def test_lines_of_template_heavy_cxx(db, tmp_path):
    """Every instruction is looked up, which takes minutes if each look-up walks the unit."""
    source = '#include <regex>\nint main(int n, char **v) { return std::regex_match(v[0], std::regex(v[n - 1])); }\n'
    program = build(tmp_path / "prog", source, "-gdwarf-4", compiler="g++", language="cc")
    found = rows(db, "SELECT address, source_line FROM inlines(?) WHERE depth = 0 AND source_line", program)
    expected = run("addr2line", "-e", program, stdin="\n".join(hex(address) for address, _ in found))
    assert len(found) > 10000
    assert [line for _, line in found] == [int(line) for line in re.findall(r":(\d+)", expected)]
