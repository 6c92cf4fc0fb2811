// Finds variables, functions and struct definitions in the DWARF, by address or by name. The unit at hand is searched
// first, because reading every unit of a kernel takes longer than the rest of a report. The readers of a binary share
// the index of every unit, so an index knows an entry only by its `addr`: see catalog_read_entry.
#pragma once

#include "binary/debug_info.h"
#include "dwarf/die.h"

enum name_space { NAMES_OF_VARIABLES, NAMES_OF_FUNCTIONS, NAMES_OF_STRUCTS };

struct named_entry {
    uint64_t hash; // of the name and its space
    void *addr;
};

struct placed_entry {
    uint64_t address;
    void *addr;
};

// The entries of one unit, or of all.
struct index {
    VECTOR(struct named_entry) names;         // by hash, and then in the order of the file
    VECTOR(void *) structs;                   // in the order of the file
    VECTOR(struct placed_entry) variables[2]; // static, then thread-local
    pointer_map seen;                         // imported units and struct definitions
    bool is_whole_binary, enters_functions, lists_common_structs;
};

struct thread_symbol {
    uint64_t offset, size;
    const char *name;
};

struct catalog {
    struct binary *binary;
    struct debug_info *debug_info;
    struct task *task; // of the call in progress
    pointer_map unit_indexes;

    struct catalog *first; // that of the binary's first reader, which has these for all
    pthread_mutex_t lock;
    struct index *whole_indexes[2]; // the second enters functions

    VECTOR(struct thread_symbol) thread_symbols;
    bool has_read_thread_symbols;
};

void catalog_free(struct catalog *catalog);

// Of every unit if `unit` is NULL. Only an index that enters functions has their static variables and local types.
// Of a unit's two, the other has the functions and, in a kernel, the structs.
// NULL if the task failed.
const struct index *catalog_index(struct catalog *catalog, Dwarf_Die *unit, bool enters_functions);
// The last entry with a name, or NULL; index_earlier gives the others. `index` may be NULL.
struct named_entry *index_find(const struct index *index, enum name_space space, const char *name);
const struct named_entry *index_earlier(const struct index *index, const struct named_entry *entry);
// The last variable that starts at or before an address, or NULL.
struct placed_entry *index_variable_before(const struct index *index, bool is_thread_local, uint64_t address);
bool catalog_read_entry(struct catalog *catalog, void *addr, Dwarf_Die *die);

// A struct that most units define: from `unit`, or else from one of the first.
struct named_entry *catalog_common_struct(struct catalog *catalog, Dwarf_Die *unit, const char *name);
const struct thread_symbol *catalog_thread_symbol(struct catalog *catalog, uint64_t offset);
