#include "binary/dwarf_file.h"

#include "binary/abbreviations.h"
#include "binary/elf_writer.h"

#include <dwarf.h>
#include <stdio.h>

enum { FIRST_ENTRY_ROOM = 1024, SMALL_SECTION = 64 << 10 };

static const char *const unit_sections[] = {".debug_info", ".debug_line", NULL};
static const char *const location_sections[] = {".debug_loc", ".debug_loclists", NULL};
static const char *const unused_sections[] = {
    ".debug_macro", ".debug_macinfo",      ".debug_pubnames",     ".debug_pubtypes",
    ".debug_names", ".debug_gnu_pubnames", ".debug_gnu_pubtypes", NULL};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

static bool load_sections(const struct image *image, const char *const *names)
{
    for (; *names; names++)
        image_section_named(image, *names, NULL);
    return !memory_failed();
}

static bool prepare_section(struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
    const char *name = image_section_name(image, header);
    if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
        return true;
    if (header->sh_flags & SHF_COMPRESSED)
        return image_inflate_section(image, section);
    bool can_wait =
        is_one_of(name, unit_sections) || is_one_of(name, location_sections) || is_one_of(name, unused_sections);
    // libelf copies a section that is misaligned in the file.
    if (header->sh_addralign > 1)
        can_wait = false;
    return can_wait || image_load_section(image, section);
}

// A section's place in memory, whether it is loaded or not. libdw has inflated those that are named .zdebug.
static struct bytes section_memory(const struct image *image, const char *ending)
{
    char name[32];
    snprintf(name, sizeof name, ".debug_%s", ending);
    if (!image_find_section(image, name, NULL))
        snprintf(name, sizeof name, ".zdebug_%s", ending);
    Elf_Data *data = elf_getdata(image_find_section(image, name, NULL), NULL);
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

static bool is_in_copy(const struct image *image, struct bytes memory)
{
    return image->copy && (uintptr_t)memory.data - (uintptr_t)image->bytes.data < image->bytes.size;
}

// Loads up to `size` bytes from the cursor on.
static bool load_ahead(const struct image *image, const struct cursor *cursor, uint64_t size)
{
    struct bytes memory = {cursor->at, size < cursor_left(cursor) ? size : cursor_left(cursor)};
    return !is_in_copy(image, memory) || image_load(image, memory.data - image->bytes.data, memory.size);
}

// The unit or line program at an offset, with only its start loaded.
static struct cursor contribution_at(const struct image *image, struct bytes section, uint64_t offset,
                                     size_t *offset_size)
{
    struct cursor cursor = cursor_over(section, image->big_endian);
    cursor_skip(&cursor, offset);
    load_ahead(image, &cursor, FIRST_ENTRY_ROOM);
    return cursor_take_contribution(&cursor, offset_size);
}

static void load_unit_starts(struct dwarf_file *file)
{
    const struct image *image = file->image;
    Elf_Data *data = elf_getdata(image_find_section(image, ".debug_info", NULL), NULL);
    struct bytes section = data ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
    // Type units can be reached from anywhere, and a supplement's user has all of its headers rewritten.
    if (!is_in_copy(image, section) || section.size < SMALL_SECTION ||
        image_find_section(image, ".debug_types", NULL) || image_find_section(image, ".debug_sup", NULL)) {
        dwarf_file_load_all(file);
        return;
    }
    file_copy_hold(image->copy);
    struct cursor units = cursor_over(section, image->big_endian);
    while (cursor_left(&units) && load_ahead(image, &units, FIRST_ENTRY_ROOM)) {
        size_t offset_size;
        struct cursor unit = cursor_take_contribution(&units, &offset_size);
        if (!cursor_left(&unit))
            break;
    }
    file_copy_let_go(image->copy);
}

static bool prepare_sections(struct image *image)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);)
        if (!prepare_section(image, section, &header))
            return false;
    return true;
}

// libdw takes a file in which dwz found only strings to share for one with no DWARF. Any other section satisfies it.
static struct image *add_unread_section(const struct image *image)
{
    struct written_piece both[] = {{".debug_str", section_memory(image, "str")},
                                   {".debug_frame", {(const uint8_t *)"", 1}}};
    struct memory_file file CLEANUP(memory_file_close);
    const char *reason;
    return memory_file_write(&file, &(written_pieces){both, LENGTH(both)}, image) ? image_open(file.path, &reason)
                                                                                  : NULL;
}

struct dwarf_file dwarf_file_open(struct image *image)
{
    struct dwarf_file file = {image, .fault = "a compressed section is damaged"};
    if (!prepare_sections(image))
        return file;
    load_unit_starts(&file);
    if (image_find_section(image, ".debug_sup", NULL) && !abbreviations_respell_supplement_references(image)) {
        file.fault = "its references to a supplementary file cannot be read";
        return file;
    }
    if (!image_find_section(image, ".debug_info", NULL) && !image_find_section(image, ".zdebug_info", NULL))
        file.stand_in = add_unread_section(image);
    if (memory_has_room(0))
        file.dwarf = dwarf_begin_elf(file.stand_in ? file.stand_in->elf : image->elf, DWARF_C_READ, NULL);
    if (file.dwarf)
        dwarf_new_oom_handler(file.dwarf, memory_give_up);
    file.entries = section_memory(image, "info");
    file.abbreviations = section_memory(image, "abbrev");
    file.lines = section_memory(image, "line");
    file.strings = section_memory(image, "str");
    file.line_strings = section_memory(image, "line_str");
    file.fault = file.dwarf ? NULL : dwarf_errmsg(-1);
    return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    image_free(file->stand_in);
}

bool dwarf_file_load_all(struct dwarf_file *file)
{
    if (!file->has_all_units)
        file->has_all_units = load_sections(file->image, unit_sections);
    return file->has_all_units;
}

bool dwarf_file_load_locations(struct dwarf_file *file)
{
    if (!file->has_locations)
        file->has_locations = load_sections(file->image, location_sections);
    return file->has_locations;
}

struct cursor dwarf_file_line_program(struct dwarf_file *file, Dwarf_Die *unit, size_t *offset_size)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
        return (struct cursor){0};
    struct cursor program = contribution_at(file->image, file->lines, offset, offset_size);
    return load_ahead(file->image, &program, UINT64_MAX) ? program : (struct cursor){0};
}

bool dwarf_file_load_unit(struct dwarf_file *file, Dwarf_Die *unit)
{
    if (file->has_all_units)
        return true;
    const struct image *image = file->image;
    Dwarf_Die root;
    Dwarf_Off table;
    if (!dwarf_cu_die(unit->cu, &root, NULL, &table, NULL, NULL, NULL, NULL) ||
        abbreviations_leave_unit(file->abbreviations, table))
        return dwarf_file_load_all(file);
    size_t offset_size;
    uint64_t offset = dwarf_dieoffset(&root) - dwarf_cuoffset(&root);
    struct cursor entries = contribution_at(image, file->entries, offset, &offset_size);
    return load_ahead(image, &entries, UINT64_MAX);
}
