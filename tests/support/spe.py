"""Writes the records of Arm's Statistical Profiling Extension."""

import enum
import struct
from collections.abc import Sequence

from .events import Field
from .recording import Recording, Thread

PMU_TYPE, ARM_SPE = 9, 4
NEOVERSE_N1, AMPERE_ONE, UNKNOWN_PROCESSOR = 0x410fd0c0, 0xc00fac40, 0x480fd010
LOAD, STORE, ATOMIC_LOAD, ATOMIC_STORE = b"\x49\x00", b"\x49\x01", b"\x49\x06", b"\x49\x07"
OTHER, BRANCH, CONDITIONAL_BRANCH = b"\x48\x00", b"\x4a\x00", b"\x4a\x01"

Events = enum.IntFlag("Events", ["EXCEPTION", "RETIRED", "L1_ACCESS", "L1_REFILL", "TLB_ACCESS", "TLB_WALK", "NOT_TAKEN",
                                 "MISPREDICTED", "LLC_ACCESS", "LLC_MISS", "REMOTE_ACCESS"])


def record(ip: int, operation: bytes, *, events: int = Events.RETIRED, latency: int = 10, issue_latency: int = 2,
           address: int | None = None, physical_address: int | None = None, source: int | None = None,
           target: int | None = None, tid: int | None = None, ticks: int | None = None) -> bytes:
    """Padded to 64 bytes, as processors do."""
    def instruction(value: int) -> int:
        return value & (1 << 56) - 1 | 1 << 63 | (value >> 63 & 1) << 61

    packets = [(0xb0, "Q", instruction(ip)), (0x64, "I", tid), (0x99, "H", issue_latency), (0x98, "H", latency),
               (0x52, "H", events), (0xb1, "Q", target and instruction(target)), (0xb2, "Q", address),
               (0xb3, "Q", physical_address), (0x43, "B", source)]
    body = b"".join([struct.pack("<B" + size, header, value) for header, size, value in packets if value is not None])
    end = b"\x01" if ticks is None else struct.pack("<BQ", 0x71, ticks)
    return (body + operation).ljust(64 - len(end), b"\0") + end


class SpeRecording(Recording):
    """With `midrs`, one for each CPU, the description is of the second version."""

    def __init__(self, midr: int = NEOVERSE_N1, cpus: int = 4, nodes: int = 1, midrs: Sequence[int] = ()):
        super().__init__("aarch64", cpus=cpus, nodes=nodes, cpu_id=f"{midr:#018x}")
        self.pmus["arm_spe_0"] = PMU_TYPE
        self.event("arm_spe_0/ts_enable=1/", Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.CPU |
                   Field.DATA_SRC, type=PMU_TYPE, config=1, period=1024)
        self.time_conversion()
        per_cpu = [word for cpu, value in enumerate(midrs) for word in (0x1010101010101010, cpu, 3, value, PMU_TYPE, 256)]
        self.auxtrace_info(ARM_SPE, [2, 4, PMU_TYPE, len(midrs), *per_cpu] if midrs else [PMU_TYPE, 1])
        self._offsets = [0] * cpus

    def buffer(self, thread: Thread, data: bytes, flags: int = 0) -> None:
        """Adds records that the thread's CPU wrote."""
        thread.aux(self._offsets[thread.cpu], len(data), flags)
        self.auxtrace(data, offset=self._offsets[thread.cpu], index=thread.cpu, cpu=thread.cpu)
        self._offsets[thread.cpu] += len(data)
