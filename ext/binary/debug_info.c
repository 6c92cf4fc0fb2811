#include "binary/debug_info.h"

#include <dwarf.h>

enum { NAMESPACES_ONLY = 1, EVERY_SCOPE = 2, DEEPEST_SCOPE = 128 };

static struct debug_info *debug_info_of(struct binary *binary)
{
    if (!binary->debug_info)
        binary->debug_info = memory_zeroed(1, sizeof *binary->debug_info);
    return binary->debug_info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    vector_each (entry, &info->units)
        if (entry->value)
            vector_free(&((struct unit *)entry->value)->functions);
    map_free(&info->units);
    map_free(&info->texts);
    map_free(&info->scopes);
    vector_free(&info->unit_ranges);
    pool_free(&info->pool);
    dwarf_cfi_end(info->exception_frames);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    free(info);
}

static Dwarf *open_dwarf(struct image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (!image_inflate_section(image, section))
            return NULL;
    return dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}

// The linker leaves discarded functions at address 0 or 1, or at the end of the address space.
static bool is_code(const struct binary *binary, uint64_t address)
{
    const struct section *section = image_section_at(binary->image, address);
    return section && (section->flags & SHF_EXECINSTR);
}

static void list_declared_ranges(struct binary *binary, struct debug_info *info)
{
    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(info->dwarf, &table, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        Dwarf_Die die;
        if (!dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) && size && is_code(binary, start) &&
            dwarf_offdie(info->dwarf, offset, &die))
            (void)vector_push(&info->unit_ranges, (struct die_range){start, start + size, die, NULL});
    }
    vector_sort_by_key(&info->unit_ranges);
}

Dwarf *binary_dwarf(struct binary *binary)
{
    struct debug_info *info = debug_info_of(binary);
    if (!info || info->has_opened_dwarf)
        return info ? info->dwarf : NULL;
    info->has_opened_dwarf = true;
    if (!binary->debug_image || !binary->debug_image->has_dwarf)
        return NULL;
    // Left to itself, libdw would open the shared file by its path and not check its build id.
    if (image_section_named(binary->debug_image, ".gnu_debugaltlink", NULL) &&
        !(binary->shared_debug_image && (info->shared_dwarf = open_dwarf(binary->shared_debug_image))))
        return NULL;
    if (!(info->dwarf = open_dwarf(binary->debug_image)))
        return NULL;
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    list_declared_ranges(binary, info);
    return info->dwarf;
}

static void add_ranges(const struct binary *binary, Dwarf_Die *die, die_ranges *ranges)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start < end && is_code(binary, start) && !vector_push(ranges, (struct die_range){start, end, *die, NULL}))
            return;
}

static struct die_range *range_at(const die_ranges *ranges, uint64_t address)
{
    size_t count = vector_count_up_to(ranges, address);
    if (!count || address >= ranges->items[count - 1].end)
        return NULL;
    // Of the units that each had a copy of one inline function, the linker kept the first.
    while (count > 1 && ranges->items[count - 2].start == ranges->items[count - 1].start &&
           address < ranges->items[count - 2].end)
        count--;
    return &ranges->items[count - 1];
}

// clang writes no .debug_aranges.
static void list_all_units(struct binary *binary, struct debug_info *info)
{
    info->has_listed_all_units = true;
    LOCAL_MAP(struct pointer_entry, listed);
    vector_each (range, &info->unit_ranges) {
        uint64_t key = (uintptr_t)range->die.addr;
        map_put(&listed, &key);
    }
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
        uint64_t key = (uintptr_t)die.addr;
        if (key && !map_get(&listed, &key))
            add_ranges(binary, &die, &info->unit_ranges);
    }
    vector_sort_by_key(&info->unit_ranges);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool is_special_file(const char *folder, size_t folder_size, const char *middle, const char *name)
{
    LOCAL_TEXT(path);
    struct stat status;
    if (*name != '/' && *middle != '/')
        text_format(&path, "%.*s", (int)folder_size, folder);
    if (*name != '/' && *middle)
        text_format(&path, "%s/", middle);
    text_add(&path, name);
    return !stat(text_string(&path), &status) && !S_ISREG(status.st_mode);
}

void binary_unit_entries(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    *entries = *skeleton;
    const char *name = text_attribute(skeleton, DW_AT_dwo_name), *directory = text_attribute(skeleton, DW_AT_comp_dir);
    if (!name && !(name = text_attribute(skeleton, DW_AT_GNU_dwo_name)))
        return;
    // libdw opens these two paths, and would block on a FIFO.
    char *path AUTO_FREE = realpath(binary->debug_image->path, NULL);
    size_t folder_size = path ? path_file_name(path) - path : 0;
    if (!path || is_special_file(path, folder_size, "", name) ||
        (directory && is_special_file(path, folder_size, directory, name)))
        return;
    Dwarf_Die split;
    if (!dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr)
        *entries = split;
}

struct unit *debug_info_unit_at(struct binary *binary, uint64_t address)
{
    if (!binary_dwarf(binary))
        return NULL;
    struct debug_info *info = binary->debug_info;
    struct die_range *range = range_at(&info->unit_ranges, address);
    if (!range && !info->has_listed_all_units) {
        list_all_units(binary, info);
        range = range_at(&info->unit_ranges, address);
    }
    if (!range || range->unit || (range->unit = pointer_map_get(&info->units, (uintptr_t)range->die.addr)))
        return range ? range->unit : NULL;
    struct unit *unit = arena_new(&info->pool.arena, struct unit);
    if (!unit || !pointer_map_set(&info->units, (uintptr_t)range->die.addr, unit))
        return NULL;
    unit->skeleton = range->die;
    unit->directory = text_attribute(&unit->skeleton, DW_AT_comp_dir);
    binary_unit_entries(binary, &unit->skeleton, &unit->entries);
    return range->unit = unit;
}

bool binary_unit_at(struct binary *binary, uint64_t address, Dwarf_Die *unit)
{
    const struct unit *found = debug_info_unit_at(binary, address);
    if (found)
        *unit = found->entries;
    return found;
}

static void list_functions(const struct binary *binary, struct unit *unit, Dwarf_Die *scope, int depth)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(binary, &child, &unit->functions);
        bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;
        bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                  tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                                  tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
        if (depth < DEEPEST_SCOPE && (is_namespace || (may_hold_functions && unit->searched_depth == EVERY_SCOPE)))
            list_functions(binary, unit, &child, depth + 1);
    }
}

bool binary_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function)
{
    struct unit *unit = debug_info_unit_at(binary, address);
    if (!unit)
        return false;
    const struct die_range *range;
    while (!(range = range_at(&unit->functions, address)) && unit->searched_depth < EVERY_SCOPE) {
        unit->searched_depth++;
        unit->functions.count = 0;
        list_functions(binary, unit, &unit->entries, 0);
        vector_sort_by_key(&unit->functions);
    }
    if (range)
        *function = range->die;
    return range;
}

Dwarf_Frame *binary_frame_at(struct binary *binary, uint64_t address)
{
    struct debug_info *info = debug_info_of(binary);
    if (!info)
        return NULL;
    if (!info->has_opened_frames)
        info->exception_frames = dwarf_getcfi_elf(binary->image->elf);
    info->has_opened_frames = true;
    Dwarf_Frame *frame;
    if (info->exception_frames && !dwarf_cfi_addrframe(info->exception_frames, address, &frame))
        return frame;
    if (!binary->debug_image || !image_section_named(binary->debug_image, ".debug_frame", NULL))
        return NULL;
    Dwarf_CFI *debug_frames = dwarf_getcfi(binary_dwarf(binary));
    return debug_frames && !dwarf_cfi_addrframe(debug_frames, address, &frame) ? frame : NULL;
}
