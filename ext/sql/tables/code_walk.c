#include "sql/tables/code_walk.h"

bool code_walk_open(struct scan *scan)
{
    struct code_walk *walk = (struct code_walk *)scan;
    scan_range(scan, "address", &walk->low, &walk->high);
    walk->binary_id = scan_wanted_integer(scan, "binary_id");
    walk->function = scan_wanted_integer(scan, "symbol_address");
    return (scan->rows = recording_rows(scan->recording, &touched_ranges, scan->task));
}

// The first range that does not end at or before an address of a binary.
static size_t first_reaching(const struct rows *ranges, int64_t binary_id, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct code_range *range = (const struct code_range *)ranges->items + middle;
        if (range->dso->binary_id < binary_id || (range->dso->binary_id == binary_id && range->end <= address))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// False if the range has no row at that address.
static bool enter_at(struct code_walk *walk, struct code_range *range, uint64_t address)
{
    uint64_t start = address;
    if (code_range_next_sampled(range, address) == address)
        while (start < range->end && !code_range_starts_instruction(range, start))
            start++;
    else if (!code_range_starts_instruction(range, address))
        return false;
    walk->range = range;
    walk->next_address = address;
    walk->next_start = start;
    return true;
}

// In each binary, only one range can hold the wanted address.
static bool next_range_at_address(struct code_walk *walk)
{
    struct scan *scan = &walk->scan;
    struct code_range *ranges = (struct code_range *)scan->rows->items;
    if (walk->binary_id != UNKNOWN && !scan->next_row)
        scan->next_row = first_reaching(scan->rows, walk->binary_id, 0);
    while (scan->next_row < scan->rows->count) {
        int64_t binary_id = ranges[scan->next_row].dso->binary_id;
        if (walk->binary_id != UNKNOWN && binary_id != walk->binary_id)
            return false;
        bool is_wanted = scan_allows(scan, "binary_id", integer_cell(binary_id));
        size_t found = is_wanted ? first_reaching(scan->rows, binary_id, walk->low) : 0;
        scan->next_row = first_reaching(scan->rows, binary_id + 1, 0);
        if (is_wanted && found < scan->next_row && enter_at(walk, &ranges[found], walk->low))
            return true;
    }
    return false;
}

static bool lies_in_symbol(const struct code_range *range, uint64_t symbol_address)
{
    const struct symbol *symbol = symbol_table_at(dso_symbols(range->dso), symbol_address);
    return symbol && range->start - symbol->address < symbol->size;
}

// Steps to the next range, and passes over those that cannot be in the wanted function.
static bool next_candidate(struct code_walk *walk)
{
    struct scan *scan = &walk->scan;
    if (walk->function != UNKNOWN && walk->binary_id != UNKNOWN && !scan->next_row)
        scan->next_row = first_reaching(scan->rows, walk->binary_id, walk->function);
    while (scan_next_listed(scan)) {
        const struct code_range *range = scan->row;
        int64_t binary_id = range->dso->binary_id;
        if (walk->function == UNKNOWN || lies_in_symbol(range, walk->function))
            return true;
        if (walk->binary_id != UNKNOWN)
            return false;
        bool is_before = range->end <= (uint64_t)walk->function;
        scan->next_row = is_before ? first_reaching(scan->rows, binary_id, walk->function)
                                   : first_reaching(scan->rows, binary_id + 1, 0);
    }
    return false;
}

static bool next_range(struct code_walk *walk)
{
    struct scan *scan = &walk->scan;
    walk->range = NULL;
    if (walk->low >= walk->high)
        return next_range_at_address(walk);
    while (next_candidate(walk) &&
           task_continues(scan->task, "reading instructions", (double)scan->next_row / (double)scan->rows->count)) {
        struct code_range *range = scan->row;
        struct place start = place_make((struct location){range->dso, range->start}, PLACE_OF_ADDRESS);
        if ((int64_t)(range->end - 1) >= walk->low && (int64_t)range->start <= walk->high &&
            place_with_symbol(&start, scan->task) && scan_allows(scan, "binary_id", integer_cell(start.binary_id)) &&
            scan_allows(scan, "dso", text_cell(start.dso_name)) &&
            scan_allows(scan, "symbol", text_cell(start.symbol)) &&
            scan_allows(scan, "symbol_address", integer_cell(start.symbol_address))) {
            walk->range = range;
            walk->next_address = walk->next_start = range->start;
            return true;
        }
    }
    return false;
}

static void decode(struct code_walk *walk, uint64_t address)
{
    struct binary *binary = dso_binary(walk->range->dso);
    walk->is_inside = address != walk->next_start;
    walk->is_decoded = binary_decode(binary, address, &walk->instruction);
    if (!walk->is_inside) {
        bool has_next = walk->is_decoded && (uint64_t)walk->instruction.size < walk->range->end - address;
        walk->next_start = has_next ? address + walk->instruction.size : walk->range->end;
    }
    // A program may jump past a prefix, but a sample inside a kernel's instruction shows that it was patched.
    walk->is_uncertain = binary_uncertain_site(binary, address) || (walk->is_inside && binary->has_booted);
    if (!walk->is_uncertain)
        return;
    walk->place.typing = &patched_code;
    walk->instruction = (struct instruction){address,
                                             (int64_t)(walk->next_start - address),
                                             UNKNOWN,
                                             .access_size = UNKNOWN,
                                             .displacement = UNKNOWN,
                                             .branch_target = UNKNOWN};
}

bool code_walk_next(struct scan *scan)
{
    struct code_walk *walk = (struct code_walk *)scan;
    bool has_more = walk->range && walk->next_address < walk->range->end && (int64_t)walk->next_address <= walk->high;
    if (!has_more && !next_range(walk))
        return false;
    uint64_t address = walk->next_address;
    walk->place = place_make((struct location){walk->range->dso, address}, PLACE_OF_ADDRESS);
    decode(walk, address);
    uint64_t sampled = code_range_next_sampled(walk->range, address + 1);
    walk->next_address = sampled < walk->next_start ? sampled : walk->next_start;
    scan->position = hash_mix(0, walk->range->dso->binary_id) + address;
    return true;
}
