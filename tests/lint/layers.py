"""Rejects an include that points at a later folder (docs/architecture.md has the order), and a struct tag that means
two things."""
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ["base", "perfdata", "arch", "binary", "types", "dwarf", "btf", "dataflow", "trace", "symbols", "timeline",
          "streams", "counts", "session", "sql", "command"]
# The folders that may include a library's headers.
LIBRARIES = {"sqlite3": {"sql", "command"}, "elfutils/libdw": {"binary", "dwarf"}, "dwarf.h": {"binary", "dwarf"},
             "bpf": {"btf"}, "opencsd": {"trace"}, "intel-pt": {"trace"},
             "Zydis": {"arch"}, "capstone": {"arch"}}


def layer_of(path: Path) -> str:
    """Of a path from the root."""
    return path.parts[1] if path.parts[0] == "ext" else "arch"


def faults_in(path: Path, text: str) -> list[str]:
    layer, faults = layer_of(path), []
    for header in re.findall(r'^#include "(.*)"', text, re.M):
        folder = header.partition("/")[0]
        included = folder if folder in LAYERS else "arch"
        if not header.endswith(".inc") and LAYERS.index(included) > LAYERS.index(layer):
            faults.append(f"{path}: {layer} may not include {header}, since {included} comes after it")
    for header in re.findall(r"^#include <(.*)>", text, re.M):
        faults += [f"{path}: only {' and '.join(sorted(users))} may include {header}"
                   for prefix, users in LIBRARIES.items() if header.startswith(prefix) and layer not in users]
    return faults


def repeated_tags(texts: dict[Path, str]) -> list[str]:
    homes: dict[str, list[str]] = {}
    for path, text in texts.items():
        for tag in re.findall(r"\bstruct (\w+) \{", text):
            homes.setdefault(tag, []).append(str(path))
    return [f"struct {tag} is defined in {' and '.join(paths)}" for tag, paths in homes.items() if len(paths) > 1]


def main() -> int:
    sources = [*ROOT.glob("ext/**/*.[ch]"), *ROOT.glob("arch/**/*.[ch]")]
    texts = {path.relative_to(ROOT): path.read_text() for path in sorted(sources)}
    faults = [fault for path, text in texts.items() for fault in faults_in(path, text)] + repeated_tags(texts)
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
