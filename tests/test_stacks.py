"""Call stacks, from each of their sources."""
import re
import struct

import pytest

from support.database import one, open_recording, rows
from support.events import BRANCH_CALL_STACK, CONTEXT_DEFERRED, CONTEXT_KERNEL, CONTEXT_USER
from support.recording import BASIC, Elf, Field, Recording
from support.tools import build, run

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
    def __init__(self, folder, machine="x86_64", fields=0, **attributes):
        self.recording = Recording(machine)
        self.event = self.recording.event("cycles", BASIC | Field.CALLCHAIN | fields, **attributes)
        self.thread = self.recording.process("prog")
        self.elf = self.thread.load(build(folder / "prog", SOURCE, compiler=TARGETS[machine]))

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


SELF_SAMPLER = r"""#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
static char *top;
// Writes the interrupted registers in perf's order, then the stack.
#if defined __x86_64__
__attribute__((force_align_arg_pointer))
#endif
static void dump(int signal, siginfo_t *info, void *context) {
    mcontext_t *m = &((ucontext_t *)context)->uc_mcontext;
    unsigned long r[40] = {0}, sp;
#if defined __x86_64__
    r[1] = m->gregs[REG_RBX], r[6] = m->gregs[REG_RBP], sp = r[7] = m->gregs[REG_RSP], r[8] = m->gregs[REG_RIP];
#elif defined __aarch64__
    memcpy(r, m->regs, 31 * 8), sp = r[31] = m->sp, r[32] = m->pc;
#else
    memcpy(r, m->gp_regs, sizeof r), sp = r[1];
#endif
    _exit(write(1, r, sizeof r) < 0 || write(1, (char *)sp, top - (char *)sp) < 0);
}
int *volatile nowhere;
__attribute__((noipa)) int leaf(char *bytes) { return *nowhere + *bytes; }
__attribute__((noipa)) int variable_frame(int n) { char bytes[n]; memset(bytes, n, n); return leaf(bytes) + 1; }
__attribute__((noipa)) int recurse(int n) { return n ? recurse(n - 1) ^ n : variable_frame(100) + 1; }
int main(int count, char **arguments) {
    top = (char *)arguments;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = dump, .sa_flags = SA_SIGINFO}, 0);
    return recurse(2) + 1;
}
"""


@pytest.mark.parametrize("machine", TARGETS)
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"])
def test_unwinding_a_real_stack(db, tmp_path, machine, flags):
    program = build(tmp_path / "prog", SELF_SAMPLER, "-static", *flags.split(), compiler=TARGETS[machine])
    run("sh", "-c", f"qemu-{machine} {program} >dump", cwd=tmp_path)
    dump = (tmp_path / "dump").read_bytes()
    recording = Recording(machine)
    event = recording.event("cycles", BASIC | Field.CALLCHAIN | Field.REGS_USER | Field.STACK_USER,
                            user_registers=2**40 - 1)
    thread = recording.process("prog")
    thread.load(program)
    registers = dict(enumerate(struct.unpack_from(recording.pack.order + "40Q", dump)))
    thread.sample(event, registers[8 if machine == "x86_64" else 32], registers=registers, stack=dump[320:])
    open_recording(db, recording.write("perf.data"))
    assert re.fullmatch(r"(_start;)?(__libc_start\w+;)+main;(recurse;){3}variable_frame;leaf",
                        one(db, "SELECT folded FROM stack_counts"))


def test_the_deepest_chain_that_a_record_holds(db, tmp_path):
    p = Process(tmp_path)
    p.sample(CONTEXT_USER, p.elf["leaf"], *[p.after_call_in("middle")] * 8000)
    assert p.folded(db) == ["middle;" * 8000 + "leaf"]
