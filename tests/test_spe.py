"""SPE records written one by one."""
import json

import pytest

from support import spe
from support.coresight import AUX_COLLISION, AUX_PARTIAL, AUX_TRUNCATED
from support.database import one, rows
from support.spe import Events, SpeRecording, record

KERNEL_IP = 0xffff800080001000


def write(data, **options):
    recording = SpeRecording(**options)
    recording.buffer(recording.process("sampled", cpu=1), data)
    recording.write("perf.data")


def test_one_record_is_one_sample(db):
    events = Events.RETIRED | Events.L1_ACCESS | Events.L1_REFILL | Events.TLB_ACCESS | Events.TLB_WALK
    write(record(0x4000, spe.LOAD, events=events, latency=250, issue_latency=7, address=0x2a00_0000_0000_1238,
                 physical_address=1 << 63 | 0x9238, source=14, tid=100, ticks=2_000_000_000) +
          record(KERNEL_IP, spe.ATOMIC_STORE, address=KERNEL_IP + 8, tid=0) + record(0x4008, spe.OTHER))
    assert rows(db, """SELECT time, cpu, pid, comm, mode, ip, period, exact, data_address, physical_address, weight,
                              instruction_latency, mem_op, mem_level, mem_tlb, mem_locked FROM samples""") == [
        (2_000_000_000, 1, 100, "sampled", "user", 0x4000, 1024, 1, 0x1238, 0x9238, 250, 7, "load", "RAM", "miss", 0),
        (None, 1, 0, "swapper", "kernel", KERNEL_IP - 2**64, 1024, 1, KERNEL_IP + 8 - 2**64, None, 10, 2, "store", None,
         None, 1),
        (None, 1, None, None, "user", 0x4008, 1024, 1, None, None, 10, 2, None, None, None, None)]
    assert json.loads(one(db, "SELECT payload FROM samples LIMIT 1")) == {
        "operation": "load", "events": ["retired", "l1d_access", "l1d_refill", "tlb_access", "tlb_walk"],
        "issue_latency": 7, "source": 14}
    assert one(db, "SELECT sum(samples) FROM report_symbols") == 3
    assert one(db, "SELECT sum(samples) FROM report_mem") == 2


def test_taken_branches(db):
    write(record(0x4000, spe.CONDITIONAL_BRANCH, events=Events.MISPREDICTED, target=0x4100) +
          record(0x4004, spe.CONDITIONAL_BRANCH, events=Events.NOT_TAKEN, target=0x4008) +
          record(0x4008, spe.BRANCH, target=0x4200))
    assert rows(db, "SELECT from_ip, to_ip, kind, mispredicted FROM branches") == [(0x4000, 0x4100, "jcc", 1),
                                                                                   (0x4008, 0x4200, None, 0)]
    assert one(db, "SELECT sum(branches), sum(mispredicted) FROM branch_counts") == (2, 1)


@pytest.mark.parametrize("options, expected", [
    ({"midr": spe.NEOVERSE_N1}, ("L2", 1, "peer")),
    ({"midr": spe.AMPERE_ONE}, ("L2", 1, "none")),
    ({"midr": spe.UNKNOWN_PROCESSOR}, ("L3", 0, None)),
    ({"midr": spe.NEOVERSE_N1, "midrs": [spe.NEOVERSE_N1, spe.AMPERE_ONE]}, ("L2", 1, "none"))])
def test_the_processor_decides_what_a_source_means(db, options, expected):
    write(record(0x4000, spe.LOAD, events=Events.L1_REFILL | Events.LLC_MISS, address=0x1000, source=9), **options)
    assert one(db, "SELECT mem_level, mem_hit, mem_snoop FROM samples") == expected


def test_without_context_packets_switch_records_name_the_thread(db):
    recording = SpeRecording()
    first = recording.process("first")
    second, now = first.fork(200), recording.time
    first.switch(False, second, time=now + 10)
    first.switch(True, second, time=now + 30)
    recording.buffer(first, record(0x4000, spe.OTHER, ticks=now + 20) + record(0x4000, spe.OTHER, ticks=now + 40))
    recording.write("perf.data")
    assert rows(db, "SELECT pid FROM samples") == [100, 200]


def test_physical_addresses_join_lines(db):
    write(record(0x4000, spe.STORE, address=0x1000, physical_address=0x9000, tid=100) +
          record(0x4004, spe.LOAD, address=0x5008, physical_address=0x9008, source=9, tid=200))
    assert one(db, "SELECT pid, line_address, stores, peer FROM report_c2c") == (100, 0x1000, 1, 1)


def test_damage_costs_only_its_record(db):
    good = [record(0x4000 + 4 * n, spe.OTHER) for n in range(3000)]
    damaged, cut_off = good[0][:9] + b"\xff" + good[0][9:], good[0][:7]
    write(b"".join([*good[:1500], damaged, bytes(5000), *good[1500:], cut_off]))
    assert rows(db, "SELECT ip FROM samples") == list(range(0x4000, 0x4000 + 12000, 4))
    assert one(db, "SELECT count FROM problems WHERE kind = 'damaged trace'") == 2
    middle = one(db, "SELECT id FROM samples LIMIT 1 OFFSET 2000")
    assert one(db, "SELECT ip FROM samples WHERE id = ?", middle) == 0x4000 + 8000


def trace_problems(db):
    return rows(db, "SELECT kind, count FROM problems WHERE subject LIKE '%perf.data' OR subject LIKE 'arm_spe%'")


@pytest.mark.parametrize("record_size", [64, 29])
@pytest.mark.parametrize("size", [8192, 3000])
@pytest.mark.parametrize("ends", [[50, 100, 300], [300, 320, 350, 350], [300, 700, 1100], [512, 768, 769]],
                         ids=["wraps later", "overlapping", "far apart", "whole laps"])
def test_snapshots_give_each_whole_record_once(db, ends, size, record_size):
    """A record of 29 bytes has no padding, so the ring's oldest one is cut."""
    records = [record(0x4000 + 4 * number, spe.OTHER, ticks=2_000_000_000 + number) for number in range(ends[-1])]
    stream = b"".join(whole[:record_size - 9] + whole[-9:] for whole in records)
    recording = SpeRecording()
    recording.snapshots(recording.process("p"), stream, [end * record_size for end in ends], 8192, size)
    recording.write("perf.data")
    kept = {number for end in ends for number in range(max(end - size // record_size, 0), end)}
    assert rows(db, "SELECT (ip - 0x4000) / 4 FROM samples") == sorted(kept)
    assert rows(db, "SELECT DISTINCT tid FROM samples") == [100] and trace_problems(db) == []


def test_without_context_or_time_a_record_is_of_the_thread_that_announced_it(db):
    recording = SpeRecording()
    first = recording.process("first")
    second = first.spawn(101)
    recording.turns([(thread, record(0x4000, spe.OTHER) * 2, 0) for thread in (first, second, first)])
    recording.write("perf.data")
    assert rows(db, "SELECT tid FROM samples") == [100, 100, 101, 101, 100, 100]


def test_dropped_samples_are_a_problem_and_a_partial_record_is_left_out(db):
    recording = SpeRecording()
    thread = recording.process("p")
    partial = record(0x4004, spe.LOAD, address=0x1000)[:27]
    recording.turns([(thread, record(0x4000, spe.OTHER), AUX_COLLISION), (thread, partial, AUX_TRUNCATED | AUX_PARTIAL),
                     (thread, record(0x4008, spe.LOAD), AUX_COLLISION)])
    recording.write("perf.data")
    assert rows(db, "SELECT ip, data_address FROM samples") == [(0x4000, None), (0x4008, None)]
    assert trace_problems(db) == [("trace buffer full", 1), ("dropped samples", 2), ("damaged trace", 1)]


def test_timestamps_are_not_on_the_clock_that_k_chose(db):
    """The kernel's conversion leads to the scheduler's clock whatever the event's is. Here that is far behind."""
    recording = SpeRecording()
    recording.events[0].flags = [*recording.events[0].flags, "use_clockid"]
    thread = recording.process("p")
    thread.mmap(0x4000, 0x1000, "/bin/program")
    recording.turns([(thread, record(0x4000, spe.OTHER, ticks=5000), 0)])
    recording.write("perf.data")
    assert one(db, "SELECT time, tid, comm, dso FROM samples") == (None, 100, "p", "program")
    assert trace_problems(db) == [("trace on another clock", 1)]


MISS = Events.L1_ACCESS.value | Events.L1_REFILL.value


@pytest.mark.parametrize("midr, events, source, expected", [
    (spe.UNKNOWN_PROCESSOR, MISS | spe.DATA_SNOOPED | spe.DATA_MODIFIED, None, ("L1", "hitm", 1, 0)),
    (spe.UNKNOWN_PROCESSOR, MISS | spe.DATA_SNOOPED, None, ("L1", "hit", 0, 0)),
    (spe.UNKNOWN_PROCESSOR, Events.L1_ACCESS.value | spe.DATA_MODIFIED, None, ("L1", None, 0, 0)),
    (spe.UNKNOWN_PROCESSOR, MISS | spe.RECENTLY_FETCHED, None, ("LFB", None, 0, 0)),
    (spe.NEOVERSE_N1, MISS | spe.DATA_SNOOPED | spe.DATA_MODIFIED, 9, ("L2", "hitm", 1, 0)),
    (spe.NEOVERSE_N1, MISS | spe.DATA_SNOOPED, 9, ("L2", "peer", 0, 1))])
def test_the_events_of_newer_processors_show_hitm(db, midr, events, source, expected):
    write(record(0x4000, spe.LOAD, events=events, address=0x1000, source=source), midr=midr)
    assert one(db, "SELECT mem_level, mem_snoop, hitm, peer FROM samples, cachelines") == expected
