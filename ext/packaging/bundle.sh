#!/bin/sh
# Usage: bundle.sh PACKAGE_FOLDER LIBRARY...
# Copies the libraries beside the extension and the command in a Python package, and makes each find the others there.
set -eu
package=$1
shift
linked=$("$(dirname "$0")/libraries.sh" "$package/lib/dtprof.so" "$package/bin/dtprof")
cp -L "$@" "$package/lib"

# A process has one library of each name, and Python's other modules may bring their own zstd or lzma. Those that the
# extension loads late keep the names that it asks for.
renamings=
for path in $linked; do
    old=$(basename "$path")
    new=${old%%.so*}-dtprof.so${old#*.so}
    mv "$package/lib/$old" "$package/lib/$new"
    patchelf --set-soname "$new" "$package/lib/$new"
    renamings="$renamings --replace-needed $old $new"
done

for file in "$package"/lib/* "$package/bin/dtprof"; do
    # shellcheck disable=SC2086 # several words
    patchelf $renamings "$file"
    # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH.
    patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$file"
done
