"""One query over many recordings, on Dask. Each worker decodes recordings where they lie, and sends only the rows.

    frame = dtprof.fleet.query(paths, "SELECT event, symbol, period FROM report_symbols")
    frame.groupby(["event", "symbol"], dropna=False).period.sum(split_out=1).compute()
"""
from __future__ import annotations

import dataclasses
import functools
import os
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import dask.dataframe
import distributed
import pandas
import pyarrow

from dtprof._arrow import Rows, declared_schema, to_batch, untyped_names, with_types_of
from dtprof._connection import Option, Parameters, Path, check_options, connect, fetch_all, load, open_recording

__all__ = ["query"]

# A task should outweigh the scheduler's cost for it, and be small enough to share out and to repeat.
_MOST_PATHS_IN_TASK = 50
_WANTED_TASKS = 40
_MOST_TASKS_FOR_TYPES = 20
_MOST_THREADS = 16

_connection_lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class _Job:
    sql: str
    parameters: Parameters
    options: Mapping[str, Option]
    schema: pyarrow.Schema
    # Dask takes tasks with equal arguments for the same, but the files may have changed.
    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


@dataclasses.dataclass(frozen=True)
class _Share:
    """The recordings of one task."""
    paths: Sequence[str]
    worker: str | None  # None if any worker can read them
    is_out_of_reach: bool = False  # their worker is not connected


def query(paths: Iterable[Path] | Mapping[str, Iterable[Path]], sql: str, parameters: Parameters = (), *,
          types: Mapping[str, pyarrow.DataType] | None = None, **options: Option) -> dask.dataframe.DataFrame:
    """Runs a SELECT on each recording or saved profile, opened with the options, and gives all the rows.

    `paths` are files that every worker can read, or map a worker's name or address to the files that lie there.
    The columns are `recording`, the query's, and `problem`. A recording that fails has one row, with the cause in
    `problem` and nulls for the query's columns.
    """
    if "name" in options:
        raise ValueError("name= cannot be given: each recording is opened as the current one")
    # Each recording needs them anew.
    options = {key: list(option) if isinstance(option, Iterator) else option for key, option in options.items()}
    with closing(connect()) as connection:
        schema = declared_schema(connection, sql, parameters, types or {})
    for name in {"recording", "problem"} & set(schema.names):
        raise ValueError(f"the result has a column {name!r} of its own; rename the query's with AS")
    shares = _share_out(paths)
    job = _with_types(_Job(sql, parameters, options, schema), shares)
    meta = _to_frame([_labelled(job.schema, [], "", None)])
    if not shares:
        return dask.dataframe.from_pandas(meta)
    if isinstance(paths, Mapping):
        # Not dask.annotate: the optimizer may drop that, and another host may have another file under the same path.
        return dask.dataframe.from_delayed([_submit(_read, share, job) for share in shares], meta, verify_meta=False)
    return dask.dataframe.from_map(_read, shares, args=[job], meta=meta, label="dtprof")


def _share_out(paths: Iterable[Path] | Mapping[str, Iterable[Path]]) -> list[_Share]:
    if not isinstance(paths, Mapping):
        return [_Share(part, None) for part in _split(paths, _WANTED_TASKS)]
    connected = set()
    for address, details in distributed.get_client().scheduler_info(n_workers=-1)["workers"].items():
        connected |= {address, details["name"], details["host"]}
    return [_Share(part, worker, worker not in connected)
            for worker, own_paths in paths.items() for part in _split(own_paths, 1 + _WANTED_TASKS // len(paths))]


def _split(paths: Iterable[Path], wanted_parts: int) -> list[list[str]]:
    if isinstance(paths, (str, os.PathLike)):
        raise TypeError(f"give a list of paths, such as [{paths!r}]")
    texts = [os.fspath(path) for path in paths]
    size = max(1, min(len(texts) // wanted_parts, _MOST_PATHS_IN_TASK))
    return [texts[start:start + size] for start in range(0, len(texts), size)]


def _submit(function: Callable[[_Share, _Job], object], share: _Share, job: _Job) -> Any:
    workers = None if share.is_out_of_reach else [share.worker]
    return distributed.get_client().submit(function, share, job, workers=workers, pure=False)


def _with_types(job: _Job, shares: Sequence[_Share]) -> _Job:
    """Dask needs every column's type beforehand. An expression has none declared, so the first recordings are asked."""
    problem = None
    for share in shares[:_MOST_TASKS_FOR_TYPES]:
        if not untyped_names(job.schema):
            break
        if share.worker is None:
            schema, problem = dask.delayed(_find_types)(share, job).compute()
        else:
            schema, problem = _submit(_find_types, share, job).result()
        job = dataclasses.replace(job, schema=schema)
    if shares and untyped_names(job.schema):
        raise ValueError(f"the first recordings give no value for {', '.join(untyped_names(job.schema))}, so the type "
                         f"is unknown; CAST it in the query, or name it in types= (the last one's problem: {problem})")
    return job


# The rest runs on the workers.

def _find_types(share: _Share, job: _Job) -> tuple[pyarrow.Schema, str | None]:
    schema, problem = job.schema, None
    for path in share.paths:
        rows, problem = _run(path, share, job)
        schema = with_types_of(schema, rows)
        if not untyped_names(schema):
            break
    return schema, problem


def _read(share: _Share, job: _Job) -> pandas.DataFrame:
    tables = []
    for path in share.paths:
        rows, problem = _run(path, share, job)
        if problem:
            rows = [[None] * len(job.schema)]
        recording = os.fsencode(path).decode(errors="backslashreplace")
        if share.worker is not None:
            recording = f"{share.worker}:{recording}"
        tables.append(_labelled(job.schema, rows, recording, problem))
    return _to_frame(tables)


def _run(path: str, share: _Share, job: _Job) -> tuple[Rows, str | None]:
    """All of a recording's rows, or none and the cause."""
    if share.is_out_of_reach:
        return [], f"no worker {share.worker} is connected to the scheduler; start it, or correct its name"
    options: dict[str, Option] = {"threads": _worker_threads(), **job.options}
    with _connection_lock:
        connection = _connection()
        try:
            open_recording(connection, path, **options)
            return fetch_all(connection, job.sql, job.parameters), None
        except (sqlite3.DatabaseError, MemoryError) as error:
            check_options(options)  # a wrong option is the job's fault
            return [], str(error) or "out of memory"


@functools.cache
def _connection() -> sqlite3.Connection:
    """One for the process, kept from job to job: a connection analyses each binary once."""
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    load(connection)
    return connection


def _worker_threads() -> int | None:
    try:
        return min(int(distributed.get_worker().state.nthreads), _MOST_THREADS)
    except ValueError:  # one of Dask's local schedulers
        return None


def _labelled(schema: pyarrow.Schema, rows: Rows, recording: str, problem: str | None) -> pyarrow.Table:
    def repeated(text: str | None) -> pyarrow.Array:
        return pyarrow.repeat(pyarrow.scalar(text, pyarrow.string()), len(rows))

    table = pyarrow.Table.from_batches([to_batch(schema, rows)])
    return table.add_column(0, "recording", repeated(recording)).append_column("problem", repeated(problem))


def _to_frame(tables: Sequence[pyarrow.Table]) -> pandas.DataFrame:
    # With NumPy's types, one NULL would turn a column of ids into floats, and round them.
    return pyarrow.concat_tables(tables).combine_chunks().to_pandas(types_mapper=pandas.ArrowDtype)
