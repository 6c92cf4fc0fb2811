"""Sorted and grouped reads of `samples`, which several threads share, and look-ups in order, against plain tables."""
import random
from contextlib import closing

import pytest

from support.database import DEMO, connect, open_recording, rows
from support.mixed import write_mixed

SHARED = "event comm mode dso symbol address symbol_offset source_line pid tid cpu".split()
COPIED = "id time period ip weight data_address cpu tid".split()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Large enough for four threads. `plain` is a copy of `samples`."""
    with closing(connect()) as db:
        path = write_mixed(tmp_path_factory.mktemp("grouping") / "perf.data", 26000)
        assert path.stat().st_size > 16 << 18
        open_recording(db, path, binaries=DEMO, threads=4)
        open_recording(db, path, binaries=DEMO, threads=4, name="some", comm="first,007", cpu="1-2")
        columns = ", ".join({*SHARED, *COPIED})
        for name, source in ("plain", "samples"), ("plain_some", "samples('some')"):
            db.execute(f"CREATE TABLE {name} AS SELECT rowid AS position, {columns} FROM {source}")
        yield db


@pytest.mark.parametrize("own, plain", [("samples", "plain"), ("samples('some')", "plain_some")])
def test_groups_are_those_of_a_plain_table(large, own, plain):
    generator = random.Random(own)
    for _ in range(40):
        keys = ", ".join(generator.sample(SHARED, generator.randint(1, 3)))
        copied, other, tested = generator.choice(COPIED), generator.choice(SHARED), generator.choice(SHARED + COPIED)
        (value,) = rows(large, f"SELECT quote({tested}) FROM plain LIMIT 1 OFFSET ?", generator.randrange(999))
        where = generator.choice(["1", f"{tested} = {value}", f"{tested} >= {value}", f"{tested} IS NULL"])
        query = (f"SELECT {keys}, count(*), max({other}), min({{}}), group_concat({copied}) FROM {{}} WHERE {where} "
                 f"GROUP BY {keys} ORDER BY {keys} {generator.choice(['', 'DESC'])}")
        assert rows(large, query.format("rowid", own)) == rows(large, query.format("position", plain)), query


def test_look_ups_in_order_are_those_of_a_plain_table(large):
    generator = random.Random(1)
    for _ in range(60):
        key, ordered = generator.choice(SHARED), generator.choice(COPIED + ["address", "source_line"])
        value = generator.choice([f"a.{key}"] * 3 + [f"CAST(a.{key} AS NUMERIC)", f"a.{key} || '.0'", "NULL"])
        terms = [f"b.{key} {generator.choice(['=', 'IS'])} {value}",
                 f"b.{ordered} {generator.choice(['<', '<=', '>', '>='])} a.{generator.choice([ordered, 'ip'])}"]
        direction = generator.choice(["", "DESC"])
        query = (f"SELECT (SELECT id FROM {{}} b WHERE {' AND '.join(generator.sample(terms, generator.randint(1, 2)))}"
                 f" ORDER BY b.{ordered} {direction}, b.id {direction} LIMIT 1 OFFSET {generator.choice([0, 0, 40])})"
                 " FROM (SELECT * FROM plain LIMIT 12) a")
        assert rows(large, query.format("samples('some')")) == rows(large, query.format("plain_some")), query
