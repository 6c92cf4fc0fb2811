#include "binary/line_table.h"

#include <dwarf.h>

// The file of the row that ends a sequence.
static const uint32_t no_file = UINT32_MAX;
static const struct line_row first_row = {.file = 1, .line = 1};

struct header_reader {
    struct cursor cursor;
    size_t offset_size;
    const struct line_strings *strings;
};

static const char *take_name_in(struct header_reader *reader, struct bytes section)
{
    struct cursor strings = cursor_over(section, false);
    cursor_skip(&strings, cursor_unsigned(&reader->cursor, reader->offset_size));
    return cursor_string(&strings);
}

static const char *take_name_in_strings(struct header_reader *reader)
{
    const struct line_strings *strings = reader->strings;
    bool is_loaded = !strings->file || dwarf_file_load(strings->file, DWARF_NAMES);
    return take_name_in(reader, is_loaded ? strings->strings : (struct bytes){0});
}

static void add_file(struct line_table *table, const char *name, uint64_t folder)
{
    struct source_file file = {folder < table->folders.count ? table->folders.items[folder] : NULL, name};
    (void)vector_push(&table->files, file);
}

// Before DWARF 5: a name, then its folder, time and size. False at the empty name that ends a list.
static bool read_old_file(struct line_table *table, struct cursor *cursor)
{
    const char *name = cursor_string(cursor);
    if (!name || !*name)
        return false;
    add_file(table, name, cursor_uleb(cursor));
    cursor_uleb(cursor);
    cursor_uleb(cursor);
    return true;
}

// Both lists count from 1.
static void read_old_lists(struct line_table *table, struct cursor *cursor)
{
    const char *folder = NULL;
    do {
        (void)vector_push(&table->folders, folder);
        folder = cursor_string(cursor);
    } while (folder && *folder);
    add_file(table, NULL, 0);
    while (read_old_file(table, cursor))
        continue;
}

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(struct header_reader *reader, uint64_t form)
{
    struct cursor *cursor = &reader->cursor;
    switch (form) {
    case DW_FORM_string: return (struct field){cursor_string(cursor)};
    case DW_FORM_strp: return (struct field){take_name_in_strings(reader)};
    case DW_FORM_line_strp: return (struct field){take_name_in(reader, reader->strings->line_strings)};
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt: return (struct field){take_name_in(reader, reader->strings->shared_strings)};
    case DW_FORM_udata: return (struct field){.number = cursor_uleb(cursor)};
    case DW_FORM_data1: return (struct field){.number = cursor_unsigned(cursor, 1)};
    case DW_FORM_data2: return (struct field){.number = cursor_unsigned(cursor, 2)};
    case DW_FORM_data4: return (struct field){.number = cursor_u32(cursor)};
    case DW_FORM_data8: return (struct field){.number = cursor_u64(cursor)};
    case DW_FORM_data16: cursor_skip(cursor, 16); break;
    case DW_FORM_block: cursor_skip(cursor, cursor_uleb(cursor)); break;
    default: cursor_skip(cursor, UINT64_MAX);
    }
    return (struct field){0};
}

// In DWARF 5 a list begins with the meaning and the form of each field of its entries.
static void read_list(struct line_table *table, struct header_reader *reader, bool is_of_files)
{
    struct cursor *cursor = &reader->cursor;
    unsigned field_count = cursor_unsigned(cursor, 1);
    const struct cursor formats = *cursor;
    for (unsigned i = 0; i < field_count * 2; i++)
        cursor_uleb(cursor);
    for (uint64_t count = cursor_uleb(cursor); count && field_count && cursor_left(cursor); count--) {
        struct cursor format = formats;
        struct field entry = {0};
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t meaning = cursor_uleb(&format);
            struct field field = read_field(reader, cursor_uleb(&format));
            if (meaning == DW_LNCT_path)
                entry.text = field.text;
            else if (meaning == DW_LNCT_directory_index)
                entry.number = field.number;
        }
        if (is_of_files)
            add_file(table, entry.text, entry.number);
        else
            (void)vector_push(&table->folders, entry.text);
    }
}

void line_table_open(struct line_table *table, struct cursor program, size_t offset_size,
                     const struct line_strings *strings)
{
    unsigned version = cursor_unsigned(&program, 2);
    if (version >= 5)
        cursor_skip(&program, 2);
    uint64_t size = cursor_unsigned(&program, offset_size);
    struct header_reader reader = {cursor_over(cursor_take(&program, size, 1), program.big_endian), offset_size,
                                   strings};
    struct cursor *header = &reader.cursor;
    table->instruction_size = cursor_unsigned(header, 1);
    cursor_skip(header, version >= 4 ? 2 : 1);
    table->line_base = (int8_t)cursor_unsigned(header, 1);
    table->line_range = cursor_unsigned(header, 1);
    table->opcode_base = cursor_unsigned(header, 1);
    table->operand_counts = cursor_take(header, table->opcode_base - 1, 1);
    if (header->overrun || !table->line_range || version < 2 || version > 5)
        return;
    table->program = program;
    if (version < 5) {
        read_old_lists(table, header);
        return;
    }
    read_list(table, &reader, false);
    read_list(table, &reader, true);
}

void line_table_free(struct line_table *table)
{
    vector_free(&table->folders);
    vector_free(&table->files);
    vector_free(&table->rows);
}

enum outcome { NO_ROW, ROW, END_OF_SEQUENCE };

static enum outcome run_extended(struct line_table *table, struct line_row *row)
{
    struct cursor *program = &table->program;
    struct cursor operands = cursor_over(cursor_take(program, cursor_uleb(program), 1), program->big_endian);
    unsigned opcode = cursor_unsigned(&operands, 1);
    if (opcode == DW_LNE_set_address && cursor_left(&operands) <= sizeof(uint64_t))
        row->address = table->start_address = cursor_unsigned(&operands, cursor_left(&operands));
    else if (opcode == DW_LNE_define_file)
        read_old_file(table, &operands);
    return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NO_ROW;
}

static uint64_t address_step(const struct line_table *table, unsigned opcode)
{
    return (uint64_t)((opcode - table->opcode_base) / table->line_range) * table->instruction_size;
}

static enum outcome run_instruction(struct line_table *table, struct line_row *row)
{
    struct cursor *program = &table->program;
    unsigned opcode = *program->at++;
    if (opcode >= table->opcode_base) {
        row->address += address_step(table, opcode);
        row->line += table->line_base + (opcode - table->opcode_base) % table->line_range;
        return ROW;
    }
    switch (opcode) {
    case 0: return run_extended(table, row);
    case DW_LNS_copy: return ROW;
    case DW_LNS_advance_pc: row->address += cursor_uleb(program) * table->instruction_size; break;
    case DW_LNS_advance_line: row->line += (uint32_t)cursor_sleb(program); break;
    case DW_LNS_set_file: row->file = (uint32_t)cursor_uleb(program); break;
    case DW_LNS_const_add_pc: row->address += address_step(table, UINT8_MAX); break;
    case DW_LNS_fixed_advance_pc: row->address += cursor_unsigned(program, 2); break;
    default:
        for (unsigned count = table->operand_counts.data[opcode - 1]; count; count--)
            cursor_uleb(program);
    }
    return NO_ROW;
}

// Of the rows at one address, the last holds. `first` is where the sequence begins.
static void add_row(struct line_table *table, size_t first, struct line_row row)
{
    if (table->rows.count > first && vector_last(&table->rows)->address == row.address)
        table->rows.count--;
    (void)vector_push(&table->rows, row);
}

// One sequence may begin where another ends, in either order.
static void drop_covered_ends(struct line_table *table)
{
    size_t kept = 0;
    vector_each (row, &table->rows) {
        bool shares_address = kept && table->rows.items[kept - 1].address == row->address;
        if (!shares_address)
            table->rows.items[kept++] = *row;
        else if (row->file != no_file)
            table->rows.items[kept - 1] = *row;
    }
    table->rows.count = kept;
}

void line_table_read_rows(struct line_table *table, const struct image *code)
{
    if (!cursor_left(&table->program))
        return;
    struct line_row row = first_row;
    size_t first = 0;
    while (cursor_left(&table->program)) {
        enum outcome outcome = run_instruction(table, &row);
        if (outcome == ROW)
            add_row(table, first, row);
        if (outcome != END_OF_SEQUENCE)
            continue;
        if (code)
            add_row(table, first, (struct line_row){row.address, no_file});
        if (code && first < table->rows.count && !image_is_code(code, table->rows.items[first].address))
            table->rows.count = first;
        first = table->rows.count;
        row = first_row;
    }
    table->rows.count = first;
    if (vector_sort_by(&table->rows, address))
        drop_covered_ends(table);
}

const struct line_row *line_table_row_at(const struct line_table *table, uint64_t address)
{
    size_t count = vector_count_up_to(&table->rows, address, address);
    const struct line_row *row = count ? &table->rows.items[count - 1] : NULL;
    return row && row->file != no_file ? row : NULL;
}
