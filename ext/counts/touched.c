#include "counts/touched.h"

#include "counts/branch_counts.h"
#include "counts/sample_counts.h"
#include "counts/stack_counts.h"

static const struct tally_kind by_place = {TALLY_LAYOUT(struct touch, samples, branches)};

static bool build_touched_places(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *samples = recording_rows(recording, &place_counts, task);
    const struct rows *branches = samples ? recording_rows(recording, &branch_counts, task) : NULL;
    const struct rows *frames = branches ? recording_rows(recording, &stack_places, task) : NULL;
    LOCAL_TALLY(touches);
    if (!frames)
        return false;
    rows_each (const struct sample_count, count, samples)
        tally_add(&touches.entries, &by_place, &(struct touch){count->place, count->sums.samples, 0});
    rows_each (const struct branch_count, count, branches) {
        if (count->from)
            tally_add(&touches.entries, &by_place, &(struct touch){count->from, 0, count->branches});
        if (count->to)
            tally_add(&touches.entries, &by_place, &(struct touch){count->to, 0, 0});
    }
    rows_each (struct place *const, place, frames)
        tally_add(&touches.entries, &by_place, &(struct touch){*place, 0, 0});
    return tally_move_to_rows(&touches, rows);
}

struct range_entry {
    struct range_key {
        int64_t binary_id;
        uint64_t start;
    } key;
    struct code_range range;
    VECTOR(uint64_t) sampled;
};
ASSERT_KEY(struct range_key, binary_id, start);
typedef MAP(struct range_entry) range_map;

// A symbol's own bytes end where another begins inside it.
static uint64_t own_end(const struct symbol_table *table, const struct symbol *symbol)
{
    bool holds_next = symbol != vector_last(&table->symbols) && symbol[1].address - symbol->address < symbol->size;
    return holds_next ? symbol[1].address : symbol->address + symbol->size;
}

// NULL if there is no code there.
static struct range_entry *add_range(range_map *ranges, struct dso *dso, uint64_t start, uint64_t end)
{
    size_t stored = binary_bytes(dso_binary(dso), start).size;
    struct range_key key = {dso->binary_id, start};
    struct range_entry *entry = stored && start < end ? map_put(ranges, &key) : NULL;
    if (entry && !entry->range.dso)
        entry->range = (struct code_range){start, end - start < stored ? end : start + stored, dso, NULL};
    return entry;
}

static void add_touch(range_map *ranges, const struct touch *touch)
{
    const struct place *place = touch->key;
    if (place->address == UNKNOWN || !dso_binary(place->dso))
        return;
    uint64_t address = place->address, named = address - (place->kind == PLACE_OF_RETURN);
    const struct symbol_table *table = dso_symbols(place->dso);
    const struct symbol *symbol = symbol_table_at(table, named);
    struct range_entry *function = NULL;
    if (!dso_binary(place->dso)->arch->instructions)
        add_range(ranges, place->dso, named, named + 1);
    else if (symbol && symbol->is_code && named < own_end(table, symbol))
        function = add_range(ranges, place->dso, symbol->address, own_end(table, symbol));
    else if (!symbol || !symbol->is_code || symbol == symbol_table_at(table, address))
        add_range(ranges, place->dso, address, address + 1);
    if (function && touch->samples)
        (void)vector_push(&function->sampled, address);
}

static bool add_touched(struct recording *recording, range_map *ranges, struct task *task)
{
    struct dso *dso = recording->dsos.elf_file;
    if (dso && dso_open(dso, task) && dso_binary(dso))
        vector_each (symbol, &dso_symbols(dso)->symbols)
            if (symbol->is_code && dso_binary(dso)->arch->instructions)
                add_range(ranges, dso, symbol->address, own_end(dso_symbols(dso), symbol));
    const struct rows *touches = recording_rows(recording, &touched_places, task);
    if (!touches)
        return false;
    rows_each (const struct touch, touch, touches)
        if (place_with_address(touch->key, task))
            add_touch(ranges, touch);
    return task_ok(task);
}

static int compare_ranges(const void *a, const void *b)
{
    const struct code_range *first = a, *second = b;
    int order = COMPARE(first->dso->binary_id, second->dso->binary_id);
    return order ? order : COMPARE(first->start, second->start);
}

static bool build_touched_ranges(struct recording *recording, struct rows *rows, struct task *task)
{
    range_map ranges CLEANUP(map_free) = {0};
    bool is_whole = add_touched(recording, &ranges, task);
    vector_each (entry, &ranges) {
        size_t size = entry->sampled.count * sizeof(uint64_t);
        if (size && numbers_sort(&entry->sampled))
            entry->range.sampled.items = arena_copy(&recording->pool.arena, entry->sampled.items, size);
        entry->range.sampled.count = entry->range.sampled.items ? entry->sampled.count : 0;
        vector_free(&entry->sampled);
        rows_add(rows, entry->range);
    }
    if (rows->count)
        qsort(rows->items, rows->count, rows->row_size, compare_ranges);
    return is_whole;
}

bool code_range_starts_instruction(struct code_range *range, uint64_t address)
{
    struct binary *binary = dso_binary(range->dso);
    uint64_t size = range->end - range->start, offset = address - range->start;
    if (!offset || offset >= size)
        return !offset;
    if (!range->instruction_starts) {
        uint8_t *starts = arena_allocate(&range->dso->set->pool.arena, size / 8 + 1);
        struct instruction instruction;
        for (uint64_t at = 0; starts && at < size && binary_decode(binary, range->start + at, &instruction);
             at += instruction.size)
            starts[at / 8] |= 1 << at % 8;
        range->instruction_starts = starts;
    }
    return range->instruction_starts && bits(range->instruction_starts[offset / 8], offset % 8, 1);
}

uint64_t code_range_next_sampled(const struct code_range *range, uint64_t address)
{
    size_t earlier = address ? numbers_count_up_to(&range->sampled, address - 1) : 0;
    return earlier < range->sampled.count ? range->sampled.items[earlier] : range->end;
}

const struct row_source touched_places = {sizeof(struct touch), build_touched_places};
const struct row_source touched_ranges = {sizeof(struct code_range), build_touched_ranges};
