"""The loads and stores of a real run, worked out from qemu's registers and objdump's operands."""

import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .emulator import Emulation

Registers = dict[str, int]


class Access(NamedTuple):
    ip: int
    address: int
    is_store: bool
    is_locked: bool


class Operand(NamedTuple):
    address: Callable[[Registers], int]
    directions: Sequence[bool]  # whether each of its accesses is a store
    is_locked: bool = False


LOAD, STORE, BOTH = [False], [True], [False, True]


def _x86_64(mnemonic: str, operands: str, bias: int) -> Operand | None:
    if is_locked := mnemonic == "lock":
        mnemonic, operands = operands.split(None, 1)
    found = re.search(r"\[(.*)\](?:.*# (\w+))?", operands)
    if not found or mnemonic == "lea" or "nop" in mnemonic + operands:
        return None
    terms = [(sign, *term.split("*")) for sign, term in re.findall(r"([+-]?)([\w*]+)", found[1])]

    def address(registers: Registers) -> int:
        values = [(int(sign + name, 16) if name[0] == "0" else registers[name]) * int(scale[0] if scale else 1)
                  for sign, name, *scale in terms]
        return sum(values)

    is_written = "[" in operands.split(",")[0] and not mnemonic.startswith(("cmp", "test", "call", "jmp", "push"))
    relative = int(found[2] or "0", 16) + bias
    return Operand((lambda _: relative) if "rip" in found[1] else address,
                   LOAD if not is_written else STORE if mnemonic.startswith("mov") else BOTH, is_locked)


def _aarch64(mnemonic: str, operands: str, bias: int) -> Operand | None:
    found = re.search(r"\[(x\d+|sp)(?:, #(-?\d+)|, ([xw])(\d+)(?:, \w+(?: #(\d))?)?)?\]", operands)
    if not found or not mnemonic.startswith(("ld", "st")):
        return None
    base, offset, width, index, shift = found.groups()

    def address(registers: Registers) -> int:
        scaled = registers["x" + index] % 2**(64 if width == "x" else 32) << int(shift or 0) if index else 0
        return int(registers[base] + int(offset or 0) + scaled)

    is_atomic = mnemonic.startswith(("ldadd", "stadd"))
    return Operand(address, BOTH if is_atomic else STORE if mnemonic[0] == "s" else LOAD, is_atomic or "x" in mnemonic)


def _ppc64le(mnemonic: str, operands: str, bias: int) -> Operand | None:
    if not re.match(r"l[bhwdfx]|st", mnemonic) or mnemonic == "lwsync":
        return None
    terms = re.findall(r"[-\w]+", operands)[1:3]
    return Operand(lambda registers: sum(registers[term] if term[0] == "r" else int(term) for term in terms),
                   STORE if mnemonic[0] == "s" else LOAD, mnemonic.endswith(("arx", "cx.")))


def _registers(dump: str) -> Registers:
    registers = {re.sub(r"^x0(?=\d)", "x", name.lower()): int(value, 16)
                 for name, value in re.findall(r"\b(R\w\w?|X\d\d|SP|PC|NIP) ?[= ](\w{16})\b", dump)}
    for first, values in re.findall(r"GPR(\d\d)((?: \w{16})+)", dump):
        registers |= {f"r{int(first) + n}": int(value, 16) for n, value in enumerate(values.split())}
    return registers


# How to read an operand; the text that starts a dump of registers; the program counter's name there.
MACHINES = {"x86_64": (_x86_64, "RAX=", "rip"), "aarch64": (_aarch64, " PC=", "pc"),
            "ppc64le": (_ppc64le, "NIP ", "nip")}


def _operands(emulation: Emulation, functions: Sequence[str]) -> Iterator[tuple[int, Operand]]:
    program = emulation.files[0]
    syntax = ["-Mintel"] if emulation.machine == "x86_64" else []
    for function in functions:
        listing = subprocess.run(["objdump", f"--disassemble={function}", "--no-show-raw-insn", *syntax, program.path],
                                 capture_output=True, text=True, check=True).stdout
        for address, mnemonic, operands in re.findall(r"^ *(\w+):\t(\S+)[ \t]+(.*)", listing, re.MULTILINE):
            if operand := MACHINES[emulation.machine][0](mnemonic, operands, program.bias):
                yield int(address, 16) + program.bias, operand


def _accesses(log: Path, machine: str, operands: dict[int, Operand]) -> Iterator[Access]:
    _, start, counter = MACHINES[machine]
    for dump in log.read_text().split(start)[1:]:
        registers = _registers(start + dump)
        operand = operands[registers[counter]]
        for is_store in operand.directions:
            yield Access(registers[counter], operand.address(registers) % 2**64, is_store, operand.is_locked)


def accesses_by_thread(emulation: Emulation, functions: Sequence[str]) -> list[list[Access]]:
    """The accesses that the program's `functions` made, for each thread that ran them."""
    operands = dict(_operands(emulation, functions))
    with emulation.logs("cpu", "-dfilter", ",".join(f"{ip:#x}+1" for ip in operands)) as logs:
        threads = [list(_accesses(log, emulation.machine, operands)) for log in logs]
    return [accesses for accesses in threads if accesses]
