"""The Datasette plugin. It serves each recording of its configuration as a database, locked to that recording.

    plugins:
      dtprof:
        monday: {path: perf.data, binaries: [build], baseline: sunday.data}
"""
from __future__ import annotations

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from click import ClickException
from datasette import hookimpl
from datasette.database import Database

from dtprof._connection import load, open_recording


class RecordingDatabase(Database):
    """dtprof's tables are in no schema, so this tells Datasette of them. As views, they are not counted for a list."""

    def __init__(self, datasette: Any, settings: Mapping[str, Any]) -> None:
        super().__init__(datasette, is_memory=True)
        self.options = dict(settings)
        self.recording = self.options.pop("path")
        self.baseline = self.options.pop("baseline", None)
        with closing(self.connect()) as connection:
            self.tables = _describe_tables(connection)

    def connect(self, write: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        load(connection)
        open_recording(connection, self.recording, **self.options)
        if self.baseline is not None:
            open_recording(connection, self.baseline, name="baseline", **self.options)
        connection.executescript("SELECT dtprof_lock(); PRAGMA query_only = 1")
        return connection

    async def view_names(self) -> list[str]:
        return sorted(self.tables)

    async def get_view_definition(self, view: str) -> str | None:
        return self.tables[view]["definition"] if view in self.tables else None

    async def table_columns(self, table: str) -> list[str]:
        """Without the hidden `recording`, and without BLOBs, which Datasette fails to show in a view."""
        return list(self.tables[table]["columns"]) if table in self.tables else []


def _describe_tables(connection: sqlite3.Connection) -> dict[str, dict[str, Any]]:
    """In the form of Datasette's metadata."""
    tables = {}
    for name, description, sql in connection.execute("SELECT name, description, sql FROM dtprof_tables"):
        tables[name] = {"description": description, "definition": sql or f"-- {description}", "columns": {}}
    columns = connection.execute("SELECT table_name, name, description FROM dtprof_columns WHERE type != 'BLOB'")
    for table, name, description in columns:
        tables[table]["columns"][name] = description
    return tables


@hookimpl
def startup(datasette: Any) -> None:
    for name, settings in (datasette.plugin_config("dtprof") or {}).items():
        if not isinstance(settings, Mapping) or "path" not in settings:
            raise ClickException(f"dtprof: write {name}: {{path: FILE}}, with any options beside the path")
        try:
            datasette.add_database(RecordingDatabase(datasette, settings), name=name)
        except sqlite3.Error as error:
            raise ClickException(f"dtprof: {name}: {error}") from None


@hookimpl
def get_metadata(datasette: Any) -> dict[str, Any]:
    # Datasette asks before it has any databases, too.
    databases = getattr(datasette, "databases", {})
    return {"databases": {name: {"tables": database.tables} for name, database in databases.items()
                          if isinstance(database, RecordingDatabase)}}
