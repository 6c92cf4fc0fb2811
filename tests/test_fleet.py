"""One query over many recordings, on a scheduler and two worker processes. Each host's samples are known beforehand."""
import importlib
import os
import signal
import sqlite3
from collections import Counter

import pytest

from support.database import DEMO
from support.recording import Recording

distributed = pytest.importorskip("distributed")
parquet = pytest.importorskip("pyarrow.parquet")

HOSTS = 90
KERNEL = -0x3fff_ffff_ffff_efff  # no float holds it
FUNCTIONS = ["load_ttl", "store_balance", None]
BY_SYMBOL = "SELECT symbol, sum(samples) AS samples FROM sample_counts GROUP BY 1"


def write_host(path, number):
    """It has `number` samples, in one function or in no binary at all."""
    recording = Recording("ppc64le")
    event, thread = recording.event(), recording.process("server")
    program = thread.load(DEMO / "workload")
    function = FUNCTIONS[number % 3]
    for _ in range(number):
        thread.sample(event, program.bias + program.symbols[function][0] if function else KERNEL)
    return recording.write(path)


def expected_totals(numbers):
    totals = Counter()
    for number in numbers:
        totals[FUNCTIONS[number % 3]] += number
    return totals


def totals_of(frame):
    sums = frame[frame.problem.isna()].groupby("symbol", dropna=False).samples.sum().compute()
    return {symbol if isinstance(symbol, str) else None: count for symbol, count in sums.items()}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    return [write_host(folder / f"{number}.data", number) for number in range(HOSTS)]


@pytest.fixture(scope="module")
def client(dtprof):
    with importlib.import_module("support.cluster").local_cluster(2) as client:
        yield client


@pytest.fixture(scope="module")
def fleet(dtprof, client):
    return dtprof.fleet


def test_totals_are_the_hosts_sums(fleet, paths):
    """The first host has no rows, so the type of the sum comes from the second."""
    frame = fleet.query(paths, BY_SYMBOL)
    assert list(frame.columns) == ["recording", "symbol", "samples", "problem"]
    assert totals_of(frame) == expected_totals(range(HOSTS))


def test_saved_profiles_stand_in_for_recordings(fleet, dtprof, paths, tmp_path):
    saved = [tmp_path / f"{number}.db" for number in range(6)]
    for recording, path in zip(paths, saved):
        dtprof.connect(recording).execute("SELECT dtprof_save(?)", [str(path)])
    assert totals_of(fleet.query(saved + paths[6:], BY_SYMBOL)) == expected_totals(range(HOSTS))
    (problem,) = fleet.query(saved[1:2], "SELECT ip FROM samples").problem.compute()
    assert "was not saved" in problem


def test_no_cluster_is_needed(fleet, paths):
    import dask
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "tasks"}):
        frame = fleet.query(paths, BY_SYMBOL.replace("GROUP", "WHERE samples > ? GROUP"), [9], pid=iter([100]))
        assert totals_of(frame) == expected_totals(range(10, HOSTS))
        assert len(fleet.query([], BY_SYMBOL)) == 0


def test_each_worker_keeps_one_connection(fleet, client, paths):
    for _ in range(2):
        fleet.query(paths, BY_SYMBOL).compute()
    assert list(client.run(lambda: fleet._connection.cache_info().misses).values()) == [1, 1]


def test_a_file_that_fails_is_one_row_with_the_cause(fleet, paths, tmp_path):
    (tmp_path / "text").write_text("not a recording")
    damaged = Recording("ppc64le")
    event, thread = damaged.event(), damaged.process("server")
    for _ in range(3):
        thread.sample(event, 0x20)
    damaged.records.append(bytes(8))
    bad = [tmp_path / "text", damaged.write(tmp_path / "damaged"), tmp_path / os.fsdecode(b"absent \xff")]
    result = fleet.query([*bad, paths[5]], "SELECT ip FROM samples").compute()
    failed = result[result.problem.notna()]
    assert [os.path.basename(path) for path in failed.recording] == ["text", "damaged", "absent \\xff"]
    assert all(str(tmp_path) in problem for problem in failed.problem) and failed.ip.isna().all()
    assert result.ip.count() == 5


def test_a_fault_of_the_job_fails_it(fleet, paths, tmp_path):
    with pytest.raises(sqlite3.OperationalError, match="no such column: colour"):
        fleet.query(paths, "SELECT colour FROM samples")
    with pytest.raises(sqlite3.OperationalError, match="bad option binaries="):
        fleet.query(paths, "SELECT ip FROM samples", binaries=tmp_path / "absent").compute()
    with pytest.raises(ValueError, match="no value for samples.*absent"):
        fleet.query([tmp_path / "absent"], BY_SYMBOL)
    with pytest.raises(ValueError, match="rename"):
        fleet.query(paths, "SELECT ip AS problem FROM samples")
    with pytest.raises(TypeError, match="list of paths"):
        fleet.query(str(paths[0]), BY_SYMBOL)


def test_each_worker_reads_the_files_that_lie_with_it(fleet, client, tmp_path):
    """The two have different files under one name, as hosts do."""
    for address, worker in client.scheduler_info()["workers"].items():
        folder = tmp_path / str(worker["name"])
        folder.mkdir()
        write_host(folder / "perf.data", 10 + worker["name"])
        client.run(os.chdir, folder, workers=[address])
        if worker["name"] == 1:
            second = address
    frame = fleet.query({"gone": ["perf.data"], 0: ["perf.data"] * 30, second: ["perf.data"] * 30}, BY_SYMBOL)
    assert dict(frame.groupby("recording").samples.sum().compute()) == {
        "0:perf.data": 300, f"{second}:perf.data": 330, "gone:perf.data": 0}
    (problem,) = frame.problem.dropna().compute()
    assert "no worker gone is connected" in problem


def test_a_changed_file_is_read_anew(fleet, tmp_path):
    query = "SELECT symbol, samples FROM sample_counts"
    kept = fleet.query([write_host(tmp_path / "perf.data", 3)], query).persist()
    assert totals_of(kept) == {"load_ttl": 3}
    assert totals_of(fleet.query([write_host(tmp_path / "perf.data", 6)], query).persist()) == {"load_ttl": 6}


def test_parquet_keeps_the_types_and_every_bit_of_an_address(fleet, paths, tmp_path):
    query = "SELECT ip, address, symbol, source_line, 1 AS samples FROM samples"
    fleet.query([*paths, tmp_path / "absent"], query).to_parquet(tmp_path / "counts", write_index=False)
    table = parquet.read_table(tmp_path / "counts")
    assert [str(field.type).removeprefix("large_") for field in table.schema] == [
        "string", "int64", "int64", "string", "int64", "int64", "string"]
    assert table["ip"].to_pylist().count(KERNEL) == expected_totals(range(HOSTS))[None]
    assert sum(filter(None, table["samples"].to_pylist())) == sum(range(HOSTS))


def test_a_killed_worker_changes_no_total(fleet, paths, tmp_path):
    """The first worker to reach the middle dies there, with the results that it holds."""
    def die_once(partition):
        if str(paths[HOSTS // 2]) in set(partition.recording) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = fleet.query(paths, BY_SYMBOL)
    assert totals_of(frame.map_partitions(die_once, meta=frame)) == expected_totals(range(HOSTS))
    assert (tmp_path / "killed").exists()
