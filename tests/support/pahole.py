"""The layouts that pahole prints, in the form of MEMBERS_QUERY's rows."""
import re
from pathlib import Path

from .tools import run

Member = tuple[str, int, int, int | None, int | None, int]

# A struct's own named members. pahole counts a hole from the end of a bit-field's storage unit, so those are left out.
MEMBERS_QUERY = """SELECT field, type_offset, field_size, bit_offset, bit_size, iif(bit_size IS NULL, hole_after, 0)
                   FROM type_members(?) WHERE type = ? AND depth = 0 AND field NOT LIKE '<%'"""

MEMBER = re.compile(r"^\t(?![\t/]|(?:union|struct|enum)\b[^;]*\{$)(.*);\s+/\*\s+(\d+)(?::\s*(\d+))?\s+(\d+) \*/$"
                    r"(?:\n\n(?:\t/\* XXX last.*\n)*\t/\* XXX (\d+) bytes? hole)?", re.M)


def pahole_members(path: Path) -> dict[str, list[Member]]:
    structs = {}
    listing = run("pahole", "-F", "dwarf", path)
    for name, body in re.findall(r"^(struct \w+) \{\n(.*?)^\}", listing, re.M | re.S):
        padding = re.search(r"^\t/\* padding: (\d+) ", body, re.M)
        declared = MEMBER.findall(body)
        members: list[Member] = []
        for position, (declaration, offset, bit, size, hole) in enumerate(declared, 1):
            declaration = re.sub(r" ?__attribute__\(\(\w+(\(\d+\))?\)\)", "", declaration)
            found = re.search(r"\(\*+ ?(\w+)", declaration) or re.search(r"(\w+)(?:\[\d*\])*(?::(\d+))?$", declaration)
            if position == len(declared) and padding:
                hole = padding[1]
            if found and bit:
                members.append((found[1], int(offset), int(size), int(bit), int(found[2]), 0))
            elif found:
                members.append((found[1], int(offset), int(size), None, None, int(hole or 0)))
        structs[name] = members
    return structs
