"""Saving profiles, comparing them with their recordings, and rewriting them as docs/saved.md describes the format."""
import sqlite3
import subprocess
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from .database import one, rows


def save(db: sqlite3.Connection, path: object, *options: str) -> str:
    return str(one(db, f"SELECT dtprof_save(?{', ?' * len(options)})", path, *options))


def outcome(db: sqlite3.Connection, sql: str, *parameters: object) -> Any:
    """The rows, or the error's message."""
    try:
        return rows(db, sql, *parameters)
    except sqlite3.OperationalError as error:
        return str(error)


def assert_same_as_live(db: sqlite3.Connection, saved: object) -> None:
    """Every report, and every table that was saved whole. The current recording is the one that was saved."""
    states = dict(rows(db, "SELECT name, state FROM saved_contents(?)", saved))
    with closing(sqlite3.connect(str(saved))) as plain:
        is_whole = dict(rows(plain, "SELECT name, plain_rows = rows FROM saved_contents WHERE state = 'whole'"))
        assert states["sample_counts"] == "whole" and is_whole["report_symbols"]
        for name, kind in rows(db, "SELECT name, kind FROM dtprof_tables"):
            if kind == "table" and states.get(name) != "whole":
                continue
            live = outcome(db, f"SELECT * FROM {name}")
            shape = Counter if name.endswith("_counts") else list
            assert shape(outcome(db, f"SELECT * FROM {name}(?)", saved)) == shape(live), name
            copy = outcome(plain, f"SELECT * FROM {name}")
            if is_whole.get(name):
                assert shape(copy) == shape(live), name
            elif isinstance(copy, list):
                assert copy and Counter(copy) < Counter(live), name
            else:
                assert f"{name} has no rows here" in copy


def zstd(data: bytes, *options: str) -> bytes:
    return subprocess.run(["zstd", "-qc", *options], input=data, stdout=subprocess.PIPE, check=True).stdout


def read_blob(path: Path, number: int) -> bytes:
    with closing(sqlite3.connect(path)) as plain:
        return zstd(one(plain, "SELECT data FROM dtprof_packed WHERE id = ?", number), "-d")


def write_blob(path: Path, number: int, data: bytes) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as plain:
        plain.execute("PRAGMA synchronous = OFF")
        plain.execute("REPLACE INTO dtprof_packed VALUES (?, ?)", (number, zstd(data, f"--stream-size={len(data)}")))


def rewrite_table(path: Path, name: str, change: Callable[[str], str]) -> None:
    """Changes a table's lines of the directory."""
    entries = read_blob(path, 1).decode().split("\ntable\t")
    (index,) = [i for i, entry in enumerate(entries) if entry.startswith(f"{name}\t")]
    entries[index] = change(entries[index])
    write_blob(path, 1, "\ntable\t".join(entries).encode())


def blobs_of(path: Path, name: str) -> dict[str, int]:
    """The blob of each column, in a table's first part."""
    (entry,) = [e for e in read_blob(path, 1).decode().split("\ntable\t") if e.startswith(f"{name}\t")]
    lines = [line.split("\t") for line in entry.splitlines()]
    first = next(int(line[2]) for line in lines if line[0] == "part")
    return {column: first + i for i, column in enumerate(line[1] for line in lines if line[0] == "column")}
