// A source of types: what a debug format tells about one binary. The model (type.h) and the dataflow know no format,
// and ask only through these operations. A source gives what it has. One that knows prototypes and some variables, but
// not where a function keeps its own, leaves the lists of a `function_body` empty.
//
// A source keeps no types itself. It makes them in the store that it is given, so several stores can share one source.
#pragma once

#include "types/type.h"

// The part of a binary that was compiled together. Names are looked up there first, since statics of different units
// can share one, and since reading every unit of a kernel takes longer than the rest of a report. A source without
// units gives NULL.
struct source_unit;

struct static_variable {
    uint64_t address; // of a thread-local one: its offset in the binary's block
    const char *name;
    struct type *type;
};

// Reading every unit is slow, and is worth it only for an address that is certainly accessed.
enum reach { REACH_OWN_UNIT, REACH_ALL_UNITS };

struct address_range {
    uint64_t low, high;
};

// Where a function's code lies.
struct extent {
    uint64_t entry;
    VECTOR(struct address_range) ranges; // in any order
};

struct call_site {
    uint64_t return_address;
    struct type *callee; // NULL if it is not known
};

// A variable's location is a program for a stack machine, whose result is the one value left on the stack.
enum location_code {
    LOCATION_CONSTANT,    // pushes `number`
    LOCATION_REGISTER,    // pushes the register `reg` plus `number`
    LOCATION_FRAME,       // pushes the frame base plus `number`
    LOCATION_ENTRY_VALUE, // pushes what `reg` held when the function was entered
    LOCATION_DUPLICATE,
    LOCATION_DISPLACE, // adds `number` to the top
    LOCATION_LOAD,     // replaces the top with the word that it points to
    // These replace the top two values with their result.
    LOCATION_ADD,
    LOCATION_SUBTRACT,
    LOCATION_MULTIPLY,
    LOCATION_SHIFT_LEFT,
    LOCATION_SHIFT_RIGHT,
    LOCATION_AND,
    LOCATION_UNKNOWN, // has a result that cannot be followed
};

struct location_term {
    uint8_t code, reg; // registers are numbered as in instruction.h
    int64_t number;
};

// Where a local variable, or a part of one, is while the code from `low` up to `high` runs.
struct variable_piece {
    uint64_t low, high;
    const char *name;
    struct type *type;               // of the whole variable
    int64_t offset, size;            // within it; the size is 0 for all of it
    uint32_t first_term, term_count; // of the body's `terms`
    bool is_parameter, is_inlined;   // the second: it belongs to inlined code
    bool is_value;                   // the terms give the piece itself, and not its address
    bool is_permanent;               // it has this one location throughout its scope
    void *origin[2];                 // the source's own note of where it is described
};

enum frame_base_kind { FRAME_BASE_UNKNOWN, FRAME_BASE_CANONICAL, FRAME_BASE_IN_REGISTER };

// What is said about the code of one function, with all that was inlined into it.
struct function_body {
    struct extent extent;
    struct type *declared;              // the function as the source has it, of which this may be a copy
    struct source_unit *unit;           // that has its code
    struct source_unit *declaring_unit; // that declares what it uses; another one after link-time optimisation
    enum frame_base_kind frame_base;
    uint8_t frame_register;
    bool is_go;       // whose nil checks, calls and variable ranges need rules of their own
    bool has_classes; // its language does; they may have virtual bases, or be defined only by another binary
    VECTOR(struct call_site) call_sites; // by return address
    VECTOR(struct variable_piece) pieces;
    VECTOR(struct location_term) terms;
};

// A source's own state begins with this. Any operation may end early because the store's task has failed.
struct type_source {
    void (*free)(struct type_source *source);

    // The parts of a type that are read on first use. Only the model calls these.
    struct type *(*read_target)(struct type *pointer);
    // Those of a struct in memory order, and virtual bases last.
    void (*read_members)(struct type *type, member_list *members);
    void (*read_template_arguments)(struct type *type, type_list *arguments);     // those that are types
    struct type *(*read_prototype)(struct type *function, type_list *parameters); // returns the result
    void (*spell)(struct type *type, struct text *name);
    void (*spell_member)(struct type *parent, const struct member *member, unsigned indexes, struct text *name);
    // Of the type or, if there is one, of its member. 0 unless it differs from what the layout implies.
    int64_t (*stated_alignment)(struct type *type, const struct member *member);

    // Structs, unions and classes. Both append definitions: all with this bare name that any unit could refer to, and
    // at least those with this full name, or all that have a name if it is NULL.
    void (*structs_with_bare_name)(struct type_store *store, const char *bare_name, type_list *types);
    void (*named_structs)(struct type_store *store, const char *name, type_list *types);
    // A struct that most units define, or NULL.
    struct type *(*common_struct)(struct type_store *store, struct source_unit *unit, const char *bare_name);

    // Functions, by an address within them or by the name of their symbol. NULL if there is none.
    struct source_unit *(*unit_at)(struct type_store *store, uint64_t address);
    struct type *(*function_at)(struct type_store *store, uint64_t address);
    struct type *(*function_named)(struct type_store *store, struct source_unit *unit, const char *name);
    // Of the function at an address. The caller zeroes the body first, and frees it.
    void (*read_body)(struct type_store *store, uint64_t address, struct function_body *body);

    // The variable around an address that code in `unit` refers to. `unit` is NULL for an address that a sample gave.
    bool (*variable_at)(struct type_store *store, struct source_unit *unit, enum reach reach, bool is_thread_local,
                        uint64_t address, struct static_variable *variable);
    // By the name of its symbol, as `unit` declares it. The address is not set.
    bool (*variable_named)(struct type_store *store, struct source_unit *unit, const char *name,
                           struct static_variable *variable);

    // These three may be NULL. The first two append the path of the file that has the declaration, if it is known.
    void (*read_type_file)(struct type *type, struct text *path);
    void (*read_variable_file)(struct type_store *store, const struct variable_piece *piece, struct text *path);
    bool (*has_destructor)(struct type *type); // of its own, and not only in its members
};

static inline void function_body_free(struct function_body *body)
{
    vector_free(&body->extent.ranges);
    vector_free(&body->call_sites);
    vector_free(&body->pieces);
    vector_free(&body->terms);
}
