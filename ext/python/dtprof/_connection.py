"""Loading the extension, and opening recordings."""
from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

Path = Union[str, "os.PathLike[str]"]
_Value = Union[Path, int, float, None]
Option = Union[_Value, Iterable[_Value]]
Parameters = Union[Sequence[Any], Mapping[str, Any]]

_WHEEL_LOADER = os.path.join(os.path.dirname(__file__), "lib", "loader.so")
_STEPS_BETWEEN_SIGNAL_CHECKS = 20_000
# Any other option that is given twice keeps only its last value.
_REPEATING_OPTIONS = {"binaries", "generic"}
_LIST_OPTIONS = {"pid", "tid", "cpu", "comm", "event"}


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
    return [f"{key}={value}" for key, option in options.items() for value in _values(key, option)]


def _values(key: str, option: Option) -> list[str]:
    if option is None:
        return []
    if isinstance(option, str) or not isinstance(option, Iterable):
        return [_text(option)]
    texts = [_text(item) for item in option]
    if key in _REPEATING_OPTIONS:
        return texts
    if key in _LIST_OPTIONS and texts:
        return [",".join(texts)]
    if key == "time" and len(texts) == 2 and not any("%" in text or "," in text for text in texts):
        return [",".join(texts)]
    raise ValueError(f"{key} cannot be {option!r}; write it as the text that dtprof_open takes")


def _text(value: _Value) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.9f}"  # seconds
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value)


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
