"""How a cache line's misses are shared out among its writers."""
import pytest

from support.database import open_recording, rows
from support.memory_run import data_src
from support.recording import MEMORY, Recording

LINE, CODE = 1 << 40, 1 << 20
HITM_LOAD, STORE = data_src(op=2, levels=66, snoop=16), data_src(op=4, levels=10)


@pytest.mark.parametrize("readers, misses, slack", [(1, 600, 0), (600, 1, 3), (100, 6, 0)])
def test_misses_follow_the_writes_of_other_threads(db, readers, misses, slack):
    recording = Recording()
    event = recording.event("cycles", MEMORY)
    writer = recording.process("demo")
    writer.mmap(CODE, 4096, "/absent")
    for offset, writes in (0, 10), (8, 30), (16, 20):
        for _ in range(writes):
            writer.sample(event, CODE, address=LINE + offset, data_src=STORE)
    for number in range(readers):
        reader = writer.spawn(1000 + number)
        for _ in range(misses):
            reader.sample(event, CODE, address=LINE + 32, data_src=HITM_LOAD)
    if readers == 1:
        reader.sample(event, CODE, address=LINE + 24, data_src=STORE)
    open_recording(db, recording.write("perf.data"))
    shares = dict(rows(db, "SELECT writer_line_offset, sum(hitm) FROM cacheline_conflicts GROUP BY 1"))
    assert shares == pytest.approx({0: 100, 8: 300, 16: 200}, abs=slack)
    assert sum(shares.values()) == 600
