"""Totals the recordings or saved profiles that are named, by field, and keeps each host's counts as Parquet."""
import sys

import distributed

import dtprof.fleet

QUERY = """SELECT event, type_id, type, field, sum(samples) AS samples FROM sample_counts
           WHERE type_id IS NOT NULL GROUP BY event, type_id, field"""


def main(paths: list[str]) -> None:
    counts = dtprof.fleet.query(paths, QUERY).persist()
    for problem in counts.problem.dropna().compute():
        print("left out:", problem)
    by_field = counts[counts.problem.isna()].groupby(["event", "type_id", "type", "field"], dropna=False)
    print(by_field.samples.sum(split_out=1).nlargest(5).compute().droplevel("type_id").to_string())
    counts.to_parquet("counts", write_index=False)


if __name__ == "__main__":
    # For a cluster of your own, write distributed.Client(ADDRESS).
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
                                  scheduler_kwargs={"dashboard": False}) as cluster, distributed.Client(cluster):
        main(sys.argv[1:])
