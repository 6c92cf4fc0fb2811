"""Runs an arm64 program under qemu-user, and records the path that it took as ETMv4 trace or as branch stacks."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .coresight import EXCEPTION_CALL, EXCEPTION_IRQ, Options, Packets, TraceRecording
from .emulator import Emulation
from .recording import BASIC, Branch, Field, Recording, Thread

FIRST_PID = 4000
SYNC_PERIOD = 4096
RETURN_STACK_DEPTH = 15
TIMESTAMP_PERIOD = 16  # indirect branches

# Mask, value, kind, and whether the trace must give the target.
WAYPOINTS = [(0xfc000000, 0x14000000, "jmp", False), (0xfc000000, 0x94000000, "call", False),
             (0xff000010, 0x54000000, "jcc", False), (0x7c000000, 0x34000000, "jcc", False),
             (0xfffffc1f, 0xd61f0000, "jmp", True), (0xfffffc1f, 0xd63f0000, "call", True),
             (0xfffffc1f, 0xd65f0000, "return", True), (0xfffff0ff, 0xd50330df, "barrier", False),
             (0xffe0001f, 0xd4000001, "syscall", False)]


class Row(NamedTuple):
    """A row of `branches`, as it must be."""
    tid: int
    cpu: int | None
    from_ip: int | None
    to_ip: int | None
    flags: str


class Slice(NamedTuple):
    """What a thread ran before it left its CPU."""
    thread: int
    cpu: int
    path: list[int]
    resumes_at: int | None


def take_turns(paths: list[list[int]], quantum: int, cpus: int) -> Iterator[Slice]:
    """The threads take turns of `quantum` instructions, each time on the next CPU."""
    cpu = itertools.cycle(range(cpus))
    for at in range(0, max(map(len, paths)), quantum):
        end = at + quantum
        for thread, path in enumerate(paths):
            if at < len(path):
                yield Slice(thread, next(cpu), path[at:end], path[end] if end < len(path) else None)


class TracedRun:
    def __init__(self, program: Path, arguments: Sequence[str] = ()):
        self.emulation = Emulation("aarch64", program, arguments)
        self.paths = self.emulation.paths()
        self.waypoint = functools.cache(self._waypoint)

    def _waypoint(self, ip: int) -> tuple[str, bool]:
        word = int.from_bytes(self.emulation.read(ip, 4), "little")
        matches = ((kind, indirect) for mask, value, kind, indirect in WAYPOINTS if word & mask == value)
        return next(matches, ("", False))

    def waypoints(self, part: Slice) -> Iterator[tuple[int, int, int | None, str, bool]]:
        """The index, address, successor and kind of each waypoint, and whether it is indirect. The kind is empty
        for one that is not taken."""
        for index, (ip, successor) in enumerate(zip(part.path, [*part.path[1:], part.resumes_at])):
            kind, indirect = self.waypoint(ip)
            if kind:
                yield index, ip, successor, "" if kind == "jcc" and successor == ip + 4 else kind, indirect
            elif successor != ip + 4:
                raise ValueError(f"the program left {ip:#x}, which is no branch: signals are not supported")

    def _threads(self, recording: Recording, pid: int) -> list[Thread]:
        main = recording.process(self.emulation.program.name, pid)
        self.emulation.load_into(main)
        return [main, *[main.spawn(pid + number) for number in range(1, len(self.paths))]]

    def _encode(self, part: Slice, tid: int, options: Options, start_time: int, rows: list[Row]) -> Packets:
        """User code only is traced. An instruction takes a nanosecond, and two cycles."""
        packets, next_sync, counted = Packets(), SYNC_PERIOD, -1
        returns: list[int] = []
        context_id = tid if options.context_ids else None
        stamps = itertools.cycle([True] + [False] * (TIMESTAMP_PERIOD - 1))

        def switch_on(ip: int, index: int) -> None:
            packets.trace_on().address(ip, 0, context_id)
            returns.clear()
            rows.append(Row(tid, part.cpu, None, ip, "tr strt"))
            if options.timestamps:
                packets.timestamp(start_time + index)

        packets.sync(options.cycle_counts)
        switch_on(part.path[0], 0)
        for index, ip, successor, kind, indirect in self.waypoints(part):
            if kind == "syscall":
                packets.exception(EXCEPTION_CALL, ip + 4)
                rows.append(Row(tid, part.cpu, ip, None, "tr end syscall"))
                if index + 1 == len(part.path):
                    return packets
                switch_on(part.path[index + 1], index)
                continue
            assert successor is not None
            packets.atoms("E" if kind else "N")
            if kind in ("", "barrier"):
                continue
            rows.append(Row(tid, part.cpu, ip, successor, kind))
            if options.cycle_counts:
                packets.cycles(2 * (index - counted))
                counted = index
            if indirect and options.return_stack and kind != "call" and returns[-1:] == [successor]:
                returns.pop()
            elif indirect:
                packets.address(successor)
            if kind == "call":
                returns[:] = [*returns[1 - RETURN_STACK_DEPTH:], ip + 4]
            if indirect and options.timestamps and next(stamps):
                packets.timestamp(start_time + index)
            if len(packets) > next_sync and not indirect:
                packets.sync(options.cycle_counts).address(successor, 0, context_id)
                returns.clear()
                next_sync = len(packets) + SYNC_PERIOD
        assert part.resumes_at is not None
        rows.append(Row(tid, part.cpu, part.resumes_at, None, "tr end hw int"))
        return packets.exception(EXCEPTION_IRQ, part.resumes_at)

    def write_etm(self, path: Path, options: Options = Options(), quantum: int = 20_000, cpus: int = 4,
                  repeats: int = 1) -> list[Row]:
        """Returns the branches of one run. With `repeats`, the process runs the same path again and again."""
        recording = TraceRecording(options, cpus)
        threads = self._threads(recording, FIRST_PID)
        rows: list[Row] = []
        buffers: dict[int, bytes] = {}
        for _ in range(repeats):
            for number, part in enumerate(take_turns(self.paths, quantum, cpus)):
                thread = threads[part.thread]
                thread.cpu = part.cpu
                thread.itrace_start()
                if number not in buffers or options.timestamps:
                    packets = self._encode(part, thread.tid, options, recording.time, [] if number in buffers else rows)
                    buffers[number] = recording.formatted(part.cpu, bytes(packets))
                recording.buffer(thread, buffers[number], time=recording.time + len(part.path) + 1)
        recording.write(path)
        return rows

    def taken_branches(self, thread: int) -> list[Branch]:
        """Every seventh is mispredicted. Cycles are two for each instruction since the branch before."""
        taken = [(index, ip, successor) for index, ip, successor, kind, _
                 in self.waypoints(Slice(thread, 0, self.paths[thread], None))
                 if successor and kind not in ("", "barrier", "syscall")]
        return [Branch(ip, successor, number % 7 == 0, min(2 * (index - taken[number - 1][0]), 0xffff) if number else 0)
                for number, (index, ip, successor) in enumerate(taken)]

    def write_branch_stacks(self, path: Path, depth: int = 32, repeats: int = 1) -> int:
        """Each stack takes up where the one before left off. Returns the number of branches written."""
        recording = Recording("aarch64")
        event = recording.event("cycles", BASIC | Field.BRANCH_STACK, period=10_000)
        threads = self._threads(recording, FIRST_PID)
        count = 0
        for number, thread in enumerate(threads):
            branches = self.taken_branches(number)
            entries = list(map(functools.cache(event.branch_entry), branches))
            for at in list(range(0, len(entries) - depth + 1, depth)) * repeats:
                thread.sample(event, branches[at + depth - 1].target, branches=entries[at:at + depth][::-1])
                count += depth
                if count % (1000 * depth) == 0:
                    recording.finish_round()
        recording.write(path)
        return count
