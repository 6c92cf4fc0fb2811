#include "counts/placed_entries.h"

#include "streams/selection.h"

struct ranked_entry {
    uint64_t rank;
    const struct code_entry *entry;
};

// No dso's code is spread so widely that its offsets reach into the index. If it were, only speed would suffer.
static uint64_t rank_of(struct location code)
{
    enum { OFFSET_BITS = 33 };
    return (uint64_t)code.dso->index << OFFSET_BITS | (code.offset & low_bits(OFFSET_BITS));
}

static bool add_places(const struct rows *entries, struct rows *rows, struct task *task)
{
    LOCAL_VECTOR(struct ranked_entry, ranked);
    if (!entries || !vector_reserve(&ranked, entries->count) ||
        !vector_grow(&rows->items, &rows->capacity, entries->count, rows->row_size))
        return false;
    rows_each (const struct code_entry, entry, entries)
        ranked.items[ranked.count++] = (struct ranked_entry){rank_of(entry->key.code), entry};
    if (!vector_sort_by(&ranked, rank))
        return false;
    vector_each (item, &ranked) {
        struct place *place = place_as_seen(item->entry->key.code, task);
        if (!place || !rows_add(rows, (struct placed_code_entry){place, *item->entry}))
            return false;
    }
    return true;
}

static bool build_placed_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    return add_places(recording_rows(recording, &code_entries, task), rows, task);
}

static bool build_unfiltered(struct recording *recording, struct rows *rows, struct task *task)
{
    return add_places(unfiltered_code_entries(recording, task), rows, task);
}

const struct row_source placed_entries = {sizeof(struct placed_code_entry), build_placed_entries};

const struct rows *unfiltered_placed_entries(struct recording *recording, struct task *task)
{
    static const struct row_source unfiltered = {sizeof(struct placed_code_entry), build_unfiltered};
    return recording_rows(recording, recording->selection->is_set ? &unfiltered : &placed_entries, task);
}
