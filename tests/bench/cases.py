"""What is compared with perf, and how the answers are checked."""
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import inputs

Rows = list[list[str]]


@dataclass(frozen=True)
class Case:
    name: str
    make_input: Callable[[], Path]
    query: str
    perf: str  # its arguments, without the input
    wanted: float
    # Given dtprof's rows and perf's output, says how far they agree, from 0 to 1.
    agreement: Callable[[Rows, str], float]


def overlap(ours: Counter[str], theirs: Counter[str]) -> float:
    """The share of the counts that both give to the same key."""
    return (ours & theirs).total() / max(ours.total(), theirs.total(), 1)


def our_counts(rows: Rows, count: int, key: Callable[[list[str]], str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts[key(row)] += int(row[count])
    return counts


def perf_counts(output: str, pattern: str) -> Counter[str]:
    """The pattern has the groups `count` and `key`. A raw address counts as no name."""
    counts: Counter[str] = Counter()
    for match in re.finditer(pattern, output, re.M):
        counts["" if re.match("0x|0{8}", match["key"]) else match["key"]] += int(match["count"])
    return counts


def perf_total(output: str) -> int:
    return sum(map(int, re.findall(r"^ +[\d.]+% +(\d+) ", output, re.M)))


def same_total(column: int) -> Callable[[Rows, str], float]:
    def agreement(rows: Rows, output: str) -> float:
        totals = sum(int(row[column]) for row in rows), perf_total(output)
        return min(totals) / max(totals)
    return agreement


def same_symbols(count: int, symbol: int) -> Callable[[Rows, str], float]:
    return lambda rows, output: overlap(our_counts(rows, count, lambda row: row[symbol]),
                                        perf_counts(output, r"^ +[\d.]+% +(?P<count>\d+) .*\[.\] (?P<key>\S+)"))


def same_children(rows: Rows, output: str) -> float:
    """Over the functions with at least 1%, within rounding. perf lists static functions of one name apart."""
    lines = re.findall(r"^ +([\d.]+)% +[\d.]+% .*\[.\] (\S+)", output, re.M)
    theirs, uses = {name: float(share) for share, name in lines}, Counter(name for _, name in lines)
    checked = [abs(float(row[1]) - theirs.get(row[7], 0)) < 0.1 for row in rows
               if row[7] and uses[row[7]] < 2 and float(row[1]) >= 1]
    return sum(checked) / len(checked)


def same_row_count(rows: Rows, output: str) -> float:
    totals = int(rows[-1][0]), int(re.findall(r"^\d+$", output, re.M)[-1])
    return min(totals) / max(totals)


def same_branches(rows: Rows, output: str) -> float:
    """Addresses without a symbol count as one."""
    def ends(source: str, target: str) -> str:
        return " ".join("" if end.startswith("0x") else end for end in (source, target))

    theirs: Counter[str] = Counter()
    for count, source, target in re.findall(r"^ +[\d.]+% +(\d+) .*\[.\] (\S+) +\[.\] (\S+)", output, re.M):
        theirs[ends(source, target)] += int(count)
    return overlap(our_counts(rows, 2, lambda row: ends(row[5], row[6])), theirs)


def same_branching_functions(rows: Rows, output: str) -> float:
    """Over the program's own functions: the libraries have few symbols."""
    ours = our_counts([row for row in rows if row[4] == "traced"], 2, lambda row: row[5].split("+")[0])
    theirs = perf_counts(output, r"^ +[\d.]+% +(?P<count>\d+) .*\[.\] (?P<key>\S+)")
    return overlap(ours, Counter({name: theirs[name] for name in ours}))


def same_hitm_by_line(rows: Rows, output: str) -> float:
    """Over the lines that perf shows."""
    theirs: Counter[str] = Counter()
    table = output.split("Shared Cache Line Distribution")[0]
    for address, count in re.findall(r"^ +\d+ +(0x\w+) .*?% +(\d+) ", table, re.M):
        theirs[str(int(address, 16))] += int(count)
    return overlap(our_counts([row for row in rows if row[4] in theirs], 5, lambda row: row[4]), theirs)


REPORT = "report --stdio -n "
EXPORTED = """id, event, pid, tid, comm, dso, symbol, symbol_offset, ip, time, cpu, period, weight, data_address,
              data_src, stack_id"""

CASES = [
    Case("symbols", inputs.python, "SELECT * FROM report_symbols", REPORT + "-s dso,sym", 10, same_symbols(2, 5)),
    Case("group-by", inputs.python, "SELECT dso, symbol, sum(period), count(*) FROM samples GROUP BY 1, 2",
         REPORT + "-s dso,sym", 2, same_symbols(3, 1)),
    Case("fields", inputs.python, "SELECT * FROM report_fields", REPORT + "-s type,typeoff", 40, same_total(2)),
    Case("lines", inputs.python, "SELECT * FROM report_lines", REPORT + "-s srcline", 100, same_total(2)),
    Case("children", inputs.python_with_stacks, "SELECT * FROM report_children",
         "report --stdio --children -g none -s dso,sym", 20, same_children),
    Case("unwinding", inputs.python_with_copied_stacks, "SELECT * FROM report_children",
         "report --stdio --children -g none -s dso,sym --no-inline", 10, same_children),
    Case("export", inputs.short_python,
         "ATTACH 'ours.db' AS out; PRAGMA out.journal_mode = OFF;"  # as perf's script does
         f"CREATE TABLE out.t AS SELECT {EXPORTED} FROM samples; SELECT count(*) FROM t",
         "script -s /usr/lib/perf-core/scripts/python/export-to-sqlite.py theirs.db "
         "&& sqlite3 theirs.db 'SELECT count(*) FROM samples WHERE id'", 15, same_row_count),
    Case("branch-stacks", inputs.branch_stacks, "SELECT * FROM report_branches",
         "report --stdio -b -F overhead,sample,comm,dso,addr_from,addr_to", 20, same_branches),
    Case("etm", inputs.etm_trace, "SELECT * FROM report_branches", REPORT + "--itrace=b -s sym", 3,
         same_branching_functions),
    Case("mem", inputs.memory_samples, "SELECT * FROM report_mem", REPORT + "--mem-mode -s mem,sym", 10,
         same_symbols(2, 10)),
    Case("c2c", inputs.memory_samples, "SELECT * FROM report_c2c", "c2c report --stdio", 20, same_hitm_by_line),
]

# Inputs that nothing was tuned to.
for name, make_input in [("build", inputs.parallel_build), ("clang", inputs.large_cxx_program),
                         ("zstd", inputs.compressed_python), ("tiny", inputs.tiny)]:
    CASES.append(Case(name, make_input, "SELECT * FROM report_symbols", REPORT + "--no-children -g none -s dso,sym", 1,
                      same_total(2)))
