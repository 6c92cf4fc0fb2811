// Split DWARF: a binary keeps only a skeleton of each unit, and the entries are in a .dwo file or in one package
// (.dwp) for the whole binary.
//
// Only libdw can join the two halves, and it does so by opening the path in the skeleton. It would map that file, block
// on a FIFO, and in 0.188 know nothing of packages. So the unit is found here and written to a file in memory, and
// for the length of one call libdw is shown the path of that.
#pragma once

#include "base/watch.h"
#include "binary/binary.h"

struct split_units {
    VECTOR(const char *) packages; // the paths to try
    VECTOR(const char *) folders;  // where a .dwo may be, besides the place that its skeleton names
    const char *root;              // before that place; or NULL
    struct watch tried;
    uint64_t memory_size;
    bool has_missed_unit; // that a query needed

    struct image *package;
    bool has_looked_for_package;
    const char *package_fault;
    pointer_map joined; // the skeletons that libdw was asked about
    struct pool pool;
};

void split_units_free(struct split_units *units);
// Differs if the places to look in do.
uint64_t split_units_hash(const struct split_units *units);

// Both do nothing for a unit that is no skeleton. This one leaves `entries` alone if the unit is not found.
void split_unit_join(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *entries);
// False, with the reason appended, if it cannot be read in full.
bool split_unit_check(struct binary *binary, Dwarf_Die *skeleton, struct text *fault);
