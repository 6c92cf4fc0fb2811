#include "timeline/mappings.h"

#include "symbols/dso.h"
#include "symbols/jit.h"
#include "timeline/copied_code.h"
#include "timeline/jit_maps.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define GUEST_KERNEL_NAME "[guest.kernel.kallsyms]"

void mapping_records_free(struct mapping_records *mappings)
{
    vector_free(&mappings->records);
    vector_free(&mappings->build_ids);
    map_free(&mappings->paths);
    map_free(&mappings->files);
    map_free(&mappings->dsos);
    map_free(&mappings->module_ids);
}

static struct path_facts *facts_of(struct mapping_records *mappings, const char *path)
{
    uint64_t key = hash_text(path, 0);
    return map_put(&mappings->paths, &key);
}

static uint64_t file_key(const struct mapping *mapping)
{
    return hash_text(mapping->path, hash_mix(hash_mix(0, mapping->device), mapping->inode));
}

static bool names_vmlinux(const char *path)
{
    const char *name = path_file_name(path);
    return strstr(name, "vmlinux") && !ends_with(name, ".ko") && !strstr(name, ".ko.") && *name != '[';
}

static void note_build_id(struct mapping_records *mappings, const struct recorded_build_id *entry)
{
    struct path_facts *facts = entry->is_guest || !entry->id.size ? NULL : facts_of(mappings, entry->path);
    if (!facts)
        return;
    facts->has_many_ids |= facts->build_id.size && !build_id_equals(&facts->build_id, &entry->id);
    facts->build_id = entry->id;
    // perf lists the kernel under the path of a vmlinux, if it was given one.
    if (starts_with(path_file_name(entry->path), "vmlinux") && names_vmlinux(entry->path) &&
        (facts = facts_of(mappings, KERNEL_NAME)) && !facts->build_id.size)
        facts->build_id = entry->id;
}

static void note_code_mapping(struct mapping_records *mappings, const struct mapping *mapping)
{
    struct path_facts *facts = facts_of(mappings, mapping->path);
    if (!facts)
        return;
    if (!facts->has_code)
        facts->first_code_offset = mapping->file_offset;
    facts->has_code = true;
    if (!mapping->inode)
        return;
    facts->has_many_inodes |= facts->inode && facts->inode != mapping->inode;
    facts->inode = mapping->inode;
    uint64_t key = file_key(mapping);
    struct file_facts *file = map_put(&mappings->files, &key);
    if (file)
        file->last_moment = mapping->moment;
}

// The files of containers have the same paths too, but are on other devices, or are mapped by turns.
static void find_replaced_files(struct mapping_records *mappings)
{
    pointer_map newest CLEANUP(map_free) = {0}; // for each path and device, the first mapping of its newest file
    pointer_map seen CLEANUP(map_free) = {0};
    vector_each (record, &mappings->records) {
        const struct mapping *mapping = &record->mapping;
        if (!mapping->is_code || !mapping->inode || pointer_map_get(&seen, file_key(mapping)))
            continue;
        uint64_t place = hash_text(mapping->path, mapping->device);
        const struct mapping *older = pointer_map_get(&newest, place);
        uint64_t older_key = older ? file_key(older) : 0;
        struct file_facts *file = map_get(&mappings->files, &older_key);
        if (file)
            file->is_replaced = file->last_moment < mapping->moment && mapping->time != UNKNOWN;
        pointer_map_set(&seen, file_key(mapping), mapping);
        pointer_map_set(&newest, place, mapping);
    }
}

// perf gives the times of the first and last samples whenever it gives build ids.
static void note_times(const struct mapping_records *mappings, struct dso_set *set)
{
    struct cursor times = perf_file_cursor(set->file, set->file->features[FEATURE_SAMPLE_TIME]);
    set->first_time = cursor_u64(&times);
    set->last_time = cursor_u64(&times);
    live_code_open(&set->live_code, set->file->path, set->first_time, set->last_time);
    vector_each (record, &mappings->records) {
        uint64_t time = record->mapping.time;
        if (record->mapping.time == UNKNOWN)
            continue;
        if (!set->first_time || time < set->first_time)
            set->first_time = time;
        if (time > set->last_time)
            set->last_time = time;
    }
}

bool mappings_prepare(struct mapping_records *mappings)
{
    struct timeline *timeline = mappings->timeline;
    struct dso_set *set = timeline->dsos;
    vector_each (entry, &set->file->build_ids)
        note_build_id(mappings, entry);
    vector_each (entry, &mappings->build_ids)
        note_build_id(mappings, entry);
    vector_each (record, &mappings->records)
        if (record->mapping.is_code)
            note_code_mapping(mappings, &record->mapping);
    find_replaced_files(mappings);
    note_times(mappings, set);
    timeline->kernel_space = timeline_add_space(timeline, UNKNOWN);
    set->kernel = dso_set_add(set, DSO_KERNEL, KERNEL_NAME, KERNEL_NAME);
    set->guest_kernel = dso_set_add(set, DSO_GUEST_KERNEL, GUEST_KERNEL_NAME, GUEST_KERNEL_NAME);
    const struct path_facts *kernel = facts_of(mappings, KERNEL_NAME);
    if (memory_failed())
        return false;
    set->kernel->build_id = kernel->build_id;
    set->kernel->given_file = set->options->vmlinux;
    return true;
}

// "/lib/modules/6.1/kernel/nf-nat.ko.xz" is "[nf_nat]".
static const char *module_name(struct pool *pool, const char *path)
{
    if (*path == '[')
        return path;
    LOCAL_TEXT(name);
    const char *file = path_file_name(path);
    text_format(&name, "[%.*s]", (int)strcspn(file, "."), file);
    for (char *dash = name.items; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
    return pool_printable(pool, text_string(&name));
}

// Some perf releases give every module the id of the first.
static bool is_borrowed_module_id(struct mapping_records *mappings, const struct mapping_record *record)
{
    uint64_t key = hash_bytes(&record->build_id, sizeof record->build_id, 0);
    struct pointer_entry *first = map_put(&mappings->module_ids, &key);
    if (first && !first->value)
        first->value = (void *)record->mapping.path;
    return first && first->value != record->mapping.path;
}

static enum id_doubt doubt_header_id(struct mapping_records *mappings, const struct mapping *mapping,
                                     const struct build_id *id)
{
    const struct dso_set *set = mappings->timeline->dsos;
    uint64_t key = file_key(mapping);
    struct file_facts *file = map_get(&mappings->files, &key);
    if (!file)
        return ID_UNDOUBTED;
    if (file->is_replaced)
        return ID_OF_REPLACEMENT;
    if (!file->was_looked_for || file->generation != mapping->generation)
        file->at_path = identity_look_at_path(set, mapping, id);
    file->was_looked_for = true;
    file->generation = mapping->generation;
    return identity_doubt(set, &file->at_path, mapping);
}

static struct dso *file_dso(struct mapping_records *mappings, const struct mapping_record *record, enum dso_kind kind)
{
    const struct mapping *mapping = &record->mapping;
    const struct path_facts *facts = facts_of(mappings, mapping->path);
    const char *name = kind == DSO_MODULE ? module_name(&mappings->timeline->dsos->pool, mapping->path)
                                          : path_file_name(mapping->path);
    if (!facts || !name)
        return NULL;
    struct build_id id = record->build_id;
    enum id_doubt doubt = ID_UNDOUBTED;
    if (!id.size || (kind == DSO_MODULE && is_borrowed_module_id(mappings, record))) {
        if (facts->build_id.size && !facts->has_many_ids && kind == DSO_FILE && !jit_is_injected(mapping->path))
            doubt = doubt_header_id(mappings, mapping, &facts->build_id);
        id = facts->has_many_ids || doubt ? (struct build_id){0} : facts->build_id;
    }
    uint64_t inode = facts->has_many_inodes && !id.size ? mapping->inode : 0;
    // Copies of a build are one dso, unless patchelf has moved the code of one.
    uint64_t key = id.size ? hash_text(name, hash_bytes(id.bytes, sizeof id.bytes, facts->first_code_offset))
                           : hash_text(mapping->path, inode);
    key = hash_mix(key, kind << 2 | doubt);
    struct dso *dso = pointer_map_get(&mappings->dsos, key);
    if (!dso && (dso = dso_set_add(mappings->timeline->dsos, kind, mapping->path, name))) {
        dso->build_id = id;
        dso->id_doubt = doubt;
        dso->doubted_id = facts->build_id;
        dso->required_inode = inode;
        dso->is_ambiguous = facts->has_many_ids && !id.size && !inode;
        pointer_map_set(&mappings->dsos, key, dso);
    }
    return dso;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[heap]",     "[stack",
                                           "[anon",  "/SYSV",     "/memfd:",        "/dev/ashmem"};
    if (starts_with_one_of(path, prefixes))
        return true;
    return !*path;
}

// The kernel's record holds the name and the address of one symbol, which tell where it was loaded.
static void describe_kernel(struct dso *kernel, const struct mapping_record *record)
{
    const char *bracket = strchr(record->mapping.path, ']');
    if (record->build_id.size)
        kernel->build_id = record->build_id;
    if (!kernel->anchor_symbol && bracket && bracket[1]) {
        kernel->anchor_symbol = bracket + 1;
        kernel->anchor_address = record->mapping.file_offset;
    }
}

static struct dso *kernel_dso(struct mapping_records *mappings, const struct mapping_record *record,
                              struct mapping *mapping)
{
    mapping->offset = 0;
    if (record->is_symbol) {
        struct dso *dso = dso_set_add(mappings->timeline->dsos, DSO_LISTED, mapping->path, mapping->path);
        struct symbol symbol = {0, mapping->end - mapping->start, mapping->path, .is_code = true};
        return dso && vector_push(&dso->list.table.symbols, symbol) ? dso : NULL;
    }
    if (!starts_with(mapping->path, "[kernel.kallsyms") && !starts_with(mapping->path, "__entry_") &&
        !names_vmlinux(mapping->path))
        return file_dso(mappings, record, DSO_MODULE);
    describe_kernel(mappings->timeline->dsos->kernel, record);
    mapping->offset = mapping->start;
    return mappings->timeline->dsos->kernel;
}

static bool add_jitdump(struct space *space, const struct mapping *marker)
{
    mapping_list *compiled = &space->layers[LAYER_JIT].mappings;
    size_t first = compiled->count;
    if (!jitdump_load(marker->dso, marker, compiled))
        return false;
    for (size_t i = first; i < compiled->count; i++)
        if (!vector_push(&space->code_changes, compiled->items[i].moment))
            return false;
    return true;
}

bool mappings_add(struct mapping_records *mappings, const struct mapping_record *record, struct task *task)
{
    struct timeline *timeline = mappings->timeline;
    struct mapping mapping = record->mapping;
    if (record->mode == MODE_GUEST_KERNEL && starts_with(mapping.path, "[guest.kernel"))
        describe_kernel(timeline->dsos->guest_kernel, record);
    if (record->mode == MODE_GUEST_KERNEL || record->mode == MODE_GUEST_USER)
        return true;
    bool is_kernel = record->mode == MODE_KERNEL;
    struct space *space = is_kernel ? timeline->kernel_space : timeline_current_space(timeline, mapping.pid);
    mapping.is_anonymous = !is_kernel && is_anonymous(mapping.path);
    mapping.offset = mapping.is_anonymous                 ? mapping.start
                     : starts_with(mapping.path, "[vdso") ? 0
                                                          : (uint64_t)mapping.file_offset;
    mapping.dso = is_kernel              ? kernel_dso(mappings, record, &mapping)
                  : mapping.is_anonymous ? jit_map_dso(mappings, mapping.pid)
                                         : file_dso(mappings, record, DSO_FILE);
    if (!space || !mapping.dso)
        return false;
    if (mapping.start >= mapping.end)
        return true;
    const char *name = path_file_name(mapping.path);
    if (!is_kernel && starts_with(name, "jit-") && ends_with(name, ".dump"))
        return add_jitdump(space, &mapping) && task_ok(task);
    // Anonymous code may yet turn out to be a copy of a file's.
    if (mapping.is_code && !mapping.is_anonymous)
        dso_note_code(mapping.dso, &mapping);
    if (mapping.is_code && !vector_push(&space->code_changes, mapping.moment))
        return false;
    // `perf inject --jit` makes these, and the compiler's later anonymous mappings must not hide them.
    if (jit_is_injected(name) && !vector_push(&space->layers[LAYER_JIT].mappings, mapping))
        return false;
    return vector_push(&space->layers[LAYER_MAPPED].mappings, mapping);
}

bool mappings_finish(struct mapping_records *mappings)
{
    const struct timeline *timeline = mappings->timeline;
    vector_each (space, &timeline->spaces)
        if ((*space)->before_exec)
            timeline->spaces.items[(*space)->before_exec->id]->ends_in_exec = true;
    vector_each (item, &timeline->spaces) {
        struct space *space = *item;
        if (space != timeline->kernel_space)
            space_restore_copied_code(space);
        space_choose_jit_map(mappings, space);
        if (!numbers_sort(&space->code_changes) || !vector_sort_by(&space->layers[LAYER_JIT].mappings, moment))
            return false;
    }
    return spaces_finish_layer(&timeline->spaces, LAYER_MAPPED) && spaces_finish_layer(&timeline->spaces, LAYER_JIT) &&
           !memory_failed();
}

static bool add_static_layer(struct space *space, struct task *task)
{
    struct layer *layer = &space->layers[LAYER_STATIC];
    vector_each (mapping, &space->layers[LAYER_MAPPED].mappings) {
        struct mapping whole = *mapping;
        if (mapping->is_code && dso_static_extent(mapping->dso, &whole, task) && !vector_push(&layer->mappings, whole))
            return false;
    }
    return task_continues(task, "opening binaries", -1);
}

bool timeline_add_static_layers(struct timeline *timeline, struct task *task)
{
    if (timeline->has_static_layers)
        return true;
    timeline->has_static_layers = true;
    vector_each (space, &timeline->spaces)
        if (!add_static_layer(*space, task))
            return false;
    return spaces_finish_layer(&timeline->spaces, LAYER_STATIC);
}
