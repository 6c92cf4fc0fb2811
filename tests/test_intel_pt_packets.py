"""Intel PT written packet by packet: what a run under qemu does not have, and what processors do in their own way."""
import struct

import pytest

from support import intel_pt as pt
from support.coresight import AUX_TRUNCATED
from support.database import one, open_recording, rows
from support.intel_pt import Packets, PtRecording, Setup
from support.kernels import write_kcore
from support.recording import Field
from test_etm_packets import assemble, path, trace_problems

KERNEL_START = 0xffffffff81000000
TEXT_POKE = 20
START = 2_000_000_000  # a time after the records that a recording begins with


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return assemble("x86_64-linux-gnu", "transfers.S", tmp_path_factory.mktemp("user") / "user")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return assemble("x86_64-linux-gnu", "transfers.S", tmp_path_factory.mktemp("kernel") / "vmlinux",
                    f"-Wl,-Ttext={KERNEL_START:#x}")


def start(user, setup=Setup()):
    recording = PtRecording(setup)
    thread = recording.process("user")
    thread.load(user.path)
    return recording, thread


def decode(db, user, packets, setup=Setup()):
    recording, thread = start(user, setup)
    recording.trace(thread, packets)
    open_recording(db, recording.write("perf.data"))
    return path(db)


def decode_with_kcore(db, tmp_path, recording, kernel):
    recording.map_kernel(KERNEL_START, 4096, reference="_start")
    folder = tmp_path / "perf.data"
    folder.mkdir()
    kallsyms = "".join(f"{kernel[name]:x} T {name}\n" for name in sorted(kernel.symbols, key=kernel.address))
    write_kcore(folder, kallsyms, KERNEL_START, kernel.read(KERNEL_START, 4096))
    recording.write(folder / "data")
    open_recording(db, folder)
    return path(db)


def call_and_return(user, packets=None, time=None):
    return (packets or Packets()).start(user["call_leaf"], time).tnt("T").stop(user["choice"])


CALL_AND_RETURN = [(None, "tr strt", "call_leaf"), ("call_leaf", "call", "leaf"), ("leaf", "return", "after_call"),
                   ("choice", "tr end async", None)]


def test_a_return_is_compressed_or_not(db, user):
    assert decode(db, user, call_and_return(user)) == CALL_AND_RETURN
    packets = Packets().start(user["call_leaf"]).tip(user["after_call"]).stop(user["choice"])
    assert decode(db, user, packets) == CALL_AND_RETURN
    assert trace_problems(db) == []


def test_a_call_to_the_next_instruction_is_on_no_stack(db, user):
    packets = Packets().start(user["call_find_self"]).tnt("T").stop(user["after_find_self"])
    assert decode(db, user, packets)[-2] == ("self_return", "return", "after_find_self")
    assert rows(db, "SELECT to_symbol, instructions FROM calls WHERE kind = 'call'") == [("find_self", 3)]


def test_a_return_that_goes_elsewhere_still_uses_up_its_call(db, user):
    """As a retpoline's does."""
    packets = Packets().start(user["recurse"]).tnt("N").fup(user["recurse"]).tip(user["call_leaf"])
    packets.tip(user["leaf"]).tnt("T").stop(user["unwind"])
    assert decode(db, user, packets)[-3:-1] == [("leaf", "return", "leaf"), ("leaf", "return", "unwind")]


def test_the_return_stack_holds_64_calls(db, user):
    packets = Packets().start(user["recurse"]).tnt("N" * 35).tnt("N" * 35).tnt("T").tnt("T" * 32).tnt("T" * 32)
    for _ in range(6):
        packets.tip(user["unwind"])
    decode(db, user, packets.stop(user["unwind"]))
    assert rows(db, "SELECT instructions FROM calls WHERE kind = 'call'") == [2 + 3 * depth for depth in range(70)]
    assert trace_problems(db) == []


def test_tips_may_wait_behind_a_tnt(db, user):
    packets = Packets().start(user["choice"]).tnt("TNT").tip(user["choice"]).tip(user["call_leaf"]).stop(user["choice"])
    assert decode(db, user, packets) == [(None, "tr strt", "choice"), ("choice", "jcc", "chosen"),
                                         ("chosen", "jmp", "choice"), ("chosen", "jmp", "call_leaf"),
                                         *CALL_AND_RETURN[1:]]


def test_a_repeated_instruction_that_is_interrupted_ran_once(db, user):
    packets = Packets().start(user["copy"]).stop(user["repeated"]).pge(user["repeated"]).pgd()
    assert decode(db, user, packets)[-1] == ("enter_kernel", "tr end syscall", None)
    assert rows(db, "SELECT symbol FROM samples") == ["copy", "repeated", "enter_kernel"]


@pytest.mark.parametrize("has_fup", [True, False])
def test_an_int_instruction_ran(db, user, has_fup):
    packets = Packets().start(user["after_syscall"])
    if has_fup:
        packets.fup(user["after_syscall"])
    packets.pgd().pge(user["after_int"]).stop(user["transaction"])
    assert decode(db, user, packets)[1] == ("after_syscall", "tr end int", None)
    assert rows(db, "SELECT symbol FROM samples") == ["after_syscall", "after_int"]


def test_transactions(db, user):
    packets = Packets().start(user["transaction"]).transaction("inside").fup(user["transaction"])
    packets.transaction("outside").fup(user["commit"]).stop(user["fallback"])
    packets.pge(user["transaction"]).transaction("inside").fup(user["transaction"])
    packets.transaction("aborted").fup(user["commit"]).tip(user["fallback"]).stop(user["either_width"])
    assert decode(db, user, packets) == [(None, "tr strt", "transaction"), ("fallback", "tr end async", None),
                                         (None, "tr strt", "transaction"), ("commit", "tx abrt", "fallback"),
                                         ("either_width", "tr end async", None)]
    assert trace_problems(db) == []


def test_a_mode_holds_from_the_next_address_on(db, user):
    packets = Packets().start(user["either_width"], width=32).mode(64).tip(user["either_width"]).pgd()
    decode(db, user, packets)
    assert rows(db, "SELECT ip - ? FROM samples", user["either_width"]) == [0, 1, 6, 7, 8, 9, 10, 0, 10]


def test_a_32_bit_program(db, tmp_path):
    program = assemble("i386-linux-gnu", "transfers.S", tmp_path / "program")
    packets = Packets().start(program["call_leaf"], width=32).tnt("T").stop(program["choice"])
    assert decode(db, program, packets) == CALL_AND_RETURN
    assert rows(db, "SELECT symbol FROM samples") == ["call_leaf", "leaf", "after_call"]


@pytest.mark.parametrize("packet", [
    pt.encode("mode", "II", 0, 1), pt.encode("mwait", "II", 7, 1) + pt.encode("exstop", "I", 1),
    bytes.fromhex("026301 0c1122334455667788 02b3"), bytes.fromhex("02138200"), bytes.fromhex("d9c01a0000")],
    ids=["interrupt flag", "power", "PEBS", "event", "trigger"])
def test_the_fup_of_another_packet_is_no_interrupt(db, user, packet):
    packets = Packets().start(user["call_leaf"]).raw(packet).fup(user["leaf"]).tnt("T").stop(user["choice"])
    assert decode(db, user, packets) == CALL_AND_RETURN
    assert trace_problems(db) == []


def test_a_sync_point_may_say_too_early_that_trace_is_on(db, user):
    """Erratum BDM70."""
    packets = Packets().sync(user["spin"]).pge(user["call_leaf"]).tnt("T").stop(user["choice"])
    assert decode(db, user, packets) == CALL_AND_RETURN


@pytest.mark.parametrize("overflow, recovery", [
    ("02f3", Packets.fup), ("02f3", Packets.pge), ("02f3", Packets.sync), ("02f3", Packets.tip),
    ("f702f3", Packets.fup), ("0282" * 8 + "02f3", Packets.fup)],
    ids=["FUP", "TIP.PGE", "PSB", "SKD010", "SKD007", "in a PSB"])
def test_an_overflow(db, user, overflow, recovery):
    packets = Packets([pt.SIGN_EXTENDED]).start(user["recurse"]).tnt("NT").raw(bytes.fromhex(overflow))
    recovery(packets, user["call_leaf"]).tnt("T").stop(user["choice"])
    assert decode(db, user, packets)[2:] == [("recurse", "tr end jcc", "unwind"), *CALL_AND_RETURN]
    assert trace_problems(db) == [("trace overflow", 1)]
    assert rows(db, "SELECT to_symbol, instructions FROM calls WHERE kind = 'call'") == [("recurse", None), ("leaf", 1)]


def test_after_damage_decoding_goes_on_at_the_next_sync_point(db, user):
    packets = call_and_return(user).pge(user["recurse"]).tnt("NNN").raw(b"\x02\xff").pge(user["choice"]).tnt("T")
    found = decode(db, user, call_and_return(user, packets.raw(b"\x02\x82")))
    assert found == CALL_AND_RETURN * 2
    assert trace_problems(db) == [("damaged trace", 1)]


@pytest.mark.parametrize("first, wrong", [("choice", lambda packets, user: packets.tip(user["leaf"])),
                                          ("leaf", lambda packets, user: packets.tnt("N")),
                                          ("choice", lambda packets, user: packets.pgd()),
                                          ("spin", lambda packets, user: packets.tnt("T"))])
def test_trace_that_contradicts_the_code(db, user, first, wrong):
    packets = wrong(Packets().start(user[first]), user).pge(user["call_leaf"]).tnt("T").stop(user["choice"])
    assert decode(db, user, packets) == CALL_AND_RETURN
    assert trace_problems(db) == [("trace contradicts code", 1)]


def test_packets_of_the_path_while_trace_is_off(db, user):
    packets = Packets().sync().tnt("TT").tip(user["call_leaf"]).tnt("T").stop(user["choice"])
    assert decode(db, user, packets) == CALL_AND_RETURN
    assert trace_problems(db) == [("trace contradicts code", 1)]


def test_bytes_without_a_sync_point(db, user):
    assert decode(db, user, Packets().tnt("T").tip(user["call_leaf"]).tnt("T")) == []
    assert trace_problems(db) == [("trace without sync point", 1)]


def test_a_ring_that_ran_full(db, user):
    recording, thread = start(user)
    recording.trace(thread, bytes(Packets().start(user["recurse"]).tnt("NT").tip(user["spin"]))[:-1], AUX_TRUNCATED)
    recording.trace(thread, Packets().time(START).mode().pge(user["call_leaf"], pt.FULL).tnt("T").stop(user["choice"]),
                    AUX_TRUNCATED)
    recording.trace(thread, call_and_return(user, Packets().tnt("T").pge(user["choice"]).tnt("T")))
    recording.write("perf.data")
    assert path(db)[2:] == [("recurse", "tr end jcc", "unwind"), *CALL_AND_RETURN * 2]
    assert trace_problems(db) == [("trace buffer full", 2)]


def test_a_buffer_that_is_missing(db, user):
    recording, thread = start(user)
    recording.trace(thread, Packets().start(user["recurse"]).tnt("NT"))
    recording.announce(thread, 100)
    recording.trace(thread, call_and_return(user, Packets().tnt("T")))
    recording.write("perf.data")
    assert path(db)[2:] == [("recurse", "tr end jcc", "unwind"), *CALL_AND_RETURN]
    assert trace_problems(db) == [("missing trace", 100)]


@pytest.mark.parametrize("first_end, second_start, count", [(237, 0, 8), (237, 90, 8), (237, 237, 8), (147, 200, 6)])
def test_snapshots_that_overlap_meet_or_lie_apart(db, user, first_end, second_start, count):
    packets = Packets()
    for number in range(8):
        call_and_return(user, packets, START + number)
        assert len(packets.data) == 49 * (number + 1)
    recording, thread = start(user, Setup(snapshots=True))
    recording.copy(0, bytes(packets)[:first_end], 0, thread.pid)
    recording.copy(0, bytes(packets)[second_start:], second_start, thread.pid)
    recording.write("perf.data")
    assert path(db) == CALL_AND_RETURN * count


@pytest.mark.parametrize("first, last, expected", [
    ("call_leaf", "chosen", ("call_leaf", "tr end call", "leaf")),
    ("choice", "chosen", ("choice", "tr end jcc", "chosen"))])
def test_a_filter_tells_which_branch_left_it(db, user, first, last, expected):
    """Erratum SKL014 leaves the target out."""
    segment = next(segment for segment in user.segments if segment.flags & 1)
    offset = user[first] - segment.address + segment.offset
    setup = Setup(filters=f"stop 0x10/0x10,filter {offset:#x}/{user[last] - user[first]:#x}@{user.path}")
    assert decode(db, user, Packets().start(user[first]).pgd(), setup)[1:] == [expected]
    assert decode(db, user, Packets().start(user[first]).pgd(user[expected[2]]))[1:] == [expected]


def test_the_counter_has_more_bits_than_its_packet(db, user):
    recording, thread = start(user)
    late = 2**56 // pt.TICKS_PER_NANOSECOND
    packets = call_and_return(user, call_and_return(user, time=late - 5), late + 5)
    recording.trace(thread, packets, time=late + 1000)
    recording.write("perf.data")
    assert rows(db, "SELECT time - ? FROM branches WHERE trace_begin", late) == [-5, 5]


def test_the_crystal_goes_round(db, user):
    periods = START * pt.TICKS_PER_NANOSECOND // pt.TICKS_PER_MTC
    packets = Packets().start(user["chosen"], START + 7)
    for passed in 1, 200, 300, 556:
        packets.add("mtc", "B", (periods + passed) % 256).tip(user["chosen"])
    decode(db, user, packets)
    assert rows(db, "SELECT time - ? FROM branches", START) == [7, 200, 40000, 60000, 111200]


def test_code_that_was_mapped_after_the_last_time_in_the_trace(db, user):
    recording = PtRecording()
    thread = recording.process("user")
    thread.load(user.path, time=START + 500)
    packets = Packets().start(user["call_leaf"], START).tnt("T").time(START + 9).stop(user["choice"])
    recording.trace(thread, packets)
    recording.write("perf.data")
    assert rows(db, "SELECT symbol FROM samples") == ["call_leaf", "leaf", "after_call"]


@pytest.mark.parametrize("setup", [Setup(), Setup(0), Setup(per_thread=True)], ids=["timed", "untimed", "per thread"])
def test_a_buffer_that_is_copied_after_its_process_has_ended(db, user, setup):
    recording, thread = start(user, setup)
    thread.exit(time=START + 9)
    recording.copy(recording.queue_of(thread), bytes(call_and_return(user, time=START)), 0, thread.pid)
    recording.write("perf.data")
    assert path(db) == CALL_AND_RETURN
    assert rows(db, "SELECT DISTINCT pid, tid, comm FROM branches") == [(100, 100, "user")]


@pytest.mark.parametrize("loses_trace", [False, True])
def test_a_call_is_given_up_if_its_thread_may_have_run_where_trace_was_lost(db, user, loses_trace):
    recording, thread = start(user, Setup(whole_cpus=True))
    other = thread.spawn(101)
    other.cpu = 1
    recording.trace(other, Packets().sync(time=recording.tick()), AUX_TRUNCATED * loses_trace)
    for cpu, first, last in (0, "call_leaf", "leaf"), (1, None, None), (0, "leaf", "choice"):
        thread.cpu = cpu
        recording.switch(thread, is_out=False)
        if first:
            packets = Packets().start(user[first], recording.tick())
            recording.trace(thread, (packets.tip(user["after_call"]) if first == "leaf" else packets).stop(user[last]))
        recording.switch(thread, is_out=True)
    recording.write("perf.data")
    assert rows(db, "SELECT instructions FROM calls WHERE kind = 'call'") == [None if loses_trace else 1]


def test_a_trace_of_the_kernel_too(db, user, kernel, tmp_path):
    recording, thread = start(user)
    packets = Packets().start(user["copy"]).fup(user["repeated"]).tip(kernel["interrupt"]).tip(user["repeated"])
    recording.trace(thread, packets.tip(kernel["system_call"]).tip(user["after_syscall"]))
    assert decode_with_kcore(db, tmp_path, recording, kernel)[1:] == [
        ("repeated", "hw int", "interrupt"), ("interrupt", "iret", "repeated"),
        ("enter_kernel", "syscall", "system_call"), ("leave_kernel", "tr end sysret", "after_syscall")]
    assert rows(db, "SELECT mode FROM samples") == ["user", "kernel", "user", "user", "kernel", "kernel"]
    assert rows(db, "SELECT kind, instructions FROM calls") == [("hw int", 1), ("syscall", 2)]


@pytest.mark.parametrize("time_passes", [True, False])
def test_the_thread_changes_where_the_kernel_switches(db, user, kernel, tmp_path, time_passes):
    recording, thread = start(user, Setup(whole_cpus=True))
    other = thread.spawn(101)
    thread.itrace_start()
    thread.switch(True, other, time=START + 100)
    packets = Packets().start(user["enter_kernel"], START).tip(kernel["schedule"])
    if time_passes:
        packets.time(START + 200)
    recording.trace(thread, packets.tnt("N").tnt("NN").tip(user["after_int"]).stop(user["transaction"]))
    decode_with_kcore(db, tmp_path, recording, kernel)
    assert rows(db, "SELECT symbol, tid FROM samples") == [
        ("enter_kernel", 100), *[("schedule", 100)] * 3, ("__switch_to", 101), ("switched", 101), ("after_int", 101)]


def test_a_switch_that_the_time_has_not_reached_comes_with_the_time(db, user, kernel, tmp_path):
    """A trace that starts in the kernel may start between a switch's record and the switch."""
    recording, thread = start(user, Setup(whole_cpus=True))
    thread.itrace_start()
    thread.switch(True, thread.spawn(101), time=START + 100)
    recording.trace(thread, Packets().start(kernel["schedule"], START).tnt("NN").time(START + 200).tnt("N").pgd())
    decode_with_kcore(db, tmp_path, recording, kernel)
    assert rows(db, "SELECT tid FROM samples WHERE symbol IN ('schedule', 'switched')") == [100, 100, 100, 101]


def test_code_that_the_kernel_changes_while_it_is_traced(db, user, kernel, tmp_path):
    recording, thread = start(user)
    poke = struct.pack("<QHH", kernel["key_site"], 2, 2) + b"\x66\x90\xeb\x01"
    recording.kernel.record(TEXT_POKE, poke, time=START + 50)
    packets = Packets().start(kernel["static_key"], START).pgd().start(kernel["static_key"], START + 100).pgd()
    recording.trace(thread, packets)
    decode_with_kcore(db, tmp_path, recording, kernel)
    assert rows(db, "SELECT symbol FROM samples") == ["static_key", "key_site", "key_off", "key_on",
                                                      "static_key", "key_site", "key_on"]


def test_a_guest_is_left_out(db, user, kernel, tmp_path):
    recording, thread = start(user)
    packets = Packets().start(kernel["enter_guest"]).paging(is_guest=True).tip(kernel["choice"]).tnt("T")
    recording.trace(thread, packets.fup(kernel["chosen"]).paging().tip(kernel["system_call"]).pgd())
    assert decode_with_kcore(db, tmp_path, recording, kernel) == [
        (None, "tr strt", "enter_guest"), ("enter_guest", "tr end vmentry", None),
        (None, "tr strt", "system_call"), ("leave_kernel", "tr end sysret", None)]
    assert trace_problems(db) == [("trace of a guest", 1)]


def test_interrupts_and_starts_are_rows_even_without_code(db, user):
    packets = Packets().start(0x1000).tnt("TT").fup(0x2000).tip(user["call_leaf"]).tnt("T").stop(user["choice"])
    decode(db, user, packets)
    assert rows(db, "SELECT from_ip, flags, to_ip FROM branches LIMIT 4") == [
        (None, "tr strt", 0x1000), (0x1000, "tr end", None), (None, "tr strt", 0x2000),
        (0x2000, "hw int", user["call_leaf"])]
    assert trace_problems(db) == [("trace without code", 1)]


def test_a_trace_without_tnt_is_not_followed(db, user):
    assert decode(db, user, Packets().start(user["choice"]).tip(user["leaf"]).pgd(), Setup(pt.NO_TNT)) == []
    assert trace_problems(db) == [("unsupported trace", 1)]


def test_trace_inside_samples_is_a_problem(db, user):
    recording, _ = start(user)
    recording.event("cycles", recording.events[0].fields | Field.AUX)
    recording.write("perf.data")
    assert rows(db, "SELECT subject FROM problems WHERE kind = 'undecoded trace'") == ["cycles"]


def test_written_values(db, user):
    packets = Packets().start(user["write_values"], START).ptwrite(0xabcd, 4).time(START + 9)
    decode(db, user, packets.ptwrite(2**64 - 2, ip=user["second_write"]).stop(user["after_writes"]))
    assert rows(db, "SELECT value, size, symbol, time - ?, tid FROM ptwrites", START) == \
        [(0xabcd, 4, "write_values", 0, 100), (-2, 8, "second_write", 9, 100)]
    assert one(db, "SELECT count(*) FROM ptwrites w JOIN samples s ON s.id = w.sample_id AND s.ip = w.ip") == 2
    assert trace_problems(db) == []
    open_recording(db, "perf.data", time=f"{START / 1e9 + 1e-9:.9f},")
    assert rows(db, "SELECT value FROM ptwrites") == [-2]


def test_written_values_without_branches(db, user):
    packets = Packets().sync(time=START).ptwrite(1).ptwrite(2, ip=user["second_write"])
    assert decode(db, user, packets, Setup(pt.PASS_THROUGH | pt.PTW | pt.TSC)) == []
    assert rows(db, "SELECT value, symbol, time FROM ptwrites") == [(1, None, START), (2, "second_write", START)]


def test_a_value_that_branches_spell_out(db, user):
    pattern = f"{0x123456789abcdef0:064b}".replace("1", "T").replace("0", "N")
    resumes_at = user["spelled"] - 4 * 24
    packets = Packets().start(user["spell"]).tnt(pattern[:40]).stop(resumes_at).pge(resumes_at).tnt(pattern[40:])
    decode(db, user, packets.stop(user["spelled"]))
    assert rows(db, "SELECT value, size, ip FROM ptwrites") == [(0x123456789abcdef0, 8, user["spell"])]
