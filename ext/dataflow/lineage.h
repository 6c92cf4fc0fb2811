// Where the pointers of one function came from. It is the part of the dataflow that leads to an address, an argument or
// a result, kept small enough to stay with the analysis. It needs no debug information, and takes no side on which
// types are the program's own, so recordings with different options share it. counts/owner_search.h walks it.
//
// For `world->weights[i]`, the links are:
//   VALUE (a double) -> INDEX -> LOAD -> VALUE (+96, in a struct world) -> ARGUMENT 0
#pragma once

#include "dataflow/analysis.h"
#include "types/path.h"

enum { MOST_ARGUMENTS = 8 };

enum storage {
    STORAGE_UNKNOWN,
    STORAGE_GLOBAL,
    STORAGE_LOCAL,     // a variable of the program's own code
    STORAGE_TEMPORARY, // anything else in the frame
};

// What is known of the memory that a value points to.
struct pointee {
    struct type *type; // NULL for a global that only a symbol names
    const char *variable;
    enum storage storage;
    bool is_accessed; // the probe is an instruction's. Otherwise it says only where the pointer points
    struct probe probe;
};

enum link_kind {
    LINK_UNKNOWN,
    LINK_NUMBER,   // such as NULL; nothing is accessed through it
    LINK_FRAME,    // the address from which offsets in the frame count
    LINK_ARGUMENT, // the one with this `number`
    LINK_VALUE,    // its input plus `number`
    LINK_LOAD,     // from where its input points
    LINK_MERGE,    // one of its inputs
    LINK_INDEX,    // some distance from one of its inputs
    LINK_RESULT,   // of the call with this `number`; its inputs point to where it is then stored
};

// Links are known by their positions. Every lineage starts with one of each of the first three kinds.
struct link {
    uint8_t kind;
    bool is_second_result;
    uint32_t first_input, input_count;
    int64_t number;
    const struct pointee *pointee; // of a value, or NULL
    const char *local;             // the variable that holds a result, or NULL
};

struct lineage_access {
    uint64_t address;
    uint32_t link;
    bool is_word; // it is no wider than a pointer
};

// A call, or a jump out of the function. If it is indirect, it has neither a target nor an import.
struct lineage_call {
    uint64_t address, return_address;
    int64_t target;
    const char *import; // the name of a symbol that the loader finds
    struct type *type;  // of the function pointer that an indirect call goes through, or NULL
    bool is_tail;
    bool returns_argument; // its prototype shows that the result is in the same container as the first argument
    uint32_t arguments[MOST_ARGUMENTS];
};

// A pointer that the function puts in its frame.
struct frame_store {
    int64_t offset;
    uint32_t link;
};

#define LINEAGE_LIST(type)                                                                                             \
    struct {                                                                                                           \
        const type *items;                                                                                             \
        size_t count;                                                                                                  \
    }

struct lineage {
    uint64_t entry;
    const char *name;
    struct type *type;                       // NULL without debug information
    struct type *parameters[MOST_ARGUMENTS]; // what they point to, or NULL
    uint32_t results[2];
    LINEAGE_LIST(struct link) links;
    LINEAGE_LIST(uint32_t) inputs;
    LINEAGE_LIST(struct lineage_access) accesses;
    LINEAGE_LIST(struct lineage_call) calls;
    LINEAGE_LIST(struct frame_store) stores;
    LINEAGE_LIST(uint64_t) code_addresses; // that it computes, as the resolver of an indirect function does
};

// From now on, a function's lineage is made along with its types, so that it is decoded only once.
void analysis_keep_lineages(struct analysis *analysis);
// Of the function around an address. NULL if none is known or it cannot be analysed. It lives as long as the analysis.
const struct lineage *analysis_lineage(struct analysis *analysis, uint64_t address, struct task *task);
