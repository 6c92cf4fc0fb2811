#!/bin/sh
set -eu
here=$(dirname "$0")
# On each host, where its binaries are. Here three hosts are played by one recording.
for host in alpha beta gamma; do
    dtprof -i "$here/../demo/perf.data" --binaries "$here/../demo" save "$host.db"
done
echo 'the disk was full' >delta.db

# In one place.
"${PYTHON:-python3}" "$here/hot_fields.py" alpha.db beta.db gamma.db delta.db
