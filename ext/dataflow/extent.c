#include "dataflow/extent.h"

#include <dwarf.h>

bool extent_from_dwarf(Dwarf_Die *function, struct extent *extent)
{
    struct address_range range;
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &range.low, &range.high)) > 0;)
        if (!vector_push(&extent->ranges, range))
            return false;
    if (!extent->ranges.count)
        return false;
    if (dwarf_entrypc(function, &extent->entry))
        extent->entry = extent->ranges.items[0].low;
    return true;
}

static bool add_range(struct extent *extent, uint64_t start, uint64_t size)
{
    return vector_push(&extent->ranges, (struct address_range){start, start + size});
}

// A label within a function of hand-written assembly does not start a function of its own.
static const struct symbol *function_symbol_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_at(table, address);
    while (symbol && !symbol->has_type && symbol->enclosing)
        symbol = &table->symbols.items[symbol->enclosing - 1];
    // A symbol of unknown size in a stripped file covers one byte.
    bool has_size = symbol && (!symbol->has_guessed_size || symbol->size > 1);
    return has_size && symbol->is_code ? symbol : NULL;
}

// gcc moves the unlikely blocks of `name` to `name.cold`. Gives the symbol of the other part, or NULL.
static const struct symbol *other_part(struct symbol_table *table, const struct symbol *symbol, const char *cold_suffix)
{
    LOCAL_TEXT(name);
    if (cold_suffix)
        text_append(&name, symbol->linkage_name, cold_suffix - symbol->linkage_name);
    else
        text_format(&name, "%s.cold", symbol->linkage_name);
    const struct symbol *other = symbol_table_named(table, text_string(&name));
    return other && other->is_code ? other : NULL;
}

// Static functions of different files can share a name, so a name alone does not tie two parts together.
static bool branches_into(struct binary *binary, const struct symbol *from, const struct symbol *to)
{
    struct instruction instruction;
    for (uint64_t at = 0; at < from->size && binary_decode(binary, from->address + at, &instruction);
         at += instruction.size) {
        bool is_jump = instruction.branch_kind == BRANCH_JMP || instruction.branch_kind == BRANCH_JCC;
        if (is_jump && (uint64_t)instruction.branch_target - to->address < to->size)
            return true;
    }
    return false;
}

static bool extent_from_symbols(struct binary *binary, uint64_t address, struct extent *extent)
{
    struct symbol_table *table = binary_symbols(binary);
    const struct symbol *symbol = function_symbol_at(table, address);
    if (!symbol)
        return false;
    const char *cold_suffix = strstr(symbol->linkage_name, ".cold");
    const struct symbol *other = other_part(table, symbol, cold_suffix);
    extent->entry = symbol->address;
    if (other && (branches_into(binary, symbol, other) || branches_into(binary, other, symbol))) {
        if (cold_suffix)
            extent->entry = other->address;
        if (!add_range(extent, other->address, other->size))
            return false;
    }
    return add_range(extent, symbol->address, symbol->size);
}

// The 32-bit signed distance that is stored at `place`, added to `base`.
static uint64_t read_relative(const struct binary *binary, uint64_t place, uint64_t base)
{
    struct cursor cursor = cursor_over(binary_bytes(binary, place), binary->big_endian);
    return base + sign_extend(cursor_unsigned(&cursor, 4), 32);
}

// libdw does not tell the range of an entry of .eh_frame. Linkers write an index of them in .eh_frame_hdr: four bytes
// of version and encodings, a pointer, a count, and then sorted pairs of a function's start and its entry.
static bool extent_from_unwind_table(struct binary *binary, uint64_t address, struct extent *extent)
{
    enum { COUNT_AT = 8, PAIRS_AT = 12, PAIR_SIZE = 8, ENTRY_START_AT = 8, ENTRY_SIZE_AT = 12 };
    static const uint8_t usual_form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Shdr header;
    if (!image_section_named(binary->image, ".eh_frame_hdr", &header))
        return false;
    uint64_t index = header.sh_addr, pairs = index + PAIRS_AT;
    struct bytes bytes = binary_bytes(binary, index);
    if (bytes.size < PAIRS_AT || memcmp(bytes.data, usual_form, sizeof usual_form))
        return false;

    uint64_t low = 0, high = load_unsigned(bytes.data + COUNT_AT, 4, binary->big_endian);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (read_relative(binary, pairs + middle * PAIR_SIZE, index) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    uint64_t pair = pairs + (low - 1) * PAIR_SIZE;
    uint64_t start = read_relative(binary, pair, index), entry = read_relative(binary, pair + 4, index);
    // An entry that gives the same start when it is read this way has the usual encoding.
    if (read_relative(binary, entry + ENTRY_START_AT, entry + ENTRY_START_AT) != start)
        return false;
    uint64_t size = read_relative(binary, entry + ENTRY_SIZE_AT, 0);
    extent->entry = start;
    return address - start < size && add_range(extent, start, size);
}

bool extent_without_debug_info(struct binary *binary, uint64_t address, struct extent *extent)
{
    return extent_from_symbols(binary, address, extent) || extent_from_unwind_table(binary, address, extent);
}
