#include "binary/symbols.h"

#include "binary/java_names.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum { LONGEST_NAME = 1 << 16 };

// perf's order of preference, so that users meet the names they know.
static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
    if (a->has_guessed_size != b->has_guessed_size)
        return b->has_guessed_size;
    if (a->has_type != b->has_type)
        return a->has_type;
    if (a->binding != b->binding)
        return a->binding > b->binding;
    if (a->is_repeat != b->is_repeat)
        return b->is_repeat;
    size_t a_underscores = strspn(a->linkage_name, "_"), b_underscores = strspn(b->linkage_name, "_");
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    return strlen(a->linkage_name) > strlen(b->linkage_name);
}

static bool choose_among_aliases(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0, count = table->symbols.count;
    for (size_t i = 0; i < count; i++) {
        if (!kept || symbols[kept - 1].address != symbols[i].address) {
            symbols[kept++] = symbols[i];
            continue;
        }
        bool replaces = table->prefers_last_alias || is_better_alias(&symbols[i], &symbols[kept - 1]);
        if (!vector_push(&table->aliases, symbols[replaces ? kept - 1 : i]))
            return false;
        if (replaces)
            symbols[kept - 1] = symbols[i];
    }
    table->symbols.count = kept;
    return true;
}

static bool covers(const struct symbol *symbol, uint64_t address)
{
    return address - symbol->address < symbol->size;
}

// The last of the first `count` symbols that covers an address, counted from 1.
static size_t innermost(const struct symbol_table *table, size_t count, uint64_t address)
{
    while (count && !covers(&table->symbols.items[count - 1], address))
        count = table->symbols.items[count - 1].enclosing;
    return count;
}

bool symbol_table_finish(struct symbol_table *table)
{
    if (!vector_sort_by(&table->symbols, address) || !choose_among_aliases(table)) {
        table->symbols.count = 0;
        return false;
    }
    for (size_t i = 0; i < table->symbols.count; i++) {
        struct symbol *symbol = &table->symbols.items[i];
        symbol->enclosing = innermost(table, i, symbol->address);
        if (!symbol->has_guessed_size)
            continue;
        if (i + 1 < table->symbols.count && covers(symbol, symbol[1].address))
            symbol->size = symbol[1].address - symbol->address;
        const struct symbol *outer = symbol->enclosing ? &table->symbols.items[symbol->enclosing - 1] : NULL;
        if (outer && covers(symbol, outer->address + outer->size))
            symbol->size = outer->address + outer->size - symbol->address;
    }
    return true;
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->symbols);
    vector_free(&table->aliases);
    map_free(&table->by_name);
    pool_free(&table->pool);
}

struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
    size_t position = innermost(table, vector_count_up_to(&table->symbols, address, address), address);
    return position ? &table->symbols.items[position - 1] : NULL;
}

static void index_name(struct symbol_table *table, struct symbol *symbol)
{
    uint64_t key = hash_text(symbol->linkage_name, 0);
    struct pointer_entry *entry = map_put(&table->by_name, &key);
    if (entry && (!entry->value || ((struct symbol *)entry->value)->binding < symbol->binding))
        entry->value = symbol;
}

struct symbol *symbol_table_named(struct symbol_table *table, const char *linkage_name)
{
    pthread_mutex_lock(&table->lock);
    if (!table->by_name.count) {
        vector_each (symbol, &table->symbols)
            index_name(table, symbol);
        vector_each (symbol, &table->aliases)
            index_name(table, symbol);
    }
    pthread_mutex_unlock(&table->lock);
    return pointer_map_get(&table->by_name, hash_text(linkage_name, 0));
}

struct symbol *symbol_table_scan_for(const struct symbol_table *table, const char *linkage_name)
{
    vector_each (symbol, &table->aliases)
        if (!strcmp(symbol->linkage_name, linkage_name))
            return symbol;
    vector_each (symbol, &table->symbols)
        if (!strcmp(symbol->linkage_name, linkage_name))
            return symbol;
    return NULL;
}

struct demangling {
    struct text *name;
    size_t limit;
    jmp_buf too_long;
};

// Back-references let a short name expand without end, and the demanglers have no other way to stop.
static void append_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (demangling->name->count + size > demangling->limit || memory_failed())
        longjmp(demangling->too_long, 1);
    text_append(demangling->name, piece, size);
}

static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *mangled,
                          struct text *name)
{
    struct demangling demangling = {.name = name, .limit = name->count + LONGEST_NAME};
    if (!setjmp(demangling.too_long) && demangler(mangled, DMGL_NO_OPTS, append_piece, &demangling))
        return true;
    text_truncate(name, demangling.limit - LONGEST_NAME);
    return false;
}

void demangle(const char *linkage_name, struct text *name)
{
    if (*linkage_name == 'L' && java_demangle(linkage_name, name))
        return;
    LOCAL_TEXT(mangled);
    if (starts_with(linkage_name, "_Z") || starts_with(linkage_name, "_R"))
        text_append(&mangled, linkage_name, strcspn(linkage_name, "@"));
    bool is_demangled = mangled.count && (try_demangler(rust_demangle_callback, mangled.items, name) ||
                                          try_demangler(cplus_demangle_v3_callback, mangled.items, name));
    text_add(name, linkage_name + (is_demangled ? mangled.count : 0));
}

const char *symbol_name(struct symbol_table *table, struct symbol *symbol)
{
    const char *kept = __atomic_load_n(&symbol->name, __ATOMIC_ACQUIRE);
    if (kept)
        return kept;
    LOCAL_TEXT(name);
    demangle(symbol->linkage_name, &name);
    pthread_mutex_lock(&table->lock);
    kept = pool_printable(&table->pool, text_string(&name));
    pthread_mutex_unlock(&table->lock);
    __atomic_store_n(&symbol->name, kept, __ATOMIC_RELEASE);
    return kept;
}
