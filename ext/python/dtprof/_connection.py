"""Loading the extension, and opening recordings."""
from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, Union

Path = Union[str, "os.PathLike[str]"]
Option = Union[Path, int, float, None, Sequence[Union[Path, int]]]
Parameters = Union[Sequence[Any], Mapping[str, Any]]

_WHEEL_LOADER = os.path.join(os.path.dirname(__file__), "lib", "loader.so")
_STEPS_BETWEEN_SIGNAL_CHECKS = 20_000


def load(connection: sqlite3.Connection) -> None:
    """Adds dtprof's tables and functions to a connection. It cannot load more extensions until that is enabled anew."""
    if not hasattr(connection, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            "this Python was built without SQLite extensions; use Debian's or conda-forge's, or configure it with "
            "--enable-loadable-sqlite-extensions")
    usual = _WHEEL_LOADER if os.path.exists(_WHEEL_LOADER) else "dtprof"
    connection.enable_load_extension(True)
    try:
        connection.load_extension(os.environ.get("DTPROF_EXTENSION") or usual)
    finally:
        connection.enable_load_extension(False)


def connect(path: Path | None = None, **options: Option) -> sqlite3.Connection:
    """A connection in memory, whose current recording is `path`. The options also hold for those opened later."""
    # Those who take Arrow batches, such as DuckDB, ask for them on threads of their own.
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    try:
        load(connection)
        # Python sees Ctrl-C only while it runs code of its own. The query then fails as interrupted.
        connection.set_progress_handler(lambda: 0, _STEPS_BETWEEN_SIGNAL_CHECKS)
        name = options.pop("name", None)
        _call(connection, "dtprof_defaults", _settings(options))
        if path is not None:
            open_recording(connection, path, name=name)
    except BaseException:
        connection.close()
        raise
    return connection


def open_recording(connection: sqlite3.Connection, path: Path, **options: Option) -> str:
    """Makes `path` the current recording, or with `name=` opens it beside that. Returns a one-line summary."""
    return str(_call(connection, "dtprof_open", [os.fspath(path), *_settings(options)]))


def check_options(options: Mapping[str, Option]) -> None:
    """Raises the error that opening any recording with them would."""
    connect(None, **options).close()


def _settings(options: Mapping[str, Option]) -> list[str]:
    settings = []
    for key, option in options.items():
        values: Sequence[Option] = [option]
        if isinstance(option, Sequence) and not isinstance(option, str):
            values = option
        for value in values:
            if isinstance(value, bool):
                settings.append(f"{key}={int(value)}")
            elif isinstance(value, os.PathLike):
                settings.append(f"{key}={os.fspath(value)}")
            elif value is not None:
                settings.append(f"{key}={value}")
    return settings


def _call(connection: sqlite3.Connection, function: str, arguments: list[str]) -> Any:
    # As bytes, since a path need not be UTF-8.
    encoded = [os.fsencode(text) for text in arguments]
    return fetch_all(connection, f"SELECT {function}({', '.join('?' * len(arguments))})", encoded)[0][0]


def execute(connection: sqlite3.Connection, sql: str, parameters: Parameters) -> sqlite3.Cursor:
    """Rows are tuples, whatever the connection's row factory."""
    cursor = connection.cursor()
    cursor.row_factory = None
    return cursor.execute(sql, parameters)


def fetch_all(connection: sqlite3.Connection, sql: str, parameters: Parameters) -> list[Any]:
    try:
        return execute(connection, sql, parameters).fetchall()
    except UnicodeDecodeError as error:  # of a message with a path that is not UTF-8
        raise sqlite3.OperationalError(error.object.decode(errors="backslashreplace")) from None
