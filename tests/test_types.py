"""The type and field of each access, against what the sources in programs/types say that they access."""
import os
import re
import shutil
from collections import defaultdict
from contextlib import closing

import pytest

from support.database import ROOT, connect, one, open_recording, rows
from support.recording import MEMORY, Recording
from support.tools import build, run

PROGRAMS = ROOT / "tests" / "programs" / "types"
TARGETS = ["x86_64", "powerpc64le", "powerpc64", "powerpc", "aarch64"]
CASE = re.compile(r"((?:^//[=~?] .*\n)*)(?:^CASE .*?|^(?<=\S\n)#\[no_mangle\]\npub fn |^func (?!main))(\w+)\(", re.M)


def members_in(notes, sign):
    return {(type, field) for type, fields in re.findall(rf"^//{sign} (.*): (.*)", notes, re.M)
            for field in fields.split(", ")}


def check(db, source, program, optimised=True):
    members, reasons = defaultdict(set), defaultdict(set)
    for symbol, type, field, reason in rows(
            db, "SELECT symbol, type, field, type_reason FROM instructions(?) WHERE access IS NOT NULL", program):
        function = symbol.removeprefix("main.").split(".")[0]
        reasons[function].add(reason)
        if field:
            members[function].add((type, re.sub(r"_vptr[.$]\w+", "<vtable>", field)))
    cases = {name: notes for notes, name in CASE.findall(source.read_text())}
    assert len(cases) >= 3 and set(cases) & set(reasons)
    expected = {name: (not optimised and members_in(notes, "~")) or members_in(notes, "=")
                for name, notes in cases.items()}
    assert {name: members[name] for name in cases} == expected
    if optimised:
        assert not {(name, reason) for name, notes in cases.items()
                    for reason in re.findall(r"^//\? (.*)", notes, re.M) if reason not in reasons[name]}


def compile_accesses(folder, compiler, flags):
    is_fixed = "-no-pie" in flags
    others = [PROGRAMS / "definitions.c"] * (is_fixed or compiler[0] == "clang") + ["-shared"] * (not is_fixed)
    run(*compiler, "-g", "-fPIC", "-fstack-protector-strong", *flags.split(), PROGRAMS / "accesses.c", *others,
        "-o", "program", cwd=folder)
    return folder / "program"


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -gdwarf-4", "-O2 -fno-pic -no-pie",
                                   "-O2 -ftls-model=initial-exec"])
@pytest.mark.parametrize("target", TARGETS)
def test_gcc(db, tmp_path, target, flags):
    check(db, PROGRAMS / "accesses.c", compile_accesses(tmp_path, [f"{target}-linux-gnu-gcc"], flags), flags != "-O0")


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-4"])
@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "aarch64"])
def test_clang(db, tmp_path, target, flags):
    compiler = ["clang", f"--target={target}-linux-gnu", "-fuse-ld=lld"]
    check(db, PROGRAMS / "accesses.c", compile_accesses(tmp_path, compiler, flags), flags != "-O0")


@pytest.mark.parametrize("target, flags", [
    ("powerpc64le", "-mcpu=power9"), ("powerpc64le", "-mcpu=power10"), ("aarch64", "-march=armv8.5-a+sve"),
    ("aarch64", "-mtls-dialect=trad -mbranch-protection=standard"), ("x86_64", "-march=skylake-avx512"),
    ("x86_64", "-mtls-dialect=gnu2 -fno-plt -fno-omit-frame-pointer"), ("x86_64", "-flto"), ("powerpc64le", "-flto"),
    ("x86_64", "-gsplit-dwarf"), ("x86_64", "-gsplit-dwarf -gdwarf-4"), ("x86_64", "-fdebug-types-section")])
def test_gcc_options(db, tmp_path, target, flags):
    check(db, PROGRAMS / "accesses.c", compile_accesses(tmp_path, [f"{target}-linux-gnu-gcc"], "-O2 " + flags))


def test_types_that_dwz_moved_to_a_shared_file(db, tmp_path):
    compile_accesses(tmp_path, ["gcc"], "-O1").rename(tmp_path / "other")
    program = compile_accesses(tmp_path, ["gcc"], "-O2")
    run("dwz", "-m", tmp_path / "shared.debug", program, tmp_path / "other")
    assert "DW_TAG_structure_type" in run("readelf", "--debug-dump=info", tmp_path / "shared.debug")
    check(db, PROGRAMS / "accesses.c", program)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fdebug-types-section"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(db, tmp_path, compiler, flags):
    command = [compiler, "-g", "-fPIC", *flags.split(), PROGRAMS / "classes.cc"]
    run(*command, "-DSECOND_UNIT", "-c", "-o", "second.o")
    run(*command, "second.o", "-shared", "-o", "program")
    check(db, PROGRAMS / "classes.cc", tmp_path / "program", flags != "-O0")


def test_rust(tmp_path, request):
    # Before `db`, which hides the home folder that rustup needs.
    run("rustc", "-g", "-O", "--crate-type=lib", "--emit=obj", "-o", tmp_path / "structs.o", PROGRAMS / "structs.rs")
    run("gcc", "-shared", "-o", tmp_path / "program", tmp_path / "structs.o")
    db = request.getfixturevalue("db")
    check(db, PROGRAMS / "structs.rs", tmp_path / "program")
    # The library's own names are not ours to expect.
    accesses = "SELECT DISTINCT type FROM instructions('program') WHERE access = 'load' AND index_register IS NOT NULL"
    assert rows(db, accesses + " AND symbol = 'in_vector'") == ["u32"]
    control_bytes = rows(db, accesses + " AND access_size = 16")
    assert control_bytes and all(re.fullmatch(r"u8|struct hashbrown::.*", type or "") for type in control_bytes)


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
@pytest.mark.parametrize("target", ["amd64", "arm64", "ppc64le"])
def test_go(db, tmp_path, monkeypatch, target):
    for name, value in dict(GOARCH=target, CGO_ENABLED="0", GOCACHE=tmp_path / "cache").items():
        monkeypatch.setenv(name, str(value))
    run("go", "build", "-gcflags=-l", "-o", "program", PROGRAMS / "structs.go")
    check(db, PROGRAMS / "structs.go", tmp_path / "program")
    # The runtime allocates every goroutine's `g` on the heap.
    assert accesses_of(db, tmp_path / "program", "type = 'struct runtime.g' AND operands GLOB '*(%rsp)*'") == []


def accesses_of(db, program, condition):
    return rows(db, f"SELECT type, field, type_reason FROM instructions(?) WHERE {condition}", program)


def test_a_repeated_store_is_charged_to_all_that_it_covers(db, tmp_path):
    program = build(tmp_path / "program", """
        struct big { long first, words[40]; struct { long a[20], b[20]; } inner; };
        #define CLEAR(start, count) { void *at = start; long left = count; \\
                                      asm volatile("rep stosq" : "+D"(at), "+c"(left) : "a"(0L) : "memory"); }
        void whole(struct big *big) CLEAR(big, 81)
        void member(struct big *big) CLEAR(&big->inner, 40)
        void unknown_count(struct big *big, long count) CLEAR(big->words, count)""", "-shared", "-fPIC")
    assert accesses_of(db, program, "mnemonic LIKE 'rep%'") == [
        ("struct big", None, None), ("struct big", "inner", None), ("struct big", "words", None)]


def test_a_variable_does_not_follow_the_stack_pointer_over_saved_registers(db, tmp_path):
    # gcc places a variable by the stack pointer when it means to align the frame. In kernels it often then does not.
    assembly = build(tmp_path / "since.s", """
        struct time { long seconds, nanoseconds; }; void get(struct time *);
        long since(long *start) { struct time now; get(&now); return now.seconds - *start; }""",
                     "-O2", "-S", "-mpreferred-stack-boundary=3", "-fPIC").read_text()
    assembly = assembly.replace("andq\t$-16, %rsp", "subq $8, %rsp")
    assembly = assembly.replace("\tleave", "addq $24, %rsp; popq %rbx; popq %rbp")
    program = build(tmp_path / "program", assembly, "-shared", language="s")
    assert accesses_of(db, program, "symbol = 'since' AND mnemonic = 'pop'") == [(None, None, "register save")] * 2


@pytest.mark.parametrize("parameter, fields", [("struct second", ["c", "d"]), ("void", [])])
def test_a_literal_does_not_inherit_a_dead_variable(db, tmp_path, parameter, fields):
    program = build(tmp_path / "program", """
        struct first { long a, b; }; struct second { long c, d; }; void fill(struct first *), work(void), use(%s *);
        #define FOUR(x) x x x x
        void both(long n) { { struct first first; fill(&first); } FOUR(FOUR(FOUR(work();)))
                            use(&(struct second){n, 2}); }""" % parameter, "-O2", "-shared", "-fPIC")
    assert rows(db, "SELECT field FROM instructions(?) WHERE field IS NOT NULL ORDER BY 1", program) == fields


def test_code_that_the_compiler_copied_is_typed_by_its_prototype(db, tmp_path):
    program = build(tmp_path / "program", """
        struct A { virtual long a(); long x; }; struct B { virtual long b(); long y; };
        struct C : A, B { long b() override; long z; };
        long C::b() { return z; }""", "-O2", "-shared", "-fPIC", compiler="g++", language="cc")
    assert accesses_of(db, program, "symbol LIKE '%thunk%' AND mnemonic = 'mov'") == [("struct C", "z", None)]


KERNEL = """
struct task_struct { long state; int pid; };
struct paca_struct { long lock_token, data_offset; struct task_struct *__current; short paca_index; long canary; };
struct rq { long lock; unsigned nr_running, nr_waiting; };
struct rq runqueues __attribute__((section(".data..percpu")));
unsigned long __per_cpu_offset[8];
struct task_struct *current_task __attribute__((section(".data..percpu")));
const char licence[] __attribute__((section(".modinfo"))) = "license=none";
#define SHIFTED(pointer, by) ({ unsigned long hidden; asm("" : "=r"(hidden) : "0"(pointer)); \\
                                (typeof(pointer))(hidden + (by)); })
#if __powerpc64__
register struct paca_struct *local_paca asm("r13");
#define current local_paca->__current
#define this_cpu_waiting SHIFTED(&runqueues, local_paca->data_offset)->nr_waiting
#elif __aarch64__
#define SYSTEM(name) ({ unsigned long value; asm("mrs %0, " name : "=r"(value)); value; })
#define current ((struct task_struct *)SYSTEM("sp_el0"))
#define this_cpu_waiting SHIFTED(&runqueues, SYSTEM("tpidr_el1"))->nr_waiting
#else
#define current (*(struct task_struct *__seg_gs *)(long)&current_task)
#define this_cpu_waiting ((struct rq __seg_gs *)(long)&runqueues)->nr_waiting
#endif
struct task_struct init_task;
int own_pid(void) { return current->pid; }
unsigned own_queue(void) { return this_cpu_waiting; }
void other_queue(int cpu) { SHIFTED(&runqueues, __per_cpu_offset[cpu])->nr_running = 1; }
"""


@pytest.mark.parametrize("linking", ["-c", "-static"])
@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "aarch64"])
def test_kernel_finds_current_and_per_cpu_variables(db, tmp_path, target, linking):
    program = build(tmp_path / "kernel", KERNEL, "-O2", "-fno-pic", "-nostdlib", "-Wl,-e,own_pid", linking,
                    compiler=f"{target}-linux-gnu-gcc")
    found = rows(db, "SELECT symbol, access, type, field FROM instructions(?) WHERE field IS NOT NULL "
                     "AND type != 'struct paca_struct' ORDER BY symbol", program)
    assert found == [("other_queue", "store", "struct rq", "nr_running"),
                     ("own_pid", "load", "struct task_struct", "pid"),
                     ("own_queue", "load", "struct rq", "nr_waiting")]


def test_the_canary_in_the_paca_is_no_field(db, tmp_path):
    program = build(tmp_path / "kernel", KERNEL + "void fill(char *); void guarded(void) { char b[64]; fill(b); }",
                    "-O2", "-c", "-fstack-protector-strong", "-mstack-protector-guard=tls",
                    "-mstack-protector-guard-reg=r13", "-mstack-protector-guard-offset=32",
                    compiler="powerpc64le-linux-gnu-gcc")
    assert set(accesses_of(db, program, "symbol = 'guarded' AND base_register = 'r13'")) == {
        (None, None, "stack canary")}


@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "aarch64"])
def test_module_names_what_it_imports(db, tmp_path, target):
    source = """extern struct clock { long seconds, ticks; } clock, clocks[];
                long now(long i) { return clock.ticks + clocks[i].seconds; }"""
    module = build(tmp_path / "module.ko", source, "-O2", "-fno-pic", "-c", compiler=f"{target}-linux-gnu-gcc")
    assert rows(db, "SELECT variable, field FROM instructions(?) WHERE type IS NOT NULL ORDER BY 1", module) == [
        ("clock", "ticks"), ("clocks[]", "seconds")]


WITH_DATA = """
struct lock { int owner, count; };
struct device { long id; struct lock lock; char name[16]; };
struct other { int first, second; };
struct device devices[8];
struct other other;
int take(struct lock *lock) { return lock->count; }
int letter(struct device *device, long i) { return device->name[i]; }
int untyped(void *pointer) { return *(int *)pointer; }
int main(void) { return 0; }
"""


@pytest.mark.parametrize("function, variable, offset, expected", [
    ("take", "devices", 3 * 32 + 12, ("struct device", 12, "lock.count")),
    ("letter", "devices", 32 + 16 + 5, ("struct device", 21, "name[5]")),
    ("untyped", "other", 4, ("struct other", 4, "second")),
    # The address says something else than the instruction, which stands.
    ("take", "other", 4, ("struct lock", 4, "count")),
    ("take", "devices", 8, ("struct lock", 4, "count")),
    ("letter", "devices", 0, ("struct device", 16, "name[]")),
    ("main", "other", 4, (None, None, None)),
])
def test_data_address_adds_to_the_instruction(db, tmp_path, function, variable, offset, expected):
    path = build(tmp_path / "program", WITH_DATA, compiler="powerpc64le-linux-gnu-gcc")
    recording = Recording("ppc64le")
    event = recording.event("page-faults", MEMORY)
    thread = recording.process("program")
    program = thread.load(path)
    address = one(db, "SELECT address FROM instructions(?) WHERE symbol = ? ORDER BY access IS NULL, address LIMIT 1",
                  path, function)
    thread.sample(event, program.bias + address, address=program[variable] + offset)
    open_recording(db, recording.write("perf.data"))
    assert one(db, "SELECT type, type_offset, field FROM samples") == expected


def test_answers_do_not_depend_on_the_order_of_questions(db, tmp_path):
    program = compile_accesses(tmp_path, ["gcc"], "-O2")
    columns = "address, type, type_offset, field, type_id, member_id, type_reason, variable"
    forwards = rows(db, f"SELECT {columns} FROM instructions(?) WHERE access IS NOT NULL", program)
    assert len(forwards) > 100
    # A connection keeps what it has worked out, so each other order needs one of its own.
    for order in [forwards[::-1], *([row] for row in forwards if row[3])]:
        with closing(connect()) as other:
            for row in order:
                assert one(other, f"SELECT {columns} FROM instructions(?) WHERE address = ?", program, row[0]) == row


def record_access_to_library(folder, library_source, program_source):
    """One sample where the program's `peek` reads 8 bytes into the library's `shared`, and one in its `own`."""
    library_path = build(folder / "library.so", library_source, "-O2", "-shared", "-fPIC")
    program_path = build(folder / "program", program_source + "int main(void) { return 0; }", "-O2")
    recording = Recording()
    event = recording.event("page-faults", MEMORY)
    thread = recording.process("program")
    program, library = thread.load(program_path), thread.load(library_path)
    thread.sample(event, program["peek"], address=library["shared"] + 8)
    thread.sample(event, library["own"])
    return recording.write(folder / "perf.data")


@pytest.mark.parametrize("earlier", ["SELECT 1", "SELECT type FROM samples WHERE symbol = 'own'"])
def test_data_in_a_library_is_typed_whatever_was_asked_before(db, tmp_path, earlier):
    types = "struct a { long p, q; }; struct b { long x, y; };"
    open_recording(db, record_access_to_library(
        tmp_path, types + "union slot { struct a a; struct b b; } shared = {{1}}; long own(struct b *b) {return b->x;}",
        types + "long peek(struct b *b) { return b->y; }"))
    rows(db, earlier)
    assert one(db, "SELECT type, field FROM samples WHERE symbol = 'peek'") == ("union slot", "b.y")


@pytest.mark.parametrize("replaced", ["library.so", "program"])
def test_a_typing_does_not_outlive_either_of_its_binaries(db, tmp_path, replaced):
    open_recording(db, record_access_to_library(
        tmp_path, "struct stats { long hits, misses; } shared = {1}; long own(void) { return shared.hits; }",
        "long peek(void *p) { return *(long *)p; }"))
    for seconds in range(1, 20):
        assert one(db, "SELECT type, field FROM samples WHERE symbol = 'peek'") == ("struct stats", "misses")
        os.utime(tmp_path / replaced, (seconds, seconds))


def test_every_reason_is_documented():
    reasons = re.findall(r'\[REASON_\w+\] = "(.*)"', (ROOT / "ext" / "dataflow" / "analysis.c").read_text())
    manual = (ROOT / "docs" / "types.md").read_text()
    assert len(reasons) > 10 and [reason for reason in reasons if f"| `{reason}` |" not in manual] == []
