#!/bin/sh
set -eu
here=$(dirname "$0")
advice="SELECT type, advice, hot_fields FROM report_layout_advice WHERE type = 'struct session'"

echo before
cc -O1 -g -o before "$here/sessions.c"
perf record -q -e page-faults:u -c 1 -o before.data ./before
dtprof -i before.data "$advice"
dtprof -i before.data --csv "SELECT writefile('layout.svg',
    layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size))
    FROM report_layout WHERE type = 'struct session'" >/dev/null

# Each member is declared on a line of its own, so the advised order is a list of lines.
order=$(dtprof -i before.data --csv "SELECT replace(member_order, ', ', '/') FROM report_layout_advice
    WHERE type = 'struct session'" | tail -n 1 | tr -d '\r' | tr / ' ')
for member in $order; do
    grep " ${member}[[;]" "$here/members.inc"
done >reordered.inc

echo after
cc -O1 -g -DMEMBERS="\"$PWD/reordered.inc\"" -o after "$here/sessions.c"
perf record -q -e page-faults:u -c 1 -o after.data ./after
dtprof -i after.data "$advice"
