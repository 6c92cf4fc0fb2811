// The one aggregator: counts the parts of a recording on several threads, and adds the parts up in order.
#pragma once

#include "base/parallel.h"
#include "streams/sample_stream.h"

// An entry is a key, then `measures` 64-bit sums, then anything else, which is kept from the entry's first sample.
struct tally_kind {
    size_t key_size, measures, entry_size;
    // Counts all of a stream, whose resolver is open and which leaves out the instructions of a trace. It must
    // not open binaries or make places, unless `is_serial`.
    void (*count)(struct sample_stream *stream, struct map *entries, struct arena *arena);
    bool is_serial, is_of_trace_only;
    const void *context;                         // for `count`, which finds it in the stream
    void (*merge)(void *sum, const void *entry); // if given, combines the rest of two entries with one key
    bool ignores_filters;
    bool counts_steps; // as well as samples, so it is also given a trace of steps
};

// The first three members of a tally_kind, for entries of `type` whose sums run from `first_sum` to `last_sum`.
#define TALLY_LAYOUT(type, first_sum, last_sum)                                                                        \
    ASSERTED(MEMBER_SIZE(type, key), offsetof(type, key) == 0 && offsetof(type, first_sum) == MEMBER_SIZE(type, key),  \
             "an entry begins with its key, and its sums follow"),                                                     \
        ASSERTED(TALLY_SUMS_SIZE(type, last_sum) / 8,                                                                  \
                 MEMBER_SIZE(type, first_sum) % 8 == 0 && MEMBER_SIZE(type, last_sum) % 8 == 0, "sums are 64-bit"),    \
        sizeof(type)
#define TALLY_SUMS_SIZE(type, last_sum)                                                                                \
    (offsetof(type, last_sum) + MEMBER_SIZE(type, last_sum) - MEMBER_SIZE(type, key))

// The entries are in the order in which the file first has them, however many threads counted.
struct tally {
    struct map entries;
    struct arena arenas[MOST_THREADS];
};

#define LOCAL_TALLY(name) struct tally name CLEANUP(tally_free) = {0}
#define tally_put(type, entries, wanted)                                                                               \
    ((type *)map_find_or_add(entries, wanted, sizeof(((type *)0)->key), sizeof(type)))

bool tally_count(struct tally *tally, const struct tally_kind *kind, struct recording *recording, struct task *task);
// Adds one entry to those of a map. This is also how keys that look alike in SQL come to share a row.
void *tally_add(struct map *entries, const struct tally_kind *kind, const void *entry);
// Orders entries whose key begins with a struct location by that; none can be looked up afterwards. A pass in this
// order walks through the symbols, the places and the analyses from one end to the other, and seldom waits for memory.
bool tally_sort_by_code(struct tally *tally, size_t entry_size);
bool tally_move_to_rows(struct tally *tally, struct rows *rows);
void tally_free(struct tally *tally);

enum { TALLY_BATCH = 32 };

// As tally_add, for up to TALLY_BATCH entries. Their cache misses overlap, which halves the time.
ALWAYS_INLINE bool tally_add_batch(struct map *entries, const struct tally_kind *kind, const void *batch, size_t count)
{
    uint32_t hashes[TALLY_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = map_hash((const char *)batch + i * kind->entry_size, kind->key_size);
        if (entries->count)
            __builtin_prefetch(&entries->slots[hashes[i] & entries->mask]);
    }
    for (size_t i = 0; i < count && entries->count; i++) {
        size_t position = entries->slots[hashes[i] & entries->mask].position;
        const char *likely = entries->items + (position - (position > 0)) * kind->entry_size;
        __builtin_prefetch(likely);
        __builtin_prefetch(likely + kind->entry_size - 1);
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t *entry = (const uint64_t *)((const char *)batch + i * kind->entry_size);
        uint64_t *sum =
            kind->merge ? NULL : map_find_hashed(entries, entry, kind->key_size, kind->entry_size, hashes[i]);
        if (!sum) {
            if (!tally_add(entries, kind, entry))
                return false;
            continue;
        }
#pragma GCC unroll 8
        for (size_t word = kind->key_size / 8; word < kind->key_size / 8 + kind->measures; word++)
            sum[word] += entry[word];
    }
    return true;
}

// Remembers the entries that recent pairs of run-time addresses led to, which spares resolving them again.
struct shortcut {
    uint64_t first, second, context;
    size_t position; // counted from 1
};

enum { SHORTCUT_BITS = 13 };

static inline struct shortcut *shortcuts_create(void)
{
    return memory_zeroed(1 << SHORTCUT_BITS, sizeof(struct shortcut));
}

// `context` stands for all else that the entry depends on. The caller sets `position` if it is 0.
ALWAYS_INLINE struct shortcut *shortcut_for(struct shortcut *shortcuts, uint64_t first, uint64_t second,
                                            uint64_t context)
{
    struct shortcut *slot =
        &shortcuts[((first + (second << 24) + context) * 0x9e3779b97f4a7c15ULL) >> (64 - SHORTCUT_BITS)];
    if (slot->first != first || slot->second != second || slot->context != context)
        *slot = (struct shortcut){first, second, context, 0};
    return slot;
}

// Equal for samples of one event and thread name whose addresses mean the same code.
static inline uint64_t sample_code_context(struct sample_stream *stream)
{
    uint64_t version = resolve_code_version(&stream->resolver, sample_space(stream), stream->sample.moment);
    return hash_mix(hash_mix(version, (uintptr_t)sample_comm(stream)), stream->sample.event->index);
}

// The sums that most counted tables have.
struct measures {
    uint64_t samples, exact_samples, period, weight, weighed_samples;
};

ALWAYS_INLINE void measures_count(struct measures *sums, const struct sample *sample, bool is_exact)
{
    sums->samples++;
    sums->exact_samples += is_exact;
    sums->period += sample->period;
    if (sample->weight != UNKNOWN) {
        sums->weight += sample->weight;
        sums->weighed_samples++;
    }
}

ALWAYS_INLINE void measures_add(struct measures *sums, const struct measures *more)
{
    sums->samples += more->samples;
    sums->exact_samples += more->exact_samples;
    sums->period += more->period;
    sums->weight += more->weight;
    sums->weighed_samples += more->weighed_samples;
}
