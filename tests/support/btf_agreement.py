"""Compares the fields that a kernel's BTF gives with those that its DWARF gives.

PYTHONPATH=tests python3 -m support.btf_agreement VMLINUX [RECORDING]

With a recording, over its sampled instructions; without one, over those of functions that are picked at random.
"""
import random
import re
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .database import connect
from .tools import run

FUNCTIONS = 3000


class Answer(NamedTuple):
    field: str
    member_id: int


def answers(kernel: Path, symbols: set[str]) -> dict[int, Answer]:
    """By address, of the accesses that have a field and are not based on the stack pointer."""
    query = f"""SELECT address, field, member_id FROM instructions(?) WHERE symbol IN ({",".join("?" * len(symbols))})
                AND field IS NOT NULL AND coalesce(base_register, '') NOT IN ('rsp', 'r1', 'sp')"""
    with closing(connect()) as db:
        return {address: Answer(re.sub(r"\[\d*\]", "", field), member_id)
                for address, field, member_id in db.execute(query, [str(kernel), *symbols])}


def sampled_places(kernel: Path, recording: str) -> dict[int, str]:
    with closing(connect()) as db:
        db.execute("SELECT dtprof_open(?, ?, 'skid=0')", [recording, f"vmlinux={kernel}"])
        return dict(db.execute("SELECT DISTINCT address, symbol FROM samples WHERE dso LIKE '[kernel%'"))


def random_functions(kernel: Path) -> set[str]:
    names = sorted(set(re.findall(r"^\w+ [tT] (?!__pfx_)(\S+)$", run("nm", kernel), re.M)))
    return set(random.Random(1).sample(names, min(FUNCTIONS, len(names))))


def verdict(dwarf: Answer, btf: Answer | None) -> str:
    if btf is None:
        return "no field"
    if btf.member_id == dwarf.member_id and "{" not in btf.field:
        return "the same member_id"
    start, _, alternatives = btf.field.rstrip("}").partition("{")
    for field in (start + alternative for alternative in alternatives.split("|")):
        if dwarf.field.endswith("." + field) or field.endswith("." + dwarf.field):
            return "among several" if alternatives else "within another outer type"
        if alternatives and field == dwarf.field:
            return "among several"
    return "another member"


def main(kernel: Path, recording: str | None) -> None:
    places = sampled_places(kernel, recording) if recording else {}
    symbols = set(places.values()) if recording else random_functions(kernel)
    with tempfile.TemporaryDirectory() as folder:
        run("objcopy", "--strip-debug", kernel, f"{folder}/vmlinux")
        from_btf = answers(Path(folder, "vmlinux"), symbols)
    counts = Counter(verdict(answer, from_btf.get(address)) for address, answer in answers(kernel, symbols).items()
                     if "{" not in answer.field and (not recording or address in places))
    print(f"{counts.total()} accesses")
    for name, count in counts.most_common():
        print(f"{100 * count / counts.total():5.1f}%  {name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None)
