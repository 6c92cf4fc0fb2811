"""`dtprof script` against the perf that PERF names, or else this machine's. docs/exports.md lists the differences."""
import functools
import lzma
import os
import random
import re
import subprocess
from collections import Counter
from typing import NamedTuple

import pytest

from support import runs, small_traces
from support.command import dtprof
from support.coresight import Options, Packets, TraceRecording
from support.database import BUILD
from support.events import CONTEXT_USER
from support.kernel_events import KernelEvents
from support.mixed import write_mixed
from support.recording import BASIC, Field, Recording
from support.tools import build, needs_perf_record, run
from test_hosting import host

PERF = os.environ.get("PERF", "perf")
SOURCE = """
static inline __attribute__((always_inline)) long inner(volatile long *at) { return *at * 3; }
__attribute__((noinline)) long outer(volatile long *at) { return inner(at) + 1; }
int main(void) { long sum = 0; for (volatile long i = 0; i < 60000000; i++) sum += outer(&i); return !sum; }
"""
HEAD = re.compile(r" *(?P<comm>.*?) +(?P<tid>-?\d+) (?:\[(?P<cpu>\d+)\] )?(?: *(?P<time>\d+\.\d{6}): )?"
                  r"(?: *(?P<period>\d+) )? *(?P<event>\S+): (?P<rest>.*)")
FRAME = re.compile(r"(?:^|\s)([0-9a-f]+) (\[unknown\]|\S+\+0x[0-9a-f]+) \(([^()]*)\)$")


class Sample(NamedTuple):
    head: dict[str, str]
    frames: list[tuple[str, str, str]]


def perf_script(path, *options):
    return subprocess.run([PERF, "script", "--force", "--no-inline", "-i", path, *options], capture_output=True,
                          text=True, errors="replace", stdin=subprocess.DEVNULL)


@functools.cache
def perf_is_old():
    """Such a one pads the tid to 5 columns, not 7, and gives the frames of a stack as offsets in their files."""
    return [int(number) for number in re.findall(r"\d+", run(PERF, "--version"))[:2]] < [6, 12]


def comparable_lines(text):
    if perf_is_old():
        text = re.sub(r"(?m)^\t *\w+ ", "\t", re.sub(r"(?m)^( *\S.*?) +(\d+ )", r"\1 \2", text))
    return text.split("\n")


def script(*arguments):
    return dtprof(*arguments, "script", check=True).stdout


def parse(text):
    samples = []
    for line in filter(None, text.splitlines()):
        if not line.startswith("\t"):
            samples.append(Sample(HEAD.fullmatch(line).groupdict(), []))
        samples[-1].frames.extend(FRAME.findall(line))
    return samples


def as_module(path):
    return re.sub(r".*/([\w-]+)\.ko(\.\w+)?$", r"[\1]", path).replace("-", "_")


def is_same_frame(ours, theirs):
    (ip, name, path), (their_ip, their_name, their_path) = ours, theirs
    if (ip != their_ip and not perf_is_old()) or as_module(their_path) not in (as_module(path), "[unknown]"):
        return False
    is_call_at_end = their_name.endswith("+0x0")  # of the function before, which perf does not name
    return name == their_name or "[unknown]" in (name, their_name) or is_call_at_end


def differences(ours, theirs):
    """Those that docs/exports.md does not list."""
    found = [key for key in ("tid", "cpu", "time", "period") if ours.head[key] != theirs.head[key]]
    if theirs.head["comm"] not in (ours.head["comm"], ":" + ours.head["tid"]):
        found.append("comm")
    remaining = iter(theirs.frames)
    unwound_by_both = ours.frames[:len(theirs.frames)]
    if not all(any(is_same_frame(frame, other) for other in remaining) for frame in unwound_by_both):
        found.append("frames")
    return found


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("fields", [BASIC, BASIC | Field.CALLCHAIN, BASIC & ~Field.CPU],
                         ids=["plain", "stacks", "no cpu"])
def test_the_text_is_perfs(db, tmp_path, fields, threads):
    """The samples fill several parts of the file, and are in the order of time only for each CPU."""
    path = build(tmp_path / "program", SOURCE, "-O2")
    recording, generator = Recording(), random.Random(1)
    events = [recording.event(name, fields) for name in ("cycles", "instructions")]
    first = recording.process("first one")
    program = first.load(path)
    second = first.spawn(1234567)
    second.comm("second")
    times = generator.sample(range(10**9, 10**13), 20_000)
    for cpu, thread in enumerate([first, second]):
        for time in sorted(times[cpu::2]):
            ip = program[generator.choice(["main", "outer"])] + generator.randrange(4)
            thread.sample(generator.choice(events), ip, time=time, cpu=cpu, period=generator.randrange(1, 10**12),
                          callchain=[CONTEXT_USER, ip] + [program["main"] + 9] * generator.randrange(3))
    recording.write("perf.data")
    found = script("-o", "inline=0", "-o", f"threads={threads}")
    assert comparable_lines(found) == comparable_lines(perf_script("perf.data").stdout)


def test_a_recording_made_here_and_its_inlined_frames(db, tmp_path):
    needs_perf_record()
    path = build(tmp_path / "program", SOURCE, "-O2", "-no-pie")
    run(PERF, "record", "-q", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "2000", "-g", path)
    expected, found = parse(perf_script("perf.data").stdout), parse(script("-o", "inline=0"))
    assert [sample.head for sample in found] == [sample.head for sample in expected] != []
    assert [differences(*pair) for pair in zip(found, expected)] == [[]] * len(found)
    leaves = {sample.frames[0] for sample in found if "outer+" in sample.frames[0][1]}

    text = script()
    for ip, name, _ in leaves:
        is_inlined = "inner" in run("addr2line", "-fie", path, ip)
        assert (f"{ip} {name.replace('outer', 'inner')} (inlined)\n\t{ip:>16} {name} ({path})" in text) == is_inlined


def test_filters_apply(db):
    recording = Recording()
    event, threads = recording.event(), [recording.process(name, pid) for pid, name in enumerate("ab", 1)]
    for thread in threads * 3:
        thread.sample(event, 0x1000)
    recording.write("perf.data")
    assert [sample.head["comm"] for sample in parse(script("--pid", 2))] == ["b"] * 3


def test_tracepoints_have_their_fields_and_text_stays_on_its_line(db):
    kernel = KernelEvents("sched:sched_switch", "lock:contention_begin")
    stopping, starting = kernel.process("two\nlines", 7), kernel.process("next", 8)
    kernel.switch(2_000_001_999, 1, stopping, starting)
    kernel.begin(3_000_000_000, 1, starting, 0xffff888000001000, 2)
    kernel.recording.write("perf.data")
    switch, lock = script().splitlines()
    assert re.match(r" +two\\x0alines +7 \[001\] +2.000001: +sched:sched_switch: prev_comm=\S* prev_pid=7 "
                    r".*prev_state=S .*next_pid=8", switch)
    assert lock.endswith("lock:contention_begin: lock_addr=0xffff888000001000 flags=READ")


def without_names(text):
    """The flags and the two addresses of each branch, with their padding."""
    return re.findall(r"branches\S*(.{42}) .* => (.{16})", text)


def test_a_trace_has_perfs_branches(db, tmp_path):
    source = "__attribute__((noinline)) int f(int n) { return n + 1; } int main(int n) { return 2 * f(n); }"
    path = build(tmp_path / "program", source, "-O1", "-fno-ipa-pure-const", compiler="aarch64-linux-gnu-gcc")
    recording = TraceRecording(Options(), cpus=1)
    thread = recording.process("traced")
    program = thread.load(path)
    call = program["main"] + 8
    recording.trace(thread, bytes(Packets().start(program["main"], tid=100).atoms("EE").address(call + 4).atoms("E")))
    recording.write("perf.data")
    found = [" ".join(line.partition("branches:")[2].split()) for line in script().splitlines()]
    assert found[:3] == [f"tr strt 0 [unknown] ([unknown]) => {program['main']:x} main+0x0 ({path})",
                         f"call {call:x} main+0x8 ({path}) => {program['f']:x} f+0x0 ({path})",
                         f"return {program['f'] + 4:x} f+0x4 ({path}) => {call + 4:x} main+0xc ({path})"]
    theirs = perf_script("perf.data", "--itrace=b", "-F", "+flags").stdout
    if "branches" in theirs:  # not every perf decodes CoreSight
        assert without_names(script())[:3] == without_names(theirs)[:3]


def test_intel_pt_has_perfs_branches(db, tmp_path):
    runs.pt_run(tmp_path, 1).write(tmp_path / "perf.data")
    expected = without_names(perf_script("perf.data", "--itrace=b", "-F", "+flags").stdout)
    assert Counter(without_names(script())) == Counter(expected) and len(expected) > 1000


def test_an_spe_record_is_one_line(db):
    small_traces.spe_recording().write("perf.data")
    first, *others = sorted(int(sample.frames[0][0], 16) for sample in parse(script()))
    assert others == [first, first + 4]


def tracepoints():
    kernel = KernelEvents("sched:sched_switch", stacks=True)
    kernel.switch(10, 1, kernel.process("a", 7), kernel.process("b", 8))
    return kernel.recording


@pytest.mark.parametrize("write", [lambda path: write_mixed(path, 40), lambda path: tracepoints().write(path),
                                   lambda path: small_traces.etm_recording().write(path)],
                         ids=["stacks", "tracepoints", "trace"])
def test_each_allocation_may_fail(tmp_path, write):
    assert int(host("allocations", write(tmp_path / "perf.data"), "SELECT * FROM script",
                    BUILD / "tests/failing/dtprof.so")) > 30


def corpus_options(path, tmp_path):
    """The same for perf and dtprof."""
    if (path.parent / "symfs").is_dir():
        return ["--symfs", path.parent / "symfs", "--kallsyms", path.parent / "kallsyms"]
    packed = path.with_name("locks.kallsyms.xz" if path.name == "locks.data" else "kallsyms.xz")
    if not packed.exists():
        return []
    (tmp_path / "kallsyms").write_bytes(lzma.decompress(packed.read_bytes()))
    return ["--kallsyms", tmp_path / "kallsyms"]


def test_the_corpus(db, corpus, tmp_path):
    totals = Counter()
    for path in sorted(corpus.rglob("*")):
        if not path.is_file() or path.open("rb").read(8) not in (b"PERFILE2", b"2ELIFREP"):
            continue
        is_big_endian_pipe = path.match("s390x/*.pipe.data")  # in which a little-endian perf takes the pid for the tid
        if "intel_pt" in path.name or path.parent.name == "etm" or is_big_endian_pipe:
            continue
        options = corpus_options(path, tmp_path)
        theirs = perf_script(path, *options)
        if theirs.returncode:
            continue
        pairs = list(zip(parse(script("-i", path, "-o", "inline=0", *options)), parse(theirs.stdout), strict=True))
        assert [(path.name, differences(*pair), pair) for pair in pairs if differences(*pair)][:1] == []
        totals["samples"] += len(pairs)
        totals["our frames"] += sum(len(ours.frames) for ours, _ in pairs)
        totals["frames in code"] += sum(file != "[unknown]" for _, theirs in pairs for *_, file in theirs.frames)
    assert totals["samples"] > 50_000 and totals["our frames"] > 0.98 * totals["frames in code"]
