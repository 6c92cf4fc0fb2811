"""Call stacks from the chains that the kernel records: their frames, their junk, and why they end."""
import re
from pathlib import Path

import pytest

from support.database import BUILD, connect, one, open_recording, rows
from support.events import BRANCH_CALL_STACK, CONTEXT_DEFERRED, CONTEXT_KERNEL, CONTEXT_USER
from support.recording import BASIC, Elf, Field, Recording
from support.tools import build, run
from test_hosting import host

SOURCE = """volatile int sink;
__attribute__((noinline)) void leaf(void) { sink++; }
__attribute__((noinline)) void middle(void) {
    leaf();
    sink++; }
__attribute__((noinline, noreturn)) void stop(void) { for (;;) middle(); }
__attribute__((noinline)) void last(void) { stop(); }
int main(void) { last(); }
"""
TARGETS = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc", "ppc64le": "powerpc64le-linux-gnu-gcc",
           "ppc64": "powerpc64-linux-gnu-gcc"}


class Process:
    def __init__(self, folder, machine="x86_64", fields=0, flags=(), **attributes):
        self.recording = Recording(machine)
        self.event = self.recording.event("cycles", BASIC | Field.CALLCHAIN | fields, **attributes)
        self.thread = self.recording.process("prog")
        self.elf = self.thread.load(build(folder / "prog", SOURCE, *flags, compiler=TARGETS[machine]))

    def after_call_in(self, function):
        start = self.elf.address(function)
        listing = run("objdump", "-d", f"--start-address={start}", f"--stop-address={start + self.elf.size(function)}",
                      self.elf.path)
        address, name = re.search(r"^ *(\w+):.*\t(call|bl)\s", listing, re.M).groups()
        return self.elf.bias + int(address, 16) + (5 if name == "call" else 4)

    def sample(self, *callchain, **values):
        self.thread.sample(self.event, callchain[1], callchain=callchain, **values)

    def folded(self, db):
        self.recording.write("perf.data")
        return rows(db, "SELECT folded FROM samples CROSS JOIN stack_counts USING (stack_id)")


def test_a_callers_name_and_line_are_those_of_its_call(db, tmp_path):
    p = Process(tmp_path)
    returns = [p.after_call_in(function) for function in ("middle", "stop", "last")]
    assert returns[-1] == p.elf["main"]
    p.sample(CONTEXT_USER, p.elf["leaf"], *returns)
    assert p.folded(db) == ["last;stop;middle;leaf"]
    assert rows(db, "SELECT depth, ip, source_line FROM frames") == list(
        zip(range(4), [p.elf["leaf"], *returns], [2, 4, 6, 7]))
    assert rows(db, """SELECT mnemonic FROM frames f JOIN instructions i
                       ON i.binary_id = f.binary_id AND i.address = call_address WHERE depth""") == ["call"] * 3


def test_recursion_counts_once(db, tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_USER, p.elf["leaf"], *[p.after_call_in("middle")] * 3, period=3)
    p.sample(CONTEXT_USER, p.elf["middle"], p.after_call_in("stop"))
    p.folded(db)
    assert rows(db, "SELECT symbol, percent, period, self_period FROM report_children") == [
        ("middle", 100, 4, 1), ("leaf", 75, 3, 3), ("stop", 25, 1, 0)]
    assert rows(db, "SELECT caller, callee, callee_percent FROM report_callers") == [
        ("middle", "middle", 75), ("stop", "middle", 25), ("middle", "leaf", 100)]


def test_a_deferred_user_chain(db, tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_KERNEL, 0xffffffff81000000, CONTEXT_DEFERRED, 77)
    p.sample(CONTEXT_KERNEL, 0xffffffff81000000, CONTEXT_DEFERRED, 78)
    p.thread.deferred_callchain(77, [p.elf["leaf"], p.after_call_in("middle")])
    assert p.folded(db) == ["middle;leaf;[kernel.kallsyms]", "[kernel.kallsyms]"]


@pytest.mark.parametrize("chain", [[], [CONTEXT_USER], [CONTEXT_USER, 0]])
def test_a_chain_with_no_address_stands_for_the_sampled_one(db, tmp_path, chain):
    p = Process(tmp_path)
    p.thread.sample(p.event, p.elf["leaf"], callchain=chain)
    assert p.folded(db) == ["leaf"]


def test_lbr_call_stack(db, tmp_path):
    p = Process(tmp_path, fields=Field.BRANCH_STACK, branch_type=BRANCH_CALL_STACK)
    p.sample(CONTEXT_USER, p.elf["leaf"] + 1, 0xbad, branches=[
        (p.after_call_in("middle") - 5, p.elf["leaf"]), (p.after_call_in("stop") - 5, p.elf["middle"])])
    assert p.folded(db) == ["stop;middle;leaf"]


@pytest.mark.parametrize("machine", ["ppc64le", "ppc64"])
def test_powerpc_link_register(db, tmp_path, machine):
    p = Process(tmp_path, machine)
    middle, stop = p.after_call_in("middle"), p.after_call_in("stop")
    p.sample(CONTEXT_USER, p.elf["leaf"] + 8, middle, stop)
    p.sample(CONTEXT_USER, middle + 4, middle, stop)
    p.sample(CONTEXT_USER, middle - 4, stop, stop)
    assert p.folded(db) == ["stop;middle;leaf", "stop;middle", "stop;middle"]


@pytest.mark.parametrize("frame_information", [[], ["-g0", "-fno-asynchronous-unwind-tables"]])
def test_a_zero_in_a_powerpc_kernels_chain_stands_for_a_stale_entry(db, tmp_path, frame_information):
    """The kernel writes 0 for a link register that is not its code, and for a saved one that equals the register."""
    p = Process(tmp_path, "ppc64le")
    p.elf = Elf(build(tmp_path / "vmlinux", 'asm(".globl _text; _text: nop");' + SOURCE, "-static", "-nostdlib",
                      "-Wl,-e,main,--build-id,-Ttext-segment=0xc000000000000000", *frame_information,
                      compiler=TARGETS["ppc64le"]))
    p.recording.map_kernel(p.elf["_text"], 0x10000, p.elf.build_id)
    middle, stop, last = (p.after_call_in(function) for function in ("middle", "stop", "last"))
    p.sample(CONTEXT_KERNEL, middle - 4, stop, 0, last)
    p.sample(CONTEXT_KERNEL, middle + 4, 0, stop, last)
    p.sample(CONTEXT_KERNEL, middle + 4, middle, stop, last)
    p.sample(CONTEXT_KERNEL, p.elf["leaf"], middle, stop, CONTEXT_KERNEL, middle + 4, 0, stop, last)  # an interrupt
    open_recording(db, p.recording.write("perf.data"), vmlinux=p.elf.path)
    assert p.folded(db) == ["last;stop;middle"] * 3 + ["last;stop;middle;stop;middle;leaf"]


def test_a_zero_in_a_powerpc_programs_chain_keeps_its_place(db, tmp_path):
    p = Process(tmp_path, "ppc64le")
    middle, stop, last = (p.after_call_in(function) for function in ("middle", "stop", "last"))
    p.sample(CONTEXT_USER, middle + 4, 0, stop, last)
    p.sample(CONTEXT_USER, middle + 4, middle, 0)
    assert p.folded(db) == ["last;stop;middle", "middle"]


def test_arm64_link_register(db, tmp_path):
    p = Process(tmp_path, "aarch64", Field.REGS_USER, user_registers=1 << 30)
    middle, stop = p.after_call_in("middle"), p.after_call_in("stop")
    p.sample(CONTEXT_USER, p.elf["leaf"], stop, registers={30: middle | 0x2a << 48})
    p.sample(CONTEXT_USER, middle + 4, stop, registers={30: middle})
    assert p.folded(db) == ["stop;middle;leaf", "stop;middle"]


def test_the_deepest_chain_that_a_record_holds(db, tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_USER, p.elf["leaf"], *[p.after_call_in("middle")] * 8000)
    assert p.folded(db) == ["middle;" * 8000 + "leaf"]


HEAP, JIT_CODE, UNMAPPED = 0x7f00_0000_0000, 0x7e00_0000_0000, 0x7d00_0000_0000


def stack_problems(db):
    return rows(db, "SELECT kind, subject, count FROM problems WHERE kind LIKE '% stacks' ORDER BY 1, 2")


def test_junk_at_the_end_of_a_chain_is_dropped(db, tmp_path):
    p = Process(tmp_path)
    p.thread.mmap(HEAP, 4096, "//anon", protection="rw-")
    start = CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle")
    junk = [[UNMAPPED + 8 * i for i in range(125)], [7], [HEAP], [p.elf["sink"]], [2**64 - 1, 9],
            [CONTEXT_KERNEL, 0xffffffff81000000], [UNMAPPED, p.elf["middle"], 3, p.elf["leaf"] + 1],
            [p.elf["stop"]], [p.elf["middle"], 7]]
    for addresses in junk:
        p.sample(*start, *addresses)
    assert p.folded(db) == ["middle;leaf"] * len(junk)
    assert rows(db, "SELECT samples, flaw FROM stack_counts") == [(len(junk), "broken")]
    assert stack_problems(db) == [("broken stacks", str(p.elf.path), len(junk))]
    assert "--call-graph dwarf" in one(db, "SELECT advice FROM problems WHERE kind = 'broken stacks'")


def test_calls_are_found_anywhere_in_a_large_program(db, tmp_path):
    """Only the code near them is read. After an unmapped address, a frame is kept only if it follows a call."""
    calls = "".join(f".fill 20011, 1, 0x90; call main; .globl after{i}; after{i}:" for i in range(12))
    program = build(tmp_path / "large", f'int main(void) {{ asm volatile("{calls}"); }}')
    recording = Recording()
    event, thread = recording.event(fields=BASIC | Field.CALLCHAIN), recording.process("large")
    elf = thread.load(program)
    for i in range(12):
        thread.sample(event, elf["main"], callchain=[CONTEXT_USER, elf["main"], UNMAPPED, elf[f"after{i}"], 7])
    recording.write("perf.data")
    assert rows(db, "SELECT ip FROM frames WHERE depth = 2 ORDER BY ip") == [elf[f"after{i}"] for i in range(12)]


def test_frames_that_only_lack_a_name_are_kept(db, tmp_path):
    p = Process(tmp_path)
    leaf, middle = p.elf["leaf"], p.after_call_in("middle")
    p.thread.mmap(JIT_CODE, 4096, "//anon")
    p.thread.mmap(HEAP, 4096, "/gone/libgone.so")
    p.sample(CONTEXT_USER, leaf, JIT_CODE + 5, JIT_CODE + 50, 7)
    p.sample(CONTEXT_USER, leaf, HEAP + 5, 7)
    p.sample(CONTEXT_USER, leaf, UNMAPPED, UNMAPPED + 9, middle, 7)  # code whose mapping was not recorded
    p.sample(CONTEXT_USER, UNMAPPED, UNMAPPED + 9)
    p.thread.mmap(JIT_CODE, 4096, "//anon", protection="rw-")  # while the compiler patches it
    p.sample(CONTEXT_USER, leaf, JIT_CODE + 5)
    assert p.folded(db) == ["[JIT] tid 100;[JIT] tid 100;leaf", "[libgone.so];leaf", "middle;[unknown];[unknown];leaf",
                            "[unknown];[unknown]", "[JIT] tid 100;leaf"]


@pytest.mark.parametrize("flag, has_lost_records, kept", [
    ("-fno-omit-frame-pointer", False, 1), ("-fno-omit-frame-pointer", True, 2), ("-fomit-frame-pointer", True, 0)])
def test_a_frame_pointer_vouches_for_an_unmapped_caller(db, tmp_path, flag, has_lost_records, kept):
    p = Process(tmp_path, flags=["-O0", flag])
    if has_lost_records:
        p.thread.lost(3)
    p.sample(CONTEXT_USER, p.after_call_in("middle"), UNMAPPED, UNMAPPED + 9)
    assert p.folded(db) == ["[unknown];" * kept + "middle"]


@pytest.mark.parametrize("machine, flag, flaw", [
    ("x86_64", "-fomit-frame-pointer", "broken"), ("x86_64", "-fno-omit-frame-pointer", None),
    ("aarch64", "-fomit-frame-pointer", "broken"), ("aarch64", "-fno-omit-frame-pointer", None),
    ("ppc64le", "-O0", None)])
def test_a_chain_that_just_stops_is_broken_only_without_frame_pointers(db, tmp_path, machine, flag, flaw):
    p = Process(tmp_path, machine, flags=["-O0", flag])
    p.sample(CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle"))
    p.sample(CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle"), p.after_call_in("main"), 1)
    p.folded(db)
    assert rows(db, "SELECT flaw FROM stack_counts") == [flaw, None]


def test_a_chain_as_long_as_the_kernel_allows_is_cut(db, tmp_path):
    p = Process(tmp_path, flags=["-O0"])
    leaf, middle, main = p.elf["leaf"], p.after_call_in("middle"), p.after_call_in("main")
    p.sample(CONTEXT_USER, leaf, *[middle] * 126)
    p.sample(CONTEXT_KERNEL, 0xffffffff81000000, CONTEXT_USER, leaf, *[middle] * 125)
    p.sample(CONTEXT_USER, leaf, *[middle] * 125)
    p.sample(CONTEXT_USER, leaf, *[middle] * 125, main)
    p.folded(db)
    assert rows(db, "SELECT flaw FROM stack_counts") == ["cut", "cut", None, None]
    assert stack_problems(db) == [("cut stacks", "cycles", 2)]


def test_a_full_lbr_is_cut(db, tmp_path):
    p = Process(tmp_path, fields=Field.BRANCH_STACK, branch_type=BRANCH_CALL_STACK)
    for count in 32, 31:
        p.sample(CONTEXT_USER, p.elf["leaf"], branches=[(p.after_call_in("middle") - 5, p.elf["leaf"])] * count)
    p.folded(db)
    assert rows(db, "SELECT flaw FROM stack_counts") == ["cut", None]


def test_a_kernel_function_that_was_interrupted_at_its_start_keeps_its_name(db):
    text = 0xffffffff81000000
    names = ["_text", "asm_sysvec_call_function", "handler", "__pfx_victim", "victim", "_etext"]
    Path("kallsyms").write_text("".join(f"{text + 0x100 * i:x} T {name}\n" for i, name in enumerate(names)))
    recording = Recording()
    event = recording.event("cycles", BASIC | Field.CALLCHAIN)
    recording.map_kernel(text, 0x600)
    recording.process("prog").sample(event, text + 0x210,
                                     callchain=[CONTEXT_KERNEL, text + 0x210, text + 0x110, text + 0x400])
    open_recording(db, recording.write("perf.data"), kallsyms="kallsyms")
    assert one(db, "SELECT folded FROM stack_counts") == "victim;asm_sysvec_call_function;handler"


def test_a_stack_changes_only_with_the_code_that_it_is_in(db, tmp_path):
    p = Process(tmp_path)
    chain = CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle")
    for page in range(50):
        p.thread.mmap(JIT_CODE + page * 4096, 4096, "//anon")
        p.sample(*chain)
    p.thread.mmap(p.elf["leaf"] & -4096, 4096, "/gone/libgone.so")
    p.sample(*chain)
    assert p.folded(db) == ["middle;leaf"] * 50 + ["[libgone.so];[libgone.so]"]
    assert rows(db, "SELECT samples FROM stack_counts") == [50, 1]


def test_many_stacks_are_counted_alike_by_any_number_of_threads(tmp_path):
    p = Process(tmp_path)
    callers = [p.after_call_in("middle"), p.after_call_in("stop")]
    count = 2**16
    for number in range(count):
        p.sample(CONTEXT_USER, p.elf["leaf"], *[callers[number % 40000 >> bit & 1] for bit in range(16)])
    p.recording.write("perf.data")
    answers = []
    for threads in 1, 4:
        db = connect()
        open_recording(db, "perf.data", threads=threads)
        answers.append([rows(db, f"SELECT * FROM {table}")
                        for table in ("stack_counts", "frame_counts", "call_counts")])
        assert one(db, "SELECT count(*), sum(samples) FROM stack_counts") == (40000, count)
        assert dict(rows(db, "SELECT symbol, samples FROM frame_counts")) == {
            "leaf": count, "middle": count, "stop": count - 2}
    assert answers[0] == answers[1]


def test_filters_choose_the_stacks(db, tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle"), 7)
    p.thread = p.thread.spawn(101)
    p.sample(CONTEXT_USER, p.elf["last"], p.after_call_in("main"))
    open_recording(db, p.recording.write("perf.data"), tid=101)
    assert rows(db, "SELECT folded FROM stack_counts") == ["main;last"]
    for query in ("symbol FROM frames", "function FROM source_frames", "symbol FROM report_children"):
        assert sorted(rows(db, "SELECT " + query)) == ["last", "main"]
    assert rows(db, "SELECT caller, callee FROM report_callers") == [("main", "last")]
    assert rows(db, "SELECT function FROM report_own_lines") == ["last"]
    assert stack_problems(db) == []


def test_each_allocation_may_fail(tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_USER, p.elf["leaf"], p.after_call_in("middle"), UNMAPPED, p.elf["middle"])
    tables = "report_callers", "source_frames", "stack_counts", "own_line_counts"
    query = "".join(f"SELECT * FROM {table};" for table in tables)
    recording = p.recording.write(tmp_path / "perf.data")
    assert int(host("allocations", recording, query, BUILD / "tests/failing/dtprof.so")) > 30
