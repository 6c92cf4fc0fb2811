#include "binary/split_files.h"

#define SPLIT_ENTRIES ".debug_info.dwo"

static const char *const section_names[] = {SPLIT_STRINGS,         SPLIT_ENTRIES,         ".debug_types.dwo",
                                            ".debug_abbrev.dwo",   ".debug_line.dwo",     ".debug_loc.dwo",
                                            ".debug_loclists.dwo", ".debug_rnglists.dwo", ".debug_str_offsets.dwo"};

void split_sections_free(struct split_sections *sections)
{
    vector_free(&sections->pieces);
}

// The id is in a unit's header in DWARF 5, and an attribute of its first entry before that.
static bool holds_id(const Elf_Data *entries, uint64_t id, bool big_endian)
{
    uint8_t bytes[sizeof id];
    store_unsigned(bytes, sizeof bytes, big_endian, id);
    return entries && memmem(entries->d_buf, entries->d_size, bytes, sizeof bytes);
}

// gcc gives each type unit a section of its own.
bool split_sections_of_file(struct split_sections *sections, struct image *file, uint64_t id)
{
    sections->pieces.count = 0;
    bool has_unit = false;
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn)) && gelf_getshdr(scn, &header);) {
        const char *name = image_section_name(file, &header);
        if (!ends_with(name, ".dwo"))
            continue;
        Elf_Data *data = image_inflate_section(file, scn) ? elf_getdata(scn, NULL) : NULL;
        if (!data || !vector_push(&sections->pieces, (struct split_piece){name, scn, 0, data->d_size}))
            return false;
        if (!strcmp(name, SPLIT_ENTRIES))
            has_unit |= holds_id(image_section_data(file, scn), id, file->big_endian);
    }
    return has_unit;
}

// The section that a column of a package's index stands for. GNU's version 2 and DWARF 5 number them differently.
static const char *column_section(bool is_gnu, uint32_t column)
{
    switch (column) {
    case 1: return SPLIT_ENTRIES;
    case 3: return ".debug_abbrev.dwo";
    case 4: return ".debug_line.dwo";
    case 5: return is_gnu ? ".debug_loc.dwo" : ".debug_loclists.dwo";
    case 6: return ".debug_str_offsets.dwo";
    case 8: return is_gnu ? NULL : ".debug_rnglists.dwo";
    default: return NULL;
    }
}

// A hash table from ids to rows, then for each row and column an offset, and then a size.
struct package_index {
    bool big_endian, is_gnu;
    uint32_t column_count, row_count, slot_count;
    struct bytes ids, rows, columns, offsets, sizes;
};

static bool read_index(struct image *package, const char *name, struct package_index *index)
{
    Elf_Data *data = image_section_data(package, image_find_section(package, name, NULL));
    if (!data)
        return false;
    struct cursor cursor = cursor_over((struct bytes){data->d_buf, data->d_size}, package->big_endian);
    index->big_endian = package->big_endian;
    index->is_gnu = cursor_u32(&cursor) == 2;
    index->column_count = cursor_u32(&cursor);
    index->row_count = cursor_u32(&cursor);
    index->slot_count = cursor_u32(&cursor);
    index->ids = cursor_take(&cursor, index->slot_count, 8);
    index->rows = cursor_take(&cursor, index->slot_count, 4);
    index->columns = cursor_take(&cursor, index->column_count, 4);
    index->offsets = cursor_take(&cursor, (uint64_t)index->row_count * index->column_count, 4);
    index->sizes = cursor_take(&cursor, (uint64_t)index->row_count * index->column_count, 4);
    return !cursor.overrun && index->row_count;
}

static uint32_t word_at(const struct package_index *index, struct bytes table, uint64_t position)
{
    return load_u32(table.data + position * 4, index->big_endian);
}

// Rows count from 1; 0 if there is none.
static uint32_t find_row(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slot_count - 1, slot = id & mask, step = ((id >> 32) & mask) | 1;
    for (uint32_t tries = 0; tries < index->slot_count; tries++, slot = (slot + step) & mask) {
        uint32_t row = word_at(index, index->rows, slot);
        if (!row || load_u64(index->ids.data + slot * 8, index->big_endian) == id)
            return row <= index->row_count ? row : 0;
    }
    return 0;
}

static bool add_piece(struct split_sections *sections, struct image *package, struct split_piece piece)
{
    piece.section = image_find_section(package, piece.name, NULL);
    if (!piece.size || !piece.section)
        return !piece.size;
    Elf_Data *data = image_inflate_section(package, piece.section) ? elf_getdata(piece.section, NULL) : NULL;
    return data && piece.offset + piece.size <= data->d_size && vector_push(&sections->pieces, piece);
}

bool split_sections_of_package(struct split_sections *sections, struct image *package, uint64_t id)
{
    enum { MOST_COLUMNS = 16 };
    struct package_index index, types;
    sections->pieces.count = 0;
    uint32_t row = read_index(package, ".debug_cu_index", &index) ? find_row(&index, id) : 0;
    if (!row || index.column_count > MOST_COLUMNS ||
        !add_piece(sections, package, (struct split_piece){SPLIT_STRINGS, .size = 1}))
        return false;
    for (uint32_t column = 0; column < index.column_count; column++) {
        uint64_t cell = (uint64_t)(row - 1) * index.column_count + column;
        struct split_piece piece = {column_section(index.is_gnu, word_at(&index, index.columns, column)), NULL,
                                    word_at(&index, index.offsets, cell), word_at(&index, index.sizes, cell)};
        if (piece.name && !add_piece(sections, package, piece))
            return false;
    }
    sections->lacks_type_units = read_index(package, ".debug_tu_index", &types);
    return true;
}

static bool load_piece(const struct split_piece *piece, const struct image *image, written_pieces *pieces)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_getdata(piece->section, NULL);
    if (!data->d_buf || !gelf_getshdr(piece->section, &header) ||
        !image_load(image, header.sh_offset + piece->offset, piece->size))
        return false;
    struct bytes bytes = {(const uint8_t *)data->d_buf + piece->offset, piece->size};
    return vector_push(pieces, (struct written_piece){piece->name, bytes});
}

bool split_sections_write(const struct split_sections *sections, const struct image *image, struct memory_file *file)
{
    written_pieces pieces AUTO_FREE = {0};
    for (size_t i = 0; i < LENGTH(section_names); i++)
        vector_each (piece, &sections->pieces)
            if (piece->size && !strcmp(piece->name, section_names[i]) && !load_piece(piece, image, &pieces))
                return false;
    return memory_file_write(file, &pieces, image);
}
