#include "symbols/jit.h"

#include "symbols/jit_files.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static bool try_file(struct dso *dso, const char *path, struct text *tried)
{
    dso->list.contents.count = 0;
    watch_add(&dso->watch, path);
    bool is_read = file_read_all(path, LARGEST_JIT_FILE, &dso->list.contents);
    if (is_read)
        dso->file = pool_printable(&dso->set->pool, path);
    else
        text_format(tried, "%s%s: %s", tried->count ? "; " : "", path, file_error_text(errno));
    return is_read;
}

static bool read_file(struct dso *dso, const path_list *paths)
{
    LOCAL_TEXT(tried);
    vector_each (path, paths)
        if (try_file(dso, *path, &tried))
            return true;
    const char *fitting = dso->kind == DSO_JIT_MAP && !dso->parent_map ? jit_find_map_by_addresses(dso) : NULL;
    if (fitting && try_file(dso, fitting, &tried))
        return true;
    if (dso->set->file->hostname && !dso_set_is_from_this_host(dso->set))
        text_format(&tried, "%sit was recorded on another machine", tried.count ? "; " : "");
    dso_note_status(dso, "not found: %s", text_string(&tried));
    return false;
}

static bool overlaps_a_symbol(const struct symbol_table *table, const struct symbol *symbol)
{
    return symbol_table_at(table, symbol->address) ||
           vector_count_up_to(&table->symbols, address, symbol->address) !=
               vector_count_up_to(&table->symbols, address, symbol->address + symbol->size - 1);
}

// A forked process has its parent's code, wherever it has not compiled its own.
static void inherit_symbols(struct dso *dso, const struct symbol_list *parent)
{
    LOCAL_VECTOR(struct symbol, inherited);
    vector_each (symbol, &parent->table.symbols)
        if (!overlaps_a_symbol(&dso->list.table, symbol) &&
            !symbol_list_is_contested(parent, symbol->address, symbol->size))
            (void)vector_push(&inherited, *symbol);
    vector_each (symbol, &inherited)
        (void)vector_push(&dso->list.table.symbols, *symbol);
    symbol_table_finish(&dso->list.table);
}

void jit_map_load(struct dso *dso)
{
    if (dso->status)
        return;
    path_list paths AUTO_FREE = {0};
    jit_list_map_paths(dso->set, dso->jit_pid, &paths);
    if (!read_file(dso, &paths))
        return;
    const char *failure = perf_map_parse(&dso->list);
    if (dso->parent_map) {
        jit_map_load(dso->parent_map);
        inherit_symbols(dso, &dso->parent_map->list);
    }
    dso_note_list_status(dso, dso->list.table.symbols.count ? NULL : failure);
}

bool jit_map_exists(struct dso *parent_map, int64_t pid)
{
    path_list paths AUTO_FREE = {0};
    jit_list_map_paths(parent_map->set, pid, &paths);
    vector_each (path, &paths) {
        watch_add(&parent_map->watch, *path);
        if (!access(*path, F_OK))
            return true;
    }
    return false;
}

// Compilers log by CLOCK_MONOTONIC.
static bool shares_clock(const struct perf_file *file, const struct jitdump *dump)
{
    struct cursor clock_data = perf_file_cursor(file, file->features[FEATURE_CLOCK_DATA]);
    cursor_skip(&clock_data, 4);
    return file->is_timed && !dump->has_cpu_timestamps && cursor_u32(&clock_data) == CLOCK_MONOTONIC;
}

static void add_lines(struct dso *dso, const struct jitdump *dump, const struct jit_code *code, uint64_t offset)
{
    (void)vector_push(&dso->jit_lines, (struct jit_line){offset});
    for (size_t i = 0; i < code->line_count; i++) {
        struct jit_line line = dump->lines.items[code->first_line + i];
        if (line.offset >= code->size)
            break;
        line.offset += offset;
        (void)vector_push(&dso->jit_lines, line);
    }
}

// What was read from a table at one address.
struct jit_rules {
    uint64_t address;
    const struct frame_rules *rules;
    const struct jit_rules *next;
};

struct jit_table {
    uint64_t start, size; // of its code, in the dso
    struct bytes bytes;
    const struct jit_rules *known;
};

struct jit_tables {
    bool big_endian;
    size_t count;
    struct jit_table items[];
};

static void reserve_tables(struct dso *dso, const struct jitdump *dump)
{
    size_t count = 0;
    vector_each (code, &dump->codes)
        count += code->unwind_table.size > 0;
    dso->jit_tables = arena_allocate(&dso->set->pool.arena, sizeof *dso->jit_tables + count * sizeof(struct jit_table));
    if (dso->jit_tables)
        dso->jit_tables->big_endian = dump->big_endian;
}

static void add_table(struct jit_tables *tables, const struct jit_code *code, uint64_t offset)
{
    if (tables && code->unwind_table.size)
        tables->items[tables->count++] = (struct jit_table){offset, code->size, code->unwind_table};
}

const struct frame_rules *jit_frame_rules(struct dso *dso, uint64_t address)
{
    struct jit_tables *tables = dso->jit_tables;
    size_t count = tables ? vector_count_up_to(tables, start, address) : 0;
    struct jit_table *table = count ? &tables->items[count - 1] : NULL;
    if (!table || address - table->start >= table->size)
        return NULL;
    for (const struct jit_rules *known = table->known; known; known = known->next)
        if (known->address == address)
            return known->rules;
    struct arena *arena = &dso->set->pool.arena;
    struct loose_table loose = {table->bytes, table->start + (table->size + 7) / 8 * 8, dso->set->arch,
                                tables->big_endian};
    struct jit_rules read = {address, loose_table_rules(&loose, address, arena), table->known};
    table->known = arena_copy(arena, &read, sizeof read);
    return read.rules;
}

// Each piece of code gets a range of offsets of its own, since addresses are reused. Returns the end of the last.
static uint64_t add_code(struct dso *dso, const struct jitdump *dump, bool has_times, mapping_list *code_mappings)
{
    uint64_t *offsets AUTO_FREE = memory_zeroed(dump->codes.count, sizeof *offsets), end = 0;
    for (size_t i = 0; offsets && i < dump->codes.count; i++) {
        const struct jit_code *code = &dump->codes.items[i], *original = &dump->codes.items[code->original];
        if (original->size > UINT32_MAX || code->address + original->size < code->address)
            continue;
        if (code == original) {
            offsets[i] = end;
            (void)vector_push(&dso->list.table.symbols, (struct symbol){end, code->size, code->name, .is_code = true});
            add_lines(dso, dump, code, end);
            add_table(dso->jit_tables, code, end);
            end += code->size;
        }
        (void)vector_push(code_mappings,
                          (struct mapping){has_times ? code->time : 0, code->address, code->address + original->size,
                                           offsets[code->original], dso, dso->path, .is_code = true});
    }
    return end;
}

// Without times, nothing tells which of several functions at one address a sample was in. Such addresses lead to
// offsets that have no name.
static void hide_contested_code(struct dso *dso, const struct jitdump *dump, uint64_t end, mapping_list *code_mappings)
{
    struct symbol_list by_address CLEANUP(symbol_list_free) = {0};
    vector_each (code, &dump->codes)
        (void)vector_push(&by_address.table.symbols, (struct symbol){code->address, code->size, code->name});
    symbol_list_find_contested(&by_address);
    (void)vector_push(&dso->jit_lines, (struct jit_line){end});
    vector_each (range, &by_address.contested) {
        uint64_t size = range->end - range->start;
        (void)vector_push(code_mappings,
                          (struct mapping){0, range->start, range->end, end, dso, dso->path, .is_code = true});
        (void)vector_push(&dso->list.contested, (struct code_span){end, end + size});
        end += size;
    }
}

bool jitdump_load(struct dso *dso, const struct mapping *marker, mapping_list *code_mappings)
{
    if (dso->kind == DSO_LISTED)
        return true;
    dso->kind = DSO_LISTED;
    dso->has_code = true;
    dso->name = pool_format(&dso->set->pool, "[JIT] tid %" PRId64, marker->pid);
    path_list paths AUTO_FREE = {0};
    jit_list_dump_paths(dso->set, marker->pid, dso->path, &paths);
    if (!read_file(dso, &paths))
        return !memory_failed();
    struct jitdump dump CLEANUP(jitdump_free) = {0};
    dso_note_list_status(
        dso, jitdump_parse((struct bytes){(const uint8_t *)dso->list.contents.items, dso->list.contents.count}, &dump));
    bool has_times = shares_clock(dso->set->file, &dump);
    reserve_tables(dso, &dump);
    uint64_t end = add_code(dso, &dump, has_times, code_mappings);
    if (!has_times)
        hide_contested_code(dso, &dump, end, code_mappings);
    return !memory_failed();
}

bool jit_is_injected(const char *path)
{
    return path && starts_with(path_file_name(path), "jitted-");
}

static void read_injected_lines(struct dso *dso)
{
    const struct symbol_table *table = dso_symbols(dso);
    dso->has_read_injected_lines = true;
    if (table->symbols.count == 1)
        jitdump_read_injected_lines(dso_binary(dso)->image, table->symbols.items[0].linkage_name, &dso->jit_lines);
}

bool jit_line_at(struct dso *dso, uint64_t address, struct source_frame *frame)
{
    if (dso->cached && !dso->has_read_injected_lines && jit_is_injected(dso->path))
        read_injected_lines(dso);
    size_t count = vector_count_up_to(&dso->jit_lines, offset, address);
    const struct jit_line *line = count ? &dso->jit_lines.items[count - 1] : NULL;
    if (!line || !line->file || line->line <= 0)
        return false;
    *frame = (struct source_frame){NULL, pool_printable(&dso->list.table.pool, line->file), line->line};
    return true;
}
