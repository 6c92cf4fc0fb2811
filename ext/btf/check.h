// Checks raw BTF before libbpf sees it. libbpf reports damage through a log hook that belongs to the whole process, and
// by default on its stderr, so it is only ever given what it will accept in silence.
#pragma once

#include "base/cursor.h"

struct btf;

// Whether every record is whole and of a known kind, and refers only to types and names that exist. `base` is what
// split BTF continues, or NULL. Split BTF that was made for another base fails too, since its names then start in the
// middle of that one's.
bool btf_is_sound(struct bytes raw, const struct btf *base, struct bytes raw_base);
