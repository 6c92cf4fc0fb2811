#!/bin/sh
# Usage: notices.sh FOLDER 'PACKAGE...' LIBRARY...
# Fills FOLDER with the notices of the Debian packages whose code is compiled in, and of those that hold the libraries.
set -eu
folder=$1 compiled_in=$2
shift 2

# With /usr merged, a package may list a file under /lib that is found under /usr/lib.
package_of() {
    path=$(realpath "$1")
    owner=$(dpkg-query --search "*${path#/usr}") || {
        echo "$path is from no Debian package, so its licence is unknown" >&2
        exit 1
    }
    echo "${owner%%: *}"
}

add_notice() {
    name=${1%:*}
    if [ -e "$folder/$name.copyright" ]; then
        return
    fi
    cp "/usr/share/doc/$name/copyright" "$folder/$name.copyright"
    dpkg-query --show --showformat "    $name.copyright: \${source:Package}=\${source:Version}\n" "$1" >>"$folder/README"
}

mkdir -p "$folder"
cp "$(dirname "$0")/notices.txt" "$folder/README"
printf '\nCompiled in:\n\n' >>"$folder/README"
for package in $compiled_in; do
    add_notice "$package"
done
printf '\nShared libraries:\n\n' >>"$folder/README"
for library; do
    package=$(package_of "$library")
    add_notice "$package"
done

# A copyright file only points at the text of a common licence. The LGPL 3 is a supplement to the GPL 3.
for licence in GPL-3 $(grep -oh 'common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$folder"/*.copyright | cut -d/ -f2); do
    cp "/usr/share/common-licenses/$licence" "$folder"
done
