"""What is compared with perf, and how the answers are checked."""
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import inputs

Rows = list[list[str]]
COUNTED = r"^ +[\d.]+% +(?P<count>\d+) "  # how a row of `perf report -n` begins


@dataclass(frozen=True)
class Case:
    name: str
    make_input: Callable[[], Path]
    query: str
    perf: str  # its arguments, without the input
    wanted: float
    # Given dtprof's rows and perf's output, says how far they agree, from 0 to 1.
    agreement: Callable[[Rows, str], float]
    uses_command: bool = False  # `query` is the arguments of the dtprof command
    closer_look: "Case | None" = None  # not timed; its answers must agree too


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


def same_total(column: int) -> Callable[[Rows, str], float]:
    def agreement(rows: Rows, output: str) -> float:
        totals = sum(int(row[column]) for row in rows), sum(map(int, re.findall(COUNTED, output, re.M)))
        return min(totals) / max(totals)
    return agreement


def bare_name(symbol: str) -> str:
    """Some builds of perf show a C++ function's parameters and result. An address counts as no name."""
    name = re.split("[(<]", symbol.replace("(anonymous namespace)", ""))[0].rpartition(" ")[2]
    return "" if re.match("0x|0{8}", name) else name


def same_symbols(count: int, dso: int, symbol: int) -> Callable[[Rows, str], float]:
    def agreement(rows: Rows, output: str) -> float:
        theirs: Counter[str] = Counter()
        for samples, binary, name in re.findall(COUNTED + r" *(.*?) +\[.\] (.*?) *$", output, re.M):
            theirs[f"{binary} {bare_name(name)}"] += int(samples)
        ours = our_counts(rows, count, lambda row: f"{row[dso] or '[unknown]'} {bare_name(row[symbol])}")
        return overlap(ours, theirs)
    return agreement


def same_lines(rows: Rows, output: str) -> float:
    """Over the samples to which perf gives a line, since 7.3 gives none to some that 6.12 does."""
    theirs = perf_counts(output, COUNTED + r" *(?P<key>\S+:[1-9]\d*) *$")
    ours = our_counts([row for row in rows if row[7]], 2, lambda row: f"{Path(row[6]).name}:{row[7]}")
    return min((ours & theirs).total() / theirs.total(), same_total(2)(rows, output))


def same_member_at_each_instruction(rows: Rows, output: str) -> float:
    """Over the instructions that access memory and for which perf names a member. The reports' own rows cannot agree:
    perf names types by their typedefs, corrects no skid, and charges a branch to the comparison before it."""
    ours = {(symbol, int(offset)): field for symbol, offset, field in rows}
    agreed = checked = 0
    row = COUNTED + r".*\[.\] (\S+)\+0x(\w+) .* \+\w+ \((\S+)\) *$"  # ... f+0x1a  TYPE  TYPE +0x8 (member)
    for count, symbol, offset, field in re.findall(row, output, re.M):
        if (our_field := ours.get((symbol, int(offset, 16)))) is not None:
            checked += int(count)
            agreed += int(count) * is_same_member(our_field, field)
    return agreed / checked


def is_same_member(ours: str, theirs: str) -> bool:
    """perf's path stops at an array, and may start in another of the structs that nest there."""
    return re.sub(r"\[.*?\]|:\d+", "", theirs).rpartition(".")[2] in re.findall(r"\w+", ours)


def same_children(rows: Rows, output: str) -> float:
    """Over the functions with at least 1% in perf, within rounding. perf lists static functions of one name apart, and
    is not asked for inlined ones."""
    lines = re.findall(r"^ +([\d.]+)% +[\d.]+% .*\[.\] (\S+)", output, re.M)
    ours = {row[7]: float(row[1]) for row in reversed(rows) if row[8:] != ["partly"]}
    uses = Counter(name for _, name in lines) + Counter(row[7] for row in rows if row[8:] == ["partly"])
    checked = [abs(float(share) - ours.get(name, 0)) < 0.1 for share, name in lines
               if uses[name] == 1 and float(share) >= 1 and not re.match("0x|0{8}", name)]
    return sum(checked) / len(checked)


def same_sources(rows: Rows, output: str) -> float:
    """By function and level. perf adds up the remote levels that differ only in `mem_lvl_num`."""
    theirs: Counter[str] = Counter()
    for count, level, symbol in re.findall(COUNTED + r" *(\S+) .*\[.\] (\S+)", output, re.M):
        theirs[f"{level} {symbol}"] += int(count)
    return overlap(our_counts(rows, 2, lambda row: f"{'Remote' if row[8] == '1' else row[6]} {row[10]}"), theirs)


def same_text_of_samples(rows: Rows, output: str) -> float:
    """The share of the samples that are printed alike, with their stacks. These are cut at an address in no mapping:
    it shows a broken frame pointer, after which perf goes on printing."""
    def samples(text: str) -> Counter[str]:
        return Counter(re.split(r"\n\t *\w+ \[unknown\] \(\[unknown\]\)", sample)[0] for sample in text.split("\n\n"))

    return overlap(samples("".join("\t".join(row) + "\n" for row in rows)), samples(output))


def not_compared(rows: Rows, output: str) -> float:
    return 1


def same_row_count(rows: Rows, output: str) -> float:
    totals = int(rows[-1][0]), int(re.findall(r"^\d+$", output, re.M)[-1])
    return min(totals) / max(totals)


def same_rows(rows: Rows, output: str) -> float:
    return overlap(Counter("\t".join(row) for row in rows), Counter(output.splitlines()))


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

BY_SYMBOL = REPORT + "--no-children -g none -s dso,sym"
EXPORT = "script -s /usr/lib/perf-core/scripts/python/export-to-sqlite.py theirs.db"
CHILDREN = "report --stdio --children -g none -s dso,sym --no-inline"

MEMBERS = Case("members", inputs.short_python, """SELECT symbol, symbol_offset, field FROM instructions
                   WHERE access IS NOT NULL AND symbol IS NOT NULL""",
               REPORT + "-s sym,symoff,type,typeoff", 0, same_member_at_each_instruction)
EXPORTED_ROWS = Case("exported-rows", inputs.short_python, "SELECT time, tid, ip, period FROM samples",
                     f"{EXPORT} >/dev/null && sqlite3 -tabs theirs.db 'SELECT time, tid, ip, period FROM samples s "
                     "JOIN threads t ON t.id = thread_id WHERE s.id'", 0, same_rows)
SCRIPT_TEXT = Case("script-text", inputs.short_python_with_stacks, "--no-inline script", "script --no-inline", 0,
                   same_text_of_samples, uses_command=True)

CASES = [
    Case("symbols", inputs.python, "SELECT * FROM report_symbols", BY_SYMBOL, 15, same_symbols(2, 4, 5)),
    Case("group-by", inputs.python, "SELECT dso, symbol, sum(period), count(*) FROM samples GROUP BY 1, 2",
         BY_SYMBOL, 4, same_symbols(3, 0, 1)),
    Case("lines", inputs.python, "SELECT * FROM report_lines", REPORT + "-s srcline", 8, same_lines),
    Case("fields", inputs.python, "SELECT * FROM report_fields", REPORT + "-s type,typeoff", 65, same_total(2),
         closer_look=MEMBERS),
    Case("children", inputs.python_with_stacks, "SELECT * FROM report_children", CHILDREN, 30, same_children),
    Case("unwinding", inputs.python_with_copied_stacks, "SELECT * FROM report_children", CHILDREN, 10, same_children),
    Case("script", inputs.python_with_stacks, "--no-inline script >/dev/null", "script --no-inline >/dev/null", 20,
         not_compared, uses_command=True, closer_look=SCRIPT_TEXT),
    Case("export", inputs.short_python,
         "ATTACH 'ours.db' AS out; PRAGMA out.journal_mode = OFF;"  # as perf's script does
         f"CREATE TABLE out.t AS SELECT {EXPORTED} FROM samples; SELECT count(*) FROM t",
         f"{EXPORT} && sqlite3 theirs.db 'SELECT count(*) FROM samples WHERE id'", 15, same_row_count,
         closer_look=EXPORTED_ROWS),
    Case("branch-stacks", inputs.branch_stacks, "SELECT * FROM report_branches",
         "report --stdio -b -F overhead,sample,comm,dso,addr_from,addr_to", 70, same_branches),
    Case("etm", inputs.etm_trace, "SELECT * FROM report_branches", REPORT + "--itrace=b -s sym", 25,
         same_branching_functions),
    Case("mem", inputs.memory_samples, "SELECT * FROM report_mem", REPORT + "--mem-mode -s mem,sym", 15, same_sources),
    Case("c2c", inputs.memory_samples, "SELECT * FROM report_c2c", "c2c report --stdio", 50, same_hitm_by_line),
]

# Inputs that nothing was tuned to.
for name, make_input in [("build", inputs.parallel_build), ("clang", inputs.large_cxx_program),
                         ("zstd", inputs.compressed_python), ("tiny", inputs.tiny)]:
    CASES.append(Case(name, make_input, "SELECT * FROM report_symbols", BY_SYMBOL, 2, same_symbols(2, 4, 5)))
