"""The benchmark's case for Intel PT."""
from pathlib import Path

import inputs
from cases import REPORT, Case, same_branching_functions
from support import intel_pt, runs
from support.pt_processor import Habits, Processor
from support.pt_run import Plan, Truth
from support.traced_run import take_turns

# perf's defaults: a sync point every 16 KB, compressed returns, TSC and MTC.
PLAN = Plan(habits=Habits(sync_period=16384, restarts_with_sync=True), quantum=500_000)
# After this many nanoseconds, all that the packets tell of the crystal is the same again.
CRYSTAL_PERIOD = 2**16 * intel_pt.TICKS_PER_CRYSTAL // intel_pt.TICKS_PER_NANOSECOND


def postponed(packets: intel_pt.Packets, nanoseconds: int) -> bytes:
    data = bytearray(packets.data)
    for at in packets.tsc_offsets:
        ticks = int.from_bytes(data[at + 1:at + 8], "little") + nanoseconds * intel_pt.TICKS_PER_NANOSECOND
        data[at + 1:at + 8] = ticks.to_bytes(7, "little")
    return bytes(data)


def write_large_trace(path: Path, branches: int = 6_000_000) -> None:
    """The process runs the same path again and again."""
    run = runs.pt_run(path.parent, 200)
    recording, threads = run.start_recording(PLAN)
    turns, truth = [], Truth()
    for part in take_turns(run.paths, PLAN.quantum, PLAN.cpus):
        processor = Processor(PLAN.setup.config, PLAN.habits)
        run.run_turn(part, processor, PLAN, truth)
        turns.append((part, processor.packets))
    for part, packets in turns * -(-branches // len(truth.rows)):
        thread = threads[part.thread]
        thread.cpu = part.cpu
        recording.switch(thread, is_out=False)
        start = (recording.time // CRYSTAL_PERIOD + 1) * CRYSTAL_PERIOD
        recording.tick(start + len(part.path))
        recording.trace(thread, postponed(packets, start))
        recording.switch(thread, is_out=True)
    recording.write(path)


def pt_trace() -> Path:
    return inputs.generate("pt", write_large_trace)


CASES = [Case("intel-pt", pt_trace, "SELECT * FROM report_branches", REPORT + "--itrace=b -s sym", 10,
              same_branching_functions)]
