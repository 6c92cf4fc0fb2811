#!/bin/sh
set -eu
here=$(dirname "$0")
cc -O1 -g -o server "$here/server.c"
perf record -q -k CLOCK_MONOTONIC -e cpu-clock:u ./server >requests.csv

dtprof <<END
CREATE TABLE requests(url TEXT, tid INTEGER, start_time INTEGER, end_time INTEGER);
.import --csv requests.csv requests
SELECT url, symbol, sum(period) / 1000000 AS milliseconds
FROM requests r JOIN samples s ON s.tid = r.tid AND s.time BETWEEN r.start_time AND r.end_time
GROUP BY url, symbol
ORDER BY milliseconds DESC
LIMIT 5;
END
