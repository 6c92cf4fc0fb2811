#include "counts/owner_counts.h"

#include "counts/type_counts.h"

struct owner_counting {
    struct recording *recording;
    struct task *task;
    route_requests requests;
    struct resolver resolver;
    struct tally entries, rows;
};

static void owner_counting_free(struct owner_counting *counting)
{
    map_free(&counting->requests);
    tally_free(&counting->entries);
    tally_free(&counting->rows);
}

bool expect_all_owners(struct recording *recording, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &place_counts, task);
    if (!counts)
        return false;
    rows_each (const struct sample_count, count, counts)
        if (!expect_owners(count->place, task))
            return false;
    return true;
}

// Unwinding is slow and stacks are many, so they are read only at the places where they can matter.
static bool request_stacks(struct owner_counting *counting, const struct rows *counts)
{
    rows_each (const struct sample_count, count, counts) {
        struct charge charge = {count->place, count->blame, count->typing};
        if (!owner_needs_stack(counting->recording, &charge, counting->task))
            continue;
        struct route_request_key key = {{count->place->dso, count->place->offset}, count->key.event->index};
        struct route_request *request = map_put(&counting->requests, &key);
        if (!request)
            return false;
        request->wants_stack = true;
    }
    return task_ok(counting->task);
}

static bool add_row(struct owner_counting *counting, const struct event *event, const char *comm,
                    const struct charge *charge, const struct stack *stack, const struct measures *sums)
{
    static const struct tally_kind by_owner = {TALLY_LAYOUT(struct owner_count, sums, sums)};
    struct owner owner = owner_of_charge(counting->recording, charge, stack, counting->task);
    uint64_t hash = hash_text(owner.name, hash_text(owner.function, hash_text(owner.reason, owner.member_id)));
    struct owner_count row = {{event, comm, hash, typing_hash(charge->typing)}, *sums, owner, charge->typing};
    return task_continues(counting->task, "finding owners", -1) && tally_add(&counting->rows.entries, &by_owner, &row);
}

static bool add_entry(struct owner_counting *counting, const struct stacked_entry *entry)
{
    struct recording *recording = counting->recording;
    struct task *task = counting->task;
    const struct detailed_key *key = &entry->key.detail;
    struct sample_count count = {.key.event = recording->file->events.items[key->code.event],
                                 .place = place_as_seen(key->code.code, task),
                                 .may_have_skidded = key->code.may_have_skidded};
    if (!count.place || !sample_count_add_type(recording, &count, key, task))
        return false;
    struct charge charge = {count.place, count.blame, count.typing};
    const struct stack *stack = NULL;
    if (entry->chain.count && owner_needs_stack(recording, &charge, task))
        stack = stack_of_chain(recording, &counting->resolver, &entry->chain, task);
    return add_row(counting, count.key.event, key->code.comm, &charge, stack, &entry->sums);
}

static bool add_stacked_entries(struct owner_counting *counting, const struct rows *counts)
{
    struct recording *recording = counting->recording;
    struct task *task = counting->task;
    if (!request_routes(recording, &counting->requests, task) || !request_stacks(counting, counts) ||
        !count_stacked_entries(&counting->entries, &counting->requests, recording, task) ||
        !resolver_open(&counting->resolver, recording, task))
        return false;
    rows_each (const struct stacked_entry, entry, &counting->entries.entries)
        if (!add_entry(counting, entry))
            return false;
    return true;
}

static bool build_owner_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct owner_counting counting CLEANUP(owner_counting_free) = {recording, task};
    const struct rows *counts =
        expect_all_owners(recording, task) ? typed_place_counts_with_types(recording, task) : NULL;
    if (!counts)
        return false;
    if (recording_has_stacks(recording) || recording_has_data_addresses(recording, task))
        return add_stacked_entries(&counting, counts) && tally_move_to_rows(&counting.rows, rows);
    rows_each (const struct sample_count, count, counts) {
        struct charge charge = {count->place, count->blame, count->typing};
        if (!add_row(&counting, count->key.event, count->key.comm, &charge, NULL, &count->sums))
            return false;
    }
    return tally_move_to_rows(&counting.rows, rows);
}

const struct row_source owner_counts = {sizeof(struct owner_count), build_owner_counts};
