"""Decoded instructions against objdump."""
import random
import re

import pytest

from support.database import rows
from support.objdump import SYNTAXES, Access, disassemble
from support.tools import build, run

COLUMNS = "address, size, access, access_size, base_register, index_register, displacement"
# These use the stack without naming it, so objdump's text says nothing.
IMPLICIT = re.compile(r"(repz |bnd )?(push|pop|call|ret|leave)")
# SME and the memcpy instructions are beyond the parser in support/objdump.py; dtprof does not decode SME.
BEYOND_SVE = re.compile(r"cpy|set|(ld|st)64b|.* \{?za|.*wzr, .xtw")


def assemble(folder, target, text, *options):
    source = f".text\n.globl code\n.type code, @function\ncode:\n{text}\n.size code, . - code\n"
    return build(folder / "code.so", source, "-shared", "-nostdlib", "-Wl,-Ttext=0x10000000", *options,
                 compiler=f"{target}-linux-gnu-gcc", language="s")


def compare(db, target, path, skips=lambda line: False):
    """Returns how many accesses agreed."""
    syntax = SYNTAXES[target]
    decoded = {row[0]: row for row in rows(db, f"SELECT {COLUMNS} FROM instructions(?)", path)}
    agreed, differences = 0, []
    for line in disassemble(path, *syntax.options):
        if line.address not in decoded or line.mnemonic.startswith(".") or skips(line):
            continue
        _, size, *parts = decoded[line.address]
        expected, found = syntax.access(line), Access(*parts) if parts[0] else None
        if not expected and target == "x86_64" and IMPLICIT.match(f"{line.mnemonic} {line.operands}"):
            found = None
        if expected and found and expected.size is None:
            found = found._replace(size=None)
        if (size, found) != (line.size, expected):
            differences.append((line, found))
        agreed += bool(expected)
    assert differences[:5] == []
    return agreed


@pytest.mark.parametrize("target", ["powerpc64le", "powerpc", "aarch64", "x86_64"])
def test_libc_agrees_with_objdump(db, tmp_path, target):
    """Its code is wrapped in one symbol, because the library has none for most of its functions."""
    library = run(f"{target}-linux-gnu-gcc", "-print-file-name=libc.so.6").strip()
    run(f"{target}-linux-gnu-objcopy", "-Obinary", "-j.text", library, tmp_path / "text")
    program = assemble(tmp_path, target, '.incbin "text"')
    run(f"{target}-linux-gnu-objcopy", "--strip-symbol=$d", program)  # which would have objdump print data
    assert compare(db, target, program) > 50_000


@pytest.mark.parametrize("target, directive", [("powerpc64le", ".long"), ("aarch64", ".inst")])
def test_random_words_agree_with_objdump(db, tmp_path, target, directive):
    generator = random.Random(1)
    words = [generator.getrandbits(32) for _ in range(60_000)]
    if target == "powerpc64le":  # more of the indexed forms, and no prefixes
        words = [word % 2**26 | 31 << 26 if word >> 26 < 8 else word for word in words]
    program = assemble(tmp_path, target, "\n".join(f"{directive} {word}" for word in words))
    assert compare(db, target, program, lambda line: BEYOND_SVE.match(f"{line.mnemonic} {line.operands}")) > 5000


TEXTS = {
    "powerpc64le": ("-mcpu=power10", """
        ld r4,312(r1); stdu r1,-48(r1); lwarx r9,0,r3,1; ldbrx r3,r4,r5; lxv vs34,32(r3); stxvd2x vs63,r1,r2
        lxvp vs36,64(r3); pld r3,100000(r4); pstd r3,-100000(r4); plwz r3,70000(r4); plxv vs40,16(r3); plfd f1,8(r9)
        paddi r3,r4,100000; extswsli r9,r4,35; maddld r3,r4,r5,r6; cnttzd r3,r4; modsw r3,r4,r5; setb r3,cr7
        addi r3,r4,-100; lis r9,4096; mr. r3,r4; srdi r3,r4,5; cmpdi cr7,r3,20; beqlr cr1; bctrl; hashst r0,-8(r1)"""),
    "aarch64": ("-march=armv8.5-a+sve", """
        ldr x0, [x1, #312]; stp x29, x30, [sp, #-48]!; ldrb w0, [x1], #17; ldr w0, [x1, w2, sxtw #2]
        ldaddal x0, x1, [x2]; stsetlb w0, [x1]; casa w0, w1, [x2]; caspal x0, x1, x2, x3, [sp]; swpl x0, x1, [x2]
        ldapr x0, [x1]; ldapursh x0, [x1, #-20]; ldraa x0, [x1, #16]; ld1w {z0.s}, p0/z, [x0, x1, lsl #2]
        st1d {z1.d}, p1, [x0, #3, mul vl]; ld1sw {z0.d}, p0/z, [x0, z1.d, lsl #2]; mov w0, #0x40; paciasp; retaa"""),
    "x86_64": ("-march=skylake-avx512", """
        mov 0x138(%rsp),%rsi; lock xadd %eax,-0x8(%rdi,%rcx,4); cmovae %rax,%rbx; call *0x10(%rax); jmp *%rax
        vmovdqu64 0x40(%rsi),%zmm1; vpgatherdd 0x4(%rax,%zmm2,4),%zmm0{%k1}; lea 0x20(%rip),%rdi
        movzbl 0x1(%rax),%eax; movslq %edx,%rax; movsd (%rsi),%xmm0; movl $0x1,(%rax); sete (%rdi); rep stosq"""),
}


@pytest.mark.parametrize("target", TEXTS)
def test_text_is_what_was_assembled(db, tmp_path, target):
    option, text = TEXTS[target]
    lines = [line.strip() for line in re.split("[;\n]", text.strip())]
    options = ["-Wa,-mregnames,-mpower10"] if target == "powerpc64le" else []
    program = assemble(tmp_path, target, "\n".join(lines), option, *options)
    printed = rows(db, "SELECT trim(mnemonic || ' ' || operands) FROM instructions(?) WHERE symbol = 'code'", program)
    assert [line for line in printed if line != "nop"] == lines  # a prefixed instruction may need aligning
    assert compare(db, target, program) >= 5


@pytest.mark.parametrize("target, text, kinds", [
    ("powerpc64le", "1: bl 1b; b 1b; bne 1b; bdnz 1b; bctrl; bctr; blr; beqlr; sc; rfid",
     "call* jmp* jcc* jcc* call jmp return return syscall iret"),
    ("aarch64", "1: bl 1b; b 1b; b.ne 1b; cbz x0, 1b; tbnz w0, 3, 1b; blr x1; br x1; ret; svc 0; hvc 0; eret",
     "call* jmp* jcc* jcc* jcc* call jmp return syscall None iret"),
    ("x86_64", "1: call 1b; jmp 1b; jne 1b; loop 1b; call *%rax; jmp *(%rax); ret; syscall; int3; iretq",
     "call* jmp* jcc* jcc* call jmp return syscall int iret")])
def test_branch_kinds_and_targets(db, tmp_path, target, text, kinds):
    """A star is a branch to the start."""
    found = rows(db, "SELECT branch_kind, branch_target = symbol_address FROM instructions(?) WHERE symbol = 'code'",
                 assemble(tmp_path, target, text))
    assert " ".join(f"{kind}{'*' if to_start else ''}" for kind, to_start in found) == kinds


def test_an_undecodable_word_is_still_a_row(db, tmp_path):
    program = assemble(tmp_path, "powerpc64le", ".long 0; .byte 0x38, 0x01, 0x81, 0xe8")
    assert rows(db, "SELECT opcode, mnemonic, operands FROM instructions(?) WHERE symbol = 'code'", program) == [
        (0, None, None), (0xe8810138, "ld", "r4,312(r1)")]


def test_a_function_is_found_by_its_address(db, tmp_path):
    program = assemble(tmp_path, "x86_64", "nop; .type inner, @function; inner: nop; nop; .size inner, 2; ret\n"
                       ".size code, 4; .type last, @function; last: push %rbx; ret; .size last, 2")
    lines = [line.address for line in disassemble(program)]
    query = """SELECT address FROM (SELECT binary_id AS id FROM symbols(?1) LIMIT 1) CROSS JOIN instructions(?1)
               WHERE symbol_address = ?2"""
    for key in ("", " AND binary_id = id"):
        assert rows(db, query + key, program, lines[1]) == lines[1:3]
        assert rows(db, query + key, program, lines[4]) == lines[4:6]
        assert rows(db, query + key, program, lines[2]) == []
