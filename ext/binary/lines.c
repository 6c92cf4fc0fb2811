// Source files, lines and inlined functions.
#include "binary/debug_info.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 1024 };

static const char *full_path(struct debug_info *info, const struct unit *unit, const char *file)
{
    uint64_t key = hash_mix((uintptr_t)unit, (uintptr_t)file);
    const char *path = file ? pointer_map_get(&info->texts, key) : NULL;
    if (path || !file)
        return path;
    LOCAL_TEXT(joined);
    // libdw has already put a relative unit directory before the files in that directory.
    if (*file != '/' && unit->directory &&
        !(starts_with(file, unit->directory) && file[strlen(unit->directory)] == '/'))
        text_format(&joined, "%s/", unit->directory);
    text_add(&joined, file);
    path = pool_printable(&info->pool, text_string(&joined));
    pointer_map_set(&info->texts, key, path);
    return path;
}

bool binary_line_at(struct binary *binary, uint64_t address, struct source_frame *frame)
{
    struct unit *unit = debug_info_unit_at(binary, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->skeleton, address) : NULL;
    int line = 0;
    dwarf_lineno(row, &line);
    *frame =
        (struct source_frame){NULL, row ? full_path(binary->debug_info, unit, dwarf_linesrc(row, NULL, NULL)) : NULL,
                              line > 0 ? line : UNKNOWN};
    return row;
}

// The file that an attribute numbers, in the table of the unit that holds the attribute.
static const char *file_of(struct binary *binary, const struct unit *unit, Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    Dwarf_Die owner;
    Dwarf_Files *files;
    if (dwarf_formudata(attribute, &number) || !dwarf_cu_die(attribute->cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    if (owner.addr == unit->entries.addr)
        owner = unit->skeleton;
    const char *file = dwarf_getsrcfiles(&owner, &files, NULL) ? NULL : dwarf_filesrc(files, number, NULL, NULL);
    return same_text(file, "???") ? NULL : full_path(binary->debug_info, unit, file);
}

const char *binary_function_file(struct binary *binary, uint64_t address)
{
    Dwarf_Die function;
    Dwarf_Attribute attribute;
    if (binary_function_at(binary, address, &function))
        return file_of(binary, debug_info_unit_at(binary, address),
                       dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute));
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
    if (!binary_function_at(binary, address, &function))
        return NULL;
    struct debug_info *info = binary->debug_info;
    struct inline_scopes *list = pointer_map_get(&info->scopes, (uintptr_t)function.addr);
    if (list)
        return list;
    struct scope_walk walk = {binary, debug_info_unit_at(binary, address), {0}};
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
