"""Samples are charged to the instruction that caused them. The recordings are generated, so no test depends on timing:
labels in the programs, gcc and objdump say which instruction is which."""
import functools
import random
import re
import struct
from pathlib import Path

import pytest

from support import field_truth, stall_truth
from support.database import ROOT, one, open_recording, rows
from support.events import CONTEXT_USER
from support.objdump import SYNTAXES, disassemble
from support.recording import BASIC, MEMORY, Branch, Elf, Field, Read, Recording
from support.tools import run

PROGRAMS = ROOT / "tests/programs/skid"
MACHINES = {"x86_64": "x86_64", "aarch64": "aarch64", "powerpc64le": "ppc64le", "powerpc64": "ppc64"}
X86_IP, X86_FLAGS, SIGN_FLAG, POWERPC_IP, POWERPC_CR = 8, 9, 0x80, 32, 38
PILE = 40


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def compile_once(name, target="x86_64", *flags):
        output = tmp_path_factory.mktemp("skid") / Path(name).stem
        run(f"{target}-linux-gnu-gcc", "-g", "-O1", "-nostdlib", "-static", "-Wl,-e0", *flags, PROGRAMS / name, "-o",
            output)
        return output
    return compile_once


class Scene:
    """One thread that runs one program."""

    def __init__(self, db, path, event="cpu-clock", fields=BASIC, machine="x86_64", labels=None, **attributes):
        self.db, self.recording = db, Recording(machine)
        self.event = self.recording.event(event, fields, **attributes)
        self.thread = self.recording.process("test")
        self.thread.load(path)
        self.labels = Elf(labels or path)

    def sample(self, label, count=1, **values):
        for _ in range(count):
            self.thread.sample(self.event, self.labels[label], **values)
        return self

    def open(self, **options):
        open_recording(self.db, self.recording.write("perf.data"), **options)
        grouped = "SELECT address, blamed_address, field, type_reason, access, {} FROM {} GROUP BY 1, 2, 3, 4, 5"
        assert rows(self.db, grouped.format("count(*)", "samples")) == rows(
            self.db, grouped.format("sum(samples)", "sample_counts"))
        return self

    def blame(self, label, **options):
        """Of the first sample at a label: the label of the blamed instruction, and its field or else the reason."""
        address, what = one(self.open(**options).db, "SELECT blamed_address, coalesce(field, type_reason) FROM samples "
                            "WHERE address = ? LIMIT 1", self.labels[label])
        names = [name for name, (at, size) in self.labels.symbols.items() if at == address and not size]
        return (names[0] if names else address), what


@pytest.fixture
def x86(db, compiled):
    return functools.partial(Scene, db, compiled("x86_64.c"))


@pytest.mark.parametrize("landed, blamed, what", [
    ("second_load", "load", "first"), ("addition", "second_load", "second"), ("store", "addition", "no memory access"),
    ("atomic", "store", "third"), ("fenced", "atomic", "second"), ("last_load", "fenced", "first"),
    ("the_return", "last_load", "third"), ("fused_not_taken", "comparison", "second"),
    ("fused_taken", "comparison", "second"), ("after_unfused", "unfused_branch", "no memory access"),
    ("two_fields", None, "several paths"), ("rejoined", "common", "third"), ("loop_head", None, "several paths"),
    ("callee", None, "unknown caller"), ("after_call", None, "end of a call")])
def test_a_timer_on_x86_charges_what_ran_just_before(x86, landed, blamed, what):
    assert x86().sample(landed, PILE).blame(landed) == (blamed, what)


def test_paths_that_access_one_field_agree(x86):
    assert x86().sample("one_field").blame("one_field")[1] == "second"


def test_a_path_in_use_is_not_dismissed(x86):
    assert x86().sample("rejoined", PILE).sample("in_rare", PILE).blame("rejoined") == (None, "several paths")
    assert x86().sample("rejoined").blame("rejoined") == (None, "several paths")


@pytest.mark.parametrize("landed", ["repeated", "after_repeated"])
def test_a_repeated_instruction_is_interrupted_part_way(x86, landed):
    assert x86().sample(landed).blame(landed)[0] == "repeated"


def test_the_sampled_columns_stay_and_the_access_moves(db, x86):
    scene = x86().sample("atomic").open()
    query = "SELECT address, blamed_address, blamed_binary_id = binary_id, access, field FROM samples"
    atomic, store = scene.labels["atomic"], scene.labels["store"]
    assert one(db, query) == (atomic, store, 1, "store", "third")
    assert one(db, "SELECT field, loads, stores FROM data_types") == ("third", 0, 1)
    scene.open(skid=0)
    assert one(db, query) == (atomic, atomic, 1, "load-store", "second")
    assert one(db, "SELECT skid FROM events") is None


def test_annotate_shows_both_counts(db, compiled, tmp_path):
    """The caller has no sample of its own. Labels would split the functions."""
    whole = compiled("x86_64.c")
    run("strip", "--keep-symbol=callee", "--keep-symbol=dispatch", whole, "-o", tmp_path / "unlabelled")
    scene = Scene(db, tmp_path / "unlabelled", fields=BASIC | Field.BRANCH_STACK, labels=whole)
    call, callee = scene.labels["indirect_call"], scene.labels["callee"]
    scene.sample("callee", 2, branches=[Branch(call, callee)]).open()
    assert rows(db, "SELECT address, samples, percent, blamed_samples, blamed_percent FROM report_annotate "
                "WHERE samples OR blamed_samples") == [(callee, 2, 100, 0, 0), (call, 0, 0, 2, 100)]


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_no_debug_information_is_needed(db, compiled, tmp_path, strip):
    whole = compiled("x86_64.c", "x86_64", "-Wl,--eh-frame-hdr")
    run("strip", strip, whole, "-o", tmp_path / "stripped")
    scene = Scene(db, tmp_path / "stripped", labels=whole).sample("fused_taken")
    assert scene.blame("fused_taken") == ("comparison", "no debug info")


@pytest.mark.parametrize("flags, ip, expected", [
    (0, "two_fields", ("right", "second")), (SIGN_FLAG, "two_fields", (None, "several paths")),
    (0, "left", (None, "several paths"))])
def test_sampled_flags_rule_out_a_branch(x86, flags, ip, expected):
    """With the sign flag clear, `jl` was not taken. Registers from another instruction tell nothing."""
    scene = x86(fields=BASIC | Field.REGS_INTR, interrupt_registers=1 << X86_IP | 1 << X86_FLAGS)
    scene.sample("two_fields", interrupt_registers={X86_IP: scene.labels[ip], X86_FLAGS: flags})
    assert scene.blame("two_fields") == expected


@pytest.mark.parametrize("target", ["powerpc64le", "powerpc64"])
def test_the_condition_register_rules_out_a_branch_on_powerpc(db, compiled, target):
    equal_in_field_7 = 2
    for condition, expected in (0, ("load", "second")), (equal_in_field_7, (None, "several paths")):
        scene = Scene(db, compiled("branch.c", target), fields=BASIC | Field.REGS_USER, machine=MACHINES[target],
                      user_registers=1 << POWERPC_IP | 1 << POWERPC_CR)
        scene.sample("join", registers={POWERPC_IP: scene.labels["join"], POWERPC_CR: condition})
        assert scene.sample("after_evidence", PILE).blame("join") == expected


def test_a_branch_stack_tells_the_way(x86):
    def blame(landed, *branches):
        scene = x86(fields=BASIC | Field.BRANCH_STACK)
        entries = [Branch(scene.labels[source], scene.labels[target]) for source, target in branches]
        return scene.sample(landed, branches=entries).blame(landed)

    assert blame("two_fields", ("left_branch", "two_fields")) == ("left", "first")
    assert blame("two_fields", ("indirect_call", "join_of_two_fields")) == ("right", "second")
    assert blame("two_fields", ("two_fields", "outer"), ("left_branch", "two_fields")) == ("left", "first")
    assert blame("callee", ("indirect_call", "callee")) == ("indirect_call", "visit")
    assert blame("two_fields") == (None, "several paths")


def test_a_filtered_branch_stack_does_not_show_that_no_branch_was_taken(x86):
    only_calls = 1 << 4
    scene = x86(fields=BASIC | Field.BRANCH_STACK, branch_type=only_calls)
    call = Branch(scene.labels["indirect_call"], scene.labels["join_of_two_fields"])
    assert scene.sample("two_fields", branches=[call]).blame("two_fields") == (None, "several paths")


def test_a_stack_names_the_call_through_a_pointer(x86):
    def by_copied_stack(return_to):
        scene = x86(fields=BASIC | Field.STACK_USER)
        return scene.sample("callee", stack=struct.pack("<Q", scene.labels[return_to])).blame("callee")

    def by_frame_pointers(return_to):
        scene = x86(fields=BASIC | Field.CALLCHAIN)
        chain = [CONTEXT_USER, scene.labels["callee"], scene.labels[return_to]]
        return scene.sample("callee", callchain=chain).blame("callee")

    assert by_copied_stack("after_call") == ("indirect_call", "visit")
    assert by_copied_stack("after_direct_call") == (None, "unknown caller")
    # The callee has no frame yet, so the chain skips its caller.
    assert by_frame_pointers("after_direct_call") == ("indirect_call", "visit")
    assert by_frame_pointers("after_call") == (None, "unknown caller")


@pytest.mark.parametrize("event, fields, values", [
    ("page-faults", BASIC, {}), ("cycles", MEMORY, {"data_src": 0x142}), ("cache-misses", BASIC, {"exact": True})])
def test_samples_that_name_their_instruction_never_move(db, x86, event, fields, values):
    scene = x86(event, fields).sample("addition", PILE, **values).sample("the_return", PILE, **values)
    assert scene.sample("second_load", **values).blame("second_load") == ("second_load", "second")
    assert one(db, "SELECT skid FROM events") is None
    told = rows(db, "SELECT advice LIKE '%never moved%' FROM problems WHERE kind = 'skid'")
    assert told == ([1] if "data_src" in values else [])


@pytest.mark.parametrize("event, exact", [("cycles", True), ("cycles", False), ("cache-misses", False)])
def test_other_events_move_only_on_evidence(db, x86, event, exact):
    scene = x86(event).sample("second_load", exact=exact).sample("load", exact=exact)
    assert scene.blame("second_load") == (None, "unknown skid")
    assert scene.blame("load") == ("load", "first")
    assert one(db, "SELECT skid, skid_basis FROM events") == ("unknown", None)
    scene.sample("the_return", PILE, exact=exact)
    assert scene.blame("second_load") == ("load", "first")
    assert one(db, "SELECT skid, skid_basis FROM events") == ("after", "where the samples pile up")


def test_an_event_of_exact_and_inexact_samples_keeps_them_apart(db, x86):
    scene = x86("cache-misses").sample("the_return", PILE).sample("second_load").sample("second_load", exact=True)
    scene.open()
    assert rows(db, "SELECT field, exact_samples FROM sample_counts WHERE address = ? ORDER BY 1",
                scene.labels["second_load"]) == [("first", 0), ("second", 1)]


def test_a_member_that_is_only_read_follows_its_leader(db, x86):
    scene = x86("page-faults", BASIC | Field.READ, read_format=Read.GROUP | Read.ID)
    scene.recording.group(scene.event, scene.recording.event("cycles", BASIC | Field.READ, period=0))
    scene.sample("second_load", counters=[1, 1]).open()
    assert rows(db, "SELECT event, field FROM samples") == [("page-faults", "second"), ("cycles", "second")]


def test_a_timer_on_x86_yields_to_several_piles(db, x86):
    """As under an emulator."""
    scene = x86().sample("load", PILE).sample("second_load").open()
    assert one(db, "SELECT skid, skid_basis FROM events") == ("after", "how timers behave on this architecture")
    scene.sample("comparison", PILE).sample("common", PILE).sample("left", PILE)
    assert scene.blame("second_load") == ("second_load", "second")
    assert one(db, "SELECT skid FROM events") == "on"


@pytest.mark.parametrize("attributes", [{"type": 2, "config": 7}, {"type": 1, "config": 3}, {"type": 8, "config": 0}],
                         ids=["tracepoint", "context switch", "kprobe"])
def test_tracepoints_and_probes_access_nothing(db, x86, attributes):
    scene = x86("probed", **attributes)
    scene.recording.pmus["kprobe"] = 8
    assert scene.sample("second_load").blame("second_load") == (None, "event without access")
    assert one(db, "SELECT access, type FROM samples") == (None, None)
    assert rows(db, "SELECT kind FROM problems") == []


@pytest.mark.parametrize("target, event, is_masked", [
    ("x86_64", "cpu-clock", True), ("x86_64", "cycles", False), ("aarch64", "cycles", True),
    ("powerpc64le", "cpu-clock", True)])
def test_samples_that_waited_for_interrupts_to_be_unmasked(db, compiled, target, event, is_masked):
    path = compiled("masks.c", target, "-Wl,--defsym=_text=unmask")
    kernel, recording = Elf(path), Recording(MACHINES[target])
    sampled, thread = recording.event(event), recording.process("test")
    recording.map_kernel(kernel["_text"], 4096, kernel.build_id)
    second = "replay_soft_interrupts" if target == "powerpc64le" else "masked_1"
    for label in "masked_0", second, "plain_0", "plain_1":
        thread.sample(sampled, kernel[label], mode="kernel")
    open_recording(db, recording.write("perf.data"), vmlinux=path)
    assert rows(db, "SELECT type_reason IS 'interrupts masked' FROM samples") == [is_masked, is_masked, 0, 0]
    assert rows(db, "SELECT subject, count FROM problems WHERE kind = 'interrupts masked'") == [(event, 2)] * is_masked


def registers_in(operands):
    """Each as (file, number), from objdump's text for arm64 or powerpc."""
    found = re.findall(r"\b(vs|[xwrbhsdqvf])(\d+)\b", operands)
    return [("general" if kind in "xwr" else "vector", int(number) % 32) for kind, number in found]


def first_use(lines, index):
    """The index of the instruction that is first to read what a load gives, if no branch comes before it."""
    loaded = registers_in(lines[index].operands)[0]
    for later, line in enumerate(lines[index + 1:index + 12], index + 1):
        named = registers_in(line.operands)
        only_reads = re.match(r"st|f?cc?m[pn]|tst|[ct]bn?z|mt[cl]", line.mnemonic)
        if loaded in (named if only_reads else named[1:]):
            return later
        if loaded in named or re.match(r"b(?![if]|sl)|[ct]bn?z|ret", line.mnemonic):
            return None
    return None


@pytest.fixture(scope="module", params=[("aarch64", "-O2"), ("aarch64", "-O0"), ("powerpc64le", "-O2")],
                ids="".join)
def loops(request, tmp_path_factory):
    """Each slow field, with the address of its load, of the next instruction and of its first use."""
    (target, level), folder = request.param, tmp_path_factory.mktemp("loops")
    fields = stall_truth.write_program(folder / "loops.c", seed=1)
    accesses = field_truth.build(folder / "loops", f"{target}-linux-gnu-gcc", [level], [folder / "loops.c"])
    lines = disassemble(folder / "loops", *SYNTAXES[target].options)
    stops = {}
    for index, line in enumerate(lines):
        member = re.split(r"->|\.", accesses.get(line.address, ""))[-1]
        slow = [name for name, (_, field) in fields.items() if field == member]
        use = first_use(lines, index) if len(slow) == 1 and line.mnemonic.startswith("l") else None
        if use:
            stops[slow[0]] = {"on": line.address, "after": lines[index + 1].address, "first use": lines[use].address}
    assert len(stops) > 20
    return target, folder / "loops", {name: fields[name] for name in stops}, stops


@pytest.mark.parametrize("behaviour", ["on", "after", "first use"])
@pytest.mark.parametrize("event, exact", [("cpu-clock", False), ("cycles", True)])
def test_each_behaviour_is_found_from_the_piles(db, loops, behaviour, event, exact):
    target, path, truth, stops = loops
    recording, chance = Recording(MACHINES[target]), random.Random(1)
    sampled, thread = recording.event(event), recording.process("test")
    bias = thread.load(path).bias
    for name, addresses in stops.items():
        thread.comm(name)
        for number in range(100):
            work = addresses["on"] + 4 * chance.randrange(-8, 9)
            thread.sample(sampled, bias + (addresses[behaviour] if number >= 5 else work), exact=exact)
    written = recording.write("perf.data")
    assert behaviour in one(db, "SELECT skid FROM events(?)", written).split(" or ")
    score = stall_truth.score(written, truth)
    # One instruction may be the first use of two loads, which then disagree.
    assert score.right >= (70 if behaviour == "first use" else 93) and score.wrong <= 3, score


@pytest.mark.parametrize("target", ["aarch64", "powerpc64le"])
def test_first_uses_agree_with_objdump(db, target):
    """In libc and libm, wherever objdump shows an instruction to be the first use of one load that may miss."""
    recording = Recording(MACHINES[target])
    sampled, thread = recording.event("cycles"), recording.process("test")
    expected = {}
    for name in "libc.so.6", "libm.so.6":
        path = Path(run(f"{target}-linux-gnu-gcc", f"-print-file-name={name}").strip())
        bias, lines = thread.load(path).bias, disassemble(path, *SYNTAXES[target].options)[:40000]
        sources = {}
        for index, line in enumerate(lines):
            access = SYNTAXES[target].access(line)
            if access and access.direction == "load" and (use := first_use(lines, index)):
                sources.setdefault(lines[use].address, []).append((line.address, access.base))
        expected |= {bias + use: loads[0][0] for use, loads in sources.items()
                     if len(loads) == 1 and loads[0][1] not in ("sp", "x29", "r1", "r31")}
    for number, ip in enumerate(expected):
        for _ in range(PILE if number % 20 == 0 else 1):
            thread.sample(sampled, ip)
    open_recording(db, recording.write("perf.data"))
    assert one(db, "SELECT skid FROM events") == "first use"
    found = dict(rows(db, "SELECT ip, blamed_address FROM samples"))
    wrong = [hex(ip) for ip in expected if found[ip] not in (None, expected[ip])]
    right = sum(found[ip] == expected[ip] for ip in expected)
    assert right > 0.85 * len(expected) > 1000 and len(wrong) < 0.005 * len(expected), (right, len(expected), wrong)


def test_the_corpus_has_no_false_fields(db, corpus):
    assert rows(db, "SELECT DISTINCT type, type_reason FROM samples(?)",
                corpus / "x86_64-kernel/locks.data") == [(None, "event without access")]
    open_recording(db, corpus / "ppc64le/kernel.data", kallsyms=corpus / "ppc64le/kallsyms")
    replayed = one(db, "SELECT count(*) FROM samples WHERE symbol = '__replay_soft_interrupts'")
    assert one(db, "SELECT count FROM problems WHERE kind = 'interrupts masked'") == replayed > 3000


@pytest.mark.parametrize("loads, is_drawn", [(99, False), (100, True)])
def test_a_heat_map_needs_enough_samples(db, loads, is_drawn):
    picture = one(db, "SELECT layout_svg('struct item', 'first', 0, 8, ?, 0, 64)", loads)
    assert ("first" in picture, "too few samples" in picture) == (is_drawn, not is_drawn)


@pytest.mark.parametrize("machine, pmus, command", [
    ("x86_64", {}, None), ("x86_64", {"cpu": 4}, "cycles:pp"), ("aarch64", {"armv8_pmuv3_0": 8}, None),
    ("aarch64", {"arm_spe_0": 9}, "arm_spe")])
def test_advice_names_only_what_the_machine_can_record(db, machine, pmus, command):
    recording = Recording(machine, cpu_id="GenuineIntel-6-55-4")
    recording.pmus = {"software": 1} | pmus
    timer = recording.event("cpu-clock")
    recording.process("test").sample(timer, 0x1000)
    advice = one(db, "SELECT advice FROM problems(?) WHERE kind = 'skid'", recording.write("perf.data"))
    assert command in advice if command else "perf " not in advice
