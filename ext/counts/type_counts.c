#include "counts/type_counts.h"

#include "counts/placed_entries.h"

bool prepare_sampled_types(struct recording *recording, struct task *task)
{
    recording->dsos.expects_code = true;
    const struct rows *entries = recording_rows(recording, &placed_entries, task);
    if (!entries)
        return false;
    bool may_skid = false;
    vector_each (event, &recording->file->events)
        may_skid |= recording->corrects_skid && event_nature(recording, *event) <= EVENT_COUNTS;
    struct preparation preparation = {.threads = recording->threads, .needs = NEEDS_TYPES};
    if (may_skid)
        preparation.needs |= NEEDS_FLOW;
    rows_each (const struct placed_code_entry, placed, entries)
        if (!preparation_add(&preparation, placed->place->dso, placed->place, task))
            break;
    return preparation_run(&preparation, task);
}

bool sample_count_add_type(struct recording *recording, struct sample_count *count, const struct detailed_key *key,
                           struct task *task)
{
    struct data_access access = {key->data, key->code.is_fetch};
    count->blame = blame_samples(recording, count->key.event, count->place, count->may_have_skidded, &key->route, task);
    count->typing = blame_typing(count->blame, count->place, &access, task);
    return count->typing && task_continues(task, "finding types", -1);
}

struct sample_count *sample_count_with_type(struct recording *recording, struct sample_count *count, struct task *task)
{
    return count->typing || sample_count_add_type(recording, count, &(struct detailed_key){0}, task) ? count : NULL;
}

bool request_routes(struct recording *recording, route_requests *requests, struct task *task)
{
    if (!recording->corrects_skid)
        return true;
    const struct rows *all = recording_rows(recording, &landings, task);
    if (!all || (all->count && recording_has_routes(recording) && !prepare_sampled_types(recording, task)))
        return false;
    rows_each (const struct landing, landing, all) {
        enum route_need need = blame_route_need(recording, landing, task);
        struct route_request_key key = {{landing->place->dso, landing->place->offset}, landing->event->index};
        struct route_request *request = need != NEEDS_NO_ROUTE ? map_put(requests, &key) : NULL;
        if (request)
            *request = (struct route_request){key, .wants_route = true, .starts_function = need == NEEDS_CALLER};
    }
    return task_ok(task);
}

// Whether an event has both samples that may have skidded and samples that have not.
static bool has_mixed_event(const struct recording *recording, const struct rows *entries)
{
    uint8_t *kinds_seen AUTO_FREE = memory_zeroed(recording->file->events.count + 1, 1);
    rows_each (const struct placed_code_entry, placed, entries) {
        const struct code_entry *entry = placed->entry;
        if (!kinds_seen)
            break;
        kinds_seen[entry->key.event] |= 1 << entry->key.may_have_skidded;
        if (kinds_seen[entry->key.event] == 3)
            return true;
    }
    return false;
}

struct typed_counting {
    struct recording *recording;
    struct task *task;
    route_requests requests;
    bool splits_every_place; // by data address, or by whether a sample skidded
    struct tally rows;
};

static void typed_counting_free(struct typed_counting *counting)
{
    map_free(&counting->requests);
    tally_free(&counting->rows);
}

static bool add_entry(struct typed_counting *counting, struct place *place, const struct detailed_key *key,
                      const struct measures *sums)
{
    struct sample_count row = {sample_count_key(counting->recording, &key->code, place, 0), *sums, place,
                               key->code.may_have_skidded};
    struct route_request_key request = {key->code.code, key->code.event};
    if (counting->splits_every_place || map_get(&counting->requests, &request)) {
        if (!sample_count_add_type(counting->recording, &row, key, counting->task))
            return false;
        struct place *blamed = row.blame.place ? place_with_address(row.blame.place, counting->task) : NULL;
        row.key.detail = typing_hash(row.typing);
        if (blamed && blamed->address != UNKNOWN)
            row.key.detail = hash_mix(hash_mix(row.key.detail, blamed->binary_id), blamed->address);
    }
    return tally_add(&counting->rows.entries, &sample_count_kind, &row);
}

static bool add_detailed_entries(struct typed_counting *counting)
{
    LOCAL_TALLY(tally);
    if (!count_detailed_entries(&tally, &counting->requests, counting->recording, counting->task))
        return false;
    rows_each (const struct detailed_entry, entry, &tally.entries) {
        struct place *place = place_as_seen(entry->key.code.code, counting->task);
        if (!place || !add_entry(counting, place, &entry->key, &entry->sums))
            return false;
    }
    return true;
}

static bool build_typed_place_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    struct typed_counting counting CLEANUP(typed_counting_free) = {recording, task};
    const struct rows *entries = recording_rows(recording, &placed_entries, task);
    if (!entries || !request_routes(recording, &counting.requests, task) ||
        !map_make_room(&counting.rows.entries, entries->count, sizeof(struct sample_count)))
        return false;
    bool has_data = recording_has_data_addresses(recording, task);
    counting.splits_every_place = has_data || has_mixed_event(recording, entries);
    if (counting.splits_every_place && !prepare_sampled_types(recording, task))
        return false;
    if (has_data || counting.requests.count)
        return add_detailed_entries(&counting) && tally_move_to_rows(&counting.rows, rows);
    rows_each (const struct placed_code_entry, placed, entries)
        if (!add_entry(&counting, placed->place, &(struct detailed_key){placed->entry->key}, &placed->entry->sums))
            return false;
    return tally_move_to_rows(&counting.rows, rows);
}

const struct row_source typed_place_counts = {sizeof(struct sample_count), build_typed_place_counts};

const struct rows *typed_place_counts_with_types(struct recording *recording, struct task *task)
{
    const struct rows *counts =
        prepare_sampled_types(recording, task) ? recording_rows(recording, &typed_place_counts, task) : NULL;
    if (!counts)
        return NULL;
    rows_each (struct sample_count, count, counts)
        if (!sample_count_with_type(recording, count, task))
            return NULL;
    return counts;
}

static bool build_data_type_counts(struct recording *recording, struct rows *rows, struct task *task)
{
    static const struct tally_kind by_type = {TALLY_LAYOUT(struct data_type_count, sums, stores)};
    const struct rows *counts = typed_place_counts_with_types(recording, task);
    LOCAL_TALLY(merged);
    if (!counts)
        return false;
    rows_each (const struct sample_count, count, counts) {
        const struct typing *typing = count->typing;
        struct data_type_count row = {
            {count->key.event, typing_hash(typing)}, count->sums, .typing = typing, .cacheline = UNKNOWN};
        enum access access = count->blame.place ? place_access(count->blame.place, task) : 0;
        if (access & ACCESS_LOAD)
            row.loads = (int64_t)count->sums.samples;
        if (access & ACCESS_STORE)
            row.stores = (int64_t)count->sums.samples;
        if (typing->type_offset != UNKNOWN)
            row.cacheline = typing->type_offset / recording->cacheline_size;
        if (!tally_add(&merged.entries, &by_type, &row))
            return false;
    }
    return tally_move_to_rows(&merged, rows);
}

const struct row_source data_type_counts = {sizeof(struct data_type_count), build_data_type_counts};
