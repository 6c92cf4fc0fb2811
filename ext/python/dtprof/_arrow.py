"""A query as Arrow batches. pyarrow is imported only when it is needed."""
from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from dtprof._connection import Parameters, execute, fetch_all

if TYPE_CHECKING:
    import pyarrow

Rows = Sequence[Sequence[Any]]

# SQLite does not tell a declared BLOB from an expression.
_BLOB_COLUMNS = {"raw"}


def arrow(connection: sqlite3.Connection, sql: str, parameters: Parameters = (), *,
          types: Mapping[str, pyarrow.DataType] | None = None, batch_rows: int = 16384) -> pyarrow.RecordBatchReader:
    """Streams a SELECT. A column's type is that in `types`, or else as declared, or else that of its first values."""
    import pyarrow

    if batch_rows < 1:
        raise ValueError("batch_rows must be at least 1")
    schema = declared_schema(connection, sql, parameters, types or {})
    cursor = execute(connection, sql, parameters)
    chunks = iter(lambda: cursor.fetchmany(batch_rows), [])
    read_ahead = []
    while untyped_names(schema):
        rows = next(chunks, None)
        if rows is None:
            for name in _BLOB_COLUMNS.intersection(untyped_names(schema)):
                schema = schema.set(schema.get_field_index(name), pyarrow.field(name, pyarrow.binary()))
            break
        schema = with_types_of(schema, rows)
        read_ahead.append(rows)
    batches = (to_batch(schema, rows) for rows in itertools.chain(read_ahead, chunks))
    return pyarrow.RecordBatchReader.from_batches(schema, batches)


def declared_schema(connection: sqlite3.Connection, sql: str, parameters: Parameters,
                    types: Mapping[str, pyarrow.DataType]) -> pyarrow.Schema:
    """The columns of a SELECT, without running it. One that has no declared type has Arrow's null type."""
    import pyarrow

    # The sqlite3 module hides declared types, but SQLite spells them out when it plans a table for the result.
    # EXPLAIN shows that table's definition and writes nothing, so it works on a connection that is read-only or busy.
    program = fetch_all(connection, f"EXPLAIN CREATE TEMP TABLE dtprof_result AS {sql}", parameters)
    definition = next(operand for instruction in program for operand in instruction
                      if str(operand).startswith("CREATE TABLE dtprof_result("))
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(definition)
        columns = dict(scratch.execute("SELECT name, type FROM pragma_table_info('dtprof_result')"))
    for name in types:
        if name not in columns:
            raise ValueError(f"types names {name!r}, but the query's columns are {', '.join(columns)}")
    known = {"INT": pyarrow.int64(), "REAL": pyarrow.float64(), "TEXT": pyarrow.string()}
    return pyarrow.schema([(name, types.get(name, known.get(declared, pyarrow.null())))
                           for name, declared in columns.items()])


def untyped_names(schema: pyarrow.Schema) -> list[str]:
    return [field.name for field in schema if field.type == "null"]


def with_types_of(schema: pyarrow.Schema, rows: Rows) -> pyarrow.Schema:
    """Gives each column that has no type the type of its values, if it has any."""
    for name in untyped_names(schema):
        index = schema.get_field_index(name)
        field = schema.field(index)
        schema = schema.set(index, field.with_type(_to_array(field, [row[index] for row in rows]).type))
    return schema


def to_batch(schema: pyarrow.Schema, rows: Rows) -> pyarrow.RecordBatch:
    import pyarrow

    columns = zip(*rows) if rows else [()] * len(schema)
    return pyarrow.record_batch([_to_array(field, values) for field, values in zip(schema, columns)], schema=schema)


def _to_array(field: pyarrow.Field, values: Sequence[object]) -> pyarrow.Array:
    import pyarrow

    try:
        # A cast refuses to lose anything, where pyarrow.array(values, type) would cut 1.5 to 1.
        array = pyarrow.array(values)
        return array if field.type == "null" else array.cast(field.type)
    except pyarrow.ArrowException as error:
        raise ValueError(f"the values of {field.name!r} have no one type ({error}); CAST it in the query") from None
