"""Memory samples of real runs, in each platform's encoding, with a cache model for the truth."""
import collections
import functools
import itertools
import sqlite3

import pytest

from support import memory_run as m
from support.database import DEMO, one, open_recording, rows
from support.memory_run import PLATFORMS, Source, data_src
from support.recording import BASIC, MEMORY, Field, Recording
from support.runs import sharing_run

WORDS = {Source.L1: ("L1", 0), Source.L2: ("L2", 0), Source.L3: ("L3", 0), Source.LOCAL_HITM: ("L3", 0),
         Source.RAM: ("RAM", 0), Source.REMOTE_HITM: ("cache", 1), Source.REMOTE_RAM: ("RAM", 1)}
NEOVERSE_WORDS = WORDS | {Source.LOCAL_HITM: ("L2", 0), Source.REMOTE_RAM: ("cache", 1)}
CONFLICTS = "SELECT sharing, objects, written_field, writer, read_field, reader FROM report_false_sharing"
HITM = data_src(op=m.OP_LOAD, levels=m.HIT | m.L3, snoop=m.SNOOP_HITM)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return functools.cache(functools.partial(sharing_run, tmp_path_factory.mktemp("sharing"), rounds=100))


@pytest.fixture(params=PLATFORMS)
def mixed(request, db, runs, tmp_path):
    run = runs(request.param, "fields,counter,neighbours,table")
    run.write(tmp_path / "perf.data")
    return run


def test_levels_and_weights(db, mixed):
    words = NEOVERSE_WORDS if mixed.platform == "spe" else WORDS
    samples, weights = collections.Counter(), collections.Counter()
    for _, access, source in mixed.samples:
        samples[words[source]] += not access.is_store
        weights[words[source]] += source.value * (not access.is_store)
    assert {(level, remote): (count, weight) for level, remote, count, weight in rows(
        db, """SELECT mem_level, mem_remote, sum(samples), sum(total_weight) FROM report_mem
               WHERE mem_op = 'load' GROUP BY 1, 2""")} == {key: (samples[key], weights[key]) for key in +samples}
    assert one(db, "SELECT count(*), min(exact) FROM samples") == (len(mixed.samples), 1)
    assert one(db, "SELECT sum(remote_samples) FROM report_remote_types") == sum(
        words[source][1] for _, access, source in mixed.samples if not access.is_store or mixed.platform == "intel")


def test_contention_by_line(db, mixed):
    contended = {Source.LOCAL_HITM, Source.REMOTE_HITM} | ({Source.REMOTE_RAM} if mixed.platform == "spe" else set())
    expected = collections.Counter(access.address & -mixed.line_size for _, access, source in mixed.samples
                                   if source in contended and not access.is_store)
    found = rows(db, "SELECT line_address, contention FROM report_c2c")
    assert dict(found) == expected and [count for _, count in found] == sorted(expected.values(), reverse=True)
    stats = mixed.emulation.files[0]["stats"]
    assert one(db, "SELECT type, data_symbol, cpus, threads FROM report_c2c WHERE line_address = ?", stats) == \
        ("struct stats", "stats", 4, 4)


SUMS = """sum(mem_op = 'load'), sum(mem_op = 'store'), sum(mem_snoop IS 'hitm' AND mem_op = 'load'),
          sum(mem_snoop IS 'hitm' AND mem_op = 'load' AND mem_remote), sum(mem_snoop IS 'peer'), count(DISTINCT cpu)"""
MEM = "mem_op, mem_level, mem_hit, mem_snoop, mem_tlb, mem_locked, mem_hops, mem_remote"


@pytest.mark.parametrize("counted, grouped", [
    (f"SELECT event, address, type, field, {MEM}, samples, period, total_weight FROM memory_counts",
     f"""SELECT event, address, type, field, {MEM}, count(*), sum(period), sum(weight) FROM samples
         GROUP BY event, address, type, type_offset, field, {MEM}"""),
    (f"SELECT event, symbol, {MEM}, samples FROM memory_symbol_counts",
     f"SELECT event, symbol, {MEM}, count(*) FROM samples GROUP BY event, symbol, {MEM}"),
    ("SELECT event, dso, symbol, mem_op, mem_level, mem_hit, mem_remote, samples, total_weight FROM memory_totals",
     """SELECT event, dso, symbol, mem_op, mem_level, mem_hit, mem_remote, count(*), sum(weight) FROM samples
        GROUP BY 1, 2, 3, 4, 5, 6, 7"""),
    ("SELECT line_address, loads, stores, hitm, remote_hitm, peer, cpus FROM cachelines",
     f"SELECT line_address, {SUMS} FROM samples GROUP BY 1"),
    ("""SELECT event, line_address + line_offset, cpu, tid, address, field, data_symbol, loads, stores, hitm,
               remote_hitm, peer, cpus FROM cacheline_accesses""",
     f"SELECT event, data_address, cpu, tid, address, field, data_symbol, {SUMS} FROM samples GROUP BY 1, 2, 3, 4, 5"),
    ("SELECT * FROM cacheline_accesses WHERE contended = 1", "SELECT * FROM cacheline_accesses WHERE +contended = 1"),
    ("SELECT * FROM cachelines WHERE contended = 1 AND rank < 9", "SELECT * FROM cachelines WHERE +rank < 9"),
])
def test_counted_tables_equal_their_group_by(db, runs, tmp_path, counted, grouped):
    for platform in ("power", "intel", "spe"):
        runs(platform, "fields,counter,neighbours,table").write(tmp_path / platform)
        open_recording(db, platform)
        assert collections.Counter(rows(db, counted)) == collections.Counter(rows(db, grouped))


@pytest.mark.parametrize("platform", PLATFORMS)
def test_false_sharing_is_named_and_true_sharing_told_apart(db, runs, tmp_path, platform):
    runs(platform, "fields,counter").write(tmp_path / "perf.data")
    assert rows(db, CONFLICTS) == [
        ("false sharing", "one object", "struct stats.hits", "count_hit", "struct stats.limit", "read_limit"),
        ("true sharing", "one object", "struct counter.total", "add_to_total", "struct counter.total", "add_to_total")]
    assert one(db, "SELECT sum(hitm + peer) FROM report_false_sharing") <= \
        one(db, "SELECT sum(contention) FROM report_c2c")


def test_neighbouring_objects(db, runs, tmp_path):
    runs("power", "neighbours").write(tmp_path / "perf.data")
    assert rows(db, CONFLICTS) == [("false sharing", "neighbouring objects", "struct slot.count", "count_in_slot",
                                    "struct slot.count", "count_in_slot")]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_padded_program_has_no_row(db, runs, tmp_path, platform):
    assert runs(platform, "fields,neighbours", padded=True).write(tmp_path / "perf.data") > 1000
    assert rows(db, CONFLICTS) == []


@pytest.mark.parametrize("physical", [False, True])
def test_one_address_in_two_processes_is_two_lines(db, runs, tmp_path, physical):
    runs("intel", "fields,counter").write(tmp_path / "perf.data", processes=2, physical=physical)
    assert one(db, "SELECT count(*), count(DISTINCT address_space), count(DISTINCT line_address) FROM cachelines") == \
        (4, 2, 2)


@pytest.mark.parametrize("evidence, lines", [("physical", 1), ("file", 1), ("inherited", 1), ("other file", 2),
                                             ("private", 2), ("kernel", 1)])
def test_what_shows_two_addresses_to_be_one_line(db, evidence, lines):
    recording = Recording()
    loads = recording.event("loads", MEMORY | (Field.PHYS_ADDR if evidence == "physical" else 0))
    first = recording.process("first", 100)
    if evidence == "inherited":
        first.mmap(0x10000, 0x2000, "/dev/zero (deleted)", protection="rw-", shared=True)
    second = first.fork(200, cpu=1)
    addresses = {"kernel": [-4096, -4088], "inherited": [0x11000, 0x11008]}.get(evidence, [0x11000, 0x20008])
    if evidence != "inherited":
        shared = "file" in evidence
        first.mmap(0x10000, 0x2000, "/dev/shm/a", protection="rw-", shared=shared, inode=5)
        second.mmap(0x20000, 0x1000, "/dev/shm/a", 0x1000, protection="rw-", shared=shared,
                    inode=6 if evidence == "other file" else 5)
    first.sample(loads, 0x400, address=addresses[0], physical_address=0x7000, data_src=data_src(op=m.OP_STORE))
    second.sample(loads, 0x400, address=addresses[1], physical_address=0x7008, data_src=HITM)
    stores = 1 + (evidence == "physical")
    if evidence == "physical":  # which counts only while both use the page
        first.sample(loads, 0x400, address=addresses[0], physical_address=0x7000, data_src=data_src(op=m.OP_STORE))
    recording.write("perf.data")
    assert one(db, "SELECT count(*) FROM cachelines") == lines
    assert rows(db, "SELECT stores, hitm, threads FROM report_c2c") == [(stores, 1, 2) if lines == 1 else (0, 1, 1)]
    assert rows(db, "SELECT sharing, written_field, read_field FROM report_false_sharing") == \
        [("false sharing", "+0", "+8")] * (lines == 1)


PAGE, LINEAR_MAP = 0x12345000, 0xffff888000000000


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("owners", ["processes", "addresses", "one address twice"])
def test_a_recycled_page_is_a_new_line_for_each_owner(db, owners, threads):
    """The kernel clears the page before each owner, and copies into it once while the second has it."""
    recording = Recording()
    event = recording.event("cpu/mem-loads/", MEMORY | Field.PHYS_ADDR)
    first, second, third = (recording.process("p", pid) for pid in (100, 200, 300))
    turns = {"processes": [(first, 0x10000), (second, 0x10000), (third, 0x10000)],
             "addresses": [(first, 0x10000), (first, 0x20000), (first, 0x30000)],
             "one address twice": [(first, 0x10000), (second, 0x20000), (first, 0x10000)]}[owners]
    expected = collections.Counter()
    for turn, (owner, address) in enumerate(turns):
        owner.mmap(address, 0x1000, "//anon", protection="rw-")
        owner.sample(event, -4096, address=LINEAR_MAP + PAGE, physical_address=PAGE, data_src=m.OP_STORE)
        for number in range(10_000):  # enough for several threads to count
            owner.sample(event, 0x400, address=address + 8, physical_address=PAGE + 8, data_src=HITM)
            if (turn, number) == (1, 5000):
                owner.sample(event, -4096, address=LINEAR_MAP + PAGE, physical_address=PAGE, data_src=m.OP_STORE)
        expected[owner.pid, address, int(turn == 1)] += 10_000
    open_recording(db, recording.write("perf.data"), threads=threads)
    assert {row[:3]: row[3] for row in rows(db, "SELECT pid, line_address, stores, hitm FROM report_c2c")} == expected


def test_a_page_of_a_shared_file_stays_one_line_between_its_users(db):
    recording = Recording()
    event = recording.event("cpu/mem-loads/", MEMORY | Field.PHYS_ADDR)
    for pid, source in (100, m.OP_STORE), (200, HITM):
        thread = recording.process("p", pid)
        thread.mmap(pid << 12, 0x1000, "/dev/shm/queue", protection="rw-", shared=True, inode=5)
        thread.sample(event, 0x400, address=pid << 12, physical_address=PAGE, data_src=source)
    recording.write("perf.data")
    assert rows(db, "SELECT pid, stores, hitm FROM cachelines") == [(100, 1, 1)]


NA = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33


# Each as a driver of Linux 6.12 fills it, or as older and newer kernels do.
@pytest.mark.parametrize("word, expected", [
    (NA, (None, None, None, None, None)),
    (0, (None, None, None, None, None)),
    (data_src(levels=m.HIT | m.L2), ("L2", 1, None, None, 0)),
    (data_src(number=2), ("L2", 1, None, None, 0)),
    (data_src(levels=m.HIT | m.LFB, number=12, snoop=m.SNOOP_NONE), ("LFB", 1, "none", None, 0)),
    (data_src(levels=m.MISS | m.L3, number=3), ("L3", 0, None, None, None)),
    (data_src(levels=m.HIT | m.REM_CCE1, number=3, remote=True, snoop=m.SNOOP_HITM), ("cache", 1, "hitm", None, 1)),
    (data_src(levels=m.HIT | m.REM_RAM1, number=3, remote=True, snoop=m.SNOOP_HIT), ("RAM", 1, "hit", None, 1)),
    (data_src(levels=m.HIT | m.LOC_RAM, number=13, snoop=m.SNOOP_NONE | m.SNOOP_MISS), ("RAM", 1, "miss", None, 0)),
    (data_src(levels=m.HIT, number=11, remote=True) | 1 << 38, ("cache", 1, "fwd", None, 1)),
    (data_src(levels=m.HIT, number=14, snoop=m.SNOOP_HIT), ("PMEM", 1, "hit", None, 0)),
    (data_src(levels=m.HIT | m.UNCACHED, number=15), ("uncached", 1, None, None, 0)),
    (data_src(levels=m.HIT | m.L2, number=2, remote=True, hops=0, snoop=m.SNOOP_HITM), ("L2", 1, "hitm", 0, 0)),
    (data_src(levels=m.HIT | m.REM_CCE2, snoop=m.SNOOP_HITM), ("cache", 1, "hitm", None, 1)),
    (data_src(levels=m.HIT | m.REM_RAM2, number=13, remote=True, hops=3), ("RAM", 1, None, 3, 1)),
    (data_src(levels=m.HIT | m.L3 | m.REM_CCE1, number=11, hops=0), ("cache", 1, None, 0, 0)),
    (data_src(number=9, remote=True, hops=1), ("CXL", 1, None, 1, 1)),
])
def test_data_sources_in_words(db, word, expected):
    recording = Recording("ppc64")
    event = recording.event("cpu/mem-loads/", MEMORY)
    recording.process("p").sample(event, 0x400, address=0x1000, data_src=word)
    recording.write("perf.data")
    assert one(db, "SELECT mem_level, mem_hit, mem_snoop, mem_hops, mem_remote FROM samples") == expected


def test_the_report_keeps_apart_all_that_it_shows_and_sums_the_rest(db):
    recording = Recording("x86_64")
    event, thread = recording.event("cpu/mem-loads/", MEMORY), recording.process("p")
    for op, hit, level, remote, snoop in itertools.product(
            (m.OP_LOAD, m.OP_STORE), (m.HIT, m.MISS), (m.L2, m.L3), (False, True), (m.SNOOP_NONE, m.SNOOP_HIT)):
        source = data_src(op=op, levels=hit | level, remote=remote, snoop=snoop)
        thread.sample(event, 0x400, address=0x1000, data_src=source)
    recording.write("perf.data")
    assert sorted(rows(db, "SELECT mem_op, mem_hit, mem_level, mem_remote IS 1, samples FROM report_mem")) == list(
        itertools.product(("load", "store"), (0, 1), ("L2", "L3"), (0, 1), [2]))


@pytest.mark.parametrize("report", ["report_mem", "report_c2c", "report_false_sharing", "report_remote_types"])
def test_a_recording_without_memory_samples_says_how_to_record_them(db, report):
    with pytest.raises(sqlite3.OperationalError, match="no memory samples.*perf record .*cpu/mem-loads/"):
        rows(db, f"SELECT percent FROM {report}(?)", next(DEMO.glob("*.data")))


@pytest.mark.parametrize("machine, options, size", [
    ("x86_64", {}, 64), ("aarch64", {}, 64), ("ppc64le", {}, 128), ("s390x", {}, 256),
    ("aarch64", {"cacheline_size": 256}, 256), ("ppc64le", {"cacheline_size": 32}, 32)])
def test_the_size_of_a_line(db, machine, options, size):
    recording = Recording(machine)
    loads, thread = recording.event("loads", MEMORY), recording.process("p")
    for address in range(0x1000, 0x1200, 8):
        thread.sample(loads, 0x400, address=address, data_src=HITM)
    open_recording(db, recording.write("perf.data"), **options)
    lines = list(range(0x1000, 0x1200, size))
    assert rows(db, "SELECT line_address, hitm FROM report_c2c") == [(line, size // 8) for line in lines]
    assert rows(db, "SELECT DISTINCT line_address FROM samples") == lines


def test_the_report_has_the_worst_thousand_lines_and_the_table_all(db):
    """The lines that come last in the file are the worst."""
    recording = Recording()
    loads, thread = recording.event("loads", MEMORY), recording.process("p")
    lines = [0x10000 + 64 * number for number in range(1100)]
    for address in lines + lines[100:]:
        thread.sample(loads, 0x400, address=address, data_src=HITM)
    recording.write("perf.data")
    assert rows(db, "SELECT line_address, percent FROM report_c2c") == \
        [(line, round(100 * 2 / 2100, 2)) for line in lines[100:]]
    for most in (999, 1000, 1001, 1100):
        assert rows(db, "SELECT line_address FROM cachelines WHERE contended = 1 AND rank <= ?", most) == \
            (lines[100:] + lines[:100])[:most]


@pytest.mark.parametrize("event, ip, address, is_fetch", [
    ("page-faults", 0x5010, 0x5010, True),
    ("page-faults", 0x5ff2, 0x6000, True),  # an instruction of 15 bytes, the longest, reaches the next page
    ("page-faults", 0x5ff1, 0x6000, False),
    ("page-faults", 0x5010, 0x5018, False),  # a constant beside the code
    ("cycles", 0x5010, 0x5010, False)])
def test_a_fault_on_the_instruction_itself_is_a_fetch(db, event, ip, address, is_fetch):
    recording = Recording()
    sampled = recording.event(event, BASIC | Field.ADDR)
    recording.process("p").sample(sampled, ip, address=address, exact=True)
    recording.write("perf.data")
    for table in ("samples", "data_types"):
        assert one(db, f"SELECT type_reason IS 'instruction fetch' FROM {table}") == is_fetch


@pytest.mark.parametrize("path, lines", [("/dev/shm/queue", 1), ("/dev/shm/queue (deleted)", 2), ("//anon", 2)])
def test_without_an_inode_only_a_living_path_shows_shared_memory(db, path, lines):
    recording = Recording()
    event = recording.event("cpu/mem-loads/", MEMORY)
    for pid in 100, 200:
        thread = recording.process("p", pid)
        thread.mmap(pid << 12, 0x1000, path, protection="rw-", shared=True)
        thread.sample(event, 0x400, address=pid << 12, data_src=HITM)
    recording.write("perf.data")
    assert one(db, "SELECT count(*) FROM cachelines") == lines
