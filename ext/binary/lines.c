// Source files, lines and inlined functions.
#include "binary/debug_info.h"
#include "binary/go_table.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 1024 };

static const char *file_path(struct debug_info *info, const struct unit *unit, const struct line_table *table,
                             uint64_t number)
{
    const struct source_file *file = table && number < table->files.count ? &table->files.items[number] : NULL;
    if (!file || !file->name)
        return NULL;
    uint64_t key = hash_mix(hash_mix((uintptr_t)unit, 0) ^ (uintptr_t)table, hash_mix(number, 0));
    const char *path = pointer_map_get(&info->texts, key);
    if (path)
        return path;
    LOCAL_TEXT(joined);
    if (*file->name != '/' && file->folder)
        text_format(&joined, "%s/", file->folder);
    text_add(&joined, file->name);
    path = text_string(&joined);
    LOCAL_TEXT(whole);
    // In DWARF 5 the unit's own folder is in the table too, and it may be relative.
    if (*path != '/' && unit->directory &&
        !(starts_with(path, unit->directory) && path[strlen(unit->directory)] == '/'))
        text_format(&whole, "%s/", unit->directory);
    text_add(&whole, path);
    path = pool_printable(&info->pool, text_string(&whole));
    pointer_map_set(&info->texts, key, path);
    return path;
}

bool binary_line_at(struct binary *binary, uint64_t address, struct source_frame *frame)
{
    *frame = (struct source_frame){.line = UNKNOWN};
    struct unit *unit = debug_info_unit_at(binary, address);
    if (!unit)
        return go_table_line_at(binary, address, frame);
    struct debug_info *info = binary->debug_info;
    if (!unit->lines) {
        unit->lines = debug_info_line_table(info, &unit->skeleton);
        if (!unit->lines)
            return false;
        line_table_read_rows(unit->lines, binary->image);
        info->line_tables_size += unit->lines->rows.capacity * sizeof(struct line_row);
    }
    const struct line_row *row = line_table_row_at(unit->lines, address);
    if (!row)
        return false;
    frame->file = file_path(info, unit, unit->lines, row->file);
    if ((int32_t)row->line > 0)
        frame->line = row->line;
    return true;
}

// The file that an attribute numbers, in the table of the unit that holds the attribute.
static const char *file_of(struct binary *binary, const struct unit *unit, Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    Dwarf_Die owner;
    if (dwarf_formudata(attribute, &number) || !dwarf_cu_die(attribute->cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    if (owner.addr == unit->entries.addr)
        owner = unit->skeleton;
    return file_path(binary->debug_info, unit, debug_info_line_table(binary->debug_info, &owner), number);
}

const char *binary_function_file(struct binary *binary, uint64_t address)
{
    Dwarf_Die function;
    Dwarf_Attribute attribute;
    const struct unit *unit = debug_info_unit_at(binary, address);
    if (unit && debug_info_function_at(binary, address, &function))
        return file_of(binary, unit, dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute));
    // Without DWARF the lines are Go's, where other files' functions are inlined.
    const struct symbol *symbol = unit ? NULL : symbol_table_at(binary_symbols(binary), address);
    if (symbol)
        address = symbol->address;
    struct source_frame assembly;
    binary_line_at(binary, address, &assembly);
    return assembly.file;
}

static const char *function_name(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    if (!name && !(name = dwarf_diename(function)))
        return NULL;
    const char *printable = pointer_map_get(&info->texts, (uintptr_t)name);
    if (!printable) {
        LOCAL_TEXT(demangled);
        demangle(name, &demangled);
        printable = pool_printable(&info->pool, text_string(&demangled));
        pointer_map_set(&info->texts, (uintptr_t)name, printable);
    }
    return printable;
}

// One range of a function, or of a call inlined into it. A call comes after the ranges around it.
struct scope {
    uint64_t start, end;
    size_t depth;
    struct source_frame call; // the callee's name, and the caller's file and line
};

struct inline_scopes {
    size_t count;
    struct scope scopes[];
};

struct scope_walk {
    struct binary *binary;
    const struct unit *unit;
    VECTOR(struct scope) scopes;
};

static void add_scope(struct scope_walk *walk, Dwarf_Die *die, size_t depth)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &line);
    struct source_frame call = {function_name(walk->binary->debug_info, die),
                                file_of(walk->binary, walk->unit, dwarf_attr(die, DW_AT_call_file, &attribute)),
                                line ? (int64_t)line : UNKNOWN};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (!vector_push(&walk->scopes, (struct scope){start, end, depth, call}))
            return;
}

static void add_inlined_calls(struct scope_walk *walk, Dwarf_Die *parent, size_t depth, int nesting)
{
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine)
            add_scope(walk, &child, depth + 1);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && nesting < DEEPEST_SCOPE)
            add_inlined_calls(walk, &child, depth + (tag == DW_TAG_inlined_subroutine), nesting + 1);
    }
}

static const struct inline_scopes *scopes_around(struct binary *binary, uint64_t address)
{
    Dwarf_Die function;
    if (!debug_info_function_at(binary, address, &function))
        return NULL;
    struct debug_info *info = binary->debug_info;
    struct inline_scopes *list = pointer_map_get(&info->scopes, (uintptr_t)function.addr);
    if (list)
        return list;
    struct scope_walk walk = {binary, debug_info_unit_at(binary, address), {0}};
    if (!walk.unit)
        return NULL;
    add_scope(&walk, &function, 0);
    add_inlined_calls(&walk, &function, 0, 0);
    size_t size = walk.scopes.count * sizeof(struct scope);
    if (size && (list = arena_allocate(&info->pool.arena, sizeof *list + size))) {
        list->count = walk.scopes.count;
        memcpy(list->scopes, walk.scopes.items, size);
        pointer_map_set(&info->scopes, (uintptr_t)function.addr, list);
    }
    vector_free(&walk.scopes);
    return list;
}

bool binary_inlines_at(struct binary *binary, uint64_t address, source_frames *frames)
{
    frames->count = 0;
    struct source_frame position;
    bool has_line = binary_line_at(binary, address, &position);
    const struct inline_scopes *list = scopes_around(binary, address);
    size_t depth = SIZE_MAX;
    for (size_t index = list ? list->count : 0; index-- && depth;) {
        const struct scope *scope = &list->scopes[index];
        if (address < scope->start || address >= scope->end || scope->depth >= depth)
            continue;
        if (!vector_push(frames, (struct source_frame){scope->call.function, position.file, position.line}))
            return false;
        position = scope->call;
        depth = scope->depth;
    }
    return frames->count || (has_line && vector_push(frames, position));
}
