#include "symbols/reader_shares.h"

#include "binary/debug_info.h"

// Sizes of code, in bytes.
enum { SIZE_PER_UNNAMED_PLACE = 256, LEAST_SIZE_FOR_HELP = 32 << 10 };
enum { FEWEST_BATCHES = 16 };

static struct code_stretch stretch_from(struct cached_binary *cached, const place_works *places, size_t first)
{
    uint64_t address = places->items[first].address;
    struct code_stretch stretch = {.key = cached_binary_stretch_key(cached, address), .first = first, .end = first + 1};
    while (stretch.end < places->count &&
           cached_binary_stretch_key(cached, places->items[stretch.end].address) == stretch.key)
        stretch.end++;
    const struct symbol *symbol = symbol_table_at(binary_symbols(cached->binary), address);
    stretch.size = symbol ? symbol->size : (stretch.end - first) * SIZE_PER_UNNAMED_PLACE;
    return stretch;
}

static void list_stretches(struct reader_shares *shares, struct cached_binary *cached, const place_works *places,
                           bool binds)
{
    struct debug_info *info = binary_debug_info(cached->binary, 0);
    for (size_t first = 0; first < places->count;) {
        struct code_stretch stretch = stretch_from(cached, places, first);
        const struct unit *unit = debug_info_unit_at(info, places->items[first].address);
        // Without DWARF nothing is gained by keeping functions together.
        stretch.unit = unit ? (uintptr_t)unit->skeleton.addr : stretch.key;
        const struct reader_binding *binding = binds ? map_get(&cached->bindings, &stretch.key) : NULL;
        if (binding) {
            stretch.reader = binding->reader;
            stretch.is_bound = true;
        }
        if (!vector_push(&shares->stretches, stretch))
            return;
        first = stretch.end;
    }
    vector_sort_by(&shares->stretches, unit);
}

static uint64_t unbound_size(const struct code_stretch *stretch)
{
    return stretch->is_bound ? 0 : stretch->size;
}

// A batch is one unit, or a part of a large one.
static void list_batches(struct reader_shares *shares)
{
    const struct code_stretch *stretches = shares->stretches.items;
    uint64_t total = 0;
    vector_each (stretch, &shares->stretches)
        total += unbound_size(stretch);
    for (size_t first = 0, end = 0; first < shares->stretches.count; first = end) {
        uint64_t size = 0;
        while (end < shares->stretches.count && stretches[end].unit == stretches[first].unit &&
               size <= total / FEWEST_BATCHES)
            size += unbound_size(&stretches[end++]);
        if (!vector_push(&shares->batches, (struct stretch_batch){~size, .first = first, .end = end}))
            return;
    }
    // With the smallest last, the readers finish together.
    vector_sort_by(&shares->batches, size_complement);
    vector_each (batch, &shares->batches) {
        batch->size_left = total;
        total -= ~batch->size_complement;
    }
}

void reader_shares_divide(struct reader_shares *shares, struct cached_binary *cached, place_works *places, bool binds)
{
    if (!vector_sort_by(places, address))
        return;
    list_stretches(shares, cached, places, binds);
    list_batches(shares);
}

bool reader_shares_need_help(struct reader_shares *shares)
{
    size_t next = __atomic_load_n(&shares->next_batch, __ATOMIC_RELAXED);
    return next < shares->batches.count && shares->batches.items[next].size_left >= LEAST_SIZE_FOR_HELP;
}

const struct stretch_batch *reader_shares_take(struct reader_shares *shares)
{
    size_t next = __atomic_fetch_add(&shares->next_batch, 1, __ATOMIC_RELAXED);
    return next < shares->batches.count ? &shares->batches.items[next] : NULL;
}

void reader_shares_free(struct reader_shares *shares)
{
    vector_free(&shares->stretches);
    vector_free(&shares->batches);
}
