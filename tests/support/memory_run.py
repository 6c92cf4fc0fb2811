"""Records a real run's loads and stores as each platform would, with data sources from a small cache model."""

import collections
import enum
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import spe
from .accesses import Access, accesses_by_thread
from .emulator import Emulation
from .recording import MEMORY, Field, Recording, Thread

FIRST_PID, CPUS, NODES = 5000, 4, 2
PLATFORMS = {"power": "ppc64le", "intel": "x86_64", "amd": "x86_64", "spe": "aarch64"}


class Source(enum.Enum):
    """Where a load found its line, with its latency."""
    L1, L2, L3, LOCAL_HITM, RAM, REMOTE_HITM, REMOTE_RAM = 4, 14, 40, 90, 200, 280, 320


class Sampled(NamedTuple):
    cpu: int
    access: Access
    source: Source


def node_of(cpu: int) -> int:
    return cpu * NODES // CPUS


class Caches:
    """Two private levels for each CPU, and a third of any size for each node. A page lives where it is first used."""
    L1_LINES, L2_LINES = 32, 256

    def __init__(self, line_size: int):
        self.line_size = line_size
        self.clocks = [0] * CPUS
        self.last_use: list[dict[int, int]] = [{} for _ in range(CPUS)]
        self.third_level: set[tuple[int, int]] = set()
        self.writer: dict[int, int] = {}
        self.homes: dict[int, int] = {}

    def access(self, cpu: int, access: Access) -> Source:
        line, node = access.address // self.line_size, node_of(cpu)
        self.clocks[cpu] += 1
        age = self.clocks[cpu] - self.last_use[cpu].get(line, -self.L2_LINES)
        if self.writer.get(line, cpu) != cpu:
            source = Source.LOCAL_HITM if node_of(self.writer.pop(line)) == node else Source.REMOTE_HITM
        elif age < self.L2_LINES:
            source = Source.L1 if age < self.L1_LINES else Source.L2
        elif (node, line) in self.third_level:
            source = Source.L3
        else:
            source = Source.RAM if self.homes.setdefault(access.address >> 12, node) == node else Source.REMOTE_RAM
        if access.is_store:
            self.writer[line] = cpu
            for uses in self.last_use:
                uses.pop(line, None)
        self.last_use[cpu][line] = self.clocks[cpu]
        self.third_level.add((node, line))
        return source


def data_src(*, op: int = 0, levels: int = 0, number: int = 0, snoop: int = 0, remote: bool = False,
             hops: int | None = None, tlb: int = 0, locked: bool = False) -> int:
    return op | levels << 5 | snoop << 19 | locked << 25 | tlb << 26 | number << 33 | remote << 37 | (
        0 if hops is None else hops + 1) << 43


OP_LOAD, OP_STORE = 2, 4
HIT, MISS, L1, LFB, L2, L3, LOC_RAM, REM_RAM1, REM_RAM2, REM_CCE1, REM_CCE2, IO, UNCACHED = (2 << n for n in range(13))
SNOOP_NONE, SNOOP_HIT, SNOOP_MISS, SNOOP_HITM = 2, 4, 8, 16
ANY_CACHE, RAM = 11, 13

# As the drivers of Linux 6.12 fill data_src for POWER10, Sapphire Rapids, and Zen 4.
LOAD_SOURCES = {
    "power": {
        Source.L1: data_src(levels=HIT | L1, number=1, snoop=SNOOP_HIT),
        Source.L2: data_src(levels=HIT | L2, number=2, snoop=SNOOP_HIT),
        Source.L3: data_src(levels=HIT | L3, number=3, snoop=SNOOP_HIT),
        Source.LOCAL_HITM: data_src(levels=HIT | L3, number=3, snoop=SNOOP_HITM, remote=True, hops=0),
        Source.RAM: data_src(levels=HIT | LOC_RAM, number=RAM, snoop=SNOOP_HIT),
        Source.REMOTE_HITM: data_src(levels=HIT | REM_CCE1, number=ANY_CACHE, snoop=SNOOP_HITM, remote=True, hops=2),
        Source.REMOTE_RAM: data_src(levels=HIT | REM_RAM1, number=RAM, snoop=SNOOP_HIT, remote=True, hops=2)},
    "intel": {
        Source.L1: data_src(levels=HIT | L1, number=1, snoop=SNOOP_NONE),
        Source.L2: data_src(levels=HIT | L2, number=2, snoop=SNOOP_NONE),
        Source.L3: data_src(levels=HIT | L3, number=3, snoop=SNOOP_NONE),
        Source.LOCAL_HITM: data_src(levels=HIT | L3, number=3, snoop=SNOOP_HITM),
        Source.RAM: data_src(levels=HIT | LOC_RAM, number=RAM, snoop=SNOOP_HIT),
        Source.REMOTE_HITM: data_src(levels=HIT, number=ANY_CACHE, snoop=SNOOP_HITM, remote=True),
        Source.REMOTE_RAM: data_src(levels=HIT, number=RAM, snoop=SNOOP_NONE, remote=True)},
    "amd": {
        Source.L1: data_src(levels=HIT | L1, number=1),
        Source.L2: data_src(levels=HIT | L2, number=2),
        Source.L3: data_src(levels=HIT | L3, number=3, snoop=SNOOP_HIT),
        Source.LOCAL_HITM: data_src(levels=HIT | L3, number=3, snoop=SNOOP_HITM),
        Source.RAM: data_src(levels=HIT | LOC_RAM, number=RAM),
        Source.REMOTE_HITM: data_src(levels=HIT | REM_CCE2, number=ANY_CACHE, snoop=SNOOP_HITM, remote=True, hops=1),
        Source.REMOTE_RAM: data_src(levels=HIT | REM_RAM1, number=RAM, remote=True, hops=1)},
}
NEOVERSE_SOURCES = {Source.L1: 0, Source.L2: 8, Source.L3: 11, Source.LOCAL_HITM: 9, Source.RAM: 14,
                    Source.REMOTE_HITM: 13, Source.REMOTE_RAM: 13}
EVENT_NAMES = {"power": ["cpu/mem-loads/", "cpu/mem-stores/"], "amd": ["ibs_op//"],
               "intel": ["cpu/mem-loads-aux/", "cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"]}

POWER10_EVENTS = {"cpu/mem-loads/": 0x35340401e0, "cpu/mem-stores/": 0x353c0401e0}
TLB_HIT = 2 | 8 | 16  # at the first or second level


def physical_address(pid: int, address: int) -> int:
    return (pid - FIRST_PID + 1) << 40 | address % 2**40


class MemoryRun:
    """Thread n runs on CPU n, and the threads take turns of a few accesses."""

    def __init__(self, platform: str, program: Path, functions: Sequence[str], arguments: Sequence[str] = ()):
        self.platform = platform
        self.emulation = Emulation(PLATFORMS[platform], program, arguments)
        self.line_size = 128 if platform == "power" else 64
        caches = Caches(self.line_size)
        self.samples = [Sampled(cpu, access, caches.access(cpu, access))
                        for cpu, access in self._take_turns(accesses_by_thread(self.emulation, functions))]

    @staticmethod
    def _take_turns(threads: list[list[Access]]) -> Iterator[tuple[int, Access]]:
        for at in range(0, max(map(len, threads)), 5):
            for cpu, accesses in enumerate(threads):
                yield from zip(itertools.repeat(cpu), accesses[at:at + 5])

    def write(self, path: Path, processes: int = 1, physical: bool = False) -> int:
        """Each process repeats the run in an address space of its own. Returns the number of samples."""
        if self.platform == "spe":
            recording: Recording = spe.SpeRecording(cpus=CPUS, nodes=NODES)
        else:
            recording = Recording(self.emulation.machine, cpus=CPUS, nodes=NODES)
            for name in EVENT_NAMES[self.platform]:
                attributes = {"precise": 0 if "aux" in name else 2}
                if self.platform == "power":
                    attributes = {"config": POWER10_EVENTS[name]}
                recording.event(name, MEMORY | Field.PHYS_ADDR * physical, period=1000, **attributes)
            if self.platform == "intel":
                recording.group(*recording.events[:2])
        for pid in range(FIRST_PID, FIRST_PID + CPUS * processes, CPUS):
            threads = self._threads(recording, pid)
            if isinstance(recording, spe.SpeRecording):
                self._write_spe(recording, threads, physical)
            else:
                self._write_samples(recording, threads)
            recording.finish_round()
        recording.write(path)
        return processes * len(self.samples)

    def _threads(self, recording: Recording, pid: int) -> list[Thread]:
        main = recording.process(self.emulation.program.name, pid)
        # The heap and the stacks; the files are mapped over this.
        for region in {sample.access.address >> 24 for sample in self.samples}:
            main.mmap(region << 24, 1 << 24, "//anon", region << 24, protection="rw-")
        self.emulation.load_into(main)
        threads = [main, *[main.spawn(pid + cpu) for cpu in range(1, CPUS)]]
        for cpu, thread in enumerate(threads):
            thread.cpu = cpu
        return threads

    def _write_samples(self, recording: Recording, threads: list[Thread]) -> None:
        events = [event for event in recording.events if "aux" not in event.name]
        for cpu, (ip, address, is_store, is_locked), source in self.samples:
            word = LOAD_SOURCES[self.platform][source] | OP_LOAD
            if is_store and self.platform == "intel":
                word = LOAD_SOURCES["intel"][source] | OP_STORE
            elif is_store:
                word = data_src(op=OP_STORE, levels=L1 | (HIT if source == Source.L1 else MISS))
            if self.platform != "power":
                word |= data_src(locked=is_locked, tlb=TLB_HIT)
            threads[cpu].sample(
                events[-1 if is_store else 0], ip, address=address, weight=0 if is_store else source.value,
                data_src=word, exact=self.platform != "power",
                physical_address=physical_address(threads[0].pid, address))

    def _write_spe(self, recording: spe.SpeRecording, threads: list[Thread], physical: bool) -> None:
        buffers = collections.defaultdict(list)
        for cpu, (ip, address, is_store, is_locked), source in self.samples:
            events = spe.Events.RETIRED.value | spe.Events.L1_ACCESS.value | spe.Events.TLB_ACCESS.value
            buffers[cpu].append(spe.record(
                ip, [spe.LOAD, spe.STORE, spe.ATOMIC_LOAD, spe.ATOMIC_STORE][is_store + 2 * is_locked],
                events=events | spe.Events.L1_REFILL.value * (source != Source.L1), latency=source.value,
                address=address, physical_address=physical_address(threads[0].pid, address) if physical else None,
                source=None if is_store else NEOVERSE_SOURCES[source], tid=threads[cpu].tid, ticks=recording.tick()))
        for cpu, records in buffers.items():
            recording.buffer(threads[cpu], b"".join(records))
