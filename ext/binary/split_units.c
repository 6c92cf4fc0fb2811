#include "binary/split_units.h"

#include "binary/split_files.h"

#include <dwarf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum { PATH_ROOM = MEMBER_SIZE(struct memory_file, path) };

// A skeleton, and the sections of its other half once they are found.
struct unit_search {
    struct split_units *units;
    uint64_t id;
    const char *name, *directory;
    struct image *image; // the package, or a .dwo that is freed with the search
    struct split_sections sections;
    struct text fault;
};

void split_units_free(struct split_units *units)
{
    if (!units)
        return;
    vector_free(&units->packages);
    vector_free(&units->folders);
    watch_free(&units->tried);
    image_free(units->package);
    map_free(&units->joined);
    pool_free(&units->pool);
    free(units);
}

uint64_t split_units_hash(const struct split_units *units)
{
    if (!units)
        return 0;
    uint64_t hash = hash_text(units->root, 0);
    vector_each (path, &units->packages)
        hash = hash_text(*path, hash);
    vector_each (folder, &units->folders)
        hash = hash_text(*folder, hash);
    return hash;
}

static void unit_search_free(struct unit_search *search)
{
    split_sections_free(&search->sections);
    if (search->image != search->units->package)
        image_free(search->image);
    free(search->fault.items);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool describe_skeleton(struct unit_search *search, Dwarf_Die *skeleton)
{
    uint8_t type;
    if (dwarf_cu_info(skeleton->cu, NULL, &type, NULL, NULL, &search->id, NULL, NULL) || type != DW_UT_skeleton)
        return false;
    search->directory = text_attribute(skeleton, DW_AT_comp_dir);
    search->name = text_attribute(skeleton, DW_AT_dwo_name);
    if (!search->name)
        search->name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
    return search->name;
}

// The first package that has the unit is taken to be the binary's.
static bool try_packages(struct unit_search *search)
{
    struct split_units *units = search->units;
    if (units->package)
        return split_sections_of_package(&search->sections, units->package, search->id);
    if (units->has_looked_for_package)
        return false;
    bool is_any_there = false;
    vector_each (path, &units->packages) {
        const char *reason;
        watch_add(&units->tried, *path);
        struct image *package = image_open_lazily(*path, &reason);
        if (package && split_sections_of_package(&search->sections, package, search->id)) {
            units->package = package;
            return true;
        }
        if (package || errno != ENOENT)
            units->package_fault = pool_format(&units->pool, "%s: %s", *path, package ? "another build" : reason);
        is_any_there |= package != NULL;
        image_free(package);
    }
    units->has_looked_for_package = !is_any_there;
    return false;
}

static bool try_file(struct unit_search *search, const char *folder, const char *name)
{
    LOCAL_TEXT(path);
    text_format(&path, "%s%s%s", folder, *name == '/' ? "" : "/", name);
    const char *reason;
    watch_add(&search->units->tried, text_string(&path));
    struct image *image = image_open_lazily(text_string(&path), &reason);
    bool is_absent = !image && errno == ENOENT;
    if (image && split_sections_of_file(&search->sections, image, search->id)) {
        search->image = image;
        return true;
    }
    if (!search->fault.count || !is_absent) {
        search->fault.count = 0;
        text_format(&search->fault, "%s: %s", text_string(&path), image ? "another build, or damaged" : reason);
    }
    image_free(image);
    return false;
}

static bool try_files(struct unit_search *search)
{
    const struct split_units *units = search->units;
    LOCAL_TEXT(named);
    if (*search->name != '/' && search->directory)
        text_format(&named, "%s/", search->directory);
    text_add(&named, search->name);
    const char *path = text_string(&named);
    if (*path == '/' && ((units->root && try_file(search, units->root, path)) || try_file(search, "", path)))
        return true;
    vector_each (folder, &units->folders) {
        if (try_file(search, *folder, path_file_name(path)) ||
            (*search->name != '/' && try_file(search, *folder, search->name)) ||
            (*path != '/' && try_file(search, *folder, path)))
            return true;
    }
    return false;
}

static bool find_unit(struct unit_search *search)
{
    if (!try_packages(search))
        return try_files(search);
    search->image = search->units->package;
    return true;
}

// libdw keeps the address of each section's Elf_Data, so the strings can be swapped for a block of zeros that has
// `path` where the skeleton's name was.
static Dwarf_Die ask_libdw(struct image *image, Dwarf_Die *skeleton, const char *name, const char *path)
{
    Dwarf_Die split = {0};
    static const char *const sections[] = {".debug_str", ".debug_line_str", ".zdebug_str"};
    for (size_t i = 0; i < LENGTH(sections); i++) {
        Elf_Data *strings = elf_getdata(image_find_section(image, sections[i], NULL), NULL);
        size_t offset = strings ? (uintptr_t)name - (uintptr_t)strings->d_buf : 0;
        if (!strings || offset >= strings->d_size)
            continue;
        Elf_Data real = *strings;
        size_t size = real.d_size + PATH_ROOM;
        char *stand_in = memory_reserve(size);
        if (!stand_in)
            break;
        snprintf(stand_in + offset, PATH_ROOM, "%s", path);
        strings->d_buf = stand_in;
        strings->d_size = size;
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        *strings = real;
        munmap(stand_in, size);
        break;
    }
    return split;
}

// A package's strings serve all of its units, so they are not copied for each.
static void lend_strings(struct image *package, Dwarf *split)
{
    Elf_Data *strings = image_section_data(package, image_find_section(package, SPLIT_STRINGS, NULL));
    Elf_Data *lent = elf_getdata(elf_getscn(dwarf_getelf(split), SPLIT_STRINGS_INDEX), NULL);
    if (strings && lent) {
        lent->d_buf = strings->d_buf;
        lent->d_size = strings->d_size;
    }
}

static Dwarf_Die join_found(struct unit_search *search, struct image *owner, Dwarf_Die *skeleton)
{
    struct memory_file file CLEANUP(memory_file_close) = {.descriptor = -1};
    if (!split_sections_write(&search->sections, search->image, &file) || !memory_has_room(file.size))
        return (Dwarf_Die){0};
    Dwarf_Die split = ask_libdw(owner, skeleton, search->name, file.path);
    if (!split.addr)
        return split;
    search->units->memory_size += file.size;
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), memory_give_up);
    if (search->image == search->units->package)
        lend_strings(search->image, dwarf_cu_getdwarf(split.cu));
    return split;
}

void split_unit_join(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *entries)
{
    struct split_units *units = binary->split_units;
    if (!units)
        return;
    struct unit_search search CLEANUP(unit_search_free) = {units};
    if (!describe_skeleton(&search, skeleton))
        return;
    uint64_t key = (uintptr_t)skeleton->addr;
    Dwarf_Die *split = pointer_map_get(&units->joined, key);
    if (!split) {
        split = arena_new(&units->pool.arena, Dwarf_Die);
        if (!split || !pointer_map_set(&units->joined, key, split))
            return;
        if (find_unit(&search))
            *split = join_found(&search, binary->debug_image, skeleton);
        units->has_missed_unit |= !split->addr;
    }
    if (split->addr)
        *entries = *split;
}

bool split_unit_check(struct binary *binary, Dwarf_Die *skeleton, struct text *fault)
{
    struct split_units *units = binary->split_units;
    if (!units)
        return true;
    struct unit_search search CLEANUP(unit_search_free) = {units};
    if (!describe_skeleton(&search, skeleton))
        return true;
    if (!find_unit(&search)) {
        text_add(fault, text_string(&search.fault));
        if (units->package_fault && !units->package)
            text_format(fault, "; %s", units->package_fault);
        return false;
    }
    if (search.sections.lacks_type_units)
        text_format(fault, "%s: type units in a package are not read", search.image->path);
    return !search.sections.lacks_type_units;
}
