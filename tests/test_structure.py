"""The folders' order holds for the symbols that the objects use, as `make lint` holds it for includes."""
from pathlib import Path

import pytest

from lint.layers import LAYERS, faults_in, layer_of
from support.database import BUILD, ROOT
from support.tools import run

LARGEST_CYCLE = 6


@pytest.fixture(scope="module")
def uses():
    """Each source file, with those that define a symbol that it uses."""
    sources = [path.relative_to(ROOT) for path in (*ROOT.glob("ext/**/*.c"), *ROOT.glob("arch/**/*.c"))]
    homes, needs = {}, {source: set() for source in sources}
    objects = [source.with_suffix(".o") for source in sources]
    for line in run("nm", "--extern-only", "--print-file-name", "--portability", *objects, cwd=BUILD).splitlines():
        file, symbol, kind, *_ = line.split()
        source = Path(file.rstrip(":")).with_suffix(".c")
        if kind == "U":
            needs[source].add(symbol)
        else:
            homes[symbol] = source
    return {source: {homes[symbol] for symbol in symbols if symbol in homes} for source, symbols in needs.items()}


def test_no_file_uses_a_later_folder(uses):
    assert [(source, used) for source in uses for used in uses[source]
            if LAYERS.index(layer_of(used)) > LAYERS.index(layer_of(source))] == []


def test_cycles_among_files_are_small(uses):
    """The stages of the dataflow share one function, and the SQL engine calls back into its tables."""
    def reached_from(source):
        reached, pending = set(), [source]
        while pending:
            new = uses[pending.pop()] - reached
            reached |= new
            pending += new
        return reached

    reach = {source: reached_from(source) for source in uses if layer_of(source) not in ("sql", "dataflow")}
    cycles = {frozenset(other for other in reach[source] if source in reach.get(other, ())) for source in reach}
    assert [sorted(cycle) for cycle in cycles if len(cycle) > LARGEST_CYCLE] == []


@pytest.mark.parametrize("path, line, is_wrong", [
    ("ext/symbols/dso.c", '#include "streams/recording.h"', True), ("ext/sql/x.c", '#include "base/map.h"', False),
    ("ext/base/map.c", '#include "instruction.h"', True), ("arch/arm64/x.c", '#include "binary/binary.h"', True),
    ("ext/types/type.h", "#include <elfutils/libdw.h>", True), ("ext/counts/x.c", "#include <sqlite3.h>", True)])
def test_the_lint_rejects_a_wrong_include(path, line, is_wrong):
    assert bool(faults_in(Path(path), line)) == is_wrong
