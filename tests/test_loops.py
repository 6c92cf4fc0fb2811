"""report_loops against the definition, on jumps that overlap in every way."""
import itertools
import random
from collections import Counter

import pytest

from support.database import open_recording, rows
from support.events import BRANCH_ANY
from support.recording import BASIC, Branch, Field, Recording
from support.tools import build

SLOTS = 40  # each is a nop and a conditional jump, which the recording may send anywhere
SOURCE = f"""void tangle(void), caller(void);
asm(".type tangle, %function; tangle: .rept {SLOTS}; nop; b.eq tangle; .endr; .size tangle, . - tangle;"
    ".type caller, %function; caller: bl tangle; .size caller, . - caller");
int main(void) {{}}
"""


@pytest.mark.parametrize("seed", range(3))
def test_entries_and_iterations(db, tmp_path, seed):
    draw = random.Random(seed)
    recording = Recording("aarch64")
    event = recording.event("cycles", BASIC | Field.BRANCH_STACK, branch_type=BRANCH_ANY)
    thread = recording.process("tangle")
    program = thread.load(build(tmp_path / "tangle", SOURCE, compiler="aarch64-linux-gnu-gcc"))
    start = program["tangle"]
    jumps, straight = Counter(), Counter()
    for _ in range(30):
        path = [(program["caller"], start)]
        for _ in range(8):
            slot = min((path[-1][1] - start) // 8 + draw.randrange(4), SLOTS - 1)
            path.append((start + 8 * slot + 4, start + 4 * draw.randrange(2 * SLOTS)))
        jumps.update(path)
        straight.update((before[1], after[0]) for before, after in itertools.pairwise(path))
        thread.sample(event, path[-1][1], branches=[Branch(*ends) for ends in reversed(path)])
    open_recording(db, recording.write("perf.data"))

    expected = []
    backward = [(source, target) for source, target in jumps if target <= source != program["caller"]]
    for head in sorted({target for _, target in backward}):
        tail = max(source for source, target in backward if target == head)
        run_into = sum(count for (first, last), count in straight.items() if first < head <= last)
        jumped_in = sum(count for (source, target), count in jumps.items()
                        if head <= target <= tail and not head <= source <= tail)
        to_head = sum(count for (_, target), count in jumps.items() if target == head)
        expected.append((head - program.bias, tail - program.bias, run_into + jumped_in, run_into + to_head))
    assert len(expected) > 20
    assert rows(db, "SELECT head_address, tail_address, entries, iterations FROM report_loops ORDER BY 1") == expected
