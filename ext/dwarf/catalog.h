// Finds variables, functions and struct definitions in the DWARF, by address or by name. The unit at hand is searched
// first, because reading every unit of a kernel takes longer than the rest of a report.
#pragma once

#include "base/task.h"
#include "dwarf/die.h"

enum name_space { NAMES_OF_VARIABLES, NAMES_OF_FUNCTIONS, NAMES_OF_STRUCTS };

struct named_die {
    Dwarf_Die die;
    uint32_t earlier; // the previous entry with this name, counted from 1
};

struct placed_die {
    uint64_t address;
    Dwarf_Die die;
};

struct name_entry {
    uint64_t key;
    size_t last; // counted from 1
};

// The entries of one unit, or of all.
struct index {
    VECTOR(struct named_die) entries;
    MAP(struct name_entry) names;
    VECTOR(struct placed_die) variables[2]; // static, then thread-local
    pointer_map seen;                       // imported units and struct definitions
    bool is_whole_binary, enters_functions;
};

struct thread_symbol {
    uint64_t offset, size;
    const char *name;
};

struct catalog {
    struct binary *binary;
    struct task *task; // of the call in progress
    pointer_map indexes;
    VECTOR(struct thread_symbol) thread_symbols;
    bool has_read_thread_symbols;
};

void catalog_free(struct catalog *catalog);

// Of every unit if `unit` is NULL. Only an index that enters functions has their static variables and local types.
// NULL if the task failed.
const struct index *catalog_index(struct catalog *catalog, Dwarf_Die *unit, bool enters_functions);
// The last entry with a name, or NULL; index_earlier gives the others. `index` may be NULL.
struct named_die *index_find(const struct index *index, enum name_space space, const char *name);
struct named_die *index_earlier(const struct index *index, const struct named_die *entry);
// The last variable that starts at or before an address, or NULL.
struct placed_die *index_variable_before(const struct index *index, bool is_thread_local, uint64_t address);

// A struct that most units define: from `unit`, or else from one of the first.
struct named_die *catalog_common_struct(struct catalog *catalog, Dwarf_Die *unit, const char *name);
const struct thread_symbol *catalog_thread_symbol(struct catalog *catalog, uint64_t offset);
