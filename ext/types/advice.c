#include "types/advice.h"

#include "base/cursor.h"
#include "types/classes.h"

#include <inttypes.h>

// A member is hot with 1% of its struct's accesses, and written if 10% of its own are stores.
enum { HOT_SHARE = 100, WRITTEN_SHARE = 10, MOST_MEMBERS = 2000, MOST_LINES_OF_MEMBER = 1024 };

// The order of these is the order of the advised layout.
enum group { GROUP_FIRST, GROUP_READ, GROUP_WRITTEN, GROUP_LARGE, GROUP_COLD, GROUP_LAST };

struct item {
    struct member *member;
    const char *name;
    int64_t alignment, loads, stores;
    int64_t first_bit; // in the layout at hand
    int64_t bit_size;  // that it keeps from the next member
    bool is_hot, is_written, is_placed;
    // A run of bit-fields moves as one. These are set in its first item, and a plain member is a run of one.
    size_t run_length;
    enum group group;
};

struct reordering {
    struct type *type;
    int64_t line_size, end_bit;
    const struct field_use *uses;
    size_t use_count;
    VECTOR(struct item) items;
    VECTOR(struct item *) order;
};

static void plan_free(struct reordering *plan)
{
    vector_free(&plan->items);
    vector_free(&plan->order);
}

static bool is_flexible(const struct reordering *plan, const struct item *item)
{
    const struct type *type = item->member->type;
    while (type->kind == TYPE_STRUCT && type->member_count)
        type = type->members[type->member_count - 1].type;
    return item == vector_last(&plan->items) && type->kind == TYPE_ARRAY && type->count <= 1;
}

// A bit-field's offset is that of its storage unit, which a plain member may begin, so it is told by its position.
static bool is_use_of(const struct reordering *plan, const struct item *item, const struct field_use *use)
{
    const struct member *member = item->member;
    const struct typing *typing = use->typing;
    for (unsigned i = 0; i < typing->bit_field_count; i++)
        if (typing->bit_fields[i] == member->number)
            return true;
    if (member->bit_size || typing->bit_field_count || typing->type_offset < member->offset)
        return false;
    return typing->type_offset * 8 < member->first_bit + item->bit_size || is_flexible(plan, item);
}

static enum group group_of(const struct reordering *plan, const struct item *item)
{
    if (item->member->is_base || item->member->is_vtable_pointer)
        return GROUP_FIRST;
    if (is_flexible(plan, item))
        return GROUP_LAST;
    if (!item->is_hot)
        return GROUP_COLD;
    return item->member->type->size > plan->line_size ? GROUP_LARGE : item->is_written ? GROUP_WRITTEN : GROUP_READ;
}

// An empty base takes no room, and the padding at the end of a base may be used by what follows it.
static int64_t bits_kept(const struct type *type, const struct member *member)
{
    bool is_last = member->number + 1 == type->member_count;
    if (member->is_base && !member->type->is_declaration && (is_last || member[1].first_bit < member_end_bit(member)))
        return type_data_size(member->type) * 8;
    return member_end_bit(member) - member->first_bit;
}

static bool list_items(struct type_store *store, struct reordering *plan)
{
    int64_t total = 0;
    type_read_members(plan->type);
    for (size_t i = 0; i < plan->type->member_count; i++) {
        struct member *member = &plan->type->members[i];
        const char *name = member->name      ? member->name
                           : member->is_base ? pool_format(&store->pool, "<%s>", type_name(member->type))
                                             : pool_format(&store->pool, "<anonymous at %" PRId64 ">", member->offset);
        struct item item = {member, name, member_alignment(plan->type, member), .first_bit = member->first_bit,
                            .bit_size = bits_kept(plan->type, member)};
        if (!name || !vector_push(&plan->items, item))
            return false;
    }
    for (size_t i = 0; i < plan->use_count; i++)
        total += plan->uses[i].loads + plan->uses[i].stores;
    struct item *run = NULL;
    vector_each (item, &plan->items) {
        for (const struct field_use *use = plan->uses; use < plan->uses + plan->use_count; use++)
            if (is_use_of(plan, item, use)) {
                item->loads += use->loads;
                item->stores += use->stores;
            }
        item->is_hot = item->loads + item->stores > 0 && (item->loads + item->stores) * HOT_SHARE >= total;
        item->is_written = item->is_hot && item->stores * WRITTEN_SHARE >= item->loads + item->stores;
        item->group = group_of(plan, item);
        run = run && run->member->bit_size && item->member->bit_size ? run : item;
        run->run_length++;
        run->group = item->group < run->group ? item->group : run->group;
    }
    return true;
}

// Where the compiler puts a member that follows `end_bit`. A bit-field does not cross its type's alignment.
static int64_t next_position(const struct item *item, int64_t end_bit)
{
    int64_t unit = item->alignment * 8, bit_size = item->member->bit_size;
    if (bit_size && end_bit % unit + bit_size <= item->member->type->size * 8)
        return end_bit;
    return (int64_t)align_up(end_bit, unit);
}

static int64_t end_after(const struct item *run, int64_t end_bit)
{
    for (const struct item *item = run; item < run + run->run_length; item++)
        end_bit = next_position(item, end_bit) + item->bit_size;
    return end_bit;
}

// It shares its place with another member, and stays there.
static bool is_empty_base(const struct item *item)
{
    return item->member->is_base && !item->bit_size && !item->member->type->is_declaration;
}

static void place(struct reordering *plan, struct item *run)
{
    for (struct item *item = run; item < run + run->run_length; item++) {
        if (!is_empty_base(item)) {
            item->first_bit = next_position(item, plan->end_bit);
            plan->end_bit = item->first_bit + item->bit_size;
        }
        item->is_placed = true;
        (void)vector_push(&plan->order, item);
    }
}

static int64_t size_of_layout(const struct reordering *plan, int64_t end_bit)
{
    return (int64_t)align_up((end_bit + 7) / 8, type_alignment(plan->type));
}

// Packing, unnamed bit-fields and reused padding are not in the DWARF, so only a layout that the usual rules give back
// can be predicted in another order.
static bool follows_usual_rules(const struct reordering *plan)
{
    int64_t end_bit = 0;
    vector_each (item, &plan->items) {
        if (is_empty_base(item))
            continue;
        if (next_position(item, end_bit) != item->member->first_bit ||
            item->alignment < type_alignment(item->member->type))
            return false;
        end_bit = item->member->first_bit + item->bit_size;
    }
    return size_of_layout(plan, end_bit) == plan->type->size && plan->items.count <= MOST_MEMBERS;
}

// The run of a group that wastes least if it comes next; of those, the most aligned. It must end by `limit`.
static struct item *best_run(const struct reordering *plan, enum group group, int64_t limit)
{
    struct item *best = NULL;
    int64_t best_start = 0;
    vector_each (run, &plan->items) {
        if (!run->run_length || run->is_placed || run->group != group || end_after(run, plan->end_bit) > limit)
            continue;
        if (group == GROUP_FIRST)
            return run;
        int64_t start = next_position(run, plan->end_bit);
        if (!best || start < best_start || (start == best_start && run->alignment > best->alignment)) {
            best = run;
            best_start = start;
        }
    }
    return best;
}

static void reorder(struct reordering *plan)
{
    for (enum group group = GROUP_FIRST; group <= GROUP_LAST; group++)
        for (struct item *run; (run = best_run(plan, group, INT64_MAX));) {
            // What would be a hole takes later members that fit.
            int64_t start = next_position(run, plan->end_bit);
            for (enum group later = group + 1; group != GROUP_FIRST && later < GROUP_LAST; later++)
                for (struct item *filler; plan->end_bit < start && (filler = best_run(plan, later, start));)
                    place(plan, filler);
            place(plan, run);
        }
}

struct line {
    uint64_t key;
    bool is_written;
};
typedef MAP(struct line) line_set;

// Adds the lines that an item's uses touch. True if one of them is written to by an item that was added before.
static bool add_lines(const struct reordering *plan, const struct item *item, line_set *lines)
{
    bool meets_writer = false;
    for (const struct field_use *use = plan->uses; item->is_hot && use < plan->uses + plan->use_count; use++) {
        if (!is_use_of(plan, item, use))
            continue;
        const struct typing *typing = use->typing;
        int64_t first = item->first_bit / 8, last = (item->first_bit + item->bit_size - 1) / 8;
        bool may_be_anywhere = item->member->bit_size || (typing->has_unknown_index && !is_flexible(plan, item));
        if (!may_be_anywhere) {
            first += typing->type_offset - item->member->offset;
            last = first + (typing->field_size > 0 ? typing->field_size - 1 : 0);
        }
        for (uint64_t key = first / plan->line_size, count = 0;
             (int64_t)key <= last / plan->line_size && count < MOST_LINES_OF_MEMBER; key++, count++) {
            struct line *line = map_put(lines, &key);
            meets_writer |= line && line->is_written;
            if (line && item->is_written && use->stores)
                line->is_written = true;
        }
    }
    return meets_writer;
}

static void add_to_list(struct text *list, const char *name)
{
    text_format(list, "%s%s", list->count ? ", " : "", name);
}

// Also lists the read-mostly members that share a line with a written one.
static int64_t count_lines(const struct reordering *plan, struct text *beside_written)
{
    line_set lines CLEANUP(map_free) = {0};
    vector_each (item, &plan->items)
        if (item->is_written)
            add_lines(plan, item, &lines);
    vector_each (item, &plan->items)
        if (!item->is_written && add_lines(plan, item, &lines) && beside_written)
            add_to_list(beside_written, item->name);
    return (int64_t)lines.count;
}

static const char *keep(struct type_store *store, struct text *text)
{
    const char *kept = text->count ? pool_printable(&store->pool, text->items) : NULL;
    text_truncate(text, 0);
    return kept;
}

static void describe_present(struct type_store *store, const struct reordering *plan, struct advice *advice)
{
    LOCAL_TEXT(list);
    advice->lines_before = count_lines(plan, &list);
    advice->read_beside_written = keep(store, &list);
    vector_each (item, &plan->items) {
        int64_t hole = member_hole_after(plan->type, item->member);
        advice->holes += hole > 0;
        advice->hole_bytes += hole;
        if (item->is_hot)
            add_to_list(&list, item->name);
    }
    advice->hot_fields = keep(store, &list);
    vector_each (item, &plan->items)
        if (item->is_written)
            add_to_list(&list, item->name);
    advice->written_fields = keep(store, &list);
}

static void describe_order(struct type_store *store, const struct reordering *plan, struct advice *advice)
{
    int64_t lines = count_lines(plan, NULL), size = size_of_layout(plan, plan->end_bit);
    if (lines > advice->lines_before || (lines == advice->lines_before && size >= plan->type->size))
        return;
    LOCAL_TEXT(names);
    LOCAL_TEXT(offsets);
    vector_each (item, &plan->order) {
        add_to_list(&names, (*item)->name);
        text_format(&offsets, "%s%" PRId64, offsets.count ? ", " : "", (*item)->first_bit / 8);
        if ((*item)->member->bit_size)
            text_format(&offsets, ":%" PRId64, (*item)->first_bit % 8);
    }
    advice->lines_after = lines;
    advice->size_after = size;
    advice->member_order = keep(store, &names);
    advice->member_offsets = keep(store, &offsets);
}

static const char *why_unpredictable(struct type *type)
{
    if (type_lacks_definition(type))
        return "no order advised: a class within it is not described";
    if (type->virtual_base_count || type_virtual_base(type))
        return "no order advised: it has a virtual base";
    return "no order advised: the layout is packed or padded on purpose";
}

static const char *summarise(struct type_store *store, const struct reordering *plan, bool is_predictable,
                             const struct advice *advice)
{
    LOCAL_TEXT(summary);
    if (!advice->member_order)
        text_add(&summary, is_predictable ? "keep the order" : why_unpredictable(plan->type));
    else if (advice->lines_after < advice->lines_before)
        text_format(&summary, "reorder: the hot fields then take %" PRId64 " of %" PRId64 " lines", advice->lines_after,
                    advice->lines_before);
    else
        text_format(&summary, "reorder: saves %" PRId64 " bytes", plan->type->size - advice->size_after);
    if (advice->read_beside_written)
        text_add(&summary, "; if threads share it, give the written fields a line of their own");
    return keep(store, &summary);
}

bool layout_advise(struct type *type, const struct field_use *uses, size_t use_count, int64_t line_size,
                   struct advice *advice, struct task *task)
{
    struct type_store *store = type->store;
    type_store_set_task(store, task);
    struct reordering plan CLEANUP(plan_free) = {
        .type = type, .line_size = line_size, .uses = uses, .use_count = use_count};
    *advice = (struct advice){.lines_after = UNKNOWN, .size_after = UNKNOWN};
    type_alignment(type); // reads the nested members too
    if (type->kind != TYPE_STRUCT || !list_items(store, &plan))
        return false;
    describe_present(store, &plan, advice);
    int64_t samples = 0;
    for (size_t i = 0; i < use_count; i++)
        samples += uses[i].samples;
    if (samples < LEAST_SAMPLES) {
        advice->summary = pool_format(&store->pool, "too few samples to advise: %" PRId64 " of the %d needed", samples,
                                      LEAST_SAMPLES);
        return !memory_failed();
    }
    bool is_predictable = follows_usual_rules(&plan);
    if (is_predictable) {
        reorder(&plan);
        describe_order(store, &plan, advice);
    }
    advice->summary = summarise(store, &plan, is_predictable, advice);
    return !memory_failed();
}
