"""Small recordings with many kinds of trace packet. Their code is the demo's, which an ETM decoder reads as Arm's."""
from collections.abc import Iterator

from . import spe
from .coresight import AUX_COLLISION, AUX_PARTIAL, AUX_TRUNCATED
from .coresight import BARRIER, MAGIC_ETMV3, Options, Packets, TraceRecording, interleaved
from .database import DEMO
from .intel_pt import Packets as PtPackets
from .intel_pt import PtRecording, Setup
from .recording import Recording, Thread


def _process(recording: Recording) -> tuple[Thread, int]:
    recording.features |= dict.fromkeys([3, 4, 5, 11, 12, 13, 14, 16])
    thread = recording.process("demo")
    thread.switch(False, thread.spawn(101))
    return thread, thread.load(DEMO / "workload", name="/bin/workload", data=False)["main"]


def etm_recording(options: Options = Options(), chunks: int = 1) -> Recording:
    recording = TraceRecording(options, cpus=2)
    thread, main = _process(recording)
    packets = Packets().start(main, tid=100).timestamp(recording.time)
    for step in range(8):
        packets.atoms("EEN").cycles(9).address(main + 32 * step).exception(2 + 4 * step % 13, main + 32 * step + 8)
        packets.address(main, step % 2, 100 + step % 2).atoms("E")
    if options.speculation:
        packets.cancel(1, True).commit(2).raw(b"\xb4\x10\xa5\x11\x02\x0a\x31")
    stream = bytes(packets.overflow().start(main).atoms("E" * 30).raw(b"\x08").start(main, 1))
    for _ in range(chunks):
        recording.buffer(thread, stream if options.raw else interleaved({0: stream, 1: stream[:60]}) + BARRIER)
    return recording


def pt_packets(ip: int, time: int) -> bytes:
    packets = PtPackets().start(ip, time)
    for step in range(4):
        packets.tnt("TNT").add("mtc", "B", step).add("cyc", "Q", 99).tip(ip + 32 * step).ptwrite(step, ip=ip)
        packets.transaction("aborted").fup(ip + 4).paging(step == 2).mode(64 >> step % 3).tip(ip | step % 2 << 63)
        packets.tnt("TN" * 9).sync(ip, time + 1000 * step).stop(ip + 1).pge(ip).pgd(ip + 9).add("ovf").fup(ip)
    return bytes(packets.raw(bytes.fromhex("026384 04deadbeef 02b3")).fup(ip).pgd())


def pt_recording(setup: Setup = Setup()) -> Recording:
    recording = PtRecording(setup, cpus=2)
    thread, main = _process(recording)
    stream = pt_packets(main, recording.time)
    for cpu, start, end, flags in (0, 0, 99, 0), (1, 0, 400, AUX_TRUNCATED), (0, 99, None, 0), (1, 200, None, 0):
        thread.cpu = cpu
        recording.trace(thread, stream[start:end], flags)
    return recording


def spe_recording() -> Recording:
    recording = spe.SpeRecording(midrs=[spe.NEOVERSE_N1, spe.AMPERE_ONE])
    thread, main = _process(recording)
    recording.buffer(thread, b"".join([
        spe.record(main, spe.STORE, address=0x1000, physical_address=0x9000, tid=100, ticks=recording.time),
        spe.record(main + 4, spe.LOAD, address=0x1008, source=9, tid=101), spe.record(main, spe.BRANCH, target=main)]))
    return recording


def spe_snapshots() -> Recording:
    recording = spe.SpeRecording()
    thread, main = _process(recording)
    stream = b"".join(spe.record(main + 4 * number, spe.OTHER) for number in range(8))
    recording.snapshots(thread, stream, [128, 320, 384], 256, 256)
    thread.cpu = 1
    recording.turns([(thread, stream[:80], AUX_TRUNCATED | AUX_PARTIAL), (thread, stream[:64], AUX_COLLISION)])
    return recording


def all_kinds() -> Iterator[Recording]:
    yield etm_recording(Options(timestamps=True, return_stack=True))
    yield etm_recording(Options(raw=True, speculation=8, per_thread=True))
    yield pt_recording(Setup(filters="filter 0x1000/0x200@/bin/workload"))
    yield pt_recording(Setup(snapshots=True, whole_cpus=True))
    yield spe_recording()
    yield spe_snapshots()
    for version, sync in (0x410cf250, b"\x21\x00\x02\x00\x00"), (0x411cf312, b"\x01\x02\x00\x00\x21"):
        recording = TraceRecording(units=[[MAGIC_ETMV3, 1 << 29, 0x10, 0, version]], machine="armv7l")
        recording.trace(_process(recording)[0], bytes(5) + b"\x80\x08" + sync + b"\x84\x88\xc0\x11\x84" * 9 +
                        b"\x81\x80\x80\x80\x48\x14\x84\x72\x21")
        yield recording
