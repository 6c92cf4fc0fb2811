"""SPE records written one by one."""
import json

import pytest

from support import spe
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
