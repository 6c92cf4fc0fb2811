"""Connections with the extension loaded, and short ways to query them."""
import os
import sqlite3
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DTPROF_BUILD", ROOT / "build"))
EXTENSION = BUILD / "dtprof.so"
DEMO = ROOT / "examples" / "demo"


def connect() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.enable_load_extension(True)
    connection.load_extension(str(EXTENSION))
    return connection


def rows(db: sqlite3.Connection, sql: str, *parameters: object) -> list[Any]:
    """The rows as tuples, or as plain values if there is one column. Paths are passed as text."""
    found = db.execute(sql, [str(p) if isinstance(p, Path) else p for p in parameters]).fetchall()
    return [row[0] if len(row) == 1 else row for row in found]


def one(db: sqlite3.Connection, sql: str, *parameters: object) -> Any:
    (row,) = rows(db, sql, *parameters)
    return row


def open_recording(db: sqlite3.Connection, path: object, **options: object) -> str:
    settings = [f"{key}={value}" for key, value in options.items()]
    return str(one(db, f"SELECT dtprof_open(?{', ?' * len(settings)})", str(path), *settings))
