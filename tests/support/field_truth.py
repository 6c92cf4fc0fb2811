"""Which member each load and store accesses, according to the compiler.

With -dP, gcc prints the internal form of each instruction, which has the source expression behind its memory operand.
`build` labels those instructions in the assembly, and links a library that is otherwise as gcc would make it. An answer
is right if the expression's last member is part of its path, so `in.c` and `array[2].c` are both right for `c`.

Bit-fields and members of unions are left out, by name, since the instruction does not say which of them the source
meant. The type's name is not checked. Accesses that gcc does not attribute (spills, pairs, vectors, plain pointers)
have no truth here, so an invented answer for one of them is for other tests to find.

To score other code:  PYTHONPATH=tests python3 -m support.field_truth COMPILER OPTION... SOURCE...
"""
import re
import struct
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .database import connect, rows
from .tools import run

SECTION = ".field_truth"
RTL_START = re.compile(r"\s*(#|//)\((insn|call_insn|jump_insn)")
RTL_LINE = re.compile(r"\s*(#|//)(\(|\s)")
INSTRUCTION = re.compile(r"\s+[a-z]")
MEMORY_ATTRIBUTES = re.compile(r"\[\d+ ((?:(?! S\d+ A\d)[^\"])*?)\+(-?\d+) S\d+ A\d+(?: AS\d+)?\]")
MEMBER = re.compile(r"(?:->|(?<=[\w\])])\.)([A-Za-z_]\w*)(?![\w$])")
LAST_MEMBER = re.compile(MEMBER.pattern + r"(?:\[[^\]]*\])*$")
NULL_TRAP = re.compile(r"\*\)\d+B\]")


class Answer(NamedTuple):
    address: int
    expression: str  # gcc's
    field: str | None  # dtprof's


class Score(NamedTuple):
    right: list[Answer]
    wrong: list[Answer]
    unknown: list[Answer]

    def percent(self, answers: list[Answer]) -> float:
        return 100 * len(answers) / sum(map(len, self))


def _accessed_member(rtl: str) -> str | None:
    """The expression that an instruction accesses, if there is one and it ends in a member."""
    pattern = re.split(r"\((?:expr_list|int_list):", rtl)[0]
    accesses = set(MEMORY_ATTRIBUTES.findall(pattern))
    if len(accesses) != 1 or "set" not in pattern:
        return None
    expression, offset = accesses.pop()
    return expression if offset == "0" and LAST_MEMBER.search(expression) and not NULL_TRAP.search(expression) else None


def _mark_accesses(assembly: str) -> str:
    """Labels each access to a member, and lists the labels in a section of their own."""
    lines = assembly.splitlines()
    marked, rtl = [], ""
    for number, line in enumerate(lines):
        if RTL_START.match(line):
            rtl = line
        elif rtl and RTL_LINE.match(line):
            rtl += " " + line.strip().lstrip("#/").strip()
        else:
            if rtl and INSTRUCTION.match(line):
                expression = _accessed_member(rtl)
                if expression and not INSTRUCTION.match(lines[number + 1]):
                    marked.append(f'.Ltruth{number}:\n.pushsection {SECTION},"?"\n'
                                  f'.dc.a .Ltruth{number}\n.asciz "{expression}"\n.popsection')
                rtl = ""
            marked.append(line)
    return "\n".join(marked) + "\n"


def _overlapping_member_names(program: Path) -> set[str]:
    """Of bit-fields, of members of unions, and of members of unnamed structs in unions."""
    names: dict[int, str] = {}
    types: dict[int, int] = {}
    members: dict[int, list[int]] = defaultdict(list)
    parents: dict[int, int] = {}
    unions, bit_fields, entry = [], [], 0
    for line in run("readelf", "-W", "--debug-dump=info", program).splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \((\w+)\)", line):
            depth, entry = int(start[1]), int(start[2], 16)
            parents[depth] = entry
            if start[3] == "DW_TAG_member":
                members[parents[depth - 1]].append(entry)
            elif start[3] == "DW_TAG_union_type":
                unions.append(entry)
        elif "DW_AT_bit_size" in line:
            bit_fields.append(entry)
        elif "DW_AT_name" in line:
            names[entry] = line.split()[-1]
        elif reference := re.search(r"DW_AT_type.*?<0x(\w+)>", line):
            types[entry] = int(reference[1], 16)
    found = {names[entry] for entry in bit_fields if entry in names}
    while unions:
        for member in members[unions.pop()]:
            if member in names:
                found.add(names[member])
            else:
                unions.append(types[member])
    return found


def _read_marks(section: bytes, elf_identity: bytes) -> dict[int, str]:
    address = struct.Struct(("<" if elf_identity[5] == 1 else ">") + ("Q" if elf_identity[4] == 2 else "I"))
    marks, at = {}, 0
    while at < len(section):
        end = section.index(0, at + address.size)
        marks[address.unpack_from(section, at)[0]] = section[at + address.size:end].decode()
        at = end + 1
    return marks


def build(program: Path, compiler: str, options: list[str], sources: list[Path]) -> dict[int, str]:
    """Writes the library, and gives the expression that is accessed at each address."""
    objects = [program.with_name(f"unit{number}.o") for number in range(len(sources))]
    for source, output in zip(sources, objects):
        assembly = _mark_accesses(run(compiler, "-g", "-fPIC", *options, "-S", "-dP", source, "-o-"))
        run(compiler, "-g", *options, "-c", "-xassembler", "-", "-o", output, stdin=assembly)
    run(compiler, "-shared", "-Wl,-z,muldefs,-Bsymbolic", *objects, "-o", program)
    section = program.with_name("marks")
    target = run(compiler, "-dumpmachine").strip()
    run(f"{target}-objcopy", "--dump-section", f"{SECTION}={section}", "-R", SECTION, program)
    ambiguous = _overlapping_member_names(program)
    return {address: expression
            for address, expression in _read_marks(section.read_bytes(), program.read_bytes()).items()
            if ambiguous.isdisjoint(MEMBER.findall(expression))}


def score(program: Path, truth: dict[int, str]) -> Score:
    with closing(connect()) as db:
        fields = dict(rows(db, "SELECT address, field FROM instructions(?) WHERE field IS NOT NULL", program))
    result = Score([], [], [])
    for address, expression in sorted(truth.items()):
        answer = Answer(address, expression, fields.get(address))
        if answer.field is None:
            result.unknown.append(answer)
        elif MEMBER.findall(expression)[-1] in re.split(r"\W+", answer.field):
            result.right.append(answer)
        else:
            result.wrong.append(answer)
    return result


def main(compiler: str, *arguments: str) -> None:
    sources = [argument for argument in arguments if argument.endswith((".c", ".cc", ".cpp"))]
    options = [argument for argument in arguments if argument not in sources]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.so")
        result = score(program, build(program, compiler, options, [Path(source) for source in sources]))
    for answer in result.wrong:
        print(f"{answer.address:#x}: {answer.field} for {answer.expression}")
    print(f"{result.percent(result.right):.2f}% right and {result.percent(result.wrong):.2f}% wrong, "
          f"of {sum(map(len, result))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
