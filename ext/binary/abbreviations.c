#include "binary/abbreviations.h"

#include <dwarf.h>

struct cursor cursor_take_contribution(struct cursor *section, size_t *offset_size)
{
    uint64_t size = cursor_u32(section);
    *offset_size = size == UINT32_MAX ? 8 : 4;
    if (size == UINT32_MAX)
        size = cursor_u64(section);
    return cursor_over(cursor_take(section, size, 1), section->big_endian);
}

// A walk through the forms of one table.
struct form_walk {
    struct cursor cursor;
    bool is_within_abbreviation;
    const uint8_t *form_at;
    uint64_t form;
};

static struct form_walk walk_table(struct bytes section, uint64_t offset)
{
    struct form_walk walk = {cursor_over(section, false)};
    cursor_skip(&walk.cursor, offset);
    return walk;
}

// An abbreviation is a code, a tag and a flag, then pairs of an attribute and a form. Zeros end both lists.
static bool next_form(struct form_walk *walk)
{
    struct cursor *cursor = &walk->cursor;
    do {
        if (!walk->is_within_abbreviation) {
            if (!cursor_uleb(cursor))
                return false;
            cursor_uleb(cursor);
            cursor_skip(cursor, 1);
        }
        uint64_t attribute = cursor_uleb(cursor);
        walk->form_at = cursor->at;
        walk->form = cursor_uleb(cursor);
        if (walk->form == DW_FORM_implicit_const)
            cursor_sleb(cursor);
        walk->is_within_abbreviation = attribute || walk->form;
    } while (!walk->is_within_abbreviation);
    return true;
}

bool abbreviations_leave_unit(struct bytes section, uint64_t offset)
{
    for (struct form_walk walk = walk_table(section, offset); next_form(&walk);)
        if (walk.form == DW_FORM_ref_addr || walk.form == DW_FORM_ref_sig8 || walk.form == DW_FORM_indirect)
            return true;
    return false;
}

// The new form takes a byte more, so the tables move.
static void copy_table(struct bytes section, uint64_t offset, struct text *tables)
{
    static const char gnu_form[] = {(char)(0x80 | (DW_FORM_GNU_ref_alt & 0x7f)), DW_FORM_GNU_ref_alt >> 7};
    struct form_walk walk = walk_table(section, offset);
    const uint8_t *copied = walk.cursor.at;
    while (next_form(&walk)) {
        if (walk.form != DW_FORM_ref_sup4)
            continue;
        text_append(tables, (const char *)copied, walk.form_at - copied);
        text_append(tables, gnu_form, sizeof gnu_form);
        copied = walk.cursor.at;
    }
    text_append(tables, (const char *)copied, walk.cursor.at - copied);
}

struct moved_table {
    uint64_t key, offset;
};

bool abbreviations_respell_supplement_references(struct image *image)
{
    enum { MOST_GROWTH = 2 };
    Elf_Data *old = image_section_data(image, image_find_section(image, ".debug_abbrev", NULL));
    Elf_Data *info = image_section_data(image, image_find_section(image, ".debug_info", NULL));
    if (!old || !info || image->has_respelled_references)
        return true;
    LOCAL_TEXT(tables);
    LOCAL_MAP(struct moved_table, moved);
    struct cursor units = cursor_over((struct bytes){info->d_buf, info->d_size}, image->big_endian);
    while (cursor_left(&units)) {
        size_t offset_size;
        struct cursor unit = cursor_take_contribution(&units, &offset_size);
        if (cursor_unsigned(&unit, 2) >= 5)
            cursor_skip(&unit, 2);
        uint8_t *field = (uint8_t *)unit.at;
        uint64_t offset = cursor_u32(&unit);
        if (unit.overrun || offset_size != 4 || tables.count > old->d_size * MOST_GROWTH)
            return false;
        bool is_new = !map_get(&moved, &offset);
        struct moved_table *table = map_put(&moved, &offset);
        if (!table)
            return false;
        if (is_new) {
            table->offset = tables.count;
            copy_table((struct bytes){old->d_buf, old->d_size}, offset, &tables);
        }
        store_unsigned(field, offset_size, image->big_endian, table->offset);
    }
    image->has_respelled_references = image_replace_section(image, ".debug_abbrev", &tables);
    return image->has_respelled_references;
}
