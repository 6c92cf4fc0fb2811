#include "counts/skid.h"

#include "counts/placed_entries.h"
#include "timing.h"

static uint64_t group_of(const struct event *event, const struct dso *dso)
{
    return (uint64_t)event->index << 32 | dso->index;
}

static int compare_position(const struct landing *landing, uint64_t group, uint64_t address)
{
    return landing->group != group ? COMPARE(landing->group, group) : COMPARE(landing->address, address);
}

static int compare_landings(const void *a, const void *b)
{
    const struct landing *other = b;
    return compare_position(a, other->group, other->address);
}

// The entries are by dso and offset, so as a rule only the events need to be parted.
static bool sort_landings(struct rows *rows)
{
    if (!sort_by_key(rows->items, rows->count, rows->row_size))
        return false;
    const struct landing *items = (const struct landing *)rows->items;
    for (size_t i = 1; i < rows->count; i++)
        if (compare_landings(&items[i - 1], &items[i]) > 0) {
            qsort(rows->items, rows->count, rows->row_size, compare_landings);
            break;
        }
    return true;
}

// Adds up the rows of one instruction, which differ by thread name and mode.
static void merge_landings(struct rows *rows)
{
    struct landing *items = (struct landing *)rows->items;
    size_t kept = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t samples = items[i].samples;
        if (kept && !compare_landings(&items[kept - 1], &items[i])) {
            items[kept - 1].samples += samples;
        } else {
            struct landing *landing = &items[kept++];
            *landing = items[i];
            landing->samples_before = total;
            landing->place->landing = landing;
        }
        total += samples;
    }
    rows->count = kept;
}

static bool build_landings(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *entries = unfiltered_placed_entries(recording, task);
    if (!entries || !vector_grow(&rows->items, &rows->capacity, entries->count, rows->row_size))
        return false;
    rows_each (const struct placed_code_entry, placed, entries) {
        const struct code_entry *entry = placed->entry;
        struct place *place = placed->place;
        if (!entry->key.may_have_skidded)
            continue;
        if (!place_with_address(place, task))
            return false;
        const struct event *event = recording->file->events.items[entry->key.event];
        if (place->address != UNKNOWN && dso_binary(place->dso))
            rows_add(rows,
                     (struct landing){group_of(event, place->dso), place->address, event, place, entry->sums.samples});
    }
    if (!sort_landings(rows))
        return false;
    merge_landings(rows);
    return true;
}

const struct row_source landings = {sizeof(struct landing), build_landings};

// How many rows lie before an address.
static size_t count_before(const struct rows *rows, uint64_t group, uint64_t address)
{
    const struct landing *items = (const struct landing *)rows->items;
    size_t low = 0, high = rows->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_position(&items[middle], group, address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct landing *landing_at(struct recording *recording, const struct event *event, struct place *place,
                           struct task *task)
{
    if (place->landing && place->landing->event == event)
        return place->landing;
    const struct rows *rows = recording_rows(recording, &landings, task);
    if (!rows || !place_with_address(place, task))
        return NULL;
    uint64_t group = group_of(event, place->dso);
    size_t index = count_before(rows, group, place->address);
    struct landing *items = (struct landing *)rows->items;
    bool is_there = index < rows->count && !compare_position(&items[index], group, place->address);
    place->landing = is_there ? &items[index] : NULL;
    return place->landing;
}

static uint64_t samples_between(const struct stop *stop, uint64_t first, uint64_t last)
{
    const struct rows *rows = stop->counts;
    const struct landing *own = stop->own_count, *items = (const struct landing *)rows->items;
    size_t start = count_before(rows, own->group, first);
    size_t end = count_before(rows, own->group, last + 1);
    if (start >= end)
        return 0;
    return items[end - 1].samples_before + items[end - 1].samples - items[start].samples_before;
}

bool landing_stop(struct recording *recording, const struct landing *landing, struct stop *stop, struct task *task)
{
    struct binary *binary = dso_binary(landing->place->dso);
    struct analysis *analysis = place_analysis(landing->place);
    if (!binary->arch->instructions || !analysis)
        return false;
    *stop = (struct stop){analysis,
                          binary,
                          place_flow_step(landing->place, task),
                          task,
                          event_is_timer(landing->event) || !binary->arch->instructions->timing->counters_use_nmi,
                          .samples_between = samples_between,
                          .counts = recording_rows(recording, &landings, task),
                          .own_count = landing};
    return stop->step && stop->counts;
}

// The piles of one event, by the set of STOPS_ that explains them.
struct votes {
    uint64_t samples[STOPS_ANYWHERE + 1], piles[STOPS_ANYWHERE + 1];
};

// A pile has at least a fifth of the samples within about eight instructions on either side.
static bool is_pile(const struct stop *stop, uint64_t samples)
{
    enum { REACH = 32, SHARE = 5 };
    uint64_t address = stop->step->address;
    return samples * SHARE >= samples_between(stop, address < REACH ? 0 : address - REACH, address + REACH);
}

static int compare_heights(const void *a, const void *b)
{
    const struct landing *first = *(struct landing *const *)a, *second = *(struct landing *const *)b;
    int order = COMPARE(second->samples, first->samples);
    return order ? order : COMPARE(first, second);
}

static struct votes count_votes(struct recording *recording, const struct landing *first, const struct landing *end,
                                struct task *task)
{
    enum { MOST_VOTERS = 256 };
    LOCAL_VECTOR(const struct landing *, highest);
    for (const struct landing *landing = first; landing < end; landing++)
        if (landing->samples >= SMALLEST_PILE)
            (void)vector_push(&highest, landing);
    vector_sort(&highest, compare_heights);
    struct votes votes = {0};
    for (size_t i = 0; i < highest.count && i < MOST_VOTERS && task_continues(task, "following the code", -1); i++) {
        const struct landing *landing = highest.items[i];
        struct stop stop;
        if (!landing_stop(recording, landing, &stop, task) || !is_pile(&stop, landing->samples))
            continue;
        unsigned stops = stops_that_explain(&stop);
        votes.samples[stops] += landing->samples;
        votes.piles[stops]++;
    }
    return votes;
}

// The sum over the sets that have `with` and lack `without`.
static uint64_t sum_votes(const uint64_t *by_set, unsigned with, unsigned without)
{
    uint64_t sum = 0;
    for (unsigned set = 1; set <= STOPS_ANYWHERE; set++)
        if ((set & with) && !(set & without))
            sum += by_set[set];
    return sum;
}

// Whether the piles that only one of the two explains speak clearly for `winner`.
static bool beats(const struct votes *votes, unsigned winner, unsigned loser, unsigned fewest_piles)
{
    enum { FEWEST_SAMPLES = 20, MARGIN = 3 };
    uint64_t won = sum_votes(votes->samples, winner, loser), lost = sum_votes(votes->samples, loser, winner);
    // A small pile does not settle how the large ones are read.
    uint64_t shared = sum_votes(votes->samples, winner, 0) - won;
    enum { MOST_SHARED_PER_WON = 50 };
    return won >= FEWEST_SAMPLES && won >= MARGIN * lost && won * MOST_SHARED_PER_WON >= shared &&
           sum_votes(votes->piles, winner, loser) >= fewest_piles;
}

static unsigned unbeaten_stops(const struct votes *votes, unsigned fewest_piles)
{
    unsigned stops = STOPS_ANYWHERE;
    for (unsigned winner = STOPS_ON; winner <= STOPS_AT_USE; winner *= 2)
        for (unsigned loser = STOPS_ON; loser <= STOPS_AT_USE; loser *= 2)
            if (beats(votes, winner, loser, fewest_piles))
                stops &= ~loser;
    return stops ? stops : STOPS_ANYWHERE;
}

static void decide(const struct recording *recording, const struct event *event, const struct votes *votes,
                   struct event_skid *skid)
{
    enum { PILES_AGAINST_MEASUREMENT = 3 };
    const struct instruction_set *instructions = recording->arch->instructions;
    bool is_measured = event_is_timer(event) && instructions && instructions->timing->timers_stop_after;
    skid->stops = unbeaten_stops(votes, 1);
    skid->basis = skid->stops == STOPS_ANYWHERE ? NULL : "where the samples pile up";
    if (is_measured && skid->stops != STOPS_AFTER && (unbeaten_stops(votes, PILES_AGAINST_MEASUREMENT) & STOPS_AFTER)) {
        skid->stops = STOPS_AFTER;
        skid->basis = "how timers behave on this architecture";
    }
}

static bool build_event_skids(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *all = recording_rows(recording, &landings, task);
    if (!all)
        return false;
    const struct landing *items = (const struct landing *)all->items;
    size_t end = 0;
    vector_each (event, &recording->file->events) {
        struct event_skid skid = {0};
        struct votes votes = {0};
        size_t first = end;
        for (; end < all->count && items[end].event == *event; end++)
            skid.samples += items[end].samples;
        if (skid.samples)
            votes = count_votes(recording, &items[first], &items[end], task);
        decide(recording, *event, &votes, &skid);
        rows_add(rows, skid);
    }
    return true;
}

const struct event_skid *event_skid(struct recording *recording, const struct event *event, struct task *task)
{
    static const struct row_source event_skids = {sizeof(struct event_skid), build_event_skids};
    const struct rows *rows = recording_rows(recording, &event_skids, task);
    return rows ? (const struct event_skid *)rows->items + event->index : NULL;
}

const char *stops_name(unsigned stops)
{
    static const char *const names[] = {
        [STOPS_ON] = "on",
        [STOPS_AFTER] = "after",
        [STOPS_AT_USE] = "first use",
        [STOPS_ON | STOPS_AFTER] = "on or after",
        [STOPS_ON | STOPS_AT_USE] = "on or first use",
        [STOPS_AFTER | STOPS_AT_USE] = "after or first use",
        [STOPS_ANYWHERE] = "unknown",
    };
    return names[stops];
}
