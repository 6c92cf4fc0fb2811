#include "binary/debug_info.h"

#include "binary/split_units.h"

#include <dwarf.h>

enum { NAMESPACES_ONLY = 1, EVERY_SCOPE = 2, DEEPEST_SCOPE = 128 };

struct debug_info *binary_debug_info(struct binary *binary, unsigned reader)
{
    struct debug_info *info = binary->debug_infos[reader];
    if (info)
        return info;
    info = memory_zeroed(1, sizeof *info);
    if (info)
        info->binary = binary;
    binary->debug_infos[reader] = info;
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    vector_each (entry, &info->units)
        vector_free(&((struct unit *)entry->value)->functions);
    vector_each (entry, &info->line_tables)
        line_table_free(entry->value);
    map_free(&info->line_tables);
    map_free(&info->units);
    map_free(&info->texts);
    map_free(&info->inline_trees);
    map_free(&info->lists);
    vector_free(&info->unit_ranges);
    arena_free(&info->arena);
    dwarf_cfi_end(info->exception_frames);
    dwarf_file_close(&info->file);
    dwarf_file_close(&info->shared_file);
    free(info);
}

// The linker leaves discarded functions at address 0 or 1, or at the end of the address space.
static bool is_code(const struct debug_info *info, uint64_t address)
{
    return image_is_code(info->binary->image, address);
}

static void list_declared_ranges(struct debug_info *info)
{
    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(info->file.dwarf, &table, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        Dwarf_Die die;
        if (!dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) && size && is_code(info, start) &&
            dwarf_offdie(info->file.dwarf, offset, &die))
            (void)vector_push(&info->unit_ranges, (struct die_range){start, start + size, die, NULL});
    }
    vector_sort_by(&info->unit_ranges, start);
}

void binary_inflate_ahead(const struct binary *binary, unsigned parts)
{
    if (!binary_has_dwarf(binary))
        return;
    dwarf_file_inflate_ahead(binary->debug_image, parts);
    if (binary->shared_debug_image)
        dwarf_file_inflate_ahead(binary->shared_debug_image, DWARF_ALL);
}

static bool open_shared_file(struct debug_info *info)
{
    struct dwarf_file *file = &info->shared_file;
    *file = dwarf_file_open(info->binary->shared_debug_image);
    if (file->dwarf)
        file->fault = dwarf_file_find_damage(file);
    return !file->fault && dwarf_file_load(file, DWARF_ALL);
}

static void open_files(struct debug_info *info)
{
    struct binary *binary = info->binary;
    // Left to itself, libdw would open the shared file by its path and not check its build id.
    if (!binary_has_dwarf(binary))
        return;
    pthread_mutex_lock(&binary->lock);
    if (!binary->shared_debug_image || open_shared_file(info))
        info->file = dwarf_file_open(binary->debug_image);
    pthread_mutex_unlock(&binary->lock);
    if (!info->file.dwarf)
        return;
    if (info->shared_file.dwarf)
        dwarf_setalt(info->file.dwarf, info->shared_file.dwarf);
    list_declared_ranges(info);
}

// False unless there is DWARF, and memory for libdw to read some more of it.
static bool is_readable(struct debug_info *info)
{
    enum { USUAL_GROWTH = 4 << 10 };
    if (!info || !memory_has_room(USUAL_GROWTH))
        return false;
    if (!info->has_opened_dwarf) {
        info->has_opened_dwarf = true;
        open_files(info);
    }
    return info->file.dwarf;
}

// Steps through the first entry of each unit.
static bool next_root(struct debug_info *info, Dwarf_CU **position, Dwarf_Die *root)
{
    enum { UNIT_GROWTH = 4 << 10 };
    while (memory_has_room(UNIT_GROWTH) &&
           !dwarf_get_units(info->file.dwarf, *position, position, NULL, NULL, root, NULL))
        if (root->addr)
            return true;
    return false;
}

static void add_ranges(const struct debug_info *info, Dwarf_Die *die, die_ranges *ranges)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start < end && is_code(info, start) && !vector_push(ranges, (struct die_range){start, end, *die, NULL}))
            return;
}

static struct die_range *range_at(const die_ranges *ranges, uint64_t address)
{
    size_t count = vector_count_up_to(ranges, start, address);
    if (!count || address >= ranges->items[count - 1].end)
        return NULL;
    // Of the units that each had a copy of one inline function, the linker kept the first.
    while (count > 1 && ranges->items[count - 2].start == ranges->items[count - 1].start &&
           address < ranges->items[count - 2].end)
        count--;
    return &ranges->items[count - 1];
}

// clang writes no .debug_aranges.
static void list_all_units(struct debug_info *info)
{
    info->has_listed_all_units = true;
    LOCAL_MAP(struct pointer_entry, listed);
    vector_each (range, &info->unit_ranges) {
        uint64_t key = (uintptr_t)range->die.addr;
        map_put(&listed, &key);
    }
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; next_root(info, &unit, &die);) {
        uint64_t key = (uintptr_t)die.addr;
        if (!map_get(&listed, &key))
            add_ranges(info, &die, &info->unit_ranges);
    }
    vector_sort_by(&info->unit_ranges, start);
}

bool debug_info_allows_other_readers(struct debug_info *info)
{
    if (!info || !info->binary->split_units || !is_readable(info))
        return true;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; next_root(info, &unit, &root);) {
        uint8_t type;
        if (dwarf_cu_info(unit, NULL, &type, NULL, NULL, NULL, NULL, NULL) || type == DW_UT_skeleton)
            return false;
    }
    return true;
}

static bool load_entries(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    enum { UNIT_GROWTH = 128 << 10 };
    if (!dwarf_file_load_unit(&info->file, skeleton) || !memory_has_room(UNIT_GROWTH))
        return false;
    *entries = *skeleton;
    split_unit_join(info->binary, skeleton, entries);
    return true;
}

bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **position, Dwarf_Die *entries)
{
    Dwarf_Die skeleton;
    return is_readable(info) && next_root(info, position, &skeleton) && load_entries(info, &skeleton, entries);
}

static const char *read_directory(struct debug_info *info, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(root, DW_AT_comp_dir, &attribute))
        return NULL;
    bool needs_names = attribute.form != DW_FORM_line_strp && attribute.form != DW_FORM_string;
    if (needs_names && !dwarf_file_load(&info->file, DWARF_NAMES))
        return NULL;
    return dwarf_formstring(&attribute);
}

static struct unit *unit_of(struct debug_info *info, const Dwarf_Die *skeleton)
{
    struct unit *unit = pointer_map_get(&info->units, (uintptr_t)skeleton->addr);
    if (unit)
        return unit;
    unit = arena_new(&info->arena, struct unit);
    if (!unit || !pointer_map_set(&info->units, (uintptr_t)skeleton->addr, unit))
        return NULL;
    unit->skeleton = *skeleton;
    unit->directory = read_directory(info, &unit->skeleton);
    return unit;
}

struct unit *debug_info_unit_at(struct debug_info *info, uint64_t address)
{
    if (!is_readable(info))
        return NULL;
    struct die_range *range = range_at(&info->unit_ranges, address);
    if (!range && !info->has_listed_all_units) {
        list_all_units(info);
        range = range_at(&info->unit_ranges, address);
    }
    if (!range)
        return NULL;
    if (!range->unit)
        range->unit = unit_of(info, &range->die);
    return range->unit;
}

struct line_table *debug_info_line_table(struct debug_info *info, Dwarf_Die *entry)
{
    struct line_table *table = pointer_map_get(&info->line_tables, (uintptr_t)entry->cu);
    if (table)
        return table;
    table = arena_new(&info->arena, struct line_table);
    if (!table || !pointer_map_set(&info->line_tables, (uintptr_t)entry->cu, table))
        return NULL;
    Dwarf *dwarf = dwarf_cu_getdwarf(entry->cu);
    struct dwarf_file *file = dwarf == info->file.dwarf ? &info->file : &info->shared_file;
    Dwarf_Die root;
    if (dwarf != file->dwarf || !dwarf_diecu(entry, &root, NULL, NULL))
        return table;
    size_t offset_size = 0;
    struct cursor program = dwarf_file_line_program(file, &root, &offset_size);
    struct line_strings strings = {file->strings, file->line_strings, info->shared_file.strings, file};
    line_table_open(table, program, offset_size, &strings);
    return table;
}

static struct unit *loaded_unit_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = debug_info_unit_at(info, address);
    if (!unit || unit->entries.addr)
        return unit;
    return load_entries(info, &unit->skeleton, &unit->entries) ? unit : NULL;
}

bool debug_info_entries_at(struct debug_info *info, uint64_t address, Dwarf_Die *entries)
{
    const struct unit *unit = loaded_unit_at(info, address);
    if (unit)
        *entries = unit->entries;
    return unit;
}

static void list_functions(const struct debug_info *info, struct unit *unit, Dwarf_Die *scope, int depth)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram && (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges)))
            add_ranges(info, &child, &unit->functions);
        bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;
        bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                  tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                                  tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
        if (depth < DEEPEST_SCOPE && (is_namespace || (may_hold_functions && unit->searched_depth == EVERY_SCOPE)))
            list_functions(info, unit, &child, depth + 1);
    }
}

bool debug_info_function_at(struct debug_info *info, uint64_t address, Dwarf_Die *function)
{
    struct unit *unit = loaded_unit_at(info, address);
    if (!unit)
        return false;
    const struct die_range *range;
    while (!(range = range_at(&unit->functions, address)) && unit->searched_depth < EVERY_SCOPE) {
        unit->searched_depth++;
        unit->functions.count = 0;
        list_functions(info, unit, &unit->entries, 0);
        vector_sort_by(&unit->functions, start);
    }
    if (range)
        *function = range->die;
    return range;
}

static bool is_within(struct bytes section, const void *addr, Dwarf_Off *offset)
{
    *offset = (uintptr_t)addr - (uintptr_t)section.data;
    return *offset < section.size;
}

bool debug_info_entry(struct debug_info *info, void *addr, Dwarf_Die *entry)
{
    Dwarf_Off offset;
    if (!is_readable(info) || !dwarf_file_load(&info->file, DWARF_NAMES))
        return false;
    if (is_within(info->file.entries, addr, &offset))
        return dwarf_offdie(info->file.dwarf, offset, entry);
    if (is_within(info->file.type_units, addr, &offset))
        return dwarf_offdie_types(info->file.dwarf, offset, entry);
    if (is_within(info->shared_file.entries, addr, &offset))
        return dwarf_offdie(info->shared_file.dwarf, offset, entry);
    return dwarf_die_addr_die(info->file.dwarf, addr, entry); // of a split unit
}

bool debug_info_load_locations(struct debug_info *info)
{
    return is_readable(info) && dwarf_file_load(&info->file, DWARF_LOCATIONS);
}

static void check_units(struct debug_info *info, struct text *faults, struct task *task)
{
    struct binary *binary = info->binary;
    LOCAL_TEXT(first_fault);
    LOCAL_TEXT(other_faults);
    size_t count = 0, faulty = 0;
    Dwarf_Die root;
    dwarf_errno();
    for (Dwarf_CU *at = NULL; next_root(info, &at, &root); count++) {
        if (!task_continues(task, "checking debug information", -1))
            return;
        if (dwarf_tag(&root) == DW_TAG_invalid) {
            text_format(faults, "%s: a unit is damaged", binary->debug_image->path);
            return;
        }
        faulty += !split_unit_check(binary, &root, faulty ? &other_faults : &first_fault);
        dwarf_errno();
    }
    int error = dwarf_errno();
    if (error || !count)
        text_format(faults, "%s: %s", binary->debug_image->path, error ? dwarf_errmsg(error) : "no unit can be read");
    else if (faulty)
        text_format(faults, "%zu of %zu units, such as %s", faulty, count, text_string(&first_fault));
}

void binary_check_debug_info(struct binary *binary, struct text *faults, struct task *task)
{
    struct debug_info *info = binary_debug_info(binary, 0);
    if (!info)
        return;
    bool is_open = is_readable(info);
    const struct dwarf_file *file = info->shared_file.fault ? &info->shared_file : &info->file;
    const char *fault = is_open ? dwarf_file_find_damage(file) : file->fault;
    if (fault)
        text_format(faults, "%s: %s", file->image->path, fault);
    else if (is_open && dwarf_file_load(&info->file, DWARF_NAMES))
        check_units(info, faults, task);
}

// libdw finds these by their names, or without section headers by the program's.
static Dwarf_CFI *open_exception_frames(struct binary *binary)
{
    const struct image *image = binary->image;
    image_section_named(image, ".eh_frame", NULL);
    image_section_named(image, ".eh_frame_hdr", NULL);
    if (!image->header.e_shnum)
        image_load(image, 0, image->bytes.size);
    pthread_mutex_lock(&binary->lock);
    Dwarf_CFI *frames = dwarf_getcfi_elf(image->elf);
    pthread_mutex_unlock(&binary->lock);
    return frames;
}

Dwarf_Frame *debug_info_frame_at(struct debug_info *info, uint64_t address)
{
    if (!info)
        return NULL;
    const struct image *debug_image = info->binary->debug_image;
    if (!info->has_opened_frames)
        info->exception_frames = open_exception_frames(info->binary);
    info->has_opened_frames = true;
    Dwarf_Frame *frame;
    if (info->exception_frames && !dwarf_cfi_addrframe(info->exception_frames, address, &frame))
        return frame;
    if (!debug_image || !image_find_section(debug_image, ".debug_frame", NULL) || !is_readable(info))
        return NULL;
    Dwarf_CFI *debug_frames = dwarf_getcfi(info->file.dwarf);
    return debug_frames && !dwarf_cfi_addrframe(debug_frames, address, &frame) ? frame : NULL;
}

Dwarf_Frame *binary_frame_at(struct binary *binary, uint64_t address)
{
    return debug_info_frame_at(binary_debug_info(binary, 0), address);
}
