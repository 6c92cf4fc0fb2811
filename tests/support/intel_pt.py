"""Writes Intel PT packets with libipt's encoder, and the records that carry them."""

import ctypes
import ctypes.util
import functools
import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from .coresight import AUX_SNAPSHOT
from .events import Field
from .recording import AUXTRACE, Recording, Thread

PMU_TYPE, INTEL_PT = 8, 1
# Bits of the event's configuration.
PASS_THROUGH, CYC, MTC, TSC, NO_RETURN_COMPRESSION, PTW, BRANCH, NO_TNT = (
    1 << bit for bit in (0, 1, 9, 10, 11, 12, 13, 55))
MTC_SHIFT = 3
# The counter runs at 2 GHz, the crystal at 40 MHz and the core at 3 GHz.
TICKS_PER_NANOSECOND, TICKS_PER_CRYSTAL, NOMINAL_RATIO, CORE_RATIO = 2, 50, 20, 30
TICKS_PER_MTC = TICKS_PER_CRYSTAL << MTC_SHIFT

# libipt's enum pt_packet_type from ppt_pad on, and enum pt_ip_compression.
TYPES = {name: number for number, name in enumerate(
    """pad psb psbend fup tip pge pgd tnt8 tnt64 mode pip vmcs cbr tsc tma mtc cyc stop ovf mnt exstop mwait pwre pwrx
    ptw""".split(), 2)}
SUPPRESSED, UPDATE_16, UPDATE_32, SIGN_EXTENDED, UPDATE_48, FULL = 0, 1, 2, 3, 4, 6


class _Encoder:
    def __init__(self) -> None:
        if not ctypes.util.find_library("ipt"):
            pytest.skip("libipt is not installed", allow_module_level=True)
        self._library = ctypes.CDLL("libipt.so.2")
        self._library.pt_alloc_encoder.restype = ctypes.c_void_p
        self._buffer = ctypes.create_string_buffer(32)
        start = ctypes.addressof(self._buffer)
        # struct pt_config starts with its size, and the library takes what is left out as zero.
        self._encoder = ctypes.c_void_p(self._library.pt_alloc_encoder(struct.pack("3Q", 24, start, start + 32)))

    def encode(self, packet: bytes) -> bytes:
        self._library.pt_enc_sync_set(self._encoder, ctypes.c_uint64(0))
        size = self._library.pt_enc_next(self._encoder, packet)
        assert size > 0, f"libipt's error {size}"
        return self._buffer.raw[:size]


_encoder = functools.cache(_Encoder)


@functools.lru_cache(1 << 16)
def encode(name: str, layout: str = "", *values: int) -> bytes:
    """`layout` is that of the packet's payload in struct pt_packet."""
    return _encoder().encode(struct.pack(f"I4x{layout}", TYPES[name], *values).ljust(32, b"\0"))


class Packets:
    """One stream. Each method adds packets and returns the stream."""

    def __init__(self, forms: Sequence[int] = (UPDATE_16,)) -> None:
        """Addresses take the `forms` in turn, or the next longer one that can hold them."""
        self.data = bytearray()
        self.tsc_offsets: list[int] = []
        self._last_ip = 0
        self._forms = itertools.cycle(forms)

    def __bytes__(self) -> bytes:
        return bytes(self.data)

    def raw(self, data: bytes) -> "Packets":
        self.data += data
        return self

    def add(self, name: str, layout: str = "", *values: int) -> "Packets":
        return self.raw(encode(name, layout, *values))

    def _address(self, name: str, ip: int | None, form: int | None = None) -> "Packets":
        if ip is None:
            return self.add(name, "IQ", SUPPRESSED, 0)
        changed = (ip ^ self._last_ip).bit_length()
        fits = {UPDATE_16: changed <= 16, UPDATE_32: changed <= 32, SIGN_EXTENDED: ip >> 47 in (0, 0x1ffff),
                UPDATE_48: changed <= 48, FULL: True}
        least = form or next(self._forms)
        self._last_ip = ip
        return self.add(name, "IQ", next(form for form in fits if form >= least and fits[form]), ip)

    def tip(self, ip: int | None) -> "Packets":
        return self._address("tip", ip)

    def fup(self, ip: int | None, form: int | None = None) -> "Packets":
        return self._address("fup", ip, form)

    def pge(self, ip: int, form: int | None = None) -> "Packets":
        return self._address("pge", ip, form)

    def pgd(self, ip: int | None = None) -> "Packets":
        return self._address("pgd", ip)

    def tnt(self, pattern: str) -> "Packets":
        """T for each branch that is taken, N for each that is not."""
        choices = int(pattern.replace("T", "1").replace("N", "0"), 2)
        return self.add("tnt8" if len(pattern) <= 6 else "tnt64", "BQ", len(pattern), choices)

    def mode(self, width: int = 64) -> "Packets":
        return self.add("mode", "II", 0, {64: 1, 32: 2, 16: 0}[width])

    def transaction(self, state: str) -> "Packets":
        return self.add("mode", "II", 0x20, ["outside", "inside", "aborted"].index(state))

    def paging(self, is_guest: bool = False) -> "Packets":
        return self.add("pip", "QI", 0x1fea1a00, is_guest)

    def ptwrite(self, value: int, size: int = 8, ip: int | None = None) -> "Packets":
        self.add("ptw", "QBB", value, size // 8, ip is not None)
        return self if ip is None else self.fup(ip)

    def time(self, nanoseconds: int) -> "Packets":
        ticks = nanoseconds * TICKS_PER_NANOSECOND
        self.tsc_offsets.append(len(self.data))
        self.add("tsc", "Q", ticks % 2**56)
        self.add("tma", "HH", ticks // TICKS_PER_CRYSTAL % 2**16, ticks % TICKS_PER_CRYSTAL)
        return self.add("cbr", "B", CORE_RATIO)

    def sync(self, ip: int | None = None, time: int | None = None, width: int = 64) -> "Packets":
        """With an address, trace is on."""
        self.add("psb")
        self._last_ip = 0
        if ip is not None:
            self.transaction("outside").mode(width).fup(ip)
        if time is not None:
            self.time(time)
        return self.add("psbend")

    def start(self, ip: int, time: int | None = None, width: int = 64) -> "Packets":
        return self.sync(time=time).mode(width).pge(ip)

    def stop(self, ip: int) -> "Packets":
        """An interrupt in a trace of user code, before the instruction at `ip`."""
        return self.fup(ip).pgd()


@dataclass(frozen=True)
class Setup:
    """What perf was asked for."""
    config: int = PASS_THROUGH | BRANCH | TSC | MTC | PTW
    per_thread: bool = False
    whole_cpus: bool = False  # -a
    switch_records: bool = True
    snapshots: bool = False
    filters: str = ""


class PtRecording(Recording):
    """A recording of the intel_pt event."""

    def __init__(self, setup: Setup = Setup(), cpus: int = 4):
        super().__init__("x86_64", cpus=cpus)
        self.setup = setup
        self.pmus["intel_pt"] = PMU_TYPE
        fields = Field.IDENTIFIER | Field.IP | Field.TID | (0 if setup.per_thread else Field.TIME | Field.CPU)
        event = self.event("intel_pt//u", fields, type=PMU_TYPE, config=setup.config | MTC_SHIFT << 14)
        event.flags = [*event.flags, *["context_switch"] * setup.switch_records]
        clock = [31, 2**31 // TICKS_PER_NANOSECOND, 0]
        self.time_conversion(*clock)
        switches = 0 if setup.per_thread or not setup.switch_records else 3 if setup.whole_cpus else 2
        filters = setup.filters.encode().ljust(len(setup.filters) // 8 * 8 + 8, b"\0") if setup.filters else b""
        self.auxtrace_info(INTEL_PT, [
            PMU_TYPE, *clock, 1, TSC, NO_RETURN_COMPRESSION, switches, setup.snapshots, not setup.per_thread, MTC,
            0x3c000, 2 * TICKS_PER_CRYSTAL, 2, CYC, NOMINAL_RATIO, len(setup.filters),
            *[word for word, in struct.iter_unpack("<Q", filters)], 0])
        self._announced: dict[int, int] = {}

    def queue_of(self, thread: Thread) -> int:
        return thread.tid if self.setup.per_thread else thread.cpu

    def switch(self, thread: Thread, is_out: bool) -> None:
        """To or from the idle task, with the records that the setup has."""
        idle = Thread(self, 0, 0, thread.cpu)
        if self.setup.per_thread or not self.setup.switch_records:
            return
        if not self.setup.whole_cpus:
            thread.switch(is_out)
            return
        leaving, coming = (thread, idle) if is_out else (idle, thread)
        leaving.switch(True, coming)
        coming.switch(False, leaving)

    def announce(self, thread: Thread, size: int, flags: int = 0, time: int | None = None) -> int:
        """The kernel's record of a fragment. Returns its offset."""
        offset = self._announced.get(self.queue_of(thread), 0)
        self._announced[self.queue_of(thread)] = offset + size
        thread.aux(offset, size, flags | AUX_SNAPSHOT * self.setup.snapshots, time=time)
        return offset

    def copy(self, queue: int, data: bytes, offset: int, pid: int) -> None:
        """perf's record of a buffer. `pid` is the process that it started."""
        cpu, tid = (-1, queue) if self.setup.per_thread else (queue, -1 if self.setup.whole_cpus else pid)
        index = queue - pid if self.setup.per_thread else queue
        data += bytes(-len(data) % 8)
        ticks = self.time * TICKS_PER_NANOSECOND
        self.raw(AUXTRACE, self.pack("QQQIiiI", len(data), offset, ticks, index, tid, cpu, 0), payload=data)

    def trace(self, thread: Thread, stream: bytes | Packets, flags: int = 0, time: int | None = None) -> None:
        """Adds one fragment, in a buffer of its own."""
        offset = self.announce(thread, len(bytes(stream)), flags, time)
        self.copy(self.queue_of(thread), bytes(stream), offset, thread.pid)
