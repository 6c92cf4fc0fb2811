"""Inlined functions as frames, checked against addr2line."""
import re
from collections import Counter

import pytest

from support.database import one, open_recording, rows
from support.events import CONTEXT_USER
from support.recording import BASIC, Field, Recording
from support.tools import build, run

SOURCE = """volatile int sink;
#define INLINE inline __attribute__((always_inline))
__attribute__((noinline)) void leaf(void) { sink += 2; }
INLINE void both(void) { sink++; }
static INLINE void inner(void) {
    leaf();
    both(); }
static INLINE void middle(void) {
    inner();
    sink--; }
__attribute__((noinline)) void outer(void) {
    middle();
    both(); }
void (*volatile pointer)(void) = both;
#ifndef __cplusplus
extern void both(void);
#endif
int main(void) { outer(); pointer(); return sink; }
"""


class Program:
    """Has a sample at each instruction of `outer` and `both`, and one in `leaf`."""

    def __init__(self, folder, compiler="gcc", language="c"):
        recording = Recording()
        event = recording.event("cycles", BASIC | Field.CALLCHAIN)
        thread = recording.process("prog")
        self.elf = thread.load(build(folder / "prog", SOURCE, compiler=compiler, language=language))
        listing = run("objdump", "-dC", "--no-show-raw-insn", self.elf.path)
        code = {name: [(int(address, 16), text) for address, text in re.findall(r"^ *(\w+):\t(.*)", body, re.M)]
                for name, body in re.findall(r"<(\w+)(?:\(\))?>:\n(.*?)(?:\n\n|\Z)", listing, re.S)}

        def after_call(function):
            return next(after for (_, text), (after, _) in zip(code[function], code[function][1:]) if "call" in text)

        self.chains = [[address, after_call("main")] for name in ("outer", "both") for address, text in code[name]
                       if "nop" not in text]
        self.chains.append([code["leaf"][0][0], after_call("outer"), after_call("main")])
        for chain in self.chains:
            addresses = [self.elf.bias + address for address in chain]
            thread.sample(event, addresses[0], callchain=[CONTEXT_USER, *addresses])
        recording.write("perf.data")

    def frames(self, chain):
        """(function, line, is_inlined, frame's depth), the innermost first."""
        frames = []
        for depth, address in enumerate(chain):
            lines = run("llvm-addr2line", "-Cfie", self.elf.path, hex(address - bool(depth))).splitlines()
            for i in range(0, len(lines), 2):
                line = int(re.search(r":(\d+)", lines[i + 1])[1])
                frames.append((lines[i].removesuffix("()"), line, i + 2 < len(lines), depth))
        return frames


@pytest.mark.parametrize("compiler, language", [("gcc", "c"), ("clang", "c"), ("clang++", "cc")])
def test_each_stack_has_the_functions_that_addr2line_gives(db, tmp_path, compiler, language):
    program = Program(tmp_path, compiler, language)
    for stack_id, chain in zip(rows(db, "SELECT stack_id FROM samples"), program.chains, strict=True):
        frames = program.frames(chain)
        assert rows(db, """SELECT depth, function, source_line, is_inlined, frame_depth FROM source_frames
                           WHERE stack_id = ?""", stack_id) == [(i, *frame) for i, frame in enumerate(frames)]
        assert one(db, "SELECT folded FROM stack_counts WHERE stack_id = ?", stack_id) == ";".join(
            frame[0] for frame in reversed(frames))
        assert rows(db, "SELECT symbol FROM frames WHERE stack_id = ?", stack_id) == [
            frame[0] for frame in frames if not frame[2]]
    assert one(db, "SELECT folded FROM stack_counts WHERE folded LIKE '%leaf'") == "main;outer;middle;inner;leaf"


def test_reports_count_inlined_functions_and_mark_them(db, tmp_path):
    program = Program(tmp_path)
    stacks = [[frame[0] for frame in program.frames(chain)] for chain in program.chains]
    marks = {"middle": "yes", "inner": "yes", "both": "partly"}
    innermost = Counter(stack[0] for stack in stacks)
    assert sorted(rows(db, "SELECT symbol, samples, self_period, inlined FROM report_children")) == sorted(
        (name, count, innermost[name], marks.get(name)) for name, count in Counter(sum(stacks, [])).items())
    calls = Counter(call for stack in stacks for call in zip(stack[1:], stack))
    real_calls = {("main", "outer"), ("main", "both"), ("inner", "leaf")}
    assert sorted(rows(db, "SELECT caller, callee, samples, inlined FROM report_callers")) == sorted(
        (*call, count, None if call in real_calls else "yes") for call, count in calls.items())
    assert one(db, "SELECT sum(callee_percent) FROM report_callers WHERE callee = 'both'") == pytest.approx(100, 0.001)


def test_inline_0_leaves_them_out(db, tmp_path):
    Program(tmp_path)
    open_recording(db, "perf.data", inline=0)
    assert sorted(rows(db, "SELECT DISTINCT folded FROM stack_counts")) == [
        "main;both", "main;outer", "main;outer;leaf"]
    assert sorted(rows(db, "SELECT symbol, inlined FROM report_children")) == [
        ("both", None), ("leaf", None), ("main", None), ("outer", None)]
    assert rows(db, "SELECT stack_id, depth, function, source_line FROM source_frames") == rows(
        db, "SELECT stack_id, depth, symbol, source_line FROM frames")
