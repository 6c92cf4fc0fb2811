#!/bin/sh
set -eu
here=$(dirname "$0")
# On each host. Here two hosts are played by one recording.
for host in alpha beta; do
    dtprof -i "$here/../demo/perf.data" --binaries "$here/../demo" --csv "
        SELECT '$host' AS host, event, binary_id, address, symbol, type_id, type, field, samples, period
        FROM sample_counts" >"$host.counts.csv"
done

# In one place.
duckdb -c "
    SELECT event, any_value(type) AS type, field, count(DISTINCT host) AS hosts, sum(samples) AS samples
    FROM read_csv('*.counts.csv') WHERE type_id IS NOT NULL
    GROUP BY event, type_id, field ORDER BY samples DESC LIMIT 5;

    SELECT event, any_value(symbol) AS symbol, printf('0x%x', address) AS address, sum(samples) AS samples
    FROM read_csv('*.counts.csv') WHERE address >= 0
    GROUP BY event, binary_id, address ORDER BY samples DESC LIMIT 5;"
