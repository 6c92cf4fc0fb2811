// From an offset in a type to the member that lies there. A path is the members and array elements on the way down, as
// in `corners[2].y`. Where members overlap, every path is scored by how well it suits the access, and the best stay.
#pragma once

#include "types/arithmetic.h"
#include "types/type.h"

enum { LONGEST_PATH = 20, MOST_PATHS = 12 };

#define ANY_LENGTH UINT64_MAX

// A probe is an access that is being looked up, with what is known about it that can tell overlapping members apart.
struct probe {
    int64_t offset;
    uint64_t stride; // an unknown multiple of this is added to the offset
    uint64_t length; // of all that a repeating instruction covers, or ANY_LENGTH; 0 for any other
    uint32_t size;   // 0 if it is not known
    bool is_float, is_load, is_dereferenced;
    bool is_global;        // the type is that of a global or static variable
    uint64_t bits;         // those of the value that are used or changed; 0 if that is not known
    struct type *pointee;  // of the value
    struct type *enclosed; // a type that the access is known to be within
};

enum fit {
    FIT_NONE,
    FIT_BIASED, // an indexed access whose constant part lies just outside the array
    FIT_PART,   // of a member
    FIT_WIDE,   // from the start of a member to past its end
    FIT_EXACT,
};

struct path_step {
    struct member *member; // NULL for an array element
    struct type *type;
    int64_t index;  // of an element, or UNKNOWN
    int64_t within; // the access's offset in `type`
};

struct path {
    unsigned length;
    struct path_step steps[LONGEST_PATH];
};

// The members that suit an access best. There are several where a union or bit-fields leave it undecided.
struct paths {
    enum fit fit;
    int score;
    unsigned count;
    bool has_more;
    struct path items[MOST_PATHS];
};

// False if no member is there: in padding, outside the type, or with a stride that no array explains.
bool paths_find(struct type *type, const struct probe *probe, struct paths *paths);
// Where `enclosed` led to one name of a member that has a shorter one too, takes the shorter.
void paths_shorten(struct type *type, const struct probe *probe, struct paths *paths);
// What the pointer at the end of a path points to, where that is declared as bytes: see type_marked_element.
struct type *path_marked_element(const struct path *path, struct type *root);
// How many steps all the paths begin with.
unsigned paths_shared_length(const struct paths *paths);
// The step at which a path enters `inner`, or NULL.
const struct path_step *path_step_into(const struct path *path, struct type *inner);
// Appends steps `from` up to `to`, as in `a.b[3].c`.
void path_spell(const struct path *path, unsigned from, unsigned to, struct text *text);
// Appends the steps after the first `shared` as `{a|b.c}`.
void paths_spell_alternatives(const struct paths *paths, unsigned shared, struct text *field);
// Whether that many bytes, from the access on, lie within the step's member or element.
bool path_step_holds(const struct path_step *step, uint64_t length);
// The id of a member, from that of its parent or its type.
int64_t member_id_within(int64_t parent_id, const struct member *member);

static inline struct type *path_end(const struct path *path, struct type *root)
{
    return path->length ? path->steps[path->length - 1].type : root;
}
