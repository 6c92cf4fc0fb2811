#include "trace/pt_settings.h"

#include "trace/trace.h"

// The words of the description. Each release of perf has added some, so the later ones may be missing.
enum {
    PMU_TYPE,
    TIME_SHIFT,
    TIME_MULTIPLIER,
    TIME_ZERO,
    HAS_TIME_ZERO,
    TSC_MASK, // a mask is of the event's configuration
    NO_RETURN_COMPRESSION_MASK,
    KIND_OF_SWITCH_RECORDS,
    IS_OF_SNAPSHOTS,
    IS_PER_CPU,
    MTC_MASK,
    MTC_PERIOD_MASK,
    TICKS_NUMERATOR,
    TICKS_DENOMINATOR,
    CYC_MASK,
    NOMINAL_RATIO,
    FILTER_LENGTH,
    WORD_COUNT,
};

// Bits of the configuration that the description does not name. BRANCH_BIT counts only with PASS_THROUGH_BIT.
enum { PASS_THROUGH_BIT = 0, BRANCH_BIT = 13, NO_TNT_BIT = 55 };

// perf has resolved the symbols: `filter 0x1140/0x2a@/bin/demo` or `stop 0xffffffff81000000/0x40`.
static bool read_filter(const char *text, struct pt_filter *filter)
{
    text += strspn(text, " ");
    char *end;
    filter->stops = starts_with(text, "stop") || starts_with(text, "tracestop");
    filter->start = strtoull(text + strcspn(text, " "), &end, 0);
    filter->size = *end == '/' ? strtoull(end + 1, &end, 0) : 0;
    const char *path = strchr(end, '@');
    filter->path_hash = path ? hash_text(path + 1, 0) : 0;
    return filter->size;
}

static bool read_filters(struct pt_settings *settings, struct bytes bytes)
{
    LOCAL_TEXT(copy);
    if (!bytes.size)
        return true;
    text_append(&copy, (const char *)bytes.data, bytes.size);
    for (char *rest = copy.items; rest && settings->filter_count < LENGTH(settings->filters);)
        settings->filter_count += read_filter(strsep(&rest, ","), &settings->filters[settings->filter_count]);
    return !memory_failed();
}

static uint64_t configuration_of(const struct perf_file *file, uint64_t pmu_type)
{
    vector_each (event, &file->events)
        if ((uint64_t)(*event)->type == pmu_type)
            return (*event)->config;
    return 0;
}

bool pt_read_description(struct trace *trace, struct cursor *cursor)
{
    uint64_t words[WORD_COUNT];
    if (cursor_left(cursor) <= IS_PER_CPU * sizeof *words)
        return true;
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = cursor_u64(cursor);
    uint64_t configuration = configuration_of(trace->file, words[PMU_TYPE]), period_mask = words[MTC_PERIOD_MASK];
    trace->units.pmu_type = (int64_t)words[PMU_TYPE];
    trace->tick_rate =
        (struct tick_rate){.is_known = words[HAS_TIME_ZERO] && words[TIME_MULTIPLIER] && words[TIME_SHIFT] < 64,
                           .shift = words[TIME_SHIFT],
                           .multiplier = words[TIME_MULTIPLIER],
                           .zero = words[TIME_ZERO]};
    trace->units.pt = (struct pt_settings){
        .has_branches = !bits(configuration, PASS_THROUGH_BIT, 1) || bits(configuration, BRANCH_BIT, 1),
        .has_choices = !bits(configuration, NO_TNT_BIT, 1),
        .compresses_returns = !(configuration & words[NO_RETURN_COMPRESSION_MASK]),
        .is_of_snapshots = words[IS_OF_SNAPSHOTS],
        .mtc_shift = period_mask ? bits(configuration & period_mask, __builtin_ctzll(period_mask), 4) : 0,
        .ticks_numerator = (uint32_t)words[TICKS_NUMERATOR],
        .ticks_denominator = (uint32_t)words[TICKS_DENOMINATOR],
        .nominal_ratio = (uint8_t)words[NOMINAL_RATIO]};
    struct trace_unit unit = {
        .cpu = UNKNOWN, .protocol = PROTOCOL_PT, .has_usable_timestamps = configuration & words[TSC_MASK]};
    return read_filters(&trace->units.pt, cursor_take(cursor, words[FILTER_LENGTH], 1)) &&
           vector_push(&trace->units, unit);
}

bool pt_filters_exclude(const struct pt_settings *settings, const char *path, uint64_t offset)
{
    bool has_ranges = false, is_in_range = false;
    for (unsigned i = 0; i < settings->filter_count; i++) {
        const struct pt_filter *filter = &settings->filters[i];
        bool is_inside = offset - filter->start < filter->size && filter->path_hash == hash_text(path, 0);
        if (filter->stops && is_inside)
            return true;
        has_ranges |= !filter->stops;
        is_in_range |= is_inside;
    }
    return has_ranges && !is_in_range;
}
