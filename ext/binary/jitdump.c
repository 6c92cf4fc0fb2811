#include "binary/jitdump.h"

#include "binary/abbreviations.h"
#include "binary/java_names.h"
#include "binary/line_table.h"

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16 };
enum { CODE_LOAD = 0, CODE_MOVE = 1, DEBUG_INFO = 2, UNWINDING_INFO = 4 };

// V8 and LLVM add this to the address of each line, to make up for a fault in old releases of `perf inject`. Nothing
// in the file says so, but then no line is at the start of its code.
enum { LINE_BIAS = 0x40 };

static bool may_be_biased(const char *name, uint64_t first_offset)
{
    LOCAL_TEXT(unused);
    return first_offset >= LINE_BIAS && !java_demangle(name, &unused);
}

struct numbered_code {
    uint64_t key, position;
};

struct parsing {
    struct jitdump *dump;
    MAP(struct numbered_code) by_number;
    // Lines and unwind tables come before their code.
    uint64_t lines_address;
    size_t first_unclaimed_line;
    struct bytes unwind_table;
};

static void read_lines(struct parsing *parsing, struct cursor *body)
{
    jit_lines *lines = &parsing->dump->lines;
    lines->count = parsing->first_unclaimed_line;
    parsing->lines_address = cursor_u64(body);
    const char *file = NULL;
    for (uint64_t count = cursor_u64(body); count && !body->overrun; count--) {
        struct jit_line line = {cursor_u64(body) - parsing->lines_address};
        line.line = (int32_t)cursor_u32(body);
        cursor_skip(body, 4);
        const char *name = cursor_string(body);
        if (!name) {
            lines->count = parsing->first_unclaimed_line;
            return;
        }
        if (strcmp(name, "\xff") != 0) // which stands for the one before
            file = name;
        line.file = file;
        if (!vector_push(lines, line))
            return;
    }
}

// Some releases of V8 write garbage for a file's name, which puts the rest of the record out of step.
static bool are_plausible(const struct jit_line *lines, size_t count, uint64_t code_size)
{
    for (size_t i = 0; i < count; i++)
        if (lines[i].offset > code_size + LINE_BIAS)
            return false;
    return count;
}

static void claim_lines(struct parsing *parsing, struct jit_code *code)
{
    jit_lines *lines = &parsing->dump->lines;
    size_t first = parsing->first_unclaimed_line, count = lines->count - first;
    if (!count || code->address != parsing->lines_address)
        return;
    if (are_plausible(lines->items + first, count, code->size) &&
        sort_by_key(lines->items + first, count, sizeof *lines->items)) {
        code->first_line = first;
        code->line_count = count;
    }
    parsing->first_unclaimed_line = lines->count;
}

// The format's description puts the table after its header, but compilers write it first, and perf reads it so.
static struct bytes read_unwind_table(struct cursor *body)
{
    uint64_t size = cursor_u64(body), header_size = cursor_u64(body);
    cursor_skip(body, 8);
    struct bytes table = cursor_take(body, size - header_size, 1);
    return header_size > size || body->overrun ? (struct bytes){0} : table;
}

static void read_code(struct parsing *parsing, struct cursor *body, uint32_t type, uint64_t time)
{
    struct jitdump *dump = parsing->dump;
    struct jit_code code = {.time = time, .original = dump->codes.count};
    cursor_skip(body, type == CODE_MOVE ? 24 : 16);
    code.address = cursor_u64(body);
    code.size = cursor_u64(body);
    uint64_t number = cursor_u64(body);
    if (type == CODE_LOAD) {
        code.name = cursor_string(body);
        claim_lines(parsing, &code);
        code.unwind_table = parsing->unwind_table;
        parsing->unwind_table = (struct bytes){0};
    } else {
        const struct numbered_code *moved = map_get(&parsing->by_number, &number);
        code.name = moved ? dump->codes.items[moved->position].name : NULL;
        code.original = moved ? moved->position : 0;
    }
    if (!code.name || body->overrun || !code.size || !vector_push(&dump->codes, code))
        return;
    struct numbered_code *numbered = map_put(&parsing->by_number, &number);
    if (numbered)
        numbered->position = code.original;
}

// One compiler wrote them all.
static void remove_bias(struct jitdump *dump)
{
    vector_each (code, &dump->codes)
        if (code->line_count && !may_be_biased(code->name, dump->lines.items[code->first_line].offset))
            return;
    vector_each (line, &dump->lines)
        line->offset -= LINE_BIAS;
}

const char *jitdump_parse(struct bytes contents, struct jitdump *dump)
{
    if (contents.size < HEADER_SIZE)
        return "it is too short for a jitdump";
    struct cursor file = cursor_over(contents, load_u32(contents.data, true) == MAGIC);
    uint32_t header_size = load_u32(contents.data + 8, file.big_endian);
    if (load_u32(contents.data, file.big_endian) != MAGIC || header_size < HEADER_SIZE)
        return "it is not a jitdump";
    dump->has_cpu_timestamps = load_u64(contents.data + 32, file.big_endian) & 1;
    dump->big_endian = file.big_endian;
    cursor_skip(&file, header_size);
    struct parsing parsing = {dump};
    while (cursor_left(&file) >= RECORD_HEADER_SIZE && !memory_failed()) {
        uint32_t type = cursor_u32(&file), size = cursor_u32(&file);
        uint64_t time = cursor_u64(&file);
        struct cursor body = cursor_over(cursor_take(&file, size - RECORD_HEADER_SIZE, 1), file.big_endian);
        if (type == CODE_LOAD || type == CODE_MOVE)
            read_code(&parsing, &body, type, time);
        else if (type == DEBUG_INFO)
            read_lines(&parsing, &body);
        else if (type == UNWINDING_INFO)
            parsing.unwind_table = read_unwind_table(&body);
    }
    map_free(&parsing.by_number);
    remove_bias(dump);
    return NULL;
}

void jitdump_free(struct jitdump *dump)
{
    vector_free(&dump->codes);
    vector_free(&dump->lines);
}

// perf's line program starts from an address that depends on its release, and keeps the compiler's bias.
void jitdump_read_injected_lines(const struct image *image, const char *name, jit_lines *lines)
{
    GElf_Shdr text;
    size_t offset_size;
    struct cursor section = cursor_over(image_section_bytes(image, ".debug_line"), image->big_endian);
    struct cursor program = cursor_take_contribution(&section, &offset_size);
    struct line_table table CLEANUP(line_table_free) = {0};
    line_table_open(&table, program, offset_size, &(struct line_strings){0});
    line_table_read_rows(&table, NULL);
    if (!table.rows.count || !image_find_section(image, ".text", &text))
        return;
    vector_each (row, &table.rows) {
        const char *file = row->file < table.files.count ? table.files.items[row->file].name : NULL;
        (void)vector_push(lines, (struct jit_line){row->address - table.start_address, file, (int32_t)row->line});
    }
    if (!are_plausible(lines->items, lines->count, text.sh_size)) {
        lines->count = 0;
        return;
    }
    uint64_t bias = may_be_biased(name, lines->items[0].offset) ? LINE_BIAS : 0;
    vector_each (line, lines)
        line->offset += text.sh_addr - bias;
}
