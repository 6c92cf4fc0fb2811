"""A model of what an Intel processor traces, by the rules of its manual: branches in, packets out."""

import itertools
from dataclasses import dataclass

from . import intel_pt as pt

RETURN_STACK_DEPTH = 64
# Packets that say nothing of the path: padding, power events, a block of PEBS items, and event trace.
NOISE = [bytes(5), pt.encode("cbr", "B", pt.CORE_RATIO), pt.encode("vmcs", "Q", 0xa000), pt.encode("mnt", "Q", 7),
         pt.encode("pwre", "BBB", 1, 0, 0) + pt.encode("exstop", "I", 0) + pt.encode("pwrx", "BBB", 1, 1, 1),
         bytes.fromhex("026301 0c0282028202820282 14ffffffffffffffff 026384 04deadbeef 0233"),
         bytes.fromhex("025300 aa0bf00000000000"), pt.encode("mode", "II", 0, 1) + pt.encode("vmcs", "Q", 0xa000)]


@dataclass(frozen=True)
class Habits:
    """What the manual leaves to each processor."""
    sync_period: int = 2048
    tnt_size: int = 6
    defers_tips: bool = False
    address_forms: tuple[int, ...] = (pt.UPDATE_16,)
    is_noisy: bool = False
    restarts_with_sync: bool = False  # each time that the kernel switches it on


class Processor:
    """Its owner sets `time`, in nanoseconds, before each call."""

    def __init__(self, config: int, habits: Habits, width: int = 64):
        self.config, self.habits, self.width = config, habits, width
        self.packets = pt.Packets(habits.address_forms)
        self.time = 0
        self._choices = ""
        self._deferred: list[int] = []
        self._returns: list[int] = []
        self._next_sync = 0
        self._periods = self._cycles = self._choice_time = 0  # the first two as last told
        self._noise = itertools.cycle(NOISE)

    def _tell_cycles(self, ticks: int) -> None:
        cycles = ticks * pt.CORE_RATIO // pt.NOMINAL_RATIO
        if self.config & pt.CYC and cycles > self._cycles:
            self.packets.add("cyc", "Q", cycles - self._cycles)
            self._cycles = cycles

    def _flush(self) -> None:
        if self._choices:
            self._tell_cycles(self._choice_time * pt.TICKS_PER_NANOSECOND)
            self.packets.tnt(self._choices)
        for target in self._deferred:
            self.packets.tip(target)
        self._choices, self._deferred = "", []

    def _tell_periods(self) -> None:
        while self.config & pt.MTC and self._periods < self.time * pt.TICKS_PER_NANOSECOND // pt.TICKS_PER_MTC:
            self._flush()
            self._periods += 1
            self._tell_cycles(self._periods * pt.TICKS_PER_MTC)
            self.packets.add("mtc", "B", self._periods % 256)

    def _next_packet(self) -> pt.Packets:
        self._tell_periods()
        self._flush()
        if self.habits.is_noisy:
            self.packets.raw(next(self._noise))
        self._tell_cycles(self.time * pt.TICKS_PER_NANOSECOND)
        return self.packets

    def _sync(self, ip: int | None) -> None:
        self.packets.sync(ip, self.time if self.config & pt.TSC else None, self.width)
        self._returns.clear()
        self._next_sync = len(self.packets.data) + self.habits.sync_period

    def _set_clocks(self) -> None:
        self._periods = self.time * pt.TICKS_PER_NANOSECOND // pt.TICKS_PER_MTC
        self._cycles = self.time * pt.TICKS_PER_NANOSECOND * pt.CORE_RATIO // pt.NOMINAL_RATIO

    def enable(self) -> None:
        """The kernel sets TraceEn."""
        self._set_clocks()
        self._returns.clear()
        if self.habits.restarts_with_sync or len(self.packets.data) >= self._next_sync:
            self._sync(None)
        elif self.config & pt.TSC:
            self.packets.time(self.time)

    def reach(self, ip: int) -> None:
        """The next instruction is at `ip`, and a sync point may come before it."""
        if len(self.packets.data) >= self._next_sync:
            self._next_packet()
            self._sync(ip)

    def enter(self, ip: int) -> None:
        self._next_packet().mode(self.width).pge(ip)

    def leave(self, kind: str, after: int, target: int | None) -> None:
        """By a branch, after which the program goes on at `after`."""
        self._keep_returns(kind, after, target)
        self._next_packet().pgd(target)

    def interrupt(self, ip: int) -> None:
        self._next_packet().stop(ip)

    def overflow(self) -> None:
        """It comes after what has been told so far."""
        self._flush()
        self.packets.add("ovf")
        self._returns.clear()

    def recover(self, ip: int, is_on: bool) -> None:
        self._tell_periods()
        if is_on:
            self.packets.fup(ip, pt.SIGN_EXTENDED)
        else:
            self.packets.mode(self.width).pge(ip, pt.SIGN_EXTENDED)

    def _keep_returns(self, kind: str, after: int, target: int | None) -> int | None:
        """Gives the address that a return is expected to go to."""
        if kind == "call" and target != after:
            self._returns[:] = [*self._returns[1 - RETURN_STACK_DEPTH:], after]
        return self._returns.pop() if kind == "return" and self._returns else None

    def _choose(self, is_taken: bool) -> None:
        self._tell_periods()
        if not self._choices:
            self._choice_time = self.time
        self._choices += "NT"[is_taken]
        if len(self._choices) == self.habits.tnt_size:
            self._flush()

    def branch(self, kind: str, is_indirect: bool, after: int, target: int) -> None:
        is_expected = self._keep_returns(kind, after, target) == target
        if kind == "jcc":
            self._choose(target != after)
        elif is_expected and not self.config & pt.NO_RETURN_COMPRESSION:
            self._choose(True)
        elif is_indirect and self.habits.defers_tips and self._choices and kind != "return":
            self._deferred.append(target)
        elif is_indirect:
            self._next_packet().tip(target)
