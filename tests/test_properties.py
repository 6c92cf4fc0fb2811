"""Seeded checks that every shortcut gives the rows of the plain way."""
import random
from collections import Counter

import pytest

from support.database import DEMO, connect, one, open_recording, rows
from support.mixed import write_mixed

PLACE = "binary_id dso address symbol symbol_address symbol_offset symbol_file source_file source_line".split()
TYPE = "type type_offset field type_id member_id type_reason global_name".split()
SUMS = {"samples": "count(*)", "exact_samples": "sum(exact)", "period": "sum(period)", "total_weight": "sum(weight)"}
TABLES = [
    "samples", "branches", "instructions", "inlines", "frames", "sample_counts", "data_types", "symbols",
    "type_members", "report_symbols", "report_fields", "source_frames", "own_line_counts", "time_counts"
]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Each table has a plain copy, named copy_TABLE."""
    db = connect()
    db.text_factory = lambda text: text.decode(errors="surrogateescape")  # for a blob that is cast to text
    open_recording(db, write_mixed(tmp_path_factory.mktemp("mixed") / "perf.data", 400), binaries=DEMO)
    for table in TABLES:
        columns = one(db, "SELECT group_concat(name || ' ' || type) FROM dtprof_columns WHERE table_name = ?", table)
        db.executescript(f"CREATE TABLE copy_{table}({columns}); INSERT INTO copy_{table} SELECT * FROM {table}")
    yield db
    db.close()


class Queries:
    """Random queries over the table named {t}."""

    def __init__(self, db, table, seed):
        self.random = random.Random(seed)
        names = rows(db, "SELECT name FROM dtprof_columns WHERE table_name = ?", table)
        self.values = {name: rows(db, f"SELECT DISTINCT quote({name}) FROM copy_{table}") for name in names}
        self.columns = [name for name in names if len(self.values[name]) > 1]

    def column(self):
        return self.random.choice(self.columns)

    def value(self, column):
        value = self.random.choice(self.values[column]).replace("{", "").replace("}", "")
        return self.random.choice([value] * 6 + [
            f"CAST({value} AS TEXT)", f"{value} + 0.5", f"{value} * 1.0", f"upper({value})", f"CAST({value} AS BLOB)",
            "NULL", "7", "'7'", "1e30", f"(SELECT {value})", f"{value} COLLATE NOCASE", "CAST(7 AS INTEGER)"
        ])

    def term(self):
        column = self.column()
        first, second = self.value(column), self.value(column)
        return f"s.{column} " + self.random.choice([
            f"= {first}", f"= {first}", f"< {first}", f">= {first}", f"> {first}", f"<= {first}", f"IS {first}",
            f"IN ({first}, {second})", f"BETWEEN {first} AND {second}", f"IN (SELECT {first} UNION SELECT {second})"])

    def where(self):
        return self.random.choice([" AND ", " AND ",
                                   " OR "]).join(self.term() for _ in range(self.random.randint(1, 2)))

    def query(self):
        a, b = self.column(), self.column()
        keys = " UNION ALL ".join(f"SELECT {self.value(a)} AS x, {self.value(b)} AS y" for _ in range(5))
        direction = self.random.choice(["", "DESC"])
        return self.random.choice([
            (f"SELECT * FROM {{t}} s WHERE {self.where()}", False),
            (f"SELECT {a}, count(*), max({b}) FROM {{t}} s WHERE {self.where()} GROUP BY 1", False),
            (f"SELECT {a}, {b}, count(*) FROM {{t}} s GROUP BY 1, 2 ORDER BY 1 {direction}, 2", True),
            (f"SELECT {a}, {b} FROM {{t}} s WHERE {self.where()} ORDER BY 1, 2 {direction}", True),
            (f"SELECT DISTINCT {a} FROM {{t}} s WHERE {self.where()}", False),
            (f"SELECT x, s.{b} FROM ({keys}) k CROSS JOIN {{t}} s ON s.{a} = x AND s.{b} >= y", False),
            (f"SELECT x, (SELECT count(*) FROM {{t}} s WHERE s.{a} = x AND {self.term()}) FROM ({keys})", False),
            (f"SELECT x, s.{b} FROM ({keys}) k LEFT JOIN {{t}} s ON s.{a} < x AND {self.term()}", False)])


@pytest.mark.parametrize("table", TABLES)
def test_pushdown_changes_no_result(mixed, table):
    queries = Queries(mixed, table, seed=table)
    for _ in range(300):
        query, is_ordered = queries.query()
        shape = list if is_ordered else Counter
        assert shape(rows(mixed, query.format(t=table))) == shape(rows(mixed, query.format(t=f"copy_{table}"))), query


def test_instructions_are_joined_by_their_function(mixed):
    for keys in ("binary_id, symbol_address", "symbol_address"):
        query = f"SELECT s.id, i.binary_id, i.address FROM copy_samples s CROSS JOIN {{}} i USING ({keys})"
        expected = Counter(rows(mixed, query.format("copy_instructions")))
        assert len(expected) > 400 and Counter(rows(mixed, query.format("instructions"))) == expected


def test_annotate_lists_the_hottest_function_first_and_each_by_address(mixed):
    """Its query sorts only the functions."""
    periods = {tuple(key): period for *key, period in rows(
        mixed, "SELECT event, dso, symbol, sum(period) FROM copy_samples GROUP BY 1, 2, 3")}
    listed = rows(mixed, "SELECT event, dso, symbol, address FROM report_annotate")
    assert len({row[2] for row in listed}) > 5
    assert listed == sorted(listed, key=lambda row: (row[0], -periods.get(row[:3], 0), *row[1:]))


def counted(db, table, source, keys, sums):
    keys = ", ".join(keys)
    expected = rows(db, f"SELECT {keys}, {', '.join(sums.values())} FROM {source} GROUP BY {keys}")
    assert len(expected) > 5
    assert Counter(rows(db, f"SELECT {keys}, {', '.join(sums)} FROM {table}")) == Counter(expected)


def test_counted_samples(mixed):
    counted(mixed, "sample_counts", "copy_samples", ["event", "comm", "mode", *PLACE, *TYPE, "access"], SUMS)
    counted(mixed, "line_counts", "copy_samples", "event dso symbol source_file source_line".split(), SUMS)
    counted(mixed, "symbol_totals", "copy_samples", ["event", "dso", "symbol"], SUMS)
    counted(mixed, "symbol_counts", "copy_samples", "event comm mode binary_id dso symbol symbol_address".split(), SUMS)
    counted(
        mixed, "data_types", "copy_samples", ["event", *TYPE], SUMS | {
            "loads": "count(*) FILTER (WHERE access LIKE 'load%')",
            "stores": "count(*) FILTER (WHERE access LIKE '%store')"
        })


def test_counted_owners(mixed):
    counted(mixed, "owner_counts", "copy_samples",
            "event comm owner owner_member_id owner_function owner_reason type type_offset field type_reason".split(),
            SUMS)


def test_counted_branches(mixed):
    ends = [f"{end}_{column}" for end in ("from", "to") for column in PLACE]
    counted(mixed, "branch_counts", "copy_branches", ["event", "comm", "kind", "addr_from", "addr_to", *ends],
            {"branches": "count(*)", "mispredicted": "sum(mispredicted)", "cycles": "sum(cycles)"})


def test_counted_stacks(mixed):
    sums = {"samples": "count(*)", "period": "sum(period)"}
    counted(mixed, "stack_counts", "copy_samples", ["event", "comm", "stack_id"], sums)
    counted(
        mixed, "frame_counts", """(SELECT event, period, f.dso, f.function AS symbol, min(depth) = 0 AS is_leaf
            FROM copy_samples JOIN copy_source_frames f USING (stack_id) GROUP BY id, f.dso, f.function)""",
        ["event", "dso", "symbol"], sums | {
            "self_samples": "sum(is_leaf)",
            "self_period": "sum(is_leaf * period)"
        })
    counted(mixed, "call_counts", """(SELECT DISTINCT id, event, period, a.dso AS caller_dso, a.function AS caller,
            b.dso AS callee_dso, b.function AS callee FROM copy_samples JOIN copy_source_frames a USING (stack_id)
            JOIN copy_source_frames b ON b.stack_id = a.stack_id AND b.depth = a.depth - 1)""",
            "event caller_dso caller callee_dso callee".split(), sums)


def test_every_sampled_instruction_joins_once(mixed):
    assert one(mixed, "SELECT count(*) FROM samples JOIN instructions USING (binary_id, address)") == one(
        mixed, "SELECT count(address) FROM samples")


def test_threads_and_the_order_of_queries_change_nothing(db, tmp_path):
    path = write_mixed(tmp_path / "large.data", 20000)
    tables = [
        "sample_counts", "data_types", "branch_counts", "stack_counts", "frame_counts", "instructions", "problems",
        "owner_counts", "thread_counts", "time_counts", "thread_time_counts"
    ]
    open_recording(db, path, binaries=DEMO, threads=1)
    expected = {table: rows(db, f"SELECT * FROM {table}") for table in tables}
    other = connect()
    open_recording(other, path, binaries=DEMO, threads=3)
    assert {table: rows(other, f"SELECT * FROM {table}") for table in reversed(tables)} == expected
    other.close()
