"""Recordings from real machines, against what perf says of them."""
import csv
import gzip
import re
from collections import defaultdict

import pytest

from support.database import one, open_recording, rows
from support.elf import Elf

SCRIPT_LINE = re.compile(r"\s*(-?\d+)/(-?\d+)\s+(\d+)\.(\d{9}):\s+([0-9a-f]+) (.*) \((.*)\)")


def addresses_by_name(folder):
    """To tell aliases from mistakes."""
    found = defaultdict(set)
    for line in (folder / "kallsyms").read_text().splitlines():
        found["[kernel.kallsyms]", line.split()[2]].add(int(line.split()[0], 16))
    for path in (folder / "symfs").rglob("*"):
        if path.is_file():
            for name, (address, _) in Elf(path).symbols.items():
                found[path.name, name].add(address)
    return found


@pytest.mark.parametrize("name", ["ppc64le/page-faults", "ppc64le/cpu-clock-g", "ppc64le/kernel", "s390x/cpu-clock-g",
                                  "s390x/cpu-clock-g.pipe"])
def test_every_sample_agrees_with_perf_script(db, corpus, name):
    folder = (corpus / name).parent
    open_recording(db, corpus / f"{name}.data", symfs=folder / "symfs", kallsyms=folder / "kallsyms")
    with gzip.open(corpus / f"{name}.script.gz", "rt") as script:
        lines = [SCRIPT_LINE.match(line).groups() for line in script]
    expected = sorted((int(seconds + nanoseconds), int(pid), int(tid), int(ip, 16), symbol, dso.split("/")[-1])
                      for pid, tid, seconds, nanoseconds, ip, symbol, dso in lines)
    found = sorted((time, pid, tid, ip % 2**64, symbol, dso) for time, pid, tid, ip, symbol, dso in rows(
        db, "SELECT time, pid, tid, ip, coalesce(symbol, '[unknown]'), coalesce(dso, '[unknown]') FROM samples"))
    assert [row[:4] + row[5:] for row in found] == [row[:4] + row[5:] for row in expected]
    addresses = addresses_by_name(folder)
    differences = {(dso, ours, theirs) for (*_, ours, dso), (*_, theirs, _) in zip(found, expected)
                   if ours != theirs and dso != "[vdso]" and not addresses[dso, ours] & addresses[dso, theirs]}
    assert not differences


def test_public_recordings_give_perfs_figures(db, corpus):
    with open(corpus / "public" / "EXPECTED.tsv") as table:
        files = list(csv.DictReader(table, delimiter="\t"))
    queries = {"samples": "SELECT count(*) FROM samples(?) WHERE id < 1 << 52",
               "period_sum": "SELECT coalesce(sum(period), 0) FROM samples(?) WHERE id < 1 << 52",
               "branches": "SELECT count(*) FROM branches(?) WHERE sample_id < 1 << 52"}
    expected = {(file["file"], figure): int(file[figure])
                for file in files for figure in queries if file[figure] != "-"}
    assert len(expected) > 80
    assert {(file, figure): one(db, queries[figure], corpus / "public" / file) for file, figure in expected} == expected


def test_every_table_reads_every_public_recording(db, corpus):
    tables = rows(db, "SELECT name FROM dtprof_tables WHERE kind = 'table'")
    with open(corpus / "public" / "EXPECTED.tsv") as table:
        for file in filter(lambda file: file["kind"] != "expected", csv.DictReader(table, delimiter="\t")):
            open_recording(db, corpus / "public" / file["file"])
            open_recording(db, corpus / "public" / file["file"], name="baseline")
            assert one(db, "SELECT count(*) FROM differences WHERE change IS NOT 0 OR significant") == 0
            for name in tables:
                rows(db, f"SELECT * FROM {name} LIMIT 2000")
            assert one(db, "SELECT total(samples) FROM sample_counts") == one(db, "SELECT count(*) FROM samples")


def test_branch_report_adds_up(db, corpus):
    open_recording(db, corpus / "public" / "autofdo" / "test.lbr")
    assert one(db, "SELECT count(*) FROM branches") == one(db, "SELECT sum(branches) FROM report_branches") == 147712
