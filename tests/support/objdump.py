"""What objdump says about each instruction, read from its text: the reference for dtprof's decoders."""

import re
import subprocess
from pathlib import Path
from typing import Callable, NamedTuple


class Access(NamedTuple):
    direction: str | None  # None where objdump's text does not tell
    size: int | None  # likewise
    base: str | None
    indexed_by: str | None
    displacement: int | None


class Line(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str


def disassemble(path: Path, *options: str) -> list[Line]:
    text = subprocess.run(["objdump", "-dwz", *options, str(path)], check=True, capture_output=True, text=True).stdout
    lines = []
    for address, raw, rest in re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", text, re.MULTILINE):
        mnemonic, operands = (re.sub(r"\s*(<.*|//.*|\s# .*)", "", rest).split(None, 1) + [""])[:2]
        lines.append(Line(int(address, 16), len(raw.replace(" ", "")) // 2, mnemonic, operands))
    return lines


POWERPC_SIZES = [
    (r"xvp", 32), (r"xvl|sw|mw", None), (r"xsi?b|veb|xvrb|b", 1), (r"xsi?h|veh|xvrh|h", 2),
    (r"xsiw|xssp|vew|xvws|xvrw|fs|fiw|w", 4), (r"fdp", 16), (r"xsd|xvds|xvrd|fd|d", 8), (r"q|v|xv", 16),
]


def powerpc_access(line: Line) -> Access | None:
    parts = line.operands.split(",")
    if line.mnemonic in ("dcbz", "dcbzl"):
        verb, rest, parts = "st", "mw", ["", *parts]
    elif line.mnemonic.startswith("hash"):
        verb, rest = "st" if "st" in line.mnemonic else "l", "d"
    elif (found := re.fullmatch(r"p?(l|st)(?!(?:i|is|a|nia|wsync|vs[lr]|op|xvkq)$)(.+)", line.mnemonic)):
        verb, rest = found.groups()
    else:
        return None
    direction = "load-store" if rest in ("wat", "dat") else "load" if verb == "l" else "store"
    size = next(size for pattern, size in POWERPC_SIZES if re.match(pattern, rest))
    if displaced := re.fullmatch(r"(-?\d+)(?:\((\w+)\))?", parts[1] if len(parts) < 3 or "(" in parts[1] else ""):
        base = displaced[2] if displaced[2] != "0" else None
        is_relative = line.size == 8 and (parts[2:] == ["1"] or not displaced[2])
        return Access(direction, size, "pc" if is_relative else base, None, int(displaced[1]))
    addends = parts[1:2] if rest in ("xvl", "xvll") else parts[1:3]
    registers: list[str | None] = [part for part in addends if part.startswith("r")]
    return Access(direction, size, *(registers + [None, None])[:2], 0)  # type: ignore[call-arg, arg-type]


ARM64_ATOMIC = r"(ld|st)(add|clr|eor|set|[su]max|[su]min)|swp|cas"
ARM64_WIDTHS = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}


def arm64_size(line: Line) -> int | None:
    registers = line.operands.split("[")[0].split(", ")[:-1] or [line.operands]
    if re.match(r"[{zp]", line.operands) or re.fullmatch(r"ldg|stz?2?gm?", line.mnemonic):
        return None
    if suffix := re.search(r"(?<!ldra)(b|h|(?<=[rp]s)w)$", line.mnemonic):
        size = ARM64_WIDTHS[suffix[1]]
    else:
        size = ARM64_WIDTHS[registers[-1][0]]
    return size * (2 if re.match(r"(ld|st)(n|g|[al]?x)?p|casp", line.mnemonic) else 1)


def arm64_access(line: Line) -> Access | None:
    if line.mnemonic == "dc" and line.operands.startswith("zva"):
        return Access("store", None, line.operands.split(", ")[1], None, 0)
    if not re.match(r"ld|st|swp|cas", line.mnemonic):
        return None
    is_atomic = re.match(ARM64_ATOMIC, line.mnemonic)
    direction = "load-store" if is_atomic else "load" if line.mnemonic[0] == "l" else "store"
    address = re.search(r" \[([^]]*)\]", line.operands)
    if not address:
        return Access(direction, arm64_size(line), "pc", None, int(line.operands.split(", ")[1], 16) - line.address)
    base, second, *_ = [re.sub(r"\..$", "", part) for part in address[1].split(", ")] + ["#0"]
    if second.startswith("#"):
        return Access(direction, arm64_size(line), base, None, None if "mul vl" in address[1] else int(second[1:], 0))
    return Access(direction, arm64_size(line), base, None if second == "xzr" else second, 0)


X86_WIDTHS = {"BYTE": 1, "WORD": 2, "DWORD": 4, "FWORD": 6, "QWORD": 8, "TBYTE": 10, "XMMWORD": 16, "OWORD": 16,
              "YMMWORD": 32, "ZMMWORD": 64}
X86_PREFIXES = r"((lock|rep\w*|notrack|bnd|data16|cs|ds|addr32|rex\S*) +)*"
X86_ONLY_READS = r"cmp[sbwlq]?$|test|bt$|push|call|jmp|i?div|i?mul|f(ld|ild|i?add|i?sub|i?mul|i?div|i?com|rstor)|" \
                 r"v?ldmxcsr|f?xrstor"
X86_ONLY_WRITES = r"[vk]?mov|set|pop|v?p?extr|f(i?st|nst|xsave|nsave)|v?stmxcsr|xsavec|stos|vp?scatter|vpmov|vcvtps2ph"


def x86_64_access(line: Line) -> Access | None:
    """Of an instruction in Intel syntax that names its memory operand; not of a push or a call."""
    mnemonic, _, operands = re.sub("^" + X86_PREFIXES, "", f"{line.mnemonic} {line.operands}").partition(" ")
    found = re.search(r"(?:(\w+) (?:PTR|BCST) )?(?:(?:.s:)?\[([^]]*)\]|.s:(0x\w+))", operands)
    if not found or re.match(r"lea|nop|prefetch", mnemonic):
        return None
    if re.match(X86_ONLY_READS, mnemonic) or "," in operands[:found.start()]:
        direction: str | None = "load"
    else:
        direction = "store" if re.match(X86_ONLY_WRITES, mnemonic) else "load-store"
    if mnemonic in ("xchg", "movs"):
        direction = "load-store"
    base = index = None
    displacement = 0
    for term in re.findall(r"[+-]?[\w*]+", found[2] or found[3]):
        if "0x" in term:
            displacement = (int(term, 16) + 2**63) % 2**64 - 2**63
        elif "*" not in term:
            base = term
        elif "iz" not in term:
            index = term[:-2].lstrip("+")
    return Access(direction, X86_WIDTHS.get(found[1]), base, index, displacement)


class Syntax(NamedTuple):
    options: tuple[str, ...]
    access: Callable[[Line], Access | None]


POWERPC = Syntax(("-Mpower10",), powerpc_access)
SYNTAXES = {"powerpc64le": POWERPC, "powerpc64": POWERPC, "powerpc": POWERPC, "aarch64": Syntax((), arm64_access),
            "x86_64": Syntax(("-Mintel",), x86_64_access)}
