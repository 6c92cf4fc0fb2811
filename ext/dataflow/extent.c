#include "dataflow/extent.h"

#include "dwarf/frames.h"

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
    // This spares a binary whose own functions all have DWARF the index of its symbols' names.
    if (ends_with(symbol->linkage_name, "@plt"))
        return NULL;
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

static bool extent_from_unwind_table(struct binary *binary, uint64_t address, struct extent *extent)
{
    uint64_t size;
    return unwind_entry_at(binary, address, &extent->entry, &size) && add_range(extent, extent->entry, size);
}

bool extent_without_debug_info(struct binary *binary, uint64_t address, struct extent *extent)
{
    return extent_from_symbols(binary, address, extent) || extent_from_unwind_table(binary, address, extent);
}

uint64_t extent_origin(struct binary *binary, uint64_t address)
{
    enum { FROM_SYMBOL = 1, FROM_UNWIND_TABLE };
    const struct symbol *symbol = function_symbol_at(binary_symbols(binary), address);
    if (symbol)
        return hash_mix(hash_mix(0, symbol->address), FROM_SYMBOL);
    uint64_t start, size;
    return unwind_entry_at(binary, address, &start, &size) ? hash_mix(hash_mix(0, start), FROM_UNWIND_TABLE) : 0;
}
