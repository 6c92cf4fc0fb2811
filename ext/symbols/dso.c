#include "symbols/dso.h"

#include "symbols/embedded_symbols.h"
#include "symbols/identity.h"
#include "symbols/jit.h"
#include "symbols/kernel.h"
#include "symbols/kernel_parts.h"
#include "symbols/kernel_search.h"
#include "symbols/process.h"

#include <stdarg.h>
#include <stdio.h>

void dso_note_code(struct dso *dso, const struct mapping *mapping)
{
    if (!dso->has_code)
        dso->first_mapping = *mapping;
    dso->last_mapping = *mapping;
    dso->has_code = true;
}

void dso_note_status(struct dso *dso, const char *format, ...)
{
    char status[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status, sizeof status, format, arguments);
    va_end(arguments);
    dso->status = pool_printable(&dso->set->pool, status);
}

struct symbol_table *dso_listed_symbols(struct dso *dso)
{
    return dso->kallsyms ? &dso->kallsyms->list.table : &dso->list.table;
}

void dso_note_list_status(struct dso *dso, const char *failure)
{
    if (failure)
        dso_note_status(dso, "unusable: %s: %s", dso->file, failure);
    else if (dso->list.bad_lines)
        dso_note_status(dso, "symbols only; %zu unreadable lines, the first at line %zu", dso->list.bad_lines,
                        dso->list.first_bad_line);
    else
        dso_note_status(dso, "symbols only");
}

static void describe_files(struct dso *dso, const struct binary *binary, const struct text *tried)
{
    struct pool *pool = &dso->set->pool;
    dso->search_status = pool_printable(pool, text_string(tried));
    if (!binary) {
        dso_note_status(dso, "not found: %s", tried->count ? tried->items : "the recording has no build id for it");
        return;
    }
    const struct image *debug = binary->debug_image;
    dso->file = pool_printable(pool, binary->image->path);
    dso->debug_file = debug ? pool_printable(pool, debug->path) : NULL;
    dso->may_have_types = binary_has_dwarf(binary);
    if (dso->may_have_types && binary->image->has_code)
        dso_note_status(dso, "ok");
    else
        dso_note_status(dso, "%s%s%s", dso->may_have_types ? "no code" : "no debug information",
                        tried->count ? ": " : "", text_string(tried));
}

static void name_running_process(const struct dso *dso, struct wanted_binary *wanted)
{
    const struct mapping *mapping = &dso->first_mapping;
    if (!process_still_runs(dso->set, mapping->pid)) {
        mapping = &dso->last_mapping;
        if (mapping->pid == dso->first_mapping.pid || !process_still_runs(dso->set, mapping->pid))
            return;
    }
    wanted->pid = mapping->pid;
    wanted->start = mapping->start;
    wanted->end = mapping->end;
}

void dso_find_files(struct dso *dso, struct task *task)
{
    if (dso->status || (dso->kind != DSO_FILE && dso->kind != DSO_KERNEL && dso->kind != DSO_MODULE))
        return;
    struct dso_set *set = dso->set;
    struct wanted_binary wanted = {.path = dso->file_path,
                                   .given_file = dso->given_file,
                                   .build_id = dso->build_id,
                                   .check = identity_refusal,
                                   .context = dso,
                                   .is_from_this_kernel =
                                       dso->first_mapping.start >> 32 && dso_set_is_from_this_kernel(set),
                                   .watch = &dso->watch};
    if (dso->kind == DSO_KERNEL)
        wanted.kernel_release = set->file->os_release ? set->file->os_release : "";
    name_running_process(dso, &wanted);
    LOCAL_TEXT(tried);
    struct binary *binary = binary_find(&set->options->search, &set->options->folder_index, &wanted, &tried, task);
    describe_files(dso, binary, &tried);
    if (binary && dso->kind == DSO_FILE && (dso->first_mapping.is_code || !binary->image->has_code))
        dso->placement = placement_find(binary->image, &dso->first_mapping);
    dso->cached = binary ? cached_binary_create(binary) : NULL;
    if (dso->cached && dso->kind == DSO_FILE)
        dso->cached = binary_cache_share(set->cache, dso->cached);
    // There can be thousands of these, and none will get a debug file.
    if (binary && jit_is_injected(dso->path))
        watch_free(&dso->watch);
    if (dso->watch.paths.count) {
        set->has_missed_files = true;
        set->folder_index_hash = set->options->folder_index.hash;
    }
}

bool dso_name_files(struct dso *dso, struct task *task)
{
    if (!dso_open(dso, task))
        return false;
    if (!dso->has_named_files && dso->cached && dso->kind != DSO_FILE)
        kernel_search_describe(dso);
    dso->has_named_files = true;
    return task_ok(task);
}

bool dso_check_debug_info(struct dso *dso, struct task *task)
{
    if (!dso_name_files(dso, task))
        return false;
    if (dso->has_checked_debug_info || !dso->cached || !binary_has_dwarf(dso->cached->binary) ||
        jit_is_injected(dso->path))
        return true;
    dso->has_checked_debug_info = true;
    LOCAL_TEXT(faults);
    binary_check_debug_info(dso_binary(dso), &faults, task);
    dso->has_faulty_debug_info = faults.count;
    if (faults.count && dso_binary(dso)->image->has_code)
        dso_note_status(dso, "incomplete debug information: %s", faults.items);
    else if (faults.count)
        dso_note_status(dso, "%s; incomplete debug information: %s", dso->status, faults.items);
    return task_ok(task);
}

const struct build_id *dso_build_id(const struct dso *dso)
{
    const struct binary *binary = dso_elf_binary(dso);
    return dso->build_id.size || !binary ? &dso->build_id : &binary->image->build_id;
}

static int64_t identify(const struct dso *dso)
{
    const struct build_id *id = dso_build_id(dso);
    return hash_to_id(id->size ? hash_bytes(id->bytes, sizeof id->bytes, 0)
                               : hash_text(dso->path, dso->required_inode));
}

bool dso_open(struct dso *dso, struct task *task)
{
    if (dso->binary_id != UNKNOWN || dso->kind == DSO_NOWHERE)
        return true;
    dso_find_files(dso, task);
    if (dso->kind == DSO_KERNEL || dso->kind == DSO_GUEST_KERNEL)
        kernel_open(dso, task);
    else if (dso->kind == DSO_MODULE)
        module_open(dso, task);
    else if (dso->kind == DSO_JIT_MAP)
        jit_map_load(dso);
    else if (dso->kind == DSO_LISTED && !dso->status)
        dso_note_list_status(dso, NULL);
    if (!dso->cached && !dso->list.table.symbols.count)
        embedded_symbols_load(dso, task);
    if (dso->kind == DSO_KERNEL || dso->kind == DSO_MODULE)
        kernel_finish_opening(dso);
    dso->binary_id = identify(dso);
    return task_continues(task, "opening binaries", -1);
}

struct binary *dso_binary(const struct dso *dso)
{
    if (dso->has_listed_symbols && !kernel_parts_may_have_code(dso))
        return NULL;
    struct binary *binary = dso->cached ? cached_binary_whole(dso->cached) : NULL;
    if (binary && dso->has_listed_symbols && (!binary->image->has_code || !dso->list.table.symbols.count))
        return NULL;
    return binary;
}

struct symbol_table *dso_symbols(struct dso *dso)
{
    return dso_elf_binary(dso) || dso->list_shift ? binary_symbols(dso->cached->binary) : dso_listed_symbols(dso);
}

bool dso_address_of_offset(struct dso *dso, uint64_t offset, uint64_t *address)
{
    const struct binary *binary = dso_elf_binary(dso);
    *address = offset - dso->slide;
    if (!binary)
        return dso->list.table.symbols.count;
    if (dso->kind == DSO_MODULE)
        return module_address_of_offset(dso, offset, address);
    if (dso->kind == DSO_KERNEL)
        return image_section_around(binary->image, *address);
    return placement_address(&dso->placement, binary->image, offset, address);
}

static bool kernel_extent(struct dso *dso, struct mapping *mapping)
{
    const struct symbol_table *table = dso_symbols(dso);
    const struct binary *binary = dso_elf_binary(dso);
    const struct symbol *end = binary ? NULL : symbol_table_scan_for(table, "_end");
    mapping->offset = mapping->start - dso->slide;
    if (end)
        mapping->end = end->address + dso->slide;
    if (binary && binary->image->sections.count) {
        const struct section *last = vector_last(&binary->image->sections);
        mapping->end = last->address + last->size + dso->slide;
    }
    return table->symbols.count && mapping->start && mapping->start < mapping->end &&
           mapping->end - mapping->start < UINT32_MAX;
}

bool dso_static_extent(struct dso *dso, struct mapping *mapping, struct task *task)
{
    if ((dso->kind != DSO_FILE && dso->kind != DSO_KERNEL) || !dso_open(dso, task))
        return false;
    if (dso->kind == DSO_KERNEL)
        return kernel_extent(dso, mapping);
    const struct image *image = dso->cached ? dso_binary(dso)->image : NULL;
    if (!image || dso->placement.method == NOT_PLACED)
        return false;
    vector_each (segment, &image->segments) {
        // Where the segment lay in the file that ran.
        uint64_t start =
            dso->placement.method == PLACED_BY_SLIDE ? segment->address + dso->placement.slide : segment->offset;
        uint64_t offset = start > mapping->offset ? start : mapping->offset;
        if (!segment->is_code || offset - start >= segment->memory_size ||
            offset - mapping->offset >= mapping->end - mapping->start)
            continue;
        uint64_t bias = mapping->start - mapping->offset + start - segment->address;
        const struct segment *last = vector_last(&image->segments);
        mapping->offset = image->segments.items[0].address;
        mapping->start = mapping->offset + bias;
        mapping->end = last->address + last->memory_size + bias;
        return mapping->start < mapping->end;
    }
    return false;
}
