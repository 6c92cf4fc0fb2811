#include "symbols/dso.h"

#include "symbols/embedded_symbols.h"
#include "symbols/jit.h"
#include "symbols/kernel.h"

#include <stdarg.h>
#include <stdio.h>

void dso_note_status(struct dso *dso, const char *format, ...)
{
    char status[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status, sizeof status, format, arguments);
    va_end(arguments);
    dso->status = pool_printable(&dso->set->pool, status);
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

// A code mapping lies within a code segment, give or take a page; most cover one whole.
static bool fits_mapping(const struct image *image, const struct mapping *mapping, bool is_whole)
{
    uint64_t size = mapping->end - mapping->start;
    vector_each (segment, &image->segments) {
        for (uint64_t page = 4096; segment->is_code && page <= 65536; page *= 4) {
            uint64_t start = segment->offset & ~(page - 1), end = align_up(segment->offset + segment->file_size, page);
            if (is_whole ? mapping->offset == start && size == end - start
                         : mapping->offset < end && mapping->offset + size > start)
                return true;
        }
    }
    return false;
}

static bool is_system_path(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/opt/", "/system/", "/snap/", "/boot/"};
    for (size_t i = 0; i < LENGTH(folders); i++)
        if (starts_with(path, folders[i]))
            return true;
    return false;
}

static const char *check_candidate(void *context, const struct image *image, bool is_at_recorded_path)
{
    const struct dso *dso = context;
    const struct dso_set *set = dso->set;
    if (dso->build_id.size || set->elf_file)
        return NULL;
    if (!arch_can_run(set->arch, arch_of_elf(image->header.e_machine, image->address_size)))
        return "built for another architecture";
    if (dso->is_ambiguous || (dso->required_inode && dso->required_inode != image->stamp.inode))
        return "several files had this path during the recording; record with --buildid-mmap";
    bool is_local = dso_set_is_from_this_host(set);
    if (is_at_recorded_path && !is_local && set->file->hostname && is_system_path(dso->path))
        return "this machine's file, and the recording is from another and has no build id for it";
    if (is_at_recorded_path && is_local && !set->file->is_stream && image->stamp.modified > set->file->stamp.modified)
        return "changed after the recording, which has no build id for it";
    bool needs_whole = is_at_recorded_path && !is_local && is_system_path(dso->path);
    if (dso->kind == DSO_FILE && dso->has_code && image->has_code &&
        !fits_mapping(image, &dso->first_mapping, needs_whole))
        return "its segments differ from what was mapped";
    return NULL;
}

static void describe_files(struct dso *dso, const struct binary *binary, const struct text *tried)
{
    struct pool *pool = &dso->set->pool;
    if (!binary) {
        dso_note_status(dso, "not found: %s", tried->count ? tried->items : "the recording has no build id for it");
        return;
    }
    const struct image *debug = binary->debug_image;
    dso->file = pool_printable(pool, binary->image->path);
    dso->debug_file = debug ? pool_printable(pool, debug->path) : NULL;
    dso->has_dwarf = binary_has_dwarf(binary);
    if (dso->has_dwarf && binary->image->has_code)
        dso_note_status(dso, "ok");
    else
        dso_note_status(dso, "%s%s%s", dso->has_dwarf ? "no code" : "no debug information", tried->count ? ": " : "",
                        text_string(tried));
}

void dso_find_files(struct dso *dso, struct task *task)
{
    if (dso->status || (dso->kind != DSO_FILE && dso->kind != DSO_KERNEL && dso->kind != DSO_MODULE))
        return;
    struct dso_set *set = dso->set;
    const char *release = set->file->os_release;
    LOCAL_TEXT(path);
    LOCAL_TEXT(tried);
    text_add(&path, dso->path);
    if (dso->build_id.size && ends_with(dso->path, " (deleted)"))
        text_truncate(&path, path.count - strlen(" (deleted)"));
    struct wanted_binary wanted = {text_string(&path),
                                   dso->given_file,
                                   dso->build_id,
                                   dso->kind != DSO_KERNEL ? NULL
                                   : release               ? release
                                                           : "",
                                   check_candidate,
                                   dso,
                                   dso->first_mapping.start >> 32 && dso_set_is_from_this_kernel(set),
                                   &dso->watch};
    struct binary *binary = binary_find(&set->options->search, &set->options->folder_index, &wanted, &tried, task);
    describe_files(dso, binary, &tried);
    dso->cached = binary ? binary_cache_share(set->cache, binary) : NULL;
    if (dso->watch.paths.count) {
        set->has_missed_files = true;
        set->folder_index_hash = set->options->folder_index.hash;
    }
}

bool dso_check_debug_info(struct dso *dso, struct task *task)
{
    if (!dso_open(dso, task))
        return false;
    if (dso->has_checked_debug_info || !dso->has_dwarf || !dso->cached)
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
    return dso->build_id.size || !dso->cached ? &dso->build_id : &dso_binary(dso)->image->build_id;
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
    else if (dso->kind == DSO_MODULE && !dso->cached)
        module_take_listed_symbols(dso);
    else if (dso->kind == DSO_JIT_MAP)
        jit_map_load(dso);
    else if (dso->kind == DSO_LISTED && !dso->status)
        dso_note_list_status(dso, NULL);
    if (!dso->cached && !dso->list.table.symbols.count)
        embedded_symbols_load(dso, task);
    dso->binary_id = identify(dso);
    return task_continues(task, "opening binaries", -1);
}

struct symbol_table *dso_symbols(struct dso *dso)
{
    return dso->cached ? binary_symbols(dso->cached->binary) : &dso->list.table;
}

bool dso_address_of_offset(struct dso *dso, uint64_t offset, uint64_t *address)
{
    const struct binary *binary = dso_binary(dso);
    *address = offset - dso->slide;
    if (!binary)
        return dso->list.table.symbols.count;
    if (dso->kind == DSO_MODULE)
        return module_address_of_offset(dso, offset, address);
    if (dso->kind == DSO_KERNEL)
        return image_section_around(binary->image, *address);
    if (binary->image->has_code)
        return image_address_of_offset(binary->image, offset, address);
    // A debug file's offsets are not those of the program, but a mapping of a whole segment shows where that lies.
    const struct mapping *mapping = &dso->first_mapping;
    vector_each (segment, &binary->image->segments) {
        for (uint64_t page = 4096; segment->is_code && page <= 65536; page *= 4) {
            uint64_t start = segment->address & ~(page - 1);
            *address = start + (offset - mapping->offset);
            if (align_up(segment->address + segment->memory_size, page) - start == mapping->end - mapping->start)
                return *address - start < mapping->end - mapping->start;
        }
    }
    return false;
}

static bool kernel_extent(struct dso *dso, struct mapping *mapping)
{
    const struct symbol_table *table = dso_symbols(dso);
    const struct symbol *end = dso->cached ? NULL : symbol_table_scan_for(table, "_end");
    mapping->offset = mapping->start - dso->slide;
    if (end)
        mapping->end = end->address + dso->slide;
    if (dso->cached && dso_binary(dso)->image->sections.count) {
        const struct section *last = vector_last(&dso_binary(dso)->image->sections);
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
    if (!image)
        return false;
    vector_each (segment, &image->segments) {
        uint64_t offset = segment->offset > mapping->offset ? segment->offset : mapping->offset;
        if (!segment->is_code || offset - segment->offset >= segment->file_size ||
            offset - mapping->offset >= mapping->end - mapping->start)
            continue;
        uint64_t bias = mapping->start - mapping->offset + segment->offset - segment->address;
        const struct segment *last = vector_last(&image->segments);
        mapping->offset = image->segments.items[0].address;
        mapping->start = mapping->offset + bias;
        mapping->end = last->address + last->memory_size + bias;
        return mapping->start < mapping->end;
    }
    return false;
}
