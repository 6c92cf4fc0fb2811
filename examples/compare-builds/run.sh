#!/bin/sh
set -eu
here=$(dirname "$0")
cc -O1 -g -fno-omit-frame-pointer -o before "$here/lookup.c"
cc -O1 -g -fno-omit-frame-pointer -DBISECT -o after "$here/lookup.c"

# The builds take turns, so that a machine that speeds up or slows down does so for both.
set --
for run in 1 2 3 4 5; do
    perf record -q -g -e cpu-clock:u -o "before$run.data" ./before
    perf record -q -g -e cpu-clock:u -o "after$run.data" ./after
    set -- "$@" --baseline "before$run.data" -i "after$run.data"
done

dtprof "$@" -n 3 diff
dtprof "$@" -n 3 type_diff
dtprof -i after1.data --baseline before1.data flame >difference.svg
