#!/bin/sh
# Prints the path of each library that the given programs and libraries need, directly or not, but for those that
# every manylinux system has.
set -eu
needed=$(ldd "$@")
if echo "$needed" | grep 'not found' >&2; then
    exit 1
fi
everywhere='^(lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+]|z)[.]so|ld-|ld64|/)'
echo "$needed" | awk -v everywhere="$everywhere" '$2 == "=>" && $1 !~ everywhere { print $3 }' | sort -u
