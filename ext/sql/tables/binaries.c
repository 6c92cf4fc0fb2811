// The binaries of a recording, and their symbols.
#include "sql/table.h"
#include "symbols/dso.h"
#include "timeline/timeline.h"

static bool build_binaries(struct recording *recording, struct rows *rows, struct task *task)
{
    if (!recording_timeline(recording, task))
        return false;
    const struct naming_options *options = recording->dsos.options;
    vector_each (item, &recording->dsos.all) {
        const struct dso *dso = *item;
        bool is_given = dso->kind == DSO_KERNEL ? options->vmlinux || options->kallsyms
                                                : dso->kind == DSO_GUEST_KERNEL && options->guest_kallsyms;
        if (dso->has_code || dso->anchor_symbol || (is_given && !recording->dsos.elf_file))
            rows_add(rows, *item);
    }
    return true;
}

static const struct row_source binaries = {sizeof(struct dso *), build_binaries};

static void *locate_dso(struct scan *scan)
{
    return *(struct dso **)scan->row;
}

#define OPEN_DSO_GETTER(name, kind, open)                                                                              \
    static union cell get_##name(void *object, struct scan *scan)                                                      \
    {                                                                                                                  \
        struct dso *dso = object;                                                                                      \
        open(dso, scan->task);                                                                                         \
        return kind##_cell(dso->name);                                                                                 \
    }

OPEN_DSO_GETTER(binary_id, integer, dso_open)
OPEN_DSO_GETTER(file, text, dso_name_files)
OPEN_DSO_GETTER(debug_file, text, dso_name_files)

static union cell get_status(void *object, struct scan *scan)
{
    struct dso *dso = object;
    dso_check_debug_info(dso, scan->task);
    return text_cell(dso->status);
}

static union cell get_path(void *dso, struct scan *scan)
{
    return text_cell(pool_printable(&scan->recording->pool, ((const struct dso *)dso)->path));
}

static union cell get_build_id(void *object, struct scan *scan)
{
    const struct build_id *id = dso_open(object, scan->task) ? dso_build_id(object) : NULL;
    if (!id || !id->size)
        return text_cell(NULL);
    text_add_hex(scan_new_text(scan), id->bytes, id->size);
    return text_cell(text_string(&scan->text));
}

static union cell get_base_address(void *dso, struct scan *scan)
{
    const struct binary *binary = dso_open(dso, scan->task) ? dso_binary(dso) : NULL;
    if (binary)
        vector_each (segment, &binary->image->segments)
            if (segment->is_code)
                return integer_cell((int64_t)(segment->address - segment->offset));
    return integer_cell(UNKNOWN);
}

static const struct column name_columns[] = {
    COMPUTED("binary_id", INTEGER, get_binary_id, "the binary, by its build id or else its path"),
    MEMBER("dso", TEXT, struct dso, name, "its short name"),
    {0},
};

static const struct column file_columns[] = {
    COMPUTED("path", TEXT, get_path, "its path on the recorded machine"),
    COMPUTED("build_id", TEXT, get_build_id, "in hex: the recording's, or else that of the file found"),
    COMPUTED("file", TEXT, get_file, "the file that is read for it"),
    COMPUTED("debug_file", TEXT, get_debug_file, "the file that has its debug information"),
    COMPUTED("base_address", INTEGER, get_base_address, "the address of its code less the offset of that in the file"),
    COMPUTED("status", TEXT, get_status, "`ok`, or what is missing, with the places tried and why each failed"),
    {0},
};

const struct table binaries_table = {"binaries",
                                     "Each binary whose code was mapped, and what was found for it.",
                                     {{name_columns, locate_dso}, {file_columns, locate_dso}},
                                     .source = &binaries};

struct symbol_scan {
    struct scan scan;
    struct dso *dso;
    size_t next_symbol;
};

static bool next_symbol(struct scan *scan)
{
    struct symbol_scan *symbols = (struct symbol_scan *)scan;
    while (!symbols->dso || symbols->next_symbol == dso_symbols(symbols->dso)->symbols.count) {
        if (!scan_next_listed(scan))
            return false;
        struct dso *dso = locate_dso(scan);
        symbols->dso = scan_allows(scan, "dso", text_cell(dso->name)) && dso_open(dso, scan->task) &&
                               scan_allows(scan, "binary_id", integer_cell(dso->binary_id))
                           ? dso
                           : NULL;
        symbols->next_symbol = 0;
    }
    scan->position = (uint64_t)symbols->dso->index << 32 | symbols->next_symbol;
    scan->row = &dso_symbols(symbols->dso)->symbols.items[symbols->next_symbol++];
    return true;
}

static void *locate_owner(struct scan *scan)
{
    return ((struct symbol_scan *)scan)->dso;
}

static union cell get_name(void *symbol, struct scan *scan)
{
    return text_cell(symbol_name(dso_symbols(locate_owner(scan)), symbol));
}

static union cell get_linkage_name(void *object, struct scan *scan)
{
    const struct symbol *symbol = object;
    text_add_printable(scan_new_text(scan), symbol->linkage_name, strlen(symbol->linkage_name));
    return text_cell(text_string(&scan->text));
}

static union cell get_kind(void *symbol, struct scan *scan)
{
    (void)scan;
    return text_cell(((const struct symbol *)symbol)->is_code ? "function" : "variable");
}

static const struct column symbol_columns[] = {
    MEMBER("address", INTEGER, struct symbol, address, "its address in the binary"),
    MEMBER("size", INTEGER, struct symbol, size, "in bytes; up to the next symbol, where none is given"),
    COMPUTED("symbol", TEXT, get_name, "its name, demangled"),
    COMPUTED("linkage_name", TEXT, get_linkage_name, "its name as stored"),
    COMPUTED("kind", TEXT, get_kind, "function or variable"),
    {0},
};

const struct table symbols_table = {
    "symbols",
    "The symbols of each binary, with one name for each address.",
    {{name_columns, locate_owner}, {symbol_columns}},
    .source = &binaries,
    .scan_size = sizeof(struct symbol_scan),
    .next = next_symbol,
};
