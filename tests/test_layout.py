"""type_members against pahole, and the advised layouts against the compiler."""
import re

import pytest

from support.database import DEMO, ROOT, one, open_recording, rows
from support.pahole import MEMBERS_QUERY, pahole_members
from support.recording import Recording
from support.tools import build, run

HEADER = (ROOT / "tests" / "programs" / "types" / "layouts.h").read_text().replace("#pragma once", "")
USES = """
struct wide wide; struct packed packed; untagged plain;
long use_first(struct wide *w) { return w->first; }
long use_state(struct wide *w) { return w->state; }
long use_either(struct wide *w) { return w->either.number; }
void use_hits(struct wide *w) { w->hits = 0; }
long use_last(struct wide *w) { return w->last; }
long use_kind(struct packed *p) { return p->kind; }
long use_second(struct packed *p) { return p->second; }
int main(void) { return 0; }
"""
SYSTEM_HEADERS = "aio dirent elf link netdb netinet/ip netinet/tcp pthread signal stdio sys/stat sys/timex ucontext"


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "powerpc"])
def test_members_agree_with_pahole(db, tmp_path, target, version):
    includes = "".join(f"#include <{name}.h>\n" for name in SYSTEM_HEADERS.split())
    program = build(tmp_path / "program", includes + HEADER + USES, f"-gdwarf-{version}",
                    "-fno-eliminate-unused-debug-types", compiler=f"{target}-linux-gnu-gcc")
    expected = pahole_members(program)
    assert len(expected) > 50
    assert {name: rows(db, MEMBERS_QUERY, str(program), name) for name in expected} == expected


def test_nested_members_and_their_types(db, tmp_path):
    open_recording(db, build(tmp_path / "program", HEADER + USES))
    assert rows(db, "SELECT field, field_type, type_offset, is_leaf, in_union FROM type_members "
                    "WHERE type = 'untagged'") == [
        ("grid", "int[2][3]", 0, 1, 0), ("<union>", "union {...}", 24, 0, 0), ("<struct>", "struct {...}", 24, 0, 1),
        ("low", "char", 24, 1, 1), ("high", "char", 25, 1, 1), ("real", "float", 24, 1, 1),
        ("names", "const char **", 32, 1, 0), ("rows", "int (*)[4]", 40, 1, 0)]
    assert one(db, "SELECT p.field, m.type_offset - p.type_offset FROM type_members m JOIN type_members p "
                   "ON p.member_id = m.parent_id WHERE m.field = 'pairs[].value'") == ("pairs", 8)
    assert one(db, "SELECT field_type FROM type_members WHERE field = 'callback'") == "void (*)(int, char *)"


def test_type_id_follows_name_and_layout(db, tmp_path):
    def id_of(name, source, *flags, **options):
        return one(db, "SELECT DISTINCT type_id FROM type_members(?) WHERE type = 'struct pair'",
                   build(tmp_path / name, source + USES, *flags, **options))
    assert id_of("gcc", HEADER) == id_of("clang", HEADER, "-O2", compiler="clang") != id_of(
        "changed", HEADER.replace("long value", "int value"))


def sample_uses(db, path, machine, times):
    recording = Recording(machine)
    event = recording.event("page-faults")
    thread = recording.process("program")
    program = thread.load(path)
    for address in rows(db, "SELECT address FROM instructions(?) WHERE field IS NOT NULL AND symbol LIKE 'use%'", path):
        for _ in range(times):
            thread.sample(event, program.bias + address)
    open_recording(db, recording.write("perf.data"))


def sample_each_use(db, tmp_path, target, machine, times=50):
    path = build(tmp_path / "program", HEADER + USES, "-O2", compiler=f"{target}-linux-gnu-gcc")
    sample_uses(db, path, machine, times)


@pytest.mark.parametrize("target, machine, line_size", [("x86_64", "x86_64", 64), ("powerpc64", "ppc64", 128)])
def test_advised_order_compiles_to_the_predicted_layout(db, tmp_path, target, machine, line_size):
    sample_each_use(db, tmp_path, target, machine)
    hot, written, before, after, size, order, offsets = one(
        db, "SELECT hot_fields, written_fields, lines_before, lines_after, size_after, member_order, member_offsets "
            "FROM report_layout_advice WHERE type = 'struct wide'")
    assert (hot, written) == ("first, state, either, hits, last", "hits")
    assert "ready, state, generation" in order and order.endswith("tail")

    body = re.search(r"struct wide \{\n(.*?)\n\};", HEADER, re.S)[1]
    declarations = re.findall(r".*?;$", body, re.M)
    moved = [next(line for line in declarations if re.search(rf"[ *]{name}\b(?!\()", line))
             for name in order.split(", ")]
    assert sorted(moved) == sorted(declarations)

    def layout(name, members):
        program = build(tmp_path / name, HEADER.replace(body, "\n".join(members)) + USES,
                        compiler=f"{target}-linux-gnu-gcc")
        first_bits = {field: offset * 8 + (bit or 0)
                      for field, offset, _, bit, _, _ in pahole_members(program)["struct wide"]}
        actual_size = int(re.search(r"^wide\t(\d+)", run("pahole", "--sizes", program), re.M)[1])
        return first_bits, actual_size, len({first_bits[field] // 8 // line_size for field in hot.split(", ")})

    predicted = {name: int(offset.split(":")[0]) * 8 + int(offset.partition(":")[2] or 0)
                 for name, offset in zip(order.split(", "), offsets.split(", "))}
    assert layout("after", moved) == (predicted, size, after)
    assert after == 1 < before == layout("before", declarations)[2]


def test_a_packed_struct_gets_no_order(db, tmp_path):
    sample_each_use(db, tmp_path, "x86_64", "x86_64")
    advice, lines, order = one(
        db, "SELECT advice, lines_before, member_order FROM report_layout_advice WHERE type = 'struct packed'")
    assert "packed" in advice and (lines, order) == (2, None)


CLASSES = """
struct Empty {};
struct Padded { Padded(); long wide; char narrow; };
struct Shared { long uses; };
struct OnEmpty : Empty { char a; long b; char c; };
struct OnPadded : Padded { char a; long b; char c; };
struct OnVirtual : virtual Shared { char a; long b; char c; } on_virtual;
template <typename T> struct Node { Node *next; alignas(T) char bytes[sizeof(T)]; };
Node<Shared> node;
extern "C" {
long use_empty(OnEmpty *o) { return o->b; }
long use_padded(OnPadded *o) { return o->b; }
long use_virtual(OnVirtual *o) { return o->b; }
long use_node() { return ((Shared *)node.bytes)->uses; }
long use_base() { return on_virtual.uses; }
}
int main() {}
"""


def test_classes_are_laid_out_and_advised(db, tmp_path):
    path = build(tmp_path / "program", CLASSES, "-O2", compiler="g++", language="cc")
    sample_uses(db, path, "x86_64", 100)
    assert rows(db, "SELECT type, advice FROM report_layout_advice WHERE type LIKE '% On%' ORDER BY 1") == [
        ("struct OnEmpty", "reorder: saves 8 bytes"), ("struct OnPadded", "reorder: saves 8 bytes"),
        ("struct OnVirtual", "no order advised: it has a virtual base")]
    assert rows(db, "SELECT field, type_offset FROM report_layout WHERE samples AND field LIKE '%uses' ORDER BY 1") == [
        ("bytes.uses", 8), ("uses", 32)]
    assert one(db, "SELECT hole_after FROM type_members WHERE type = 'struct OnVirtual' AND field = 'c'") == 7


def test_an_order_needs_a_hundred_samples(db, tmp_path):
    query = "SELECT advice, member_order, holes > 0 FROM report_layout_advice WHERE type = 'struct wide'"
    sample_each_use(db, tmp_path, "x86_64", "x86_64", times=19)  # of each of five members
    assert one(db, query) == ("too few samples to advise: 95 of the 100 needed", None, 1)
    sample_each_use(db, tmp_path, "x86_64", "x86_64", times=20)
    assert one(db, query)[0].startswith("reorder")


def test_layout_and_annotation_keep_every_sample(db):
    open_recording(db, DEMO / "perf.data", binaries=DEMO)
    assert rows(db, "SELECT field, samples FROM report_layout WHERE type = 'struct tree'") == [
        ("key", 0), ("left", 0), ("right", 117), ("visits", 0)]
    assert one(db, "SELECT sum(samples) FROM report_layout") == one(db, "SELECT count(field) FROM samples")
    assert rows(db, "SELECT percent, samples, mnemonic, operands, field FROM report_annotate "
                    "WHERE symbol = 'load_ttl' LIMIT 2") == [
        (100, 103, "lbz", "r3,1(r3)", "ttl"), (0, 0, "blr", "", None)]
    assert one(db, "SELECT sum(samples) FROM report_annotate") == one(db, "SELECT count(symbol) FROM samples")


def test_finding_members_by_id_gives_the_rows_of_a_full_listing(db, tmp_path):
    source = """struct { int a, b; } unnamed; struct named { int c; } named;
                int main(void) { return unnamed.b + named.c; }"""
    open_recording(db, build(tmp_path / "program", source))
    ids = rows(db, "SELECT type_id, member_id FROM instructions WHERE field IS NOT NULL")
    everything = rows(db, "SELECT type_id, member_id, field FROM type_members")
    assert len(ids) == 2
    for type_id, member_id in ids:
        for column, wanted in enumerate([("type_id", type_id), ("member_id", member_id)]):
            assert rows(db, f"SELECT type_id, member_id, field FROM type_members WHERE {wanted[0]} = ?", wanted[1]) == [
                row for row in everything if row[column] == wanted[1]]


@pytest.mark.parametrize("kind", ["member", "typedef", "pointer", "array"])
def test_a_type_that_contains_itself_ends(db, tmp_path, kind):
    source = """typedef int number; struct ring { long before; number first, second[2], *third; } ring;
                int main(void) { return ring.first + ring.second[1] + *ring.third; }"""
    assembly = build(tmp_path / "ring.s", source, "-S", "-dA", "-O0").read_text()
    target = "structure_type" if kind == "member" else r"%s(?:_type)?" % kind
    offset = re.search(rf"DIE \((0x\w+)\) DW_TAG_{target}\)", assembly)[1]
    damaged, count = re.subn(rf"(DW_TAG_{kind}\w*\)(?:(?!DIE).)*?\.long\t)0x\w+(\t# DW_AT_type)", rf"\g<1>{offset}\2",
                             assembly, flags=re.S)
    assert count
    open_recording(db, build(tmp_path / "program", damaged, language="s"))
    assert 0 < one(db, "SELECT count(field_type) FROM type_members WHERE type = 'struct ring'") <= 100_000
    assert one(db, "SELECT count(coalesce(type, type_reason)) = count(*) FROM instructions")
