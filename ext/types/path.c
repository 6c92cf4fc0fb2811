#include "types/path.h"

#include "base/cursor.h"
#include "types/classes.h"

#include <inttypes.h>

enum { MOST_VISITS = 2000 };

// How far outside an array the constant part of an indexed access may lie, in bytes. It covers a few elements, or one
// step of an unrolled loop; a larger distance would let any array claim its neighbours.
enum { LARGEST_BIAS = 256 };

// A path's score is a sum of these. Lying in the type that the access is known to be within outweighs any fit, and a
// better fit outweighs all that is done with the value.
enum {
    SCORE_ENCLOSED = 64,
    SCORE_EXACT = 32,
    SCORE_BIASED_SAME_SIZE = 24, // such an array explains the access better than a member that merely lies there
    SCORE_OTHER_SIZE = 16,
    SCORE_BIASED = 8,
    SCORE_SAME_POINTEE = 4,
    SCORE_USED_AS_POINTER = 2,
    SCORE_SAME_REGISTER_KIND = 1,
};

struct path_search {
    const struct probe *probe;
    struct paths *paths;
    struct path path;
    unsigned visits;
};

// Where the search stands within one type.
struct position {
    int64_t offset;
    uint64_t stride;
    bool is_last;   // nothing follows, so an array here may run on
    bool is_biased; // see FIT_BIASED
};

// How well a member agrees with what is done with its value.
static int evidence_for(const struct path_search *search, struct type *leaf)
{
    const struct probe *probe = search->probe;
    int score = 0;
    if (probe->enclosed && path_step_into(&search->path, probe->enclosed))
        score += SCORE_ENCLOSED;
    if (leaf->kind == TYPE_POINTER && probe->pointee && type_equals(type_target(leaf), probe->pointee))
        score += SCORE_SAME_POINTEE;
    if (leaf->kind == TYPE_POINTER && (probe->is_dereferenced || probe->pointee))
        score += SCORE_USED_AS_POINTER;
    // Compilers store floating-point constants from general registers, and move wide data through vector ones.
    if (probe->size <= 8 && (probe->is_float ? leaf->kind == TYPE_FLOAT : probe->is_load && leaf->kind != TYPE_FLOAT))
        score += SCORE_SAME_REGISTER_KIND;
    return score;
}

static int score_of_fit(enum fit fit, bool has_same_size)
{
    if (fit == FIT_BIASED)
        return has_same_size ? SCORE_BIASED_SAME_SIZE : SCORE_BIASED;
    return fit == FIT_EXACT ? SCORE_EXACT : SCORE_OTHER_SIZE;
}

static void add_path(struct path_search *search, struct type *leaf, enum fit fit)
{
    struct paths *paths = search->paths;
    int score = score_of_fit(fit, leaf->size == search->probe->size) + evidence_for(search, leaf);
    if (score < paths->score)
        return;
    if (score > paths->score) {
        paths->score = score;
        paths->fit = fit;
        paths->count = 0;
        paths->has_more = false;
    }
    if (paths->count == MOST_PATHS) {
        paths->has_more = true;
        return;
    }
    struct path *path = &paths->items[paths->count++];
    path->length = search->path.length;
    memcpy(path->steps, search->path.steps, path->length * sizeof *path->steps);
}

static void search_type(struct path_search *search, struct type *type, struct position at);

static void search_step(struct path_search *search, struct member *member, struct type *type, int64_t index,
                        struct position at)
{
    if (search->path.length == LONGEST_PATH || ++search->visits > MOST_VISITS)
        return;
    search->path.steps[search->path.length++] = (struct path_step){member, type, index, at.offset};
    if (member && member->bit_size)
        add_path(search, type, at.is_biased ? FIT_BIASED : FIT_EXACT);
    else if (member && member->held)
        search_step(search, member->held, member->held->type, 0, at);
    else
        search_type(search, type, at);
    search->path.length--;
}

static void search_scalar(struct path_search *search, struct type *type, struct position at)
{
    int64_t size = search->probe->size;
    if (at.stride || at.offset < 0 || at.offset >= type->size || (at.offset && at.offset + size > type->size))
        return;
    enum fit fit = size > type->size ? FIT_WIDE : size == type->size ? FIT_EXACT : FIT_PART;
    add_path(search, type, at.is_biased ? FIT_BIASED : fit);
}

// Whether an indexed access that is wider than an array's elements can still be to that array. One that starts outside
// it, and is no vector, is more likely to the member that lies there, with an index whose stride was lost.
static bool may_span_elements(const struct probe *probe, struct position at, bool is_inside)
{
    if (!is_inside && at.offset > 0 && probe->size <= 8)
        return false;
    return at.stride <= probe->size || probe->is_float;
}

static void search_array(struct path_search *search, struct type *array, struct position at)
{
    struct type *element = array->element;
    int64_t size = element->size;
    if (!size)
        return;
    bool runs_on = at.is_last && array->count <= 1;
    bool is_inside = at.offset >= 0 && (runs_on || at.offset < array->size);
    struct position inner = {.offset = wrapped(at.offset, size), .is_biased = at.is_biased || !is_inside};
    if (!at.stride) {
        if (is_inside)
            search_step(search, NULL, element, at.offset / size, inner);
        return;
    }
    // Loops start one step early or late, and `a[i - 1]` folds into the displacement.
    int64_t slack = at.stride > (uint64_t)size && at.stride < LARGEST_BIAS ? (int64_t)at.stride : size;
    if (!is_inside && (at.offset < -slack || at.offset >= array->size + slack || (!array->count && !runs_on)))
        return;
    if (!runs_on && at.stride >= (uint64_t)array->size && array->count > 1)
        return;
    if (!has_parts(element) && search->probe->size > size && !may_span_elements(search->probe, at, is_inside))
        return;
    bool is_scalar_by_bytes = !has_parts(element) && search->probe->size == size && is_inside;
    if (at.stride % size && !is_scalar_by_bytes)
        inner.stride = greatest_divisor(at.stride, size);
    search_step(search, NULL, element, UNKNOWN, inner);
}

// The bits of the accessed value that belong to a bit-field.
static uint64_t bits_of(const struct path_search *search, const struct member *member, int64_t offset)
{
    int64_t width = search->probe->size && search->probe->size <= 8 ? search->probe->size * 8 : 8;
    int64_t first = member->first_bit - offset * 8, end = first + member->bit_size;
    first = first < 0 ? 0 : first;
    end = end > width ? width : end;
    if (!member->bit_size || first >= end)
        return 0;
    return low_bits(end - first) << (member->type->store->big_endian ? width - end : first);
}

static bool search_bit_fields(struct path_search *search, struct type *type, struct position at, uint64_t wanted)
{
    bool has_found = false;
    for (size_t i = 0; !at.stride && wanted && i < type->member_count; i++) {
        struct member *member = &type->members[i];
        if (bits_of(search, member, at.offset) & wanted) {
            search_step(search, member, member->type, 0, (struct position){.is_biased = at.is_biased});
            has_found = true;
        }
    }
    return has_found;
}

// Whether an access that starts outside a member may still be to an array in it: an indexed access with a bias, or one
// to a flexible array.
static bool may_reach(struct type *type, struct position at)
{
    if (!has_parts(type))
        return false;
    if (!at.stride)
        return at.is_last && at.offset >= 0;
    if (at.offset < -LARGEST_BIAS - innermost_element(type)->size)
        return false;
    return at.is_last || at.offset < 2 * type->size + LARGEST_BIAS;
}

// Within a derived class, a base does not bring its virtual base along.
static void search_virtual_base(struct path_search *search, struct type *type, struct position at)
{
    const struct member *entered = search->path.length ? search->path.steps[search->path.length - 1].member : NULL;
    if (entered && entered->is_base)
        return;
    struct member *base = type_virtual_base(type);
    if (!base || at.offset < base->offset)
        return;
    at.offset -= base->offset;
    at.is_last = false;
    search_step(search, base, base->type, 0, at);
}

static void search_members(struct path_search *search, struct type *type, struct position at)
{
    type_read_members(type);
    bool is_union = type->kind == TYPE_UNION, has_plain_member = false;
    if (search_bit_fields(search, type, at, search->probe->bits) && !is_union)
        return;
    for (size_t i = 0; i < type->member_count; i++) {
        struct member *member = &type->members[i];
        struct position inner = at;
        inner.offset -= member->offset;
        inner.is_last = at.is_last && (is_union || i + 1 == type->member_count);
        bool is_inside = inner.offset >= 0 && inner.offset < member->type->size;
        if (member->bit_size || !(is_inside || may_reach(member->type, inner)))
            continue;
        has_plain_member |= is_inside;
        search_step(search, member, member->type, 0, inner);
    }
    search_virtual_base(search, type, at);
    if (is_union ? !search->probe->bits : !has_plain_member)
        search_bit_fields(search, type, at, UINT64_MAX);
}

static void search_type(struct path_search *search, struct type *type, struct position at)
{
    if (is_aggregate(type))
        search_members(search, type, at);
    else if (type->kind == TYPE_ARRAY)
        search_array(search, type, at);
    else
        search_scalar(search, type, at);
}

static unsigned shared_length(const struct path *a, const struct path *b)
{
    unsigned length = 0;
    while (length < a->length && length < b->length && a->steps[length].member == b->steps[length].member)
        length++;
    return length;
}

static bool is_unnamed(const struct path_step *step)
{
    return step->member && !step->member->name;
}

static bool is_same_step(const struct path_step *a, const struct path_step *b)
{
    if (a->within != b->within)
        return false;
    return a->member ? b->member && same_text(a->member->name, b->member->name) : !b->member && a->index == b->index;
}

// Whether `path` ends with all the names of `other` from step `from` on, and has more, and both end at the same type
// and place.
static bool is_longer_name_for(const struct path *path, const struct path *other, unsigned from)
{
    if (!path->length || !other->length || !type_equals(path_end(path, NULL), path_end(other, NULL)))
        return false;
    for (unsigned i = path->length, j = other->length;; i--, j--) {
        while (i > from && is_unnamed(&path->steps[i - 1]))
            i--;
        while (j > from && is_unnamed(&other->steps[j - 1]))
            j--;
        if (i == from || j == from)
            return i > from;
        if (!is_same_step(&path->steps[i - 1], &other->steps[j - 1]))
            return false;
    }
}

// A union may give one thing two names, as `flags` and `page.flags`. The shorter will do.
static void drop_longer_names(struct paths *paths)
{
    unsigned shared = paths_shared_length(paths);
    for (unsigned i = paths->count; i--;)
        for (unsigned j = 0; j < paths->count; j++)
            if (is_longer_name_for(&paths->items[i], &paths->items[j], shared)) {
                memmove(&paths->items[i], &paths->items[i + 1], (--paths->count - i) * sizeof *paths->items);
                break;
            }
}

bool paths_find(struct type *type, const struct probe *probe, struct paths *paths)
{
    struct path_search search; // the path is left unset, for speed
    search.probe = probe;
    search.paths = paths;
    search.path.length = search.visits = 0;
    paths->fit = FIT_NONE;
    paths->score = 0;
    paths->count = 0;
    paths->has_more = false;
    if (magnitude(probe->offset) < LARGEST_OBJECT)
        search_type(&search, type, (struct position){probe->offset, probe->stride, .is_last = true});
    if (paths->count > 1)
        drop_longer_names(paths);
    return paths->count;
}

void paths_shorten(struct type *type, const struct probe *probe, struct paths *paths)
{
    struct paths all;
    struct probe anywhere = *probe;
    anywhere.enclosed = NULL;
    if (!probe->enclosed || probe->enclosed == type || !paths_find(type, &anywhere, &all))
        return;
    for (struct path *path = paths->items; path < paths->items + paths->count; path++)
        for (const struct path *other = all.items; other < all.items + all.count; other++) {
            unsigned shared = shared_length(path, other);
            if (shared < other->length && is_longer_name_for(path, other, shared))
                *path = *other;
        }
}

struct type *path_marked_element(const struct path *path, struct type *root)
{
    const struct type *target = type_target(path_end(path, root));
    if (target->kind != TYPE_INTEGER || target->size != 1)
        return NULL;
    for (unsigned i = path->length; i--;) {
        struct type *element = type_marked_element(i ? path->steps[i - 1].type : root);
        if (element)
            return element;
    }
    return NULL;
}

unsigned paths_shared_length(const struct paths *paths)
{
    unsigned length = paths->items[0].length;
    for (unsigned i = 1; i < paths->count; i++) {
        unsigned shared = shared_length(&paths->items[0], &paths->items[i]);
        length = shared < length ? shared : length;
    }
    return length;
}

const struct path_step *path_step_into(const struct path *path, struct type *inner)
{
    for (unsigned i = 0; i < path->length; i++)
        if (type_equals(path->steps[i].type, inner))
            return &path->steps[i];
    return NULL;
}

void path_spell(const struct path *path, unsigned from, unsigned to, struct text *text)
{
    size_t start = text->count;
    for (const struct path_step *step = path->steps + from; step < path->steps + to; step++) {
        if (!step->member)
            text_format(text, step->index == UNKNOWN ? "[]" : "[%" PRId64 "]", step->index);
        else if (step->member->name)
            text_format(text, "%s%s", text->count > start ? "." : "", step->member->name);
    }
}

void paths_spell_alternatives(const struct paths *paths, unsigned shared, struct text *field)
{
    text_add(field, field->count ? ".{" : "{");
    for (const struct path *path = paths->items; path < paths->items + paths->count; path++) {
        text_add(field, path == paths->items ? "" : "|");
        path_spell(path, shared, path->length, field);
    }
    text_add(field, paths->has_more ? "|...}" : "}");
}

bool path_step_holds(const struct path_step *step, uint64_t length)
{
    if (step->type->kind == TYPE_ARRAY && (length == ANY_LENGTH || !step->type->count))
        return true;
    return length <= (uint64_t)(step->type->size - step->within);
}

int64_t member_id_within(int64_t parent_id, const struct member *member)
{
    return hash_to_id(hash_mix(parent_id, member->number));
}
