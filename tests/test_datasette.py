"""The Datasette plugin, through Datasette's own client, which opens no socket."""
import asyncio
import importlib

import pytest

from support.database import DEMO, connect, rows

app = pytest.importorskip("datasette.app")

MONDAY = {"path": str(DEMO / "perf.data"), "binaries": [str(DEMO)], "baseline": str(DEMO / "perf.data")}


@pytest.fixture
def serve(dtprof):
    """Gives a function that gets a page."""
    plugin = importlib.import_module("dtprof._datasette")
    loop = asyncio.new_event_loop()
    app.pm.register(plugin)

    def start(recordings):
        server = app.Datasette(metadata={"plugins": {"dtprof": recordings} if recordings else {}},
                               settings={"sql_time_limit_ms": 600_000, "suggest_facets": False})
        loop.run_until_complete(server.invoke_startup())
        return lambda path, **query: loop.run_until_complete(server.client.get(path, params=query))

    yield start
    app.pm.unregister(plugin)
    loop.close()


def test_tables_are_listed_described_and_browsed(serve):
    get = serve({"monday": MONDAY})
    tables = rows(connect(), "SELECT name FROM dtprof_tables ORDER BY 1")
    assert [view["name"] for view in get("/monday.json").json()["views"]] == tables
    for table in tables:
        page = get(f"/monday/{table}")
        assert page.status_code == 200 or "record" in get(f"/monday/{table}.json").json()["error"], table
    assert "perf record -g" in get("/monday/report_children").text
    assert "the function, demangled" in get("/monday/samples").text
    page = get("/monday/report_fields.json", type="struct packet", field="ttl", _shape="array").json()
    assert [row["samples"] for row in page] == [103]  # examples/demo/expected.tsv
    assert get("/monday/samples.json", _size=1).json()["filtered_table_rows_count"] == 2867


@pytest.mark.parametrize("sql", ["SELECT * FROM type_members('{}/workload')", "SELECT dtprof_open('{}/perf.data')",
                                 "SELECT dtprof_defaults('binaries={}')"])
def test_no_other_file_can_be_opened(serve, sql):
    assert "locked" in serve({"monday": MONDAY})("/monday.json", sql=sql.format(DEMO)).json()["error"]


@pytest.mark.parametrize("recordings", [None, {"monday": MONDAY}])
def test_other_databases_are_left_alone(serve, recordings):
    assert "no such function" in serve(recordings)("/_memory.json", sql="SELECT dtprof_version()").json()["error"]


@pytest.mark.parametrize("settings, message", [({"path": "absent.data"}, "absent.data"), ("perf.data", "path: FILE")])
def test_a_wrong_configuration_stops_the_server_from_starting(serve, settings, message):
    with pytest.raises(Exception, match=message):
        serve({"monday": settings})
