#include "counts/placed_entries.h"

#include "streams/selection.h"

static bool add_places(struct recording *recording, const struct rows *entries, struct rows *rows, struct task *task)
{
    if (!entries || !vector_grow(&rows->items, &rows->capacity, entries->count, rows->row_size))
        return false;
    places_expect(&recording->dsos, PLACE_OF_CODE, entries->count);
    rows_each (const struct code_entry, entry, entries) {
        struct place *place = place_as_seen(entry->key.code, task);
        if (!place || !rows_add(rows, (struct placed_code_entry){place, entry}))
            return false;
    }
    return true;
}

static bool build_placed_entries(struct recording *recording, struct rows *rows, struct task *task)
{
    return add_places(recording, recording_rows(recording, &code_entries, task), rows, task);
}

static bool build_unfiltered(struct recording *recording, struct rows *rows, struct task *task)
{
    return add_places(recording, unfiltered_code_entries(recording, task), rows, task);
}

const struct row_source placed_entries = {sizeof(struct placed_code_entry), build_placed_entries};

const struct rows *unfiltered_placed_entries(struct recording *recording, struct task *task)
{
    static const struct row_source unfiltered = {sizeof(struct placed_code_entry), build_unfiltered};
    return recording_rows(recording, recording->selection->is_set ? &unfiltered : &placed_entries, task);
}
