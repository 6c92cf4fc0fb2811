"""A Dask scheduler and worker processes, on 127.0.0.1 and with no dashboard."""
import contextlib
import logging
from collections.abc import Iterator

import distributed

from . import loopback


def _refused() -> list[object]:
    return loopback.refused


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[distributed.Client]:
    """The workers are named 0, 1 and so on. It fails if any process has tried another address."""
    with distributed.LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False}, preload=[loopback.__name__, "dtprof.fleet"],
            silence_logs=logging.CRITICAL) as cluster, distributed.Client(cluster) as client:
        yield client
        assert not _refused() and not any(client.run(_refused).values())
