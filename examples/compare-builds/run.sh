#!/bin/sh
set -eu
here=$(dirname "$0")
cc -O1 -g -fno-omit-frame-pointer -o before "$here/lookup.c"
cc -O1 -g -fno-omit-frame-pointer -DBISECT -o after "$here/lookup.c"
perf record -q -g -e cpu-clock:u -o before.data ./before
perf record -q -g -e cpu-clock:u -o after.data ./after

dtprof -i after.data --baseline before.data -n 3 diff
dtprof -i after.data --baseline before.data -n 3 type_diff
dtprof -i after.data --baseline before.data flame >difference.svg
