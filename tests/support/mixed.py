"""A recording with some of everything, over the demo's program."""
import random
from pathlib import Path

from .database import DEMO
from .events import CONTEXT_USER
from .recording import MEMORY, Branch, Field, Recording


def write_mixed(path: Path, count: int, seed: int = 1) -> Path:
    generator = random.Random(seed)
    recording = Recording("ppc64le")
    events = [
        recording.event(name, MEMORY | Field.CALLCHAIN | Field.BRANCH_STACK) for name in ("cycles", "page-faults")
    ]
    threads = [recording.process(comm, pid) for pid, comm in enumerate(["first", "007", "First"], 1)]
    programs = [thread.load(DEMO / "workload", 0x1000_0000 * thread.pid) for thread in threads]
    for thread in threads:
        thread.mmap(0x7000_0000, 0x1000, "/lib/missing.so")
    symbols = programs[0].symbols
    code = [address + offset for name, (address, size) in symbols.items() if name.startswith(("load_", "store_"))
            for offset in range(0, size, 4)]
    data = [address for name, (address, size) in symbols.items() if size > 1000]

    for _ in range(count):
        thread, program = generator.choice(list(zip(threads, programs)))
        ips = [program.bias + generator.choice(code[:limit]) for limit in (None, 6, 6, 6)]
        if generator.random() < 0.1:
            ips[0] = generator.choice([0x7000_0010, 0x7000_0020, 0x20, 0xc000_0000_0000_1000])
        thread.sample(
            generator.choice(events), ips[0], cpu=generator.randrange(4), period=generator.randrange(1, 9),
            address=generator.choice([0, 0x4000_0000,
                                      program.bias + generator.choice(data) + 8]), weight=generator.randrange(50),
            data_src=0x142, callchain=[CONTEXT_USER, *ips[:generator.randint(1, 4)]], branches=[
                Branch(ips[1], ips[0], generator.choice([None, True, False]), generator.randrange(3)),
                Branch(ips[3], ips[2], type=generator.choice([0, 4]))
            ])
    return recording.write(path)
