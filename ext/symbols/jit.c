#include "symbols/jit.h"

#include "binary/jitdump.h"

#include <errno.h>
#include <inttypes.h>

enum { LARGEST_FILE = 1 << 30 };

static bool try_file(struct dso *dso, const char *folder, const char *name, struct text *tried)
{
    LOCAL_TEXT(path);
    text_format(&path, "%s%s%s", folder, *folder && *name != '/' ? "/" : "", name);
    dso->list.contents.count = 0;
    watch_add(&dso->watch, text_string(&path));
    bool is_read = file_read_all(text_string(&path), LARGEST_FILE, &dso->list.contents);
    if (is_read)
        dso->file = pool_printable(&dso->set->pool, text_string(&path));
    else
        text_format(tried, "%s%s: %s", tried->count ? "; " : "", text_string(&path), file_error_text(errno));
    return is_read;
}

// These files have no build id, and process ids repeat: one on another machine belongs to another process.
static bool read_file(struct dso *dso)
{
    const struct dso_set *set = dso->set;
    const struct search_paths *paths = &set->options->search;
    LOCAL_TEXT(tried);
    vector_each (folder, &paths->folders)
        if (try_file(dso, *folder, path_file_name(dso->path), &tried))
            return true;
    bool may_be_local = !set->file->hostname || dso_set_is_from_this_host(set);
    if ((paths->symfs && try_file(dso, paths->symfs, dso->path, &tried)) ||
        (may_be_local && try_file(dso, "", dso->path, &tried)))
        return true;
    dso_note_status(dso, "not found: %s%s%s", text_string(&tried), tried.count && !may_be_local ? "; " : "",
                    may_be_local ? "" : "it was recorded on another machine");
    return false;
}

void jit_map_load(struct dso *dso)
{
    if (read_file(dso))
        dso_note_list_status(dso, perf_map_parse(&dso->list));
}

// Each piece of code gets a range of offsets of its own, since addresses are reused.
bool jitdump_load(struct dso *dso, const struct mapping *marker, mapping_list *code_mappings)
{
    if (dso->kind == DSO_LISTED)
        return true;
    dso->kind = DSO_LISTED;
    dso->has_code = true;
    dso->name = pool_format(&dso->set->pool, "[JIT] tid %" PRId64, marker->pid);
    if (!read_file(dso))
        return true;
    struct jitdump dump = {0};
    dso_note_list_status(
        dso, jitdump_parse((struct bytes){(const uint8_t *)dso->list.contents.items, dso->list.contents.count}, &dump));
    bool shares_clock =
        dso->set->file->is_timed && dso->set->file->wall_clock_offset != UNKNOWN && !dump.has_cpu_timestamps;
    uint64_t offset = 0;
    vector_each (code, &dump.codes) {
        struct mapping mapping = {shares_clock ? code->time : 0,
                                  code->address,
                                  code->address + code->size,
                                  offset,
                                  dso,
                                  dso->path,
                                  .is_code = true};
        if (mapping.start < mapping.end && code->size <= UINT32_MAX && vector_push(code_mappings, mapping) &&
            vector_push(&dso->list.table.symbols, (struct symbol){offset, code->size, code->name, .is_code = true}))
            offset += code->size;
    }
    vector_free(&dump.codes);
    return !memory_failed();
}
