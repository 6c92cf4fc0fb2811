"""What the kernel's drivers and perf write for a value that they do not have, and which samples are exact."""
import sqlite3

import pytest

from support.database import one, rows
from support.events import CONTEXT_USER
from support.recording import BASIC, MEMORY, Field, Read, Recording
from support.tools import build

POWER7, POWER8, POWER9, POWER10 = "63,515", "77,512", "78,4610", "128,512"
# From the lists of events in arch/powerpc/perf.
MEM_ACCESS, MEM_LOADS, PM_MRK_DATA_FROM_L2, PM_LD_MISS_L1 = 0x10401e0, 0x34340401e0, 0x1d142, 0x3e054
L1_LOAD = 2 | 10 << 5 | 1 << 33


@pytest.mark.parametrize("machine, cpu_id, kind, config, exact", [
    ("ppc64le", POWER9, 4, MEM_LOADS, 1),
    ("ppc64le", POWER8, 4, MEM_ACCESS, 1),
    ("ppc64le", POWER8, 4, PM_MRK_DATA_FROM_L2, 1),
    ("ppc64le", POWER9, 4, PM_LD_MISS_L1, 0),
    ("ppc64le", POWER9, 0, 0, 0),
    ("ppc64le", POWER9, 3, 0x100, 0),  # L1-dcache-stores, whose code has the bit by chance
    ("ppc64", POWER7, 4, 0x16180, 0),  # there the bit selects the L2
    ("x86_64", "GenuineIntel-6-8F-8", 4, 0x1cd, 0)])
@pytest.mark.parametrize("data_src", [0, L1_LOAD])
def test_only_a_marked_event_is_exact_on_power(db, machine, cpu_id, kind, config, exact, data_src):
    recording = Recording(machine, cpu_id=cpu_id)
    event = recording.event("sampled", MEMORY, type=kind, config=config)
    recording.process("p").sample(event, 0x1000, address=0x2000, data_src=data_src)
    recording.write("perf.data")
    assert one(db, "SELECT exact FROM samples") == one(db, "SELECT exact_samples FROM sample_counts") == exact
    assert rows(db, "SELECT exact_samples FROM memory_counts") == [exact] * bool(data_src)


@pytest.mark.parametrize("member", [{"type": 4, "config": MEM_LOADS}, {"type": 1, "config": 2}],
                         ids=["marked", "faults"])
def test_a_member_that_is_only_read_is_not_exact(db, member):
    recording = Recording("ppc64le", cpu_id=POWER9)
    events = [recording.event(name, BASIC | Field.READ, read_format=Read.GROUP | Read.ID, **attributes)
              for name, attributes in [("cycles", {}), ("member", member)]]
    recording.group(*events)
    recording.process("p").sample(events[0], 0x1000, counters=[5, 7])
    recording.write("perf.data")
    assert rows(db, "SELECT event, exact FROM samples") == [("cycles", 0), ("member", 0)]


@pytest.mark.parametrize("machine", ["ppc64le", "ppc64"])
def test_an_address_of_all_ones_is_none(db, machine):
    recording = Recording(machine, cpu_id=POWER9)
    event, thread = recording.event("cpu/mem-loads/", MEMORY, config=MEM_LOADS), recording.process("p")
    for address in (-1, 0, 0x2000):
        thread.sample(event, 0x1000, address=address, data_src=L1_LOAD)
    recording.write("perf.data")
    assert rows(db, "SELECT data_address, line_address FROM samples") == [(None, None), (None, None), (0x2000, 0x2000)]
    assert rows(db, "SELECT line_address FROM cachelines") == [0x2000]


@pytest.mark.parametrize("machine, values, expected", [
    ("ppc64le", {"data_src": L1_LOAD}, (None, None, None, None)),
    ("ppc64le", {"data_src": L1_LOAD, "weight": 9}, (None, 9, None, None)),
    ("ppc64le", {"data_src": L1_LOAD, "weight": 9, "instruction_latency": 5, "third_weight": 3}, (None, 9, 5, 3)),
    ("x86_64", {"data_src": L1_LOAD | 26 << 26, "weight": 9}, (0, 9, None, None)),
    ("x86_64", {"data_src": L1_LOAD | 26 << 26 | 2 << 24}, (1, None, None, None))],
    ids=["no threshold", "POWER9", "POWER10", "Skylake", "locked"])
def test_fields_that_the_driver_does_not_fill_are_null(db, machine, values, expected):
    recording = Recording(machine)
    event = recording.event("cpu/mem-loads/", MEMORY)
    recording.process("p").sample(event, 0x1000, address=0x2000, **values)
    recording.write("perf.data")
    assert one(db, "SELECT mem_locked, weight, instruction_latency, pipeline_latency FROM samples") == expected


@pytest.mark.parametrize("machine, cpu_id, pmus, features, command", [
    ("ppc64le", POWER10, ["cpu"], {}, "cpu/mem-loads/"),
    ("ppc64le", POWER8, ["cpu"], {}, "cpu/mem_access/"),
    ("ppc64le", POWER9, ["cpu"], {8: ["POWER8 (architected), altivec supported"]}, "cpu/mem_access/"),
    ("ppc64", POWER7, ["cpu"], {}, "page-faults"),
    ("ppc64le", POWER9, [], {}, "page-faults"),
    ("x86_64", "GenuineIntel,6,151,2", ["cpu_core", "cpu_atom"], {}, "perf mem record --sample-cpu"),
    ("x86_64", "GenuineIntel,6,85,7", ["cpu"], {28: ["max_precise", "0"]}, "page-faults"),
    ("x86_64", "AuthenticAMD,25,17,1", ["cpu", "ibs_op"], {}, "perf mem record -a"),
    ("x86_64", "AuthenticAMD,25,17,1", ["cpu"], {}, "page-faults"),
    ("aarch64", None, ["armv8_pmuv3_0", "arm_spe_0"], {}, "arm_spe/"),
    ("aarch64", None, ["armv8_pmuv3_0"], {}, "page-faults")])
def test_advice_names_a_command_that_the_recorded_machine_can_run(db, machine, cpu_id, pmus, features, command):
    """Feature 8 is the processor's description, and 28 counts pairs of a capability and its value."""
    recording = Recording(machine, cpu_id=cpu_id)
    recording.pmus = {"software": 1} | {name: 10 + index for index, name in enumerate(pmus)}
    for number, texts in features.items():
        count = recording.pack("I", 1) * (number == 28)
        recording.features[number] = count + b"".join(map(recording.pack.string, texts))
    event = recording.event("cpu-clock")
    recording.process("p").sample(event, 0x1000)
    recording.write("perf.data")
    with pytest.raises(sqlite3.OperationalError, match=f"no memory samples.*{command}"):
        rows(db, "SELECT * FROM report_mem")


def test_samples_that_a_filter_dropped_are_not_lost(db):
    recording = Recording()
    recording.event()
    thread = recording.process("p")
    thread.lost_samples(5000, filtered=True)
    thread.lost_samples(7)
    recording.write("perf.data")
    assert rows(db, "SELECT count FROM problems WHERE kind = 'lost samples'") == [7]


@pytest.mark.parametrize("form", ["old", "new", "new, while recording"])
def test_off_cpu_samples(db, tmp_path, form):
    """perf writes totals when it stops, with made-up times. From 6.16 on it also writes each long wait as it ends, in
    the context of whichever thread leaves the CPU."""
    recording = Recording()
    clock = recording.event("cpu-clock", BASIC | Field.RAW)
    waits = recording.event("offcpu-time", BASIC | (Field.CALLCHAIN if form == "old" else Field.RAW))
    thread = recording.process("sleeper")
    elf = thread.load(build(tmp_path / "sleeper", "void wait(void) {} int main(void) { wait(); }"))
    chain = [CONTEXT_USER, elf["wait"], elf["main"] + 1]
    time = recording.tick() if form == "new, while recording" else None
    when = {"time": time or 0xffffffff00000000, "cpu": 2 if time else 0}
    if form == "old":
        thread.sample(waits, elf["wait"], period=2_000_000_000, callchain=chain, **when)
    else:
        data = recording.pack("ii", 100, 100) + recording.pack.words(2_000_000_000, len(chain), *chain, 1)
        thread.sample(waits, -4096 if time else 0, pid=0, tid=0, raw=data, **when)
    thread.sample(clock, elf["main"], time=2_000_000_000)
    recording.write("perf.data")
    assert rows(db, """SELECT time, cpu, tid, comm, mode, period, symbol,
                              (SELECT folded FROM stack_counts c WHERE c.stack_id = s.stack_id) FROM samples s""") == [
        (time, time and 2, 100, "sleeper", "user", 2_000_000_000, "wait", "main;wait"),
        (2_000_000_000, 0, 100, "sleeper", "user", 1, "main", None)]
    assert one(db, "SELECT symbol, period FROM report_symbols WHERE event = 'offcpu-time'") == ("wait", 2_000_000_000)
