#include "counts/sample_counts.h"

#include "counts/placed_entries.h"

const struct tally_kind sample_count_kind = {TALLY_LAYOUT(struct sample_count, sums, sums)};

struct sample_count_key sample_count_key(const struct recording *recording, const struct code_key *code,
                                         const void *where, uint64_t detail)
{
    return (struct sample_count_key){recording->file->events.items[code->event], code->comm, mode_name(code->mode),
                                     where, detail};
}

static bool build_place_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &placed_entries, task);
    LOCAL_TALLY(merged);
    if (!entries || !map_make_room(&merged.entries, entries->count, sizeof(struct sample_count)))
        return false;
    rows_each (const struct placed_code_entry, placed, entries) {
        struct sample_count row = {sample_count_key(recording, &placed->entry->key, placed->place, 0),
                                   placed->entry->sums, placed->place};
        if (!tally_add(&merged.entries, &sample_count_kind, &row))
            return false;
    }
    return tally_move_to_rows(&merged, rows);
}

static bool build_symbol_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *entries = recording_rows(recording, &code_entries, task);
    LOCAL_TALLY(merged);
    if (!entries)
        return false;
    rows_each (const struct code_entry, entry, entries) {
        struct place place = place_make(entry->key.code, PLACE_OF_CODE);
        if (!place_with_symbol(&place, task))
            return false;
        struct sample_count_key key = sample_count_key(recording, &entry->key, place.dso, place.symbol_address);
        struct sample_count *sum = tally_put(struct sample_count, &merged.entries, &key);
        if (!sum)
            return false;
        measures_add(&sum->sums, &entry->sums);
        if (!sum->place)
            sum->place = place_at(entry->key.code, PLACE_OF_CODE);
    }
    return tally_move_to_rows(&merged, rows);
}

const struct row_source place_counts = {sizeof(struct sample_count), build_place_counts};
const struct row_source symbol_counts = {sizeof(struct sample_count), build_symbol_counts};

bool sample_counts_prepare(struct recording *recording, const struct rows *counts, unsigned needs, struct task *task)
{
    struct preparation preparation = {.threads = recording->threads, .needs = needs};
    rows_each (const struct sample_count, count, counts)
        if (!preparation_add(&preparation, count->place->dso, count->place, task))
            break;
    return preparation_run(&preparation, task);
}
