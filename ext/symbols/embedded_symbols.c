#include "symbols/embedded_symbols.h"

enum { FILE_KERNEL = 0, FILE_ELF = 2 };

// The first code segment's address and file offset; before the offset was stored, it was that of the mapping.
struct file_entry {
    uint64_t type, address, offset;
};

static bool is_path(struct bytes text, const struct dso *dso)
{
    return text.size && text.size == strlen(dso->path) && !memcmp(text.data, dso->path, text.size);
}

static void add_symbol(struct dso *dso, uint64_t address, uint64_t size, struct bytes name)
{
    const char *copy = name.size ? pool_intern(&dso->list.table.pool, (const char *)name.data, name.size) : NULL;
    if (copy)
        (void)vector_push(&dso->list.table.symbols, (struct symbol){address, size, copy, .is_code = true});
}

static bool read_plain_entry(struct dso *dso, struct cursor entry, struct file_entry *file)
{
    if (!is_path(cursor_text(&entry), dso))
        return false;
    file->type = cursor_u32(&entry);
    file->address = cursor_u64(&entry);
    for (uint32_t count = cursor_u32(&entry); count && !entry.overrun; count--) {
        uint64_t address = cursor_u64(&entry), size = cursor_u32(&entry);
        add_symbol(dso, address, size, cursor_text(&entry));
    }
    if (cursor_left(&entry) >= 8)
        file->offset = cursor_u64(&entry);
    return true;
}

static uint64_t take_varint(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; shift < 64 && (byte & 0x80); shift += 7)
        value |= ((byte = cursor_unsigned(cursor, 1)) & 0x7f) << shift;
    return value;
}

// The last value of each of a protobuf message's first fields.
struct message {
    uint64_t numbers[8];
    struct bytes texts[8];
};

static unsigned take_field(struct cursor *cursor, struct message *message)
{
    enum { WIRE_LENGTH = 2 };
    uint64_t tag = take_varint(cursor), value = take_varint(cursor);
    unsigned field = tag >> 3 < LENGTH(message->numbers) ? tag >> 3 : 0;
    message->numbers[field] = value;
    if ((tag & 7) == WIRE_LENGTH)
        message->texts[field] = cursor_take(cursor, value, 1);
    return field;
}

static struct message read_message(struct bytes bytes)
{
    struct message message = {0};
    for (struct cursor cursor = cursor_over(bytes, false); cursor_left(&cursor);)
        take_field(&cursor, &message);
    return message;
}

static bool read_protobuf_entry(struct dso *dso, struct cursor entry, struct file_entry *file)
{
    enum { PATH = 1, TYPE = 2, ADDRESS = 3, SYMBOL = 4, ELF_FILE = 6 };
    struct message message = {0};
    if (take_field(&entry, &message) != PATH || !is_path(message.texts[PATH], dso))
        return false;
    while (cursor_left(&entry)) {
        if (take_field(&entry, &message) == SYMBOL) {
            struct message symbol = read_message(message.texts[SYMBOL]);
            add_symbol(dso, symbol.numbers[1], symbol.numbers[2], symbol.texts[3]);
        }
    }
    *file = (struct file_entry){message.numbers[TYPE], message.numbers[ADDRESS],
                                read_message(message.texts[ELF_FILE]).numbers[1]};
    return true;
}

static void read_simpleperf_files(struct dso *dso, struct file_entry *file, struct task *task)
{
    struct perf_file *recorded = dso->set->file;
    struct bytes newer = perf_file_feature(recorded, FEATURE_SIMPLEPERF_FILES2, task);
    struct cursor entries =
        perf_file_cursor(recorded, newer.size ? newer : perf_file_feature(recorded, FEATURE_SIMPLEPERF_FILES, task));
    for (bool is_found = false; !is_found && cursor_left(&entries);) {
        struct cursor entry = perf_file_cursor(recorded, cursor_take(&entries, cursor_u32(&entries), 1));
        is_found = (newer.size ? read_protobuf_entry : read_plain_entry)(dso, entry, file);
    }
}

static struct bytes take_sized_text(struct cursor *cursor)
{
    struct cursor text = cursor_over(cursor_take(cursor, cursor_u32(cursor), 1), false);
    return cursor_text(&text);
}

// hiperf has renumbered its types of file between releases, so the dso's own kind is used.
static void read_hiperf_files(struct dso *dso, struct file_entry *file, struct task *task)
{
    struct cursor entries =
        perf_file_cursor(dso->set->file, perf_file_feature(dso->set->file, FEATURE_HIPERF_FILES, task));
    for (uint32_t files = cursor_u32(&entries); files && !entries.overrun && !dso->list.table.symbols.count; files--) {
        bool is_wanted = is_path(take_sized_text(&entries), dso);
        cursor_skip(&entries, 4);
        file->type = dso->kind == DSO_KERNEL ? FILE_KERNEL : FILE_ELF;
        file->address = cursor_u64(&entries);
        file->offset = cursor_u64(&entries);
        take_sized_text(&entries);
        for (uint32_t count = cursor_u32(&entries); count && !entries.overrun; count--) {
            uint64_t address = cursor_u64(&entries), size = cursor_u32(&entries);
            struct bytes name = take_sized_text(&entries);
            if (is_wanted)
                add_symbol(dso, address, size, name);
        }
    }
}

void embedded_symbols_load(struct dso *dso, struct task *task)
{
    struct file_entry file = {.offset = dso->first_mapping.offset};
    read_simpleperf_files(dso, &file, task);
    read_hiperf_files(dso, &file, task);
    if (!(file.type == FILE_ELF && dso->kind == DSO_FILE) && !(file.type == FILE_KERNEL && dso->kind == DSO_KERNEL))
        dso->list.table.symbols.count = 0;
    if (!dso->list.table.symbols.count || !symbol_table_finish(&dso->list.table))
        return;
    dso->slide = file.type == FILE_ELF ? file.offset - file.address : 0;
    dso_note_status(dso, "symbols only, from the recording; file %s", dso->status);
}
