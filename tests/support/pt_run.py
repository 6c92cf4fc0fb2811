"""Runs an x86-64 program under qemu-user, and records the path of its user code as Intel PT."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .emulator import Emulation
from .intel_pt import PtRecording, Setup
from .pt_processor import Habits, Processor
from .recording import Thread
from .traced_run import FIRST_PID, Row, Slice, take_turns

PREFIXES = bytes([0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3, *range(0x40, 0x50)])
# How opcodes start, the kind, whether the trace must give the target, and the size.
BRANCHES = [*[(bytes([opcode]), "jcc", False, 2) for opcode in [*range(0x70, 0x80), *range(0xe0, 0xe4)]],
            *[(bytes([0x0f, opcode]), "jcc", False, 6) for opcode in range(0x80, 0x90)],
            (b"\xe8", "call", False, 5), (b"\xe9", "jmp", False, 5), (b"\xeb", "jmp", False, 2),
            (b"\xc3", "return", True, 1), (b"\xc2", "return", True, 3), (b"\x0f\x05", "syscall", True, 2)]
LOST_IN_OVERFLOW = 300  # instructions


class Transfer(NamedTuple):
    kind: str
    is_indirect: bool
    after: int


def _operand_size(code: bytes) -> int:
    """Of the ModRM byte that `code` starts with, and what it calls for."""
    form, base = code[0] >> 6, code[0] & 7
    has_index = form != 3 and base == 4
    has_no_base = form == 0 and (code[1] & 7 if has_index else base) == 5
    return 1 + has_index + (4 if has_no_base else [0, 1, 4, 0][form])


def read_transfer(code: bytes, ip: int) -> Transfer | None:
    opcode = code.lstrip(PREFIXES)
    start = ip + len(code) - len(opcode)
    if opcode[0] == 0xff and opcode[1] >> 3 & 7 in (2, 4):
        return Transfer("call" if opcode[1] >> 3 & 7 == 2 else "jmp", True, start + 1 + _operand_size(opcode[1:]))
    return next((Transfer(kind, is_indirect, start + size) for head, kind, is_indirect, size in BRANCHES
                 if opcode.startswith(head)), None)


@dataclass(frozen=True)
class Plan:
    """How a run is traced and collected."""
    setup: Setup = Setup()
    habits: Habits = Habits()
    quantum: int = 7001
    cpus: int = 4
    # A multiple of 8 at which the queues are cut, or 0 for a buffer after each turn. A snapshot, which is taken after
    # each turn too, has this size.
    buffer_size: int = 0
    announces: bool = True  # fragments, with AUX records
    overflow_period: int = 0  # in taken branches
    traced: range = range(2**64)  # the addresses that pass the filter


@dataclass
class Truth:
    """What a decoder must find."""
    rows: list[Row] = field(default_factory=list)
    times: list[int] = field(default_factory=list)  # of the rows
    instructions: dict[int, list[int]] = field(default_factory=dict)  # by tid
    overflows: int = 0


class PtRun:
    def __init__(self, program: Path, arguments: Sequence[str] = ()):
        self.emulation = Emulation("x86_64", program, arguments)
        self.paths = self.emulation.paths()
        self.transfer = functools.cache(lambda ip: read_transfer(self.emulation.read(ip, 16), ip))

    def run_turn(self, part: Slice, processor: Processor, plan: Plan, truth: Truth) -> None:
        """An instruction takes a nanosecond."""
        tid, start = FIRST_PID + part.thread, processor.time
        executed = truth.instructions.setdefault(tid, [])
        is_on, is_lost, lost_until = False, False, 0

        def expect(source: int | None, target: int | None, flags: str) -> None:
            truth.rows.append(Row(tid, None if plan.setup.per_thread else part.cpu, source, target, flags))
            truth.times.append(processor.time)

        processor.enable()
        for index, (ip, successor) in enumerate(zip(part.path, [*part.path[1:], part.resumes_at])):
            if index < lost_until or ip not in plan.traced:
                continue
            processor.time = start + index
            if is_on:
                processor.reach(ip)
            else:
                if is_lost:
                    processor.recover(ip, truth.overflows % 2 == 0)
                else:
                    processor.enter(ip)
                expect(None, ip, "tr strt")
                is_on, is_lost = True, False
            executed.append(ip)
            transfer = self.transfer(ip)
            if not transfer:
                continue
            kind, is_indirect, after = transfer
            if kind == "syscall" or successor not in plan.traced:
                target = None if kind == "syscall" else successor
                processor.leave(kind, after, target)
                expect(ip, target, f"tr end {kind}")
                is_on = False
                continue
            assert successor is not None
            processor.branch(kind, is_indirect, after, successor)
            if kind == "jcc" and successor == after:
                continue
            is_lost = bool(plan.overflow_period and len(truth.rows) >= (truth.overflows + 1) * plan.overflow_period and
                           (is_indirect or kind == "jcc") and index + LOST_IN_OVERFLOW < len(part.path))
            expect(ip, successor, "tr end " * is_lost + kind)
            if is_lost:
                processor.overflow()
                truth.overflows += 1
                is_on, lost_until = False, index + LOST_IN_OVERFLOW
        processor.time = start + len(part.path)
        if is_on:
            assert part.resumes_at is not None
            processor.interrupt(part.resumes_at)
            expect(part.resumes_at, None, "tr end async")

    def start_recording(self, plan: Plan) -> tuple[PtRecording, list[Thread]]:
        recording = PtRecording(plan.setup, plan.cpus)
        main = recording.process(self.emulation.program.name, FIRST_PID)
        self.emulation.load_into(main)
        return recording, [main, *[main.spawn(FIRST_PID + number) for number in range(1, len(self.paths))]]

    def write(self, path: Path, plan: Plan = Plan()) -> Truth:
        recording, threads = self.start_recording(plan)
        processors: dict[int, Processor] = {}
        truth = Truth()
        for part in take_turns(self.paths, plan.quantum, plan.cpus):
            thread = threads[part.thread]
            thread.cpu = part.cpu
            queue = recording.queue_of(thread)
            recording.switch(thread, is_out=False)
            if queue not in processors:
                processors[queue] = Processor(plan.setup.config, plan.habits)
                thread.itrace_start()
            processor = processors[queue]
            stream = processor.packets.data
            processor.time, offset = recording.tick(), len(stream)
            self.run_turn(part, processor, plan, truth)
            recording.tick(processor.time)
            if plan.announces and not plan.setup.whole_cpus:
                recording.announce(thread, len(stream) - offset)
            recording.switch(thread, is_out=True)
            if plan.setup.snapshots:
                offset = max(len(stream) - plan.buffer_size, 0)
                recording.copy(queue, bytes(stream[offset:]), offset % plan.buffer_size, FIRST_PID)
            elif not plan.buffer_size:
                recording.copy(queue, bytes(stream[offset:]), offset, FIRST_PID)
        for queue, processor in processors.items() if plan.buffer_size and not plan.setup.snapshots else ():
            for offset in range(0, len(stream := processor.packets.data), plan.buffer_size):
                recording.copy(queue, bytes(stream[offset:offset + plan.buffer_size]), offset, FIRST_PID)
        recording.write(path)
        return truth
