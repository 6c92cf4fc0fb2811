#include "binary/debug_info.h"

#include "binary/split_units.h"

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
        vector_free(&((struct unit *)entry->value)->functions);
    vector_each (entry, &info->line_tables)
        line_table_free(entry->value);
    map_free(&info->line_tables);
    map_free(&info->units);
    map_free(&info->texts);
    map_free(&info->scopes);
    vector_free(&info->unit_ranges);
    pool_free(&info->pool);
    dwarf_cfi_end(info->exception_frames);
    dwarf_file_close(&info->file);
    dwarf_file_close(&info->shared_file);
    free(info);
}

// The linker leaves discarded functions at address 0 or 1, or at the end of the address space.
static bool is_code(const struct binary *binary, uint64_t address)
{
    return image_is_code(binary->image, address);
}

static void list_declared_ranges(struct binary *binary, struct debug_info *info)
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
        if (!dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) && size && is_code(binary, start) &&
            dwarf_offdie(info->file.dwarf, offset, &die))
            (void)vector_push(&info->unit_ranges, (struct die_range){start, start + size, die, NULL});
    }
    vector_sort_by(&info->unit_ranges, start);
}

static bool open_shared_file(struct binary *binary, struct debug_info *info)
{
    if (!binary->shared_debug_image)
        return false;
    info->shared_file = dwarf_file_open(binary->shared_debug_image);
    return info->shared_file.dwarf && dwarf_file_load_all(&info->shared_file) &&
           dwarf_file_load_locations(&info->shared_file);
}

static void open_files(struct binary *binary, struct debug_info *info)
{
    // Left to itself, libdw would open the shared file by its path and not check its build id.
    if (!binary->debug_image || !binary->debug_image->has_dwarf ||
        (image_needs_shared_file(binary->debug_image) && !open_shared_file(binary, info)))
        return;
    info->file = dwarf_file_open(binary->debug_image);
    if (!info->file.dwarf)
        return;
    if (info->shared_file.dwarf)
        dwarf_setalt(info->file.dwarf, info->shared_file.dwarf);
    list_declared_ranges(binary, info);
}

// NULL unless there is DWARF, and memory for libdw to read some more of it.
static struct debug_info *opened_debug_info(struct binary *binary)
{
    enum { USUAL_GROWTH = 4 << 10 };
    struct debug_info *info = debug_info_of(binary);
    if (!info || !memory_has_room(USUAL_GROWTH))
        return NULL;
    if (!info->has_opened_dwarf) {
        info->has_opened_dwarf = true;
        open_files(binary, info);
    }
    return info->file.dwarf ? info : NULL;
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

static void add_ranges(const struct binary *binary, Dwarf_Die *die, die_ranges *ranges)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start < end && is_code(binary, start) && !vector_push(ranges, (struct die_range){start, end, *die, NULL}))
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
static void list_all_units(struct binary *binary, struct debug_info *info)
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
            add_ranges(binary, &die, &info->unit_ranges);
    }
    vector_sort_by(&info->unit_ranges, start);
}

static void load_entries(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    enum { UNIT_GROWTH = 128 << 10 };
    *entries = *skeleton;
    if (dwarf_file_load_unit(&binary->debug_info->file, skeleton) && memory_has_room(UNIT_GROWTH))
        split_unit_join(binary, skeleton, entries);
}

void binary_unit_entries(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    load_entries(binary, skeleton, entries);
    dwarf_file_load_locations(&binary->debug_info->file);
}

bool binary_next_unit(struct binary *binary, Dwarf_CU **position, Dwarf_Die *entries)
{
    struct debug_info *info = opened_debug_info(binary);
    Dwarf_Die skeleton;
    if (!info || !next_root(info, position, &skeleton))
        return false;
    binary_unit_entries(binary, &skeleton, entries);
    return true;
}

static struct unit *unit_of(struct binary *binary, const Dwarf_Die *skeleton)
{
    struct debug_info *info = binary->debug_info;
    struct unit *unit = pointer_map_get(&info->units, (uintptr_t)skeleton->addr);
    if (unit)
        return unit;
    unit = arena_new(&info->pool.arena, struct unit);
    if (!unit || !pointer_map_set(&info->units, (uintptr_t)skeleton->addr, unit))
        return NULL;
    unit->skeleton = *skeleton;
    load_entries(binary, &unit->skeleton, &unit->entries);
    Dwarf_Attribute attribute;
    unit->directory = dwarf_formstring(dwarf_attr(&unit->skeleton, DW_AT_comp_dir, &attribute));
    return unit;
}

struct unit *debug_info_unit_at(struct binary *binary, uint64_t address)
{
    struct debug_info *info = opened_debug_info(binary);
    if (!info)
        return NULL;
    struct die_range *range = range_at(&info->unit_ranges, address);
    if (!range && !info->has_listed_all_units) {
        list_all_units(binary, info);
        range = range_at(&info->unit_ranges, address);
    }
    if (!range)
        return NULL;
    if (!range->unit)
        range->unit = unit_of(binary, &range->die);
    return range->unit;
}

struct line_table *debug_info_line_table(struct debug_info *info, Dwarf_Die *entry)
{
    struct line_table *table = pointer_map_get(&info->line_tables, (uintptr_t)entry->cu);
    if (table)
        return table;
    table = arena_new(&info->pool.arena, struct line_table);
    if (!table || !pointer_map_set(&info->line_tables, (uintptr_t)entry->cu, table))
        return NULL;
    Dwarf *dwarf = dwarf_cu_getdwarf(entry->cu);
    struct dwarf_file *file = dwarf == info->file.dwarf ? &info->file : &info->shared_file;
    Dwarf_Die root;
    if (dwarf != file->dwarf || !dwarf_diecu(entry, &root, NULL, NULL))
        return table;
    size_t offset_size = 0;
    struct cursor program = dwarf_file_line_program(file, &root, &offset_size);
    struct line_strings strings = {file->strings, file->line_strings, info->shared_file.strings};
    line_table_open(table, program, offset_size, &strings);
    return table;
}

bool binary_unit_at(struct binary *binary, uint64_t address, Dwarf_Die *unit)
{
    const struct unit *found = debug_info_unit_at(binary, address);
    if (found)
        *unit = found->entries;
    return found && dwarf_file_load_locations(&binary->debug_info->file);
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

bool debug_info_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function)
{
    struct unit *unit = debug_info_unit_at(binary, address);
    if (!unit)
        return false;
    const struct die_range *range;
    while (!(range = range_at(&unit->functions, address)) && unit->searched_depth < EVERY_SCOPE) {
        unit->searched_depth++;
        unit->functions.count = 0;
        list_functions(binary, unit, &unit->entries, 0);
        vector_sort_by(&unit->functions, start);
    }
    if (range)
        *function = range->die;
    return range;
}

bool binary_function_at(struct binary *binary, uint64_t address, Dwarf_Die *function)
{
    return debug_info_function_at(binary, address, function) && dwarf_file_load_locations(&binary->debug_info->file);
}

static void check_units(struct binary *binary, struct text *faults, struct task *task)
{
    LOCAL_TEXT(first_fault);
    LOCAL_TEXT(other_faults);
    size_t count = 0, faulty = 0;
    Dwarf_Die root;
    dwarf_errno();
    for (Dwarf_CU *at = NULL; next_root(binary->debug_info, &at, &root); count++) {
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
    if (opened_debug_info(binary)) {
        check_units(binary, faults, task);
        return;
    }
    const struct debug_info *info = binary->debug_info;
    const struct dwarf_file *file = !info ? NULL : info->shared_file.fault ? &info->shared_file : &info->file;
    if (file && file->fault)
        text_format(faults, "%s: %s", file->image->path, file->fault);
}

// libdw finds these by their names, or without section headers by the program's.
static Dwarf_CFI *open_exception_frames(const struct image *image)
{
    image_section_named(image, ".eh_frame", NULL);
    image_section_named(image, ".eh_frame_hdr", NULL);
    if (!image->header.e_shnum)
        image_load(image, 0, image->bytes.size);
    return dwarf_getcfi_elf(image->elf);
}

Dwarf_Frame *binary_frame_at(struct binary *binary, uint64_t address)
{
    struct debug_info *info = debug_info_of(binary);
    if (!info)
        return NULL;
    if (!info->has_opened_frames)
        info->exception_frames = open_exception_frames(binary->image);
    info->has_opened_frames = true;
    Dwarf_Frame *frame;
    if (info->exception_frames && !dwarf_cfi_addrframe(info->exception_frames, address, &frame))
        return frame;
    if (!binary->debug_image || !image_find_section(binary->debug_image, ".debug_frame", NULL) ||
        !opened_debug_info(binary))
        return NULL;
    Dwarf_CFI *debug_frames = dwarf_getcfi(info->file.dwarf);
    return debug_frames && !dwarf_cfi_addrframe(debug_frames, address, &frame) ? frame : NULL;
}
