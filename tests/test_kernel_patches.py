"""The code that a kernel ran, which is not that of its file. The tables are laid out as in the kernel's source."""
import struct
from pathlib import Path

import pytest

from support.database import one, open_recording, rows
from support.kernels import Kernel, write_kcore
from support.tools import run

SLIDE, TEXT_POKE, SAMPLE_TIME = 0x1a00000, 20, 21
JUMP_TABLE = ("__jump_table", "__start___jump_table", "__stop___jump_table")
X86_TABLES = [JUMP_TABLE, ("__mcount_loc", "__start_mcount_loc", "__stop_mcount_loc"),
              (".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites")]
# The feature, its flags and the two sizes, as three ages of the kernel have them.
ENTRY_ENDS = {"6.3": ".short FEATURE, FLAGS; .byte SIZES", "5.13": ".short FEATURE | (FLAGS & 1) << 15; .byte SIZES",
              "4.0": ".short FEATURE; .byte SIZES, 0"}
X86 = r"""
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
#define TABLE(name, entry) ".pushsection " name ", \"a\"; " entry "; .popsection\n"
#define SIZES 2b - 1b, 4f - 3f
#define ENTRY_END(FEATURE, FLAGS) EXPANDED(%s)
#define OTHER(feature, flags, code) TABLE(".altinstructions", ".long 1b - ., 3f - .; " ENTRY_END(feature, flags)) \
    ".pushsection .altinstr_replacement, \"ax\"; 3: " code "; 4: .popsection\n"
#define SITE(name, code) ".globl " name "; .set " name ", 1f - work; 1: " code "; 2:\n"
#define PARAVIRTUAL(name, feature, code) SITE(name, "call *operations(%%%%rip)") OTHER(117, 2, "call other") \
    OTHER(feature, 1, code)
struct { void (*unlock)(void); } operations;
struct rq { long lock, count; } queue;
void other(void) {}
long work(struct rq *q) {
    asm volatile(SITE("tracer", "call other") TABLE("__mcount_loc", ".quad 1b")
                 SITE("pad", "endbr64") TABLE(".ibt_endbr_seal", ".long 1b - .")
                 SITE("copy", "rep movsb; nop; nop; nop") OTHER(580, 1, "call other")
                 SITE("long_copy", "jmp 2f") OTHER(297, 0, "rep movsb")
                 SITE("key", ".byte 0x66, 0x90") TABLE("__jump_table", ".long 1b - ., 2b - .; .quad 0")
                 SITE("locked", "lock incl (%%%%rdx)") TABLE(".smp_locks", ".long 1b - .")
                 PARAVIRTUAL("unlock", 276, "movb $0, (%%%%rdi)") PARAVIRTUAL("enable", 272, "sti")
                 SITE("after_enable", "nop") ::: "memory");
    long count = q->count;
    asm volatile(SITE("absolute", "mov queue + 8, %%%%rcx")
                 SITE("static_call", "call other") TABLE(".static_call_sites", ".long 1b - ., 0")
                 SITE("retpoline", "cs call other") TABLE(".retpoline_sites", ".long 1b - .")
                 SITE("leave", "jmp other") TABLE(".return_sites", ".long 1b - .") ::: "memory", "rcx");
    return count;
}"""
X86_SITES = """tracer pad copy long_copy key locked unlock enable after_enable absolute static_call retpoline
               leave""".split()


@pytest.fixture(scope="module")
def x86(tmp_path_factory):
    return Kernel(tmp_path_factory.mktemp("x86"), X86 % ENTRY_ENDS["6.3"], tables=X86_TABLES)


def site(kernel, name):
    return kernel.elf["work"] + kernel.elf[name]


def offset(kernel, name):
    return site(kernel, name) - kernel.address


def shown(db, kernel, name):
    """The mnemonic, or else the reason why it is not certain."""
    return one(db, "SELECT iif(type_reason = 'patched code', type_reason, mnemonic) FROM instructions "
                   "WHERE hex_address(address) = ?", hex(site(kernel, name)))


def start(db, kernel, addresses=None, slide=SLIDE, **how):
    kernel.record(addresses or [kernel.elf["work"]], slide, **how).write("perf.data")
    open_recording(db, "perf.data", vmlinux=kernel.elf.path, skid=int("event_name" in how))


@pytest.mark.parametrize("is_stripped", [False, True])
def test_what_is_certain_is_applied(db, x86, is_stripped):
    start(db, x86)
    if is_stripped:
        Path("stripped").write_bytes(x86.copy("-S"))
        Path("kallsyms").write_text(x86.kallsyms(SLIDE, without=X86_SITES))
        open_recording(db, "perf.data", vmlinux="stripped", kallsyms="kallsyms")
    assert {name: shown(db, x86, name) for name in X86_SITES} == {
        "tracer": "nop", "pad": "nop", "locked": "lock inc", "enable": "sti", "after_enable": "nop", "absolute": "mov",
        **dict.fromkeys("copy long_copy key unlock static_call retpoline leave".split(), "patched code")}


@pytest.mark.parametrize("age", ["5.13", "4.0"])
def test_older_tables_of_alternatives(db, tmp_path, age):
    kernel = Kernel(tmp_path, X86 % ENTRY_ENDS[age], tables=X86_TABLES)
    start(db, kernel, slide=0)
    assert [shown(db, kernel, name) for name in ("copy", "unlock", "enable", "after_enable")] == [
        "patched code", "patched code", "patched code", "nop"]


def test_each_boot_has_its_own_code(db, x86):
    for how, expected in [({}, ("sti", "lock inc")), ({"slide": 0}, ("patched code", "lock inc")),
                          ({"cpus": 1}, ("sti", "inc"))]:
        start(db, x86, **how)
        assert (shown(db, x86, "enable"), shown(db, x86, "locked")) == expected
    open_recording(db, x86.elf.path)
    assert shown(db, x86, "enable") == "call"


def test_an_uncertain_site_has_no_field_and_spoils_no_other(db, x86):
    load = site(x86, "after_enable") + 1
    start(db, x86, [site(x86, "unlock"), load])
    assert rows(db, "SELECT access, field, type_reason FROM samples") == [(None, None, "patched code"),
                                                                          ("load", "count", None)]


@pytest.mark.parametrize("slide", [0, SLIDE])
def test_a_sample_after_a_paravirtual_unmasking(db, x86, slide):
    start(db, x86, [site(x86, "after_enable")], slide, event_name="cpu-clock")
    assert one(db, "SELECT type_reason FROM samples") == "interrupts masked"


def test_a_timer_can_land_in_what_may_be_a_repeated_copy(db, x86):
    start(db, x86, [site(x86, "long_copy")], event_name="cpu-clock")
    assert one(db, "SELECT type_reason, blamed_address = address FROM samples") == ("patched code", 1)
    assert one(db, "SELECT count FROM problems WHERE kind = 'patched code'") == 1


def test_samples_inside_instructions_are_annotated(db, x86):
    addresses = [site(x86, "retpoline") + 3, site(x86, "retpoline") + 4, site(x86, "absolute") + 2, site(x86, "leave")]
    start(db, x86, addresses)
    assert rows(db, "SELECT hex_address(address) FROM report_annotate WHERE samples") == sorted(map(hex, addresses))
    assert rows(db, "SELECT i.type_reason FROM samples s CROSS JOIN instructions i USING (binary_id, address)") == [
        "patched code"] * 4


def test_an_uncertain_site_has_no_mnemonic(db, x86):
    start(db, x86, [site(x86, "unlock"), site(x86, "retpoline") + 3], event_name="cpu-clock")
    assert rows(db, "SELECT mnemonic, operands, type_reason FROM report_annotate WHERE samples") == [
        (None, "(perhaps movb $0x0,(%rdi))", "patched code"), (None, None, "patched code")]
    assert rows(db, "SELECT type_reason FROM samples")[1] == "patched code"
    assert rows(db, "SELECT DISTINCT raw FROM instructions WHERE type_reason = 'patched code'") == [None]


def ran(x86):
    """The kernel's code after it has moved, and has chosen the native unlock and a plain return."""
    code = bytearray(x86.elf.read(x86.address, x86.elf["_etext"] - x86.address))
    for name, new in [("unlock", b"\xc6\x07\x00\x0f\x1f\x00"), ("leave", b"\xc3\xcc")]:
        code[offset(x86, name):offset(x86, name) + len(new)] = new
    struct.pack_into("<I", code, offset(x86, "absolute") + 4, (x86.elf["queue"] + 8 + SLIDE) % 2**32)
    return bytes(code)


def test_a_kcore_settles_each_site_and_keeps_globals(db, x86):
    folder = x86.record([site(x86, "unlock"), site(x86, "absolute")], SLIDE).write("perf.data", "directory")
    write_kcore(folder, x86.kallsyms(SLIDE, without=X86_SITES), x86.address + SLIDE, ran(x86))
    open_recording(db, "perf.data", vmlinux=x86.elf.path, skid=0)
    assert [shown(db, x86, name) for name in ("unlock", "leave", "tracer", "key")] == ["movb", "ret", "call", "nop"]
    assert rows(db, "SELECT type, field FROM samples") == [("struct rq", "lock"), ("struct rq", "count")]


def test_a_kcore_of_other_code_is_not_used(db, x86):
    folder = x86.record([x86.elf["work"]], SLIDE).write("perf.data", "directory")
    write_kcore(folder, x86.kallsyms(SLIDE, without=X86_SITES), x86.address + SLIDE, b"\xf4" * 4096)
    open_recording(db, "perf.data", vmlinux=x86.elf.path)
    assert [shown(db, x86, name) for name in ("unlock", "tracer")] == ["patched code", "nop"]


@pytest.mark.parametrize("time, expected", [(50, "jmp"), (150, "patched code"), (250, "nop")])
def test_a_text_poke_before_among_or_after_the_samples(db, x86, time, expected):
    recording = x86.record([x86.elf["work"]], SLIDE)
    recording.features[SAMPLE_TIME] = struct.pack("<QQ", 100, 200)
    for name, old, new in ("key", b"\x66\x90", b"\xeb\x00"), ("after_enable", b"\x90", b"\xcc"):
        poke = struct.pack("<QHH", site(x86, name) + SLIDE, len(old), len(new)) + old + new
        recording.kernel.record(TEXT_POKE, poke.ljust(16, b"\0"), time=time)
    recording.write("perf.data")
    open_recording(db, "perf.data", vmlinux=x86.elf.path)
    assert shown(db, x86, "key") == expected
    assert shown(db, x86, "after_enable") == expected.replace("jmp", "int3")


def test_a_modules_sites(db, tmp_path, x86):
    module_address = 0xffffffffc0000000
    source = X86 % ENTRY_ENDS["6.3"]
    (tmp_path / "m.c").write_text(source + 'const char info[] __attribute__((section(".modinfo"))) = "name=m";')
    run("gcc", "-g", "-O1", "-c", "-fno-pie", "-mcmodel=kernel", "m.c", "-o", "m.ko")
    recording = x86.record([module_address + offset(x86, "unlock") - SLIDE], SLIDE)
    recording.kernel.mmap(module_address, 0x1000, "/lib/modules/m.ko", version=1, time=0)
    folder = recording.write("perf.data", "directory")
    query = """SELECT iif(type_reason = 'patched code', NULL, mnemonic) FROM instructions
               WHERE dso = '[m]' AND address = ?"""
    for unlock in None, "movb":
        if unlock:
            write_kcore(folder, x86.kallsyms(SLIDE, without=X86_SITES), module_address, ran(x86))
        open_recording(db, "perf.data", vmlinux=x86.elf.path, binaries=".")
        assert one(db, query, offset(x86, "unlock")) == unlock


WORDS = r"""
#define TABLE(name, entry) ".pushsection " name ", \"a\"; " entry "; .popsection\n"
#define SITE(name, code) ".globl " name "; .set " name ", 1f - work; 1: " code "; 2:\n"
void _mcount(void) {}
void mcount(void) __attribute__((alias("_mcount")));
asm(".text; .globl work; .type work, %function; work:\n" CODE
    SITE("key", "nop") TABLE("__jump_table", ".long 1b - ., 2b - .; .quad 0") TABLE("__mcount_loc", ".quad 0")
    SITE("plain", "nop") ".size work, . - work");"""
OTHER_MACHINES = {
    "aarch64": (r'''SITE("tracer", "nop; nop") SITE("feature", "ldr x0, [x1]")
                    TABLE(".altinstructions", ".long 1b - ., 1b - .; .short 7; .byte 4, 4")''', "mov"),
    "ppc64le": (r'''"mflr 0\n" SITE("tracer", "bl _mcount") SITE("feature", "ld 3, 0(4)")
                    TABLE("__ftr_fixup", "5: .quad 1, 1, 1b - 5b, 2b - 5b, 0, 0")''', "nop")}


@pytest.mark.parametrize("machine", OTHER_MACHINES)
def test_other_architectures(db, tmp_path, machine):
    code, tracer = OTHER_MACHINES[machine]
    tables = [*X86_TABLES, (".altinstructions", "__alt_instructions", "__alt_instructions_end"),
              ("__ftr_fixup", "__start___ftr_fixup", "__stop___ftr_fixup")]
    kernel = Kernel(tmp_path, WORDS.replace("CODE", code), machine, tables)
    start(db, kernel)
    assert [shown(db, kernel, name) for name in ("tracer", "feature", "key", "plain")] == [
        tracer, "patched code", "patched code", "nop"]


def test_both_ways_of_an_arm64_feature_test_have_types(db, tmp_path):
    kernel = Kernel(tmp_path, r"""struct rq { long a, with, without; };
        long work(struct rq *q) {
            asm goto("1: b %l0; .pushsection .altinstructions, \"a\"; .long 1b - ., 0; .short 7; .byte 4, 0;"
                     ".popsection" :::: without);
            return q->with;
        without:
            return q->without * 3;
        }""", "aarch64")
    Path("vmlinux").write_bytes(kernel.copy("-g"))
    kernel.record([kernel.elf["work"]]).write("perf.data")
    open_recording(db, "perf.data", vmlinux="vmlinux")
    assert rows(db, "SELECT field FROM instructions WHERE access NOT NULL ORDER BY 1") == ["with", "without"]
