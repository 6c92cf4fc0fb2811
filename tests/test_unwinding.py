"""Stacks from the copies that `perf record --call-graph dwarf` makes."""
import re
import struct

import pytest

from support.database import one, open_recording, rows
from support.recording import BASIC, Elf, Field, Recording
from support.tools import build, run

TARGETS = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc", "ppc64le": "powerpc64le-linux-gnu-gcc",
           "ppc64": "powerpc64-linux-gnu-gcc"}
FIELDS = BASIC | Field.CALLCHAIN | Field.REGS_USER | Field.STACK_USER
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
int variable_frame(int);
__attribute__((noipa)) int recurse(int n) { return n ? recurse(n - 1) ^ n : variable_frame(100) + 1; }
int main(int count, char **arguments) {
    top = (char *)arguments;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = dump, .sa_flags = SA_SIGINFO}, 0);
    return recurse(2) + 1;
}
"""
INNER = """extern int *volatile nowhere;
int leaf(char *bytes);
#ifdef LEAF
int leaf(char *bytes) { return *nowhere + *bytes; }
#else
int variable_frame(int n) { char bytes[n]; __builtin_memset(bytes, n, n); return leaf(bytes) + 1; }
#endif
"""
NO_TABLES = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables"
WHOLE = r"(_start;)?(__libc_start\w+;)+main;(recurse;){3}variable_frame;leaf"


def unwind(db, folder, machine, outer_flags, middle_flags, leaf_flags, copied=None):
    """Runs the program until it faults in `leaf`, and gives the stack and its flaw."""
    compiler = TARGETS[machine]
    middle = build(folder / "middle.o", INNER, "-c", *middle_flags.split(), compiler=compiler)
    leaf = build(folder / "leaf.o", INNER, "-c", "-DLEAF", *leaf_flags.split(), compiler=compiler)
    program = build(folder / "prog", SELF_SAMPLER, middle, leaf, "-static", *outer_flags.split(), compiler=compiler)
    run("sh", "-c", f"qemu-{machine} {program} >dump", cwd=folder)
    dump = (folder / "dump").read_bytes()
    recording = Recording(machine)
    event = recording.event("cycles", FIELDS, user_registers=2**40 - 1)
    thread = recording.process("prog")
    thread.load(program)
    registers = dict(enumerate(struct.unpack_from(recording.pack.order + "40Q", dump)))
    thread.sample(event, registers[8 if machine == "x86_64" else 32], registers=registers, stack=dump[320:][:copied])
    open_recording(db, recording.write("perf.data"))
    return one(db, "SELECT folded, flaw FROM stack_counts")


@pytest.mark.parametrize("machine", TARGETS)
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"])
def test_by_tables(db, tmp_path, machine, flags):
    folded, flaw = unwind(db, tmp_path, machine, flags, flags, flags)
    assert re.fullmatch(WHOLE, folded) and flaw is None


@pytest.mark.parametrize("machine", TARGETS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bare", ["leaf", "middle", "leaf middle", "leaf middle outer"])
def test_by_frame_pointers_where_there_is_no_table(db, tmp_path, machine, level, bare):
    """The leaf keeps its return address in the link register, if there is one, with a frame or without."""
    flags = [f"{level} {NO_TABLES} -fno-omit-frame-pointer" if part in bare else "-O2"
             for part in ("outer", "middle", "leaf")]
    if level == "-O2":
        flags[2] += " -fomit-frame-pointer"
    folded, flaw = unwind(db, tmp_path, machine, *flags)
    assert re.fullmatch(WHOLE, folded) and flaw is None


def test_with_neither_the_stack_is_broken(db, tmp_path):
    folded, flaw = unwind(db, tmp_path, "x86_64", f"-O2 {NO_TABLES}", "-O2", "-O2")
    assert (folded, flaw) == ("recurse;variable_frame;leaf", "broken")
    assert one(db, "SELECT subject FROM problems WHERE kind = 'broken stacks'") == str(tmp_path / "prog")


@pytest.mark.parametrize("machine", TARGETS)
@pytest.mark.parametrize("flags", ["-O2", f"-O2 {NO_TABLES} -fno-omit-frame-pointer"])
def test_a_stack_that_is_deeper_than_its_copy_is_cut(db, tmp_path, machine, flags):
    assert unwind(db, tmp_path, machine, flags, flags, "-O2", copied=96) == ("variable_frame;leaf", "cut")
    assert "dwarf,65528" in one(db, "SELECT advice FROM problems WHERE kind = 'cut stacks'")


# For each machine: a function whose return address is 40 bytes above its stack pointer once it has begun, then perf's
# numbers for the stack pointer and the ip.
COMPILED = {
    "x86_64": ("nop; .cfi_def_cfa_offset 48; .skip 18", 7, 8),
    "aarch64": ("nop; .cfi_def_cfa_offset 48; .cfi_offset 30, -8; .skip 16", 31, 32),
    "ppc64": ("nop; .cfi_def_cfa_offset 24; .cfi_offset 65, 16; .skip 16", 1, 32)}


def unwind_table(folder, machine):
    """The size of the code, and its table as a compiler lays that out."""
    (folder / "layout").write_text("SECTIONS { .text 0x1000 : { *(.text) } .eh_frame ALIGN(8) : { *(.eh_frame) } }")
    source = f".cfi_startproc; start: {COMPILED[machine][0]}; end: .cfi_endproc\n"
    code = build(folder / "code", source, "-g0", "-nostdlib", "-static", "-Wl,-T,layout,-e,0,--build-id=none",
                 compiler=TARGETS[machine], language="s")
    run("objcopy", "-O", "binary", "-j", ".eh_frame", code, folder / "table")
    return Elf(code).address("end") - 0x1000, (folder / "table").read_bytes()


@pytest.mark.parametrize("machine", COMPILED)
def test_by_the_tables_of_a_jitdump(db, tmp_path, machine):
    recording = Recording(machine)
    order = recording.pack.order

    def entry(kind, body):
        return struct.pack(order + "IIQ", kind, 16 + len(body), 1) + body

    def load(address, name):
        return entry(0, struct.pack(order + "II4Q", 100, 100, address, address, size, address) + name + bytes(1 + size))

    size, table = unwind_table(tmp_path, machine)
    unwinding = entry(4, struct.pack(order + "3Q", len(table) + 20, 20, 0) + table + bytes(20))
    inner, outer, bare = 0x7f001000, 0x7f002000, 0x7f003000
    (tmp_path / "jit-100.dump").write_bytes(
        struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 0, 0, 100, 0, 0)
        + unwinding + load(inner, b"inner") + unwinding + load(outer, b"outer") + load(bare, b"bare"))
    event = recording.event("cycles", FIELDS, user_registers=2**40 - 1)
    thread = recording.process("runtime")
    thread.mmap(0x7f000000, 0x100000, "//anon")
    thread.mmap(0x6000_0000, 4096, "/srv/jit-100.dump")
    _, stack_pointer, ip = COMPILED[machine]
    frame_size = 24 if machine == "ppc64" else 48
    stack = bytearray(400)
    for depth, address in enumerate([outer + 8, bare + 8, inner + 8]):
        struct.pack_into(order + "Q", stack, frame_size * depth + 40, address)
    thread.sample(event, inner + 8, registers={stack_pointer: 0x9000, ip: inner + 8}, stack=bytes(stack))
    open_recording(db, recording.write("perf.data"), binaries=".")
    assert rows(db, "SELECT folded FROM stack_counts") == ["bare;outer;inner"]
