"""Recordings that are large in one way each. A maker takes a scale, and ten times the scale gives ten times the samples
and ten times as many of its own thing, so a query that is linear takes at most ten times as long."""
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inputs import generate
from support.events import CONTEXT_USER
from support.memory_run import data_src
from support.recording import MEMORY, PAGE, Branch, Elf, Field, Recording, Thread
from support.tools import build, run

SAMPLES = 4000  # for each unit of scale
HEAP, JIT, LIBRARIES = 1 << 40, 1 << 41, 1 << 42
HITM_LOAD, STORE = data_src(op=2, levels=66, snoop=16), data_src(op=4, levels=10)


@dataclass
class Function:
    """Its addresses are the linker's."""
    instructions: list[int] = field(default_factory=list)
    back_jumps: list[tuple[int, int]] = field(default_factory=list)


def compile_library(folder: Path, functions: int, loops: int = 1) -> tuple[Path, list[Function]]:
    """Each function has a struct of its own, and an inlined call in each loop."""
    source = "static inline __attribute__((always_inline)) long mix(long a, long b) { return a * 31 + b; }\n"
    for number in range(functions):
        loop = "    do p->sum = mix(p->sum, p->step); while (--p->left);\n"
        source += (f"struct s{number} {{ long sum, step, left; }};\n"
                   f"void f{number}(volatile struct s{number} *p) {{\n{loop * loops}}}\n")
    library = build(folder / "library.so", source, "-shared", "-nostdlib", "-Wl,--build-id",
                    compiler="x86_64-linux-gnu-gcc")
    found: list[Function] = []
    for line in run("x86_64-linux-gnu-objdump", "-d", "--no-show-raw-insn", library).splitlines():
        if line.endswith(">:"):
            found.append(Function())
        elif match := re.match(r" +(\w+):\t(?:jne +(\w+) )?", line):
            found[-1].instructions.append(int(match[1], 16))
            if match[2]:
                found[-1].back_jumps.append((int(match[1], 16), int(match[2], 16)))
    return library, found


class Scene:
    """One process that has loaded a library. Every sample has a stack, branches and a data address."""

    def __init__(self, folder: Path, functions: int = 20, loops: int = 1, cpus: int = 4):
        self.random = random.Random(1)
        self.recording = Recording(cpus=cpus)
        self.events = [self.recording.event(name, MEMORY | Field.CALLCHAIN | Field.BRANCH_STACK)
                       for name in ("cycles", "instructions")]
        self.library, self.functions = compile_library(folder, functions, loops)
        self.main = self.recording.process("grown")
        self.bias = self.main.load(self.library).bias
        self.main.mmap(HEAP, 1 << 32, "//anon", protection="rw-")
        self.threads = [self.main, self.main.spawn(self.main.pid + 1)]

    def sample(self, thread: Thread | None = None, *, bias: int | None = None, ip: int | None = None,
               callers: Sequence[Function] = (), line: int | None = None, cpu: int | None = None) -> None:
        """What is not given is drawn at random from a few."""
        draw = self.random
        thread = thread or draw.choice(self.threads)
        bias = bias or self.bias
        function = draw.choice(self.functions)
        ip = ip or bias + draw.choice(function.instructions)
        returns = [bias + caller.instructions[1] for caller in callers or self.functions[:2]]
        source, target = draw.choice(function.back_jumps)
        line = draw.randrange(8) if line is None else line
        event = self.events[draw.random() < 0.1]
        mispredicted = draw.random() < 0.1
        thread.sample(event, ip, cpu=draw.randrange(4) if cpu is None else cpu, period=1000,
                      callchain=[CONTEXT_USER, ip, *returns],
                      branches=[Branch(bias + source, bias + target, mispredicted)] * 3,
                      address=HEAP + 64 * line + 8 * draw.randrange(8), weight=100,
                      data_src=draw.choice([HITM_LOAD, STORE]))


def places(folder: Path, scale: int) -> Scene:
    """Functions, types and lines. All the accesses to a cache line come from more instructions too."""
    scene = Scene(folder, functions=200 * scale)
    for _ in range(SAMPLES * scale):
        scene.sample()
    return scene


def loops(folder: Path, scale: int) -> Scene:
    """In one function."""
    scene = Scene(folder, functions=1, loops=150 * scale)
    for _ in range(SAMPLES * scale):
        scene.sample()
    return scene


def stacks(folder: Path, scale: int) -> Scene:
    scene = Scene(folder, functions=500)
    for _ in range(SAMPLES * scale):
        scene.sample(callers=scene.random.choices(scene.functions, k=6))
    return scene


def mappings(folder: Path, scale: int) -> Scene:
    """A JIT's code grows. The kernel reports the whole merged area each time, so they all overlap."""
    scene = Scene(folder)
    for pages in range(1, SAMPLES * scale // 2):
        scene.main.mmap(JIT, PAGE * pages, "//anon")
        scene.sample(ip=JIT + PAGE * scene.random.randrange(pages))
        scene.sample()
    return scene


def binaries(folder: Path, scale: int) -> Scene:
    scene = Scene(folder)
    library, biases = Elf(scene.library), []
    for number in range(30 * scale):
        copy = folder / f"copy{number}.so"
        copy.write_bytes(library.contents.replace(library.build_id, number.to_bytes(len(library.build_id), "big")))
        biases.append(scene.main.load(copy, LIBRARIES + (number << 24)).bias)
    for _ in range(SAMPLES * scale):
        scene.sample(bias=scene.random.choice(biases))
    return scene


def threads(folder: Path, scale: int) -> Scene:
    scene = Scene(folder)
    for number in range(500 * scale):
        scene.threads.append(scene.main.spawn(1000 + number))
        scene.threads[-1].comm(f"worker {number}")
    for _ in range(SAMPLES * scale):
        scene.sample()
    return scene


def forks(folder: Path, scale: int) -> Scene:
    """Each process is the child of the last, and maps a little more."""
    scene = Scene(folder)
    process = scene.main
    for number in range(SAMPLES * scale // 2):
        process = process.fork(1000 + number)
        process.mmap(JIT + PAGE * number, PAGE, "//anon", protection="rw-")
        scene.sample(process)
        scene.sample(process)
    return scene


def cpus(folder: Path, scale: int) -> Scene:
    scene = Scene(folder, cpus=200 * scale)
    for _ in range(SAMPLES * scale):
        scene.sample(cpu=scene.random.randrange(200 * scale))
    return scene


def cache_lines(folder: Path, scale: int) -> Scene:
    scene = Scene(folder)
    for _ in range(SAMPLES * scale):
        scene.sample(line=scene.random.randrange(500 * scale))
    return scene


def hot_line(folder: Path, scale: int) -> Scene:
    """One cache line, with ever more instructions and threads on it."""
    scene = Scene(folder, functions=20 * scale)
    scene.threads += [scene.main.spawn(1000 + number) for number in range(20 * scale)]
    for _ in range(SAMPLES * scale):
        scene.sample(line=0)
    return scene


MAKERS: dict[str, Callable[[Path, int], Scene]] = {
    make.__name__: make
    for make in (places, loops, stacks, mappings, binaries, threads, forks, cpus, cache_lines, hot_line)}


def recording_of(dimension: str, scale: int) -> Path:
    def write(path: Path) -> None:
        MAKERS[dimension](path.parent, scale).recording.write(path)
    return generate(f"{dimension}-x{scale}", write)
