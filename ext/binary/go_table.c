#include "binary/go_table.h"

enum { FUNCTION_INDEX_ENTRY_SIZE = 8 };

struct go_table {
    uint64_t text, function_count; // addresses count from `text`
    unsigned instruction_size;
    struct bytes names, unit_files, file_names, programs, functions;
};

// What is needed of a function's record.
struct go_function {
    uint64_t start, end;
    uint32_t name, file_program, line_program, first_unit_file;
};

static bool is_header(const struct binary *binary, struct bytes bytes)
{
    const uint32_t go_1_18 = 0xfffffff0, go_1_20 = 0xfffffff1;
    struct cursor cursor = cursor_over(bytes, binary->big_endian);
    uint32_t magic = cursor_u32(&cursor);
    if ((magic != go_1_18 && magic != go_1_20) || cursor_unsigned(&cursor, 2))
        return false;
    unsigned instruction_size = cursor_unsigned(&cursor, 1);
    return instruction_size && instruction_size <= 4 && cursor_unsigned(&cursor, 1) == binary->image->address_size;
}

// In a position-independent program it may be merged with other data. 0 if there is none.
static uint64_t find_header(const struct binary *binary)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    if (!image_find_section(binary->image, ".go.buildinfo", NULL))
        return 0;
    for (size_t i = 0; i < LENGTH(sections); i++) {
        GElf_Shdr header;
        if (!image_find_section(binary->image, sections[i], &header))
            continue;
        struct bytes bytes = binary_bytes(binary, header.sh_addr);
        for (size_t at = 0; at < bytes.size; at += 4)
            if (is_header(binary, (struct bytes){bytes.data + at, bytes.size - at}))
                return header.sh_addr + at;
    }
    return 0;
}

static uint64_t pointer_at(struct binary *binary, uint64_t start, unsigned word)
{
    struct stored_pointer pointer;
    return binary_pointer(binary, start + (uint64_t)word * binary->image->address_size, &pointer) ? pointer.value : 0;
}

// Go 1.26 moved it from the header to the description of the module, which begins with the header's address.
static uint64_t find_text(struct binary *binary, uint64_t header)
{
    enum { MAGIC_SIZE = 8, WORD_IN_HEADER = 2, WORD_IN_MODULE = 22 };
    GElf_Shdr module;
    if (!image_find_section(binary->image, ".go.module", &module))
        return pointer_at(binary, header + MAGIC_SIZE, WORD_IN_HEADER);
    return pointer_at(binary, module.sh_addr, 0) == header ? pointer_at(binary, module.sh_addr, WORD_IN_MODULE) : 0;
}

// The table's offsets ignore the gaps between the sections of a very large program.
static bool has_one_text_section(const struct image *image)
{
    size_t count = 0;
    vector_each (section, &image->sections)
        count += !strcmp(section->name, ".text");
    return count == 1;
}

static struct cursor cursor_at(const struct binary *binary, struct bytes bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes, binary->big_endian);
    cursor_skip(&cursor, offset);
    return cursor;
}

static void read_header(struct binary *binary, struct go_table *table)
{
    uint64_t address = find_header(binary);
    if (!address || !has_one_text_section(binary->image))
        return;
    size_t word_size = binary->image->address_size;
    struct bytes all = binary_bytes(binary, address);
    struct cursor header = cursor_at(binary, all, 6);
    table->instruction_size = cursor_unsigned(&header, 1);
    cursor_skip(&header, 1);
    uint64_t count = cursor_unsigned(&header, word_size);
    cursor_skip(&header, 2 * word_size);
    struct bytes *parts[] = {&table->names, &table->unit_files, &table->file_names, &table->programs,
                             &table->functions};
    for (size_t i = 0; i < LENGTH(parts); i++) {
        struct cursor part = cursor_at(binary, all, cursor_unsigned(&header, word_size));
        *parts[i] = cursor_take(&part, cursor_left(&part), 1);
    }
    table->text = find_text(binary, address);
    // One more entry gives the end of the last function.
    if (!header.overrun && image_is_code(binary->image, table->text) &&
        count < table->functions.size / FUNCTION_INDEX_ENTRY_SIZE)
        table->function_count = count;
}

static const struct go_table *table_of(struct binary *binary)
{
    pthread_mutex_lock(&binary->lock);
    if (!binary->go_table) {
        binary->go_table = memory_zeroed(1, sizeof *binary->go_table);
        if (binary->go_table)
            read_header(binary, binary->go_table);
    }
    const struct go_table *table = binary->go_table;
    pthread_mutex_unlock(&binary->lock);
    return table && table->function_count ? table : NULL;
}

static uint64_t start_of(const struct binary *binary, uint64_t index)
{
    const struct go_table *table = binary->go_table;
    return table->text + load_u32(table->functions.data + index * FUNCTION_INDEX_ENTRY_SIZE, binary->big_endian);
}

static struct go_function function_numbered(const struct binary *binary, uint64_t index)
{
    struct bytes functions = binary->go_table->functions;
    struct cursor entry = cursor_at(binary, functions, index * FUNCTION_INDEX_ENTRY_SIZE + 4);
    struct cursor record = cursor_at(binary, functions, cursor_u32(&entry));
    uint32_t words[9];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = cursor_u32(&record);
    return (struct go_function){start_of(binary, index),  start_of(binary, index + 1), .name = words[1],
                                .file_program = words[5], .line_program = words[6],    .first_unit_file = words[8]};
}

static const char *text_at(struct bytes texts, uint64_t offset)
{
    return offset < texts.size && memchr(texts.data + offset, 0, texts.size - offset)
               ? (const char *)texts.data + offset
               : NULL;
}

void go_table_add_symbols(struct binary *binary)
{
    const struct go_table *table = table_of(binary);
    for (uint64_t i = 0; table && i < table->function_count; i++) {
        struct go_function function = function_numbered(binary, i);
        struct symbol symbol = {function.start,
                                function.end - function.start,
                                text_at(table->names, function.name),
                                .binding = SYMBOL_GLOBAL,
                                .is_code = true,
                                .has_type = true};
        if (symbol.linkage_name && *symbol.linkage_name && function.start < function.end &&
            image_is_code(binary->image, function.start) && !vector_push(&binary->symbols.symbols, symbol))
            return;
    }
}

// A program is pairs of a change in the value, with its sign in the lowest bit, and the instructions that then have
// that value. -1 if it ends before the address.
static int64_t value_at(const struct binary *binary, uint32_t program, uint64_t start, uint64_t address)
{
    struct cursor cursor = cursor_at(binary, binary->go_table->programs, program);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = start; program && cursor_left(&cursor);) {
        uint32_t change = cursor_uleb(&cursor);
        if (!change && end != start)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb(&cursor) * binary->go_table->instruction_size;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

bool go_table_line_at(struct binary *binary, uint64_t address, struct source_frame *frame)
{
    const struct go_table *table = table_of(binary);
    if (!table || address < start_of(binary, 0) || address >= start_of(binary, table->function_count))
        return false;
    uint64_t low = 0, high = table->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (start_of(binary, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    struct go_function function = function_numbered(binary, low);
    int64_t file = value_at(binary, function.file_program, function.start, address);
    int64_t line = value_at(binary, function.line_program, function.start, address);
    struct cursor entry = cursor_at(binary, table->unit_files, (function.first_unit_file + file) * 4);
    const char *name = text_at(table->file_names, cursor_u32(&entry));
    if (file < 0 || line <= 0 || entry.overrun || !name)
        return false;
    frame->file = binary_keep_name(binary, name);
    frame->line = line;
    return true;
}
