"""Whose memory a sample is about, and names that a person can read."""
import re

import pytest

from support.database import ROOT, one, open_recording, rows
from support.events import CONTEXT_USER
from support.recording import BASIC, Field, Recording
from support.tools import build, needs_perf_record, run

PROGRAMS = ROOT / "tests/programs/owners"
IN_ARENA = "data_address BETWEEN 0x200000000000 AND 0x200010000000"
UNWOUND = ["--call-graph", "dwarf,8192"]


def record(source, compiler, flags, stacks):
    needs_perf_record()
    run(compiler, "-g", "-pthread", *flags, PROGRAMS / source, "-o", "program")
    run("perf", "record", "-q", "-N", "-o", "perf.data", "-e", "page-faults:u", "-c", "1", "-d", *stacks,
        "-m", "64M", "./program")


def check_phases(db, least):
    found = rows(db, f"""SELECT DISTINCT substr(comm, 2), coalesce(owner, owner_reason) FROM samples
                         WHERE comm LIKE '=%' AND {IN_ARENA}""")
    assert [(phase, owner) for phase, owner in found if phase != owner] == []
    assert len(found) >= least


@pytest.mark.parametrize("compiler, level", [("g++", "-O2"), ("clang++", "-O2"), ("g++", "-O0"), ("g++", "-Os")])
def test_containers_of_cpp(db, compiler, level):
    record("containers.cc", compiler, [level], UNWOUND)
    open_recording(db, "perf.data")
    check_phases(db, 17)
    assert rows(db, "SELECT DISTINCT owner_function FROM samples WHERE owner = 'numbers'") == ["run"]
    assert rows(db, """SELECT DISTINCT m.type, m.field FROM samples s JOIN type_members m
                       ON m.member_id = owner_member_id WHERE owner = 'W.hashes'""") == [("struct W", "hashes")]


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O0"), ("gcc", "-Os")])
def test_libc_and_the_users_own_containers(db, compiler, level):
    record("plain.c", compiler, [level], UNWOUND)
    open_recording(db, "perf.data", generic="link")
    check_phases(db, 12)
    counts = "SELECT comm, owner, owner_reason, {} FROM {} GROUP BY 1, 2, 3"
    assert rows(db, counts.format("sum(samples)", "owner_counts")) == rows(db, counts.format("count(*)", "samples"))
    open_recording(db, "perf.data")
    assert rows(db, f"SELECT DISTINCT owner FROM samples WHERE comm = '=server.idle' AND {IN_ARENA}") == ["link.next"]


def test_a_chain_of_frame_pointers_lacks_the_caller_of_a_leaf(db):
    """One function passes several lists to the same leaf, so its missing frame leaves them undecided."""
    record("plain.c", "gcc", ["-O2", "-fno-omit-frame-pointer"], ["-g"])
    open_recording(db, "perf.data", generic="link")
    found = dict(rows(db, f"""SELECT DISTINCT substr(comm, 2), coalesce(owner, owner_reason) FROM samples
                              WHERE comm LIKE '=%' AND {IN_ARENA}"""))
    assert found["server.idle"] == found["server.busy"] == "several owners"
    assert [found[phase] for phase in ("session.user", "session.token")] == ["session.user", "session.token"]


def test_without_a_stack_the_report_says_how_to_record(db):
    record("plain.c", "gcc", ["-O2"], [])
    open_recording(db, "perf.data", generic="struct l*k")
    assert rows(db, f"""SELECT DISTINCT comm, owner, owner_reason FROM samples
                        WHERE comm IN ('=server.idle', '=table') AND {IN_ARENA}""") == [
        ("=server.idle", None, "no stack"), ("=table", "table", None)]
    assert "--call-graph dwarf" in one(db, "SELECT advice FROM report_owners WHERE owner_reason = 'no stack'")


ATOMICS = """struct page { int references; int mappings; };
long total, limit;
int get(struct page *page) { return __atomic_add_fetch(&page->references, 1, __ATOMIC_ACQ_REL); }
int map(struct page *page) { return __atomic_add_fetch(&page->mappings, 1, __ATOMIC_ACQ_REL); }
int other(struct page *page, int (*call)(int *)) { return call(&page->mappings) + 1; }
long read_total(void) { return total; }
long read_limit(void) { return limit; }
int main(void) { return 0; }
"""


class Arm64Program:
    def __init__(self, folder):
        self.recording = Recording("aarch64")
        self.event = self.recording.event("page-faults", BASIC | Field.CALLCHAIN)
        self.thread = self.recording.process("program")
        self.elf = self.thread.load(build(folder / "program", ATOMICS, "-O2", "-moutline-atomics",
                                          compiler="aarch64-linux-gnu-gcc"))

    def find(self, function, mnemonic):
        listing = run("objdump", f"--disassemble={function}", self.elf.path)
        return self.elf.bias + int(re.search(rf"^ *(\w+):.*\t{mnemonic}\s", listing, re.M).group(1), 16)

    def sample(self, *frames):
        self.thread.sample(self.event, frames[0], callchain=[CONTEXT_USER, *frames])

    def open(self, db):
        open_recording(db, self.recording.write("perf.data"), skid=0)


def test_outline_atomics_of_arm64(db, tmp_path):
    program = Arm64Program(tmp_path)
    for atomic in ("ldaddal", "ldaxr", "stlxr"):
        for caller, call in (("get", "bl"), ("map", "bl"), ("other", "blr")):
            program.sample(program.find("__aarch64_ldadd4_acq_rel", atomic), program.find(caller, call) + 4)
    program.open(db)
    assert rows(db, "SELECT coalesce(owner, owner_reason) FROM samples") == [
        "page.references", "page.mappings", "caller not known"] * 3


def test_scalar_globals_keep_their_names(db, tmp_path):
    program = Arm64Program(tmp_path)
    for function in ("read_total", "read_total", "read_limit"):
        program.sample(program.find(function, "ldr"))
    program.open(db)
    assert rows(db, "SELECT samples, type, field FROM report_fields") == [(2, "long", "total"), (1, "long", "limit")]
    assert rows(db, "SELECT name FROM report_type_tree") == ["long", "    +0 total", "    +0 limit"]


WRITTEN = ["std::map<std::string, int>", "std::unordered_map<int, std::vector<std::string>>", "std::unique_ptr<int>",
           "std::set<int, std::greater<int>>", "std::pair<int, std::allocator<int>>", "std::priority_queue<int>",
           "std::map<int, int, std::less<void>>", "std::function<int (int, char)>"]


def test_short_names_are_what_the_source_says(db, tmp_path):
    headers = "functional map memory queue set string unordered_map vector".split()
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += "".join(f"void f{i}({name}) {{}}\n" for i, name in enumerate(WRITTEN))
    symbols = run("nm", "-C", "-n", build(tmp_path / "names.o", source, "-c", compiler="g++", language="cc"))
    spelled = re.findall(r" T f\d\((.*)\)$", symbols, re.M)
    assert [one(db, "SELECT short_name(?)", name) for name in spelled] == WRITTEN


@pytest.mark.parametrize("name, width, short", [
    ("struct rq", 80, "struct rq"),
    ("class std::_V2::condition_variable_any", 80, "std::condition_variable_any"),
    ("struct alloc::vec::Vec<u32, alloc::alloc::Global>", 80, "struct alloc::vec::Vec<u32>"),
    ("Table<Key<long, long>, Value<long> >::find", 36, "Table<Key<...>, Value<...>>::find"),
    ("Table<Key<long, long>, Value<long> >::find", 20, "Table<...>::find"),
    ("Table<long>::operator<<", 5, "Table<...>::operator<<"),
    ("<Table<fn(u8) -> u8> as Drop>::drop", 5, "<Table<...> as Drop>::drop"),
    ("m::<impl Table<u8>>::get::<fn(u8), isize>", 5, "m::<impl Table<...>>::get::<...>"),
    ("a < b", 1, "a < b"),
    ("<" * 5000, 1, "<" * 5000),
    (None, 80, None),
], ids=range(11))
def test_a_long_name_keeps_its_end(db, name, width, short):
    assert one(db, "SELECT short_name(?, ?)", name, width) == short
