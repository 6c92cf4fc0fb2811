"""Traces written packet by packet: exceptions, contexts, sinks, damage and the 32-bit protocols."""
import subprocess

import pytest

from support.coresight import (AUX_COLLISION, AUX_SNAPSHOT, AUX_TRUNCATED, BARRIER, CORESIGHT, EXCEPTION_CALL,
                               EXCEPTION_DATA_FAULT, EXCEPTION_IRQ, MAGIC_ETMV3, Options, Packets, TraceRecording,
                               frames, interleaved)
from support.database import one, open_recording, rows
from support.elf import Elf
from support.recording import AUXTRACE_INFO, Recording
from support.runs import PROGRAMS

KERNEL_START = 0xffff800080000000


def assemble(target, source, output, *flags):
    subprocess.run(["clang", f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-static", "-Wl,--build-id", *flags,
                    PROGRAMS / source, "-o", output], check=True)
    return Elf(output)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return assemble("aarch64-linux-gnu", "exceptions.S", tmp_path_factory.mktemp("user") / "user")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return assemble("aarch64-linux-gnu", "exceptions.S", tmp_path_factory.mktemp("kernel") / "vmlinux",
                    f"-Wl,-Ttext={KERNEL_START:#x}")


def start(user, options=Options(), **more):
    recording = TraceRecording(options, **more)
    thread = recording.process("user")
    thread.load(user.path)
    return recording, thread


def decode(db, user, packets, options=Options(), **more):
    recording, thread = start(user, options, **more)
    recording.trace(thread, packets)
    open_recording(db, recording.write("perf.data"))
    return path(db)


def path(db, condition="1"):
    return rows(db, f"SELECT addr_from, flags, addr_to FROM branches WHERE {condition}")


def trace_problems(db):
    return rows(db, "SELECT kind, count FROM problems WHERE kind LIKE '%trace%'")


def call_and_return(user, packets=None, tid=100):
    return (packets or Packets()).start(user["call"], tid=tid).atoms("EE").address(user["after_call"])


CALL_AND_RETURN = [(None, "tr strt", "call"), ("call", "call", "leaf"), ("leaf", "tr end return", "after_call")]


def test_exceptions_and_their_returns(db, user, kernel):
    def handle(packets, number, at):
        return packets.exception(number, user[at]).address(kernel["vector"], 1).atoms("E").address(user[at], 0)

    packets = Packets().start(user["_start"], tid=100)
    handle(packets, EXCEPTION_CALL, "after_system_call")
    handle(packets, EXCEPTION_IRQ, "after_system_call")
    handle(packets, EXCEPTION_DATA_FAULT, "load")
    packets.trace_on().address(kernel["hypercall"], 1).exception(EXCEPTION_CALL, kernel["hypercall"] + 4)
    recording, thread = start(user)
    recording.map_kernel(KERNEL_START, 4096, kernel.build_id, "_start")
    recording.trace(thread, packets)
    open_recording(db, recording.write("perf.data"), vmlinux=kernel.path)
    assert path(db) == [
        (None, "tr strt", "_start"),
        ("system_call", "syscall", "vector"), ("exception_return", "sysret", "after_system_call"),
        ("after_system_call", "hw int", "vector"), ("exception_return", "iret", "after_system_call"),
        ("load", "int", "vector"), ("exception_return", "tr end iret", "load"),
        (None, "tr strt", "hypercall"), ("hypercall", "tr end int", None)]
    assert rows(db, "SELECT depth FROM branches LIMIT 5") == [0, 1, 0, 1, 0]
    assert rows(db, "SELECT DISTINCT to_mode, to_dso FROM report_branches WHERE addr_to = 'vector'") == \
        [("kernel", "[kernel.kallsyms]")]
    assert dict(rows(db, "SELECT mode, count(*) FROM samples GROUP BY 1")) == {"user": 3, "kernel": 7}
    assert rows(db, "SELECT kind, instructions FROM calls") == \
        [("syscall", 2), ("hw int", 2), ("int", 2), ("int", None)]


def test_kernel_code_comes_from_kcore(db, user, kernel, tmp_path):
    recording, thread = start(user)
    recording.map_kernel(KERNEL_START, 4096, reference="_start")
    recording.trace(thread, Packets().start(kernel["call"], 1, 100).atoms("E"))
    (tmp_path / "perf.data" / "kcore_dir").mkdir(parents=True)
    (tmp_path / "perf.data" / "kcore_dir" / "kcore").write_bytes(kernel.contents)
    recording.write("perf.data/data")
    assert one(db, "SELECT to_ip, to_mode FROM branches WHERE kind = 'call'") == (kernel["leaf"] - 2**64, "kernel")


def test_a_module_is_followed_only_as_far_as_it_is_linked(db, user, tmp_path):
    subprocess.run(["clang", "--target=aarch64-linux-gnu", "-c", "-xassembler", "-", "-o", "module.ko"], check=True,
                   text=True, input=".type entry, %function\nentry: b 1f\nnop\n1: bl printk\nret\n.size entry, 16\n")
    recording, thread = start(user)
    recording.kernel.mmap(KERNEL_START, 4096, tmp_path / "module.ko")
    recording.trace(thread, Packets().start(KERNEL_START, 1, 100).atoms("EEE"))
    open_recording(db, recording.write("perf.data"), binaries=tmp_path)
    assert path(db) == [(None, "tr strt", "entry"), ("entry", "jmp", "entry+0x8"), ("entry+0x8", "tr end call", None)]


def test_a_context_applies_to_what_follows_it(db, user):
    recording, thread = start(user)
    thread.spawn(101)
    recording.trace(thread, Packets().start(user["switch_thread"], tid=100).atoms("E").context(0, 101).atoms("E"))
    recording.write("perf.data")
    assert rows(db, "SELECT tid, symbol FROM samples") == \
        [(100, "switch_thread"), (100, "switch_thread"), (101, "switched"), (101, "spin")]
    assert one(db, "SELECT count(*), count(DISTINCT pid) FROM samples WHERE tid = 101") == (2, 1)


def test_without_context_ids_switch_records_name_the_thread(db, user):
    recording, first = start(user, Options(context_ids=False, timestamps=True))
    second, now = first.spawn(101), recording.time
    first.switch(False, second, time=now + 10)
    first.switch(True, second, time=now + 30)
    packets = Packets().start(user["spin"]).timestamp(now + 20).atoms("E")
    recording.trace(first, packets.trace_on().address(user["spin"], 0).timestamp(now + 40).atoms("EE"))
    recording.write("perf.data")
    assert rows(db, "SELECT tid, time - ? FROM samples", now) == [(100, 20), (101, 40), (101, 40)]


def test_cpus_that_share_a_sink(db, user):
    recording, thread = start(user)
    streams = {cpu: bytes(Packets().start(user["spin"], tid=100).atoms("E" * 100 * (cpu + 1))) for cpu in (3, 0, 2)}
    recording.buffer(thread, interleaved(streams, 5) + frames([(0x55, b"other")]))
    recording.write("perf.data")
    assert rows(db, "SELECT cpu, count(*) FROM samples GROUP BY 1") == [(0, 100), (2, 300), (3, 400)]
    assert one(db, "SELECT count(*) FROM samples WHERE cpu = 2") == 300
    ids = rows(db, "SELECT id FROM samples")
    assert ids == sorted(set(ids))
    assert trace_problems(db) == [("unknown trace source", 1)]


def test_an_assigned_id_is_unique_only_within_its_sink(db, user):
    recording, thread = start(user)
    for thread.cpu in (0, 1):
        thread.aux_hardware_id(1 << 56 | (thread.cpu + 5) << 8 | 7)
    for thread.cpu in (1, 0):
        recording.buffer(thread, frames([(7, bytes(call_and_return(user)))]))
    recording.write("perf.data")
    assert rows(db, "SELECT cpu FROM branches") == [1, 1, 1, 0, 0, 0]


def test_a_snapshot_starts_at_its_first_sync_point(db, user):
    recording, thread = start(user)
    recording.trace(thread, b"\xf7\x95\x12" * 20 + bytes(call_and_return(user)) + bytes(30), AUX_SNAPSHOT)
    recording.write("perf.data")
    assert path(db) == CALL_AND_RETURN
    assert trace_problems(db) == []


@pytest.mark.parametrize("interruption, problem", [
    (b"\x00\x05", "trace overflow"), (b"\x6e\x99\x08\xf7\xf7", "damaged trace"), (bytes(40), "damaged trace")],
    ids=["overflow", "garbage", "zeros"])
def test_decoding_goes_on_at_the_next_sync_point(db, user, interruption, problem):
    assert decode(db, user, call_and_return(user, call_and_return(user).raw(interruption))) == CALL_AND_RETURN * 2
    assert one(db, "SELECT count(DISTINCT segment), max(sequence) FROM branches") == (2, 2)
    assert trace_problems(db) == [(problem, 1)]


def test_a_barrier_and_a_full_buffer_are_problems(db, user):
    recording, thread = start(user)
    part = recording.formatted(0, bytes(call_and_return(user)))
    recording.buffer(thread, part + BARRIER + recording.formatted(0, b"\xf7\xf7") + part, AUX_TRUNCATED)
    thread.aux(1 << 20, 64)
    recording.trace(thread, b"\xf7" * 30)
    recording.write("perf.data")
    assert path(db) == CALL_AND_RETURN * 2
    assert sorted(trace_problems(db)) == [("missing trace", 64), ("trace buffer full", 1), ("trace overflow", 1),
                                          ("trace without sync point", 1)]


@pytest.mark.parametrize("contradiction", [
    lambda packets, user: packets.atoms("N"),  # an unconditional branch that is not taken
    lambda packets, user: packets.sync().address(user["spin"], 0),  # a sync point somewhere else
    lambda packets, user: packets.exception(EXCEPTION_IRQ, user["spin"])])  # an interrupt beyond a branch
def test_trace_that_contradicts_the_code_ends_the_segment(db, user, contradiction):
    packets = contradiction(Packets().start(user["call"], tid=100).atoms("E"), user)
    assert decode(db, user, packets) == [(None, "tr strt", "call"), ("call", "tr end call", "leaf")]
    assert trace_problems(db) == [("trace contradicts code", 1)]


def test_what_the_trace_did_not_confirm_is_left_out(db, user):
    """The atoms lead to the indirect jump, but no address follows it."""
    packets = Packets().start(user["call"], tid=100).atoms("EE").address(user["after_call"]).atoms("ENEE")
    assert decode(db, user, packets) == CALL_AND_RETURN
    assert trace_problems(db) == [("trace contradicts code", 1)]


def test_a_target_that_leads_to_a_contradiction_is_unknown(db, user):
    packets = Packets().start(user["call"], tid=100).atoms("EE").address(user["spin"]).atoms("EN")
    assert decode(db, user, packets) == [*CALL_AND_RETURN[:2], ("leaf", "tr end return", None)]


def test_a_kernel_that_patched_its_code_gives_no_branch_that_it_did_not_take(db, user, kernel):
    """At run time the call was a nop, so the atom is that of a later branch."""
    recording, thread = start(user)
    recording.map_kernel(KERNEL_START, 4096, kernel.build_id, "_start")
    recording.trace(thread, Packets().start(kernel["call"], 1, 100).atoms("E").sync().address(kernel["spin"], 1, 100))
    open_recording(db, recording.write("perf.data"), vmlinux=kernel.path)
    assert path(db) == [] and trace_problems(db) == [("trace contradicts code", 1)]


# As the drivers of TRBE and of the other sinks flag it. Each turn is (flags, bytes before its trace).
@pytest.mark.parametrize("raw, first, between, second, problem", [
    (True, 0, None, (0, b""), None),
    (False, 0, None, (0, b""), None),
    (True, AUX_TRUNCATED, None, (0, b""), "trace buffer full"),
    (True, AUX_COLLISION, None, (0, b""), "trace buffer wrapped"),
    (True, 0, AUX_TRUNCATED, (0, b""), "trace buffer full"),  # a turn with no room for any trace
    (False, AUX_TRUNCATED, None, (0, b""), "trace buffer full"),
    (False, 0, None, (AUX_TRUNCATED, BARRIER), "trace buffer full"),
    (False, 0, None, (AUX_TRUNCATED, b""), "trace buffer full")])
@pytest.mark.parametrize("cpus", [(0, 0, 0), (0, 2, 1)], ids=["stays", "migrates"])
def test_a_call_is_not_paired_with_a_return_across_a_loss(db, user, cpus, raw, first, between, second, problem):
    recording, thread = start(user, Options(raw=raw))
    recording.trace(thread, Packets().start(user["call"], tid=100).atoms("E"), first)
    thread.cpu = cpus[1]
    if between:
        recording.buffer(thread, b"", between)
    thread.cpu = cpus[2]
    rest = Packets().start(user["leaf"], tid=100).atoms("E").address(user["after_call"])
    recording.buffer(thread, second[1] + recording.formatted(thread.cpu, bytes(rest)), second[0])
    recording.write("perf.data")
    for condition in ("1", "tid = 100"):
        assert rows(db, f"SELECT instructions FROM calls WHERE {condition}") == [None if problem else 1]
    assert trace_problems(db) == ([(problem, 1)] if problem else [])


@pytest.mark.parametrize("ending, instructions", [(b"", 1), (b"\x00\x05", None)], ids=["elsewhere", "overflow"])
def test_a_loss_concerns_the_threads_of_its_own_cpu(db, user, ending, instructions):
    recording, thread = start(user, Options(raw=True))
    other = thread.spawn(101)
    other.cpu = 1
    recording.trace(thread, Packets().start(user["call"], tid=100).atoms("E").raw(ending))
    recording.trace(other, Packets().start(user["spin"], tid=101).atoms("E"), AUX_COLLISION)
    recording.trace(thread, Packets().start(user["leaf"], tid=100).atoms("E").address(user["after_call"]))
    recording.write("perf.data")
    assert rows(db, "SELECT instructions FROM calls") == [instructions]


@pytest.mark.parametrize("cpus", [(0, 0), (0, 1), (1, 0)])
def test_a_thread_may_have_run_in_the_loss_of_another(db, user, cpus):
    """The ring of CPU 0 was full, and the kernel announces nothing of the turns that find it so."""
    recording, thread = start(user, Options(raw=True))
    other = thread.spawn(101)
    thread.cpu = cpus[0]
    recording.trace(thread, Packets().start(user["call"], tid=100).atoms("E"))
    recording.trace(other, Packets().start(user["spin"], tid=101).atoms("E"), AUX_TRUNCATED)
    recording.trace(other, Packets().start(user["spin"], tid=101).atoms("E"))
    thread.cpu = cpus[1]
    recording.trace(thread, Packets().start(user["leaf"], tid=100).atoms("E").address(user["after_call"]))
    recording.write("perf.data")
    assert rows(db, "SELECT instructions FROM calls") == [None]


@pytest.mark.parametrize("cpus, instructions", [([0], 1), ([0, 1], None)], ids=["pinned", "migrates"])
def test_in_the_trace_of_whole_cpus_a_call_may_go_on_elsewhere(db, user, cpus, instructions):
    recording, thread = start(user)
    other = thread.spawn(101)
    for cpu in cpus:
        thread.switch(True, other, cpu=cpu)
    packets = Packets().start(user["call"], tid=100).atoms("E").trace_on().address(user["spin"], 0, 101).atoms("E")
    recording.trace(thread, packets.trace_on().address(user["leaf"], 0, 100).atoms("E").address(user["after_call"]))
    recording.write("perf.data")
    assert rows(db, "SELECT instructions FROM calls") == [instructions]


def test_the_trace_of_a_whole_cpu_is_not_all_of_the_thread_that_ran_last(db, user):
    recording, first = start(user, Options(context_ids=False))
    second = first.fork(200)
    first.switch(True, second)
    recording.trace(second, Packets().start(user["spin"]).atoms("E"))
    recording.write("perf.data")
    assert rows(db, "SELECT tid FROM samples") == []
    assert trace_problems(db) == [("trace without code", 1)]


def test_metadata_of_an_unknown_version_is_named(db, user):
    recording, thread = start(user)
    recording.trace(thread, call_and_return(user))
    known, newer = (recording.pack("IIQ", CORESIGHT, 0, version) for version in (1, 9))
    recording.records = [record.replace(known, newer) for record in recording.records]
    recording.write("perf.data")
    subject, advice = one(db, "SELECT subject, advice FROM problems WHERE kind = 'undecoded trace'")
    assert subject == "CoreSight ETM" and "version 9" in advice


def test_only_committed_speculation_counts(db, user):
    packets = Packets().start(user["after_call"], tid=100).atoms("EE").cancel(1, mispredict=True).atoms("E")
    packets.address(user["spin"]).commit(2).atoms("EEE")
    assert decode(db, user, packets, Options(speculation=8)) == [(None, "tr strt", "after_call"),
                                                                 ("jump", "tr end jmp", "spin")]


def test_other_trace_is_a_problem_and_the_samples_are_read(db):
    recording = Recording()
    recording.event("intel_bts//", type=8)
    cycles = recording.event("cycles")
    recording.raw(AUXTRACE_INFO, recording.pack("IIQ", 2, 0, 8))
    recording.process("other").sample(cycles, 0x1000)
    recording.auxtrace(bytes(64), cpu=0)
    recording.write("perf.data")
    assert rows(db, "SELECT event FROM samples") == ["cycles"]
    assert one(db, "SELECT subject, count FROM problems WHERE kind = 'undecoded trace'") == ("Intel BTS", 64)


@pytest.mark.parametrize("format, compression", [("pipe", None), ("file", 1), ("pipe", 2)])
def test_trace_in_other_formats(db, user, format, compression):
    recording, thread = start(user)
    recording.trace(thread, call_and_return(user))
    recording.write("perf.data", format, compression)
    assert path(db) == CALL_AND_RETURN


def old_address(ip, thumb=False, exception=0):
    """The five-byte branch packet of ETMv3 and PTM."""
    bits = ip >> (1 if thumb else 2)
    packet = [(bits & 0x3f) << 1 | 0x81, *[bits >> shift & 0x7f | 0x80 for shift in (6, 13, 20)],
              bits >> 27 | (0x10 if thumb else 0x08) | (0x40 if exception else 0)]
    return bytes(packet + [exception << 1] * bool(exception))


@pytest.mark.parametrize("protocol", ["ETMv3", "PTM"])
def test_32_bit_protocols(db, tmp_path, protocol):
    code = assemble("armv7a-linux-gnueabihf", "arm32.S", tmp_path / "arm32")
    sync, first = bytes(5) + b"\x80\x08", code["_start"].to_bytes(4, "little")
    ending = old_address(code["vector"], exception=10)
    if protocol == "ETMv3":  # an atom for each instruction
        def atoms(pattern):
            return bytes(0x84 if atom == "E" else 0xc0 for atom in pattern)
        stream = sync + b"\x21" + first + atoms("EE" "EEEEE" "ENEE") + old_address(code["back"]) + atoms("EE") + ending
        stream += atoms("EE")
    else:  # an atom for each waypoint; a branch packet is one too
        stream = sync + first + b"\x21" + bytes(0x80 + 4 + 2 * (atom == "N") for atom in "EEENE")
        stream += old_address(code["back"]) + b"\x72" + old_address(code["system_call"]) + ending
    stream += old_address(code["after_system_call"])
    unit = [MAGIC_ETMV3, 0, 0x10, 0, 0x410cf250 if protocol == "ETMv3" else 0x411cf312]
    decode(db, code, stream, Options(context_ids=False), units=[unit], machine="armv7l")
    assert rows(db, "SELECT from_ip, flags, to_ip FROM branches") == [
        (None, "tr strt", code["_start"]), (code["to_thumb"], "call", code["in_thumb"]),
        (code["loop_branch"], "jcc", code["conditional"] - 2), (code["conditional"], "jcc", code["loop"]),
        (code["loop_branch"] + 2, "jmp", code["thumb_return"]), (code["thumb_return"], "return", code["back"]),
        (code["system_call"], "syscall", code["vector"]),
        (code["exception_return"], "tr end sysret", code["after_system_call"])]
    assert rows(db, "SELECT ip - ? FROM samples LIMIT 4 OFFSET 2", code["in_thumb"]) == [0, 2, 6, 10]
    assert one(db, "SELECT count(*) FROM samples") == 15
