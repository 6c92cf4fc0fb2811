#include "binary/lines.h"

#include "binary/go_table.h"
#include "binary/inline_tree.h"

#include <dwarf.h>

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
    path = binary_keep_name(info->binary, text_string(&whole));
    pointer_map_set(&info->texts, key, path);
    return path;
}

bool lines_frame_at(struct debug_info *info, uint64_t address, struct source_frame *frame)
{
    *frame = (struct source_frame){.line = UNKNOWN};
    struct unit *unit = debug_info_unit_at(info, address);
    if (!unit)
        return info && go_table_line_at(info->binary, address, frame);
    if (!unit->lines) {
        unit->lines = debug_info_line_table(info, &unit->skeleton);
        if (!unit->lines)
            return false;
        line_table_read_rows(unit->lines, info->binary->image);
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

bool binary_line_at(struct binary *binary, uint64_t address, struct source_frame *frame)
{
    return lines_frame_at(binary_debug_info(binary, 0), address, frame);
}

// The file that an attribute numbers, in the table of the unit that holds the attribute.
static const char *file_of(struct debug_info *info, const struct unit *unit, Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    Dwarf_Die owner;
    if (dwarf_formudata(attribute, &number) || !dwarf_cu_die(attribute->cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    if (owner.addr == unit->entries.addr)
        owner = unit->skeleton;
    return file_path(info, unit, debug_info_line_table(info, &owner), number);
}

const char *binary_function_file(struct binary *binary, uint64_t address)
{
    Dwarf_Die function;
    Dwarf_Attribute attribute;
    struct debug_info *info = binary_debug_info(binary, 0);
    const struct unit *unit = debug_info_unit_at(info, address);
    if (unit && debug_info_function_at(info, address, &function))
        return file_of(info, unit, dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute));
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
        printable = binary_keep_name(info->binary, text_string(&demangled));
        pointer_map_set(&info->texts, (uintptr_t)name, printable);
    }
    return printable;
}

static const char *name_of_scope(struct debug_info *info, struct inline_scope *scope)
{
    if (!scope->has_name)
        scope->call.function = function_name(info, &scope->die);
    scope->has_name = true;
    return scope->call.function;
}

static struct source_frame call_of_scope(struct debug_info *info, const struct unit *unit, struct inline_scope *scope)
{
    if (scope->has_position)
        return scope->call;
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &line);
    scope->call.line = line ? (int64_t)line : UNKNOWN;
    scope->call.file = file_of(info, unit, dwarf_attr(&scope->die, DW_AT_call_file, &attribute));
    scope->has_position = true;
    return scope->call;
}

static bool list_frames(struct debug_info *info, uint64_t address, source_frames *frames)
{
    frames->count = 0;
    struct source_frame position;
    bool has_line = lines_frame_at(info, address, &position);
    inline_chain chain AUTO_FREE = {0};
    inline_chain_at(info, address, &chain);
    const struct unit *unit = debug_info_unit_at(info, address);
    if (!unit || !chain.count)
        return has_line && vector_push(frames, position);
    vector_each (scope, &chain) {
        if (!vector_push(frames, (struct source_frame){name_of_scope(info, *scope), position.file, position.line}))
            return false;
        position = call_of_scope(info, unit, *scope);
    }
    return true;
}

bool binary_inlines_at(struct binary *binary, uint64_t address, source_frames *frames)
{
    return list_frames(binary_debug_info(binary, 0), address, frames);
}

// Many addresses have the same list, and each recording of the binary asks for it again. NULL when memory runs out.
static const void *keep_list(struct debug_info *info, const void *items, size_t size)
{
    uint64_t key = hash_bytes(items, size, 0);
    const void *kept = pointer_map_get(&info->lists, key);
    if (!kept) {
        kept = arena_copy(&info->arena, items, size);
        pointer_map_set(&info->lists, key, kept);
    }
    return kept;
}

size_t lines_frames_at(struct debug_info *info, uint64_t address, const struct source_frame **frames)
{
    source_frames found AUTO_FREE = {0};
    *frames = NULL;
    if (list_frames(info, address, &found))
        *frames = keep_list(info, found.items, found.count * sizeof *found.items);
    return *frames ? found.count : 0;
}

size_t lines_inlined_at(struct debug_info *info, uint64_t address, const char *const **names)
{
    inline_chain chain AUTO_FREE = {0};
    LOCAL_VECTOR(const char *, found);
    inline_chain_at(info, address, &chain);
    vector_each (scope, &chain)
        if ((*scope)->depth)
            (void)vector_push(&found, name_of_scope(info, *scope));
    *names = found.count ? keep_list(info, (const void *)found.items, found.count * sizeof *found.items) : NULL;
    return *names ? found.count : 0;
}
