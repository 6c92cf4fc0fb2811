#include "binary/dwarf_file.h"

#include "binary/abbreviations.h"
#include "binary/elf_writer.h"

#include <dwarf.h>
#include <stdio.h>

enum { FIRST_ENTRY_ROOM = 1024, SMALL_SECTION = 64 << 10 };

// With the DWARF_ parts, these say when a section is loaded.
enum { WHEN_OPENING = DWARF_ALL + 1, NEVER = 0 };

static const struct {
    const char *name;
    unsigned part;
} waiting_sections[] = {
    {".debug_info", DWARF_ENTRIES},  {".debug_line", DWARF_LINES},         {".debug_str", DWARF_NAMES},
    {".debug_loc", DWARF_LOCATIONS}, {".debug_loclists", DWARF_LOCATIONS}, {".debug_macro", NEVER},
    {".debug_macinfo", NEVER},       {".debug_pubnames", NEVER},           {".debug_pubtypes", NEVER},
    {".debug_names", NEVER},         {".debug_gnu_pubnames", NEVER},       {".debug_gnu_pubtypes", NEVER},
};

static const char damaged[] = "a compressed section is damaged";

static unsigned part_of(const char *name)
{
    for (size_t i = 0; i < LENGTH(waiting_sections); i++)
        if (!strcmp(name, waiting_sections[i].name))
            return waiting_sections[i].part;
    return starts_with(name, ".debug_") || starts_with(name, ".zdebug_") ? WHEN_OPENING : NEVER;
}

// A compressed section is read whole, so the first entry of each unit brings all the others.
static bool is_needed_for(const struct packed_section *section, unsigned parts)
{
    return part_of(section->name) & (parts | WHEN_OPENING | DWARF_ENTRIES);
}

void dwarf_file_inflate_ahead(const struct image *image, unsigned parts)
{
    vector_each (section, &image->packed)
        if (is_needed_for(section, parts))
            packed_section_try_inflating(section);
}

static bool inflate_parts(const struct image *image, unsigned parts)
{
    vector_each (section, &image->packed)
        if (is_needed_for(section, parts) && !packed_section_inflate(section))
            return false;
    return true;
}

const char *dwarf_file_find_damage(const struct dwarf_file *file)
{
    return inflate_parts(file->image, DWARF_ALL) ? NULL : damaged;
}

static bool load_section(const struct image *image, Elf_Scn *section)
{
    struct packed_section *packed = image_packed_section(image, section);
    return packed ? packed_section_inflate(packed) : image_load_section(image, section);
}

bool dwarf_file_load(struct dwarf_file *file, unsigned parts)
{
    unsigned missing = parts & ~file->loaded_parts;
    for (size_t i = 0; missing && i < LENGTH(waiting_sections); i++) {
        if (!(waiting_sections[i].part & missing))
            continue;
        Elf_Scn *section = image_find_section(file->image, waiting_sections[i].name, NULL);
        if (section && !load_section(file->image, section))
            return false;
    }
    file->loaded_parts |= parts;
    return true;
}

static bool prepare_section(struct image *image, Elf_Scn *section, const GElf_Shdr *header)
{
    const char *name = image_section_name(image, header);
    if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
        return true;
    if (image_packed_section(image, section))
        return image_expose_section(image, section);
    // libelf copies a section that is misaligned in the file.
    bool can_wait = part_of(name) != WHEN_OPENING && header->sh_addralign <= 1;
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
        dwarf_file_load(file, DWARF_ENTRIES);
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
    return inflate_parts(image, 0);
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
    struct dwarf_file file = {image, .fault = damaged};
    if (!prepare_sections(image))
        return file;
    load_unit_starts(&file);
    if (image_find_section(image, ".debug_sup", NULL) && !abbreviations_respell_supplement_references(image)) {
        file.fault = "its references to a supplementary file cannot be read";
        return file;
    }
    bool has_entries =
        image_find_section(image, ".debug_info", NULL) || image_find_section(image, ".zdebug_info", NULL);
    if (!has_entries && dwarf_file_load(&file, DWARF_NAMES))
        file.stand_in = add_unread_section(image);
    if (memory_has_room(0))
        file.dwarf = dwarf_begin_elf(file.stand_in ? file.stand_in->elf : image->elf, DWARF_C_READ, NULL);
    if (file.dwarf)
        dwarf_new_oom_handler(file.dwarf, memory_give_up);
    file.entries = section_memory(image, "info");
    file.type_units = section_memory(image, "types");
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

struct cursor dwarf_file_line_program(struct dwarf_file *file, Dwarf_Die *unit, size_t *offset_size)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
        return (struct cursor){0};
    if (!is_in_copy(file->image, file->lines) && !dwarf_file_load(file, DWARF_LINES))
        return (struct cursor){0};
    struct cursor program = contribution_at(file->image, file->lines, offset, offset_size);
    return load_ahead(file->image, &program, UINT64_MAX) ? program : (struct cursor){0};
}

bool dwarf_file_load_unit(struct dwarf_file *file, Dwarf_Die *unit)
{
    if (!dwarf_file_load(file, DWARF_NAMES))
        return false;
    if (file->loaded_parts & DWARF_ENTRIES)
        return true;
    const struct image *image = file->image;
    Dwarf_Die root;
    Dwarf_Off table;
    if (!dwarf_cu_die(unit->cu, &root, NULL, &table, NULL, NULL, NULL, NULL) ||
        abbreviations_leave_unit(file->abbreviations, table))
        return dwarf_file_load(file, DWARF_ENTRIES);
    size_t offset_size;
    uint64_t offset = dwarf_dieoffset(&root) - dwarf_cuoffset(&root);
    struct cursor entries = contribution_at(image, file->entries, offset, &offset_size);
    return load_ahead(image, &entries, UINT64_MAX);
}
