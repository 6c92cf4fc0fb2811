#include "symbols/kernel.h"

#include "symbols/kernel_image.h"
#include "symbols/kernel_search.h"

#include <unistd.h>

enum { PAGE = 4096 };

static const char running_kallsyms[] = "/proc/kallsyms";

// Takes over `kallsyms`, which may be NULL.
static void use_kallsyms(struct dso *kernel, struct kallsyms *kallsyms)
{
    dso_drop_list(kernel);
    if (!kallsyms)
        return;
    const struct symbol_list *list = &kallsyms->list;
    kernel->kallsyms = kallsyms;
    kernel->list = (struct symbol_list){.table = {.symbols = list->table.symbols, .aliases = list->table.aliases},
                                        .bad_lines = list->bad_lines,
                                        .first_bad_line = list->first_bad_line};
}

static bool try_kallsyms(struct dso *kernel, const char *path, struct text *tried)
{
    if (!starts_with(path, "/proc/")) // whose times change though it does not
        watch_add(&kernel->watch, path);
    const char *failure;
    use_kallsyms(kernel, kallsyms_from_file(&kernel->set->cache->kallsyms, path, &failure));
    if (failure)
        text_format(tried, "; %s: %s", path, failure);
    else
        kernel->list_file = pool_printable(&kernel->set->pool, path);
    return !failure;
}

// perf keeps a copy under the kernel's build id, which is also quicker to read than /proc/kallsyms.
static bool try_cached_kallsyms(struct dso *kernel, const char *root, const struct build_id *id, struct text *tried)
{
    if (!root || !id->size)
        return false;
    LOCAL_TEXT(path);
    text_add_build_id_path(&path, root, id);
    size_t folder_size = path.count;
    text_add(&path, "/kallsyms");
    watch_add(&kernel->watch, text_string(&path));
    if (access(text_string(&path), F_OK))
        text_truncate(&path, folder_size);
    struct stat status;
    return !stat(text_string(&path), &status) && S_ISREG(status.st_mode) &&
           try_kallsyms(kernel, text_string(&path), tried);
}

static struct build_id running_build_id(void)
{
    return build_id_in_notes("/sys/kernel/notes", BYTE_ORDER == BIG_ENDIAN);
}

bool kernel_is_running(const struct dso *kernel)
{
    struct build_id running = running_build_id();
    if (kernel->build_id.size)
        return build_id_equals(&running, &kernel->build_id);
    return dso_set_is_from_this_kernel(kernel->set) && kernel->anchor_address;
}

// A compressed recording has no build ids, and the kernel takes ten times as long to write its list as a copy takes to
// read. The copy will do for the kernel's own symbols if they have not moved. Modules may have come and gone since.
static bool try_copy_of_running_kallsyms(struct dso *kernel)
{
    LOCAL_TEXT(unused);
    struct build_id id = running_build_id();
    if (kernel->build_id.size || !kernel->anchor_symbol ||
        !try_cached_kallsyms(kernel, kernel->set->options->search.buildid_dir, &id, &unused))
        return false;
    const struct symbol *anchor = symbol_table_scan_for(&kernel->list.table, kernel->anchor_symbol);
    kernel->needs_running_list = anchor && anchor->address == kernel->anchor_address;
    return kernel->needs_running_list;
}

// A list from the user or from the recording is taken for the same boot's, unless its addresses say otherwise.
static bool read_kallsyms(struct dso *kernel, bool *is_same_boot, struct text *tried)
{
    const struct naming_options *options = kernel->set->options;
    const char *given = kernel->kind == DSO_KERNEL ? options->kallsyms : options->guest_kallsyms;
    *is_same_boot = true;
    if (given || kernel->kind != DSO_KERNEL)
        return given && try_kallsyms(kernel, given, tried);
    LOCAL_TEXT(copied); // by perf record --kcore
    text_format(&copied, "%s/kcore_dir/kallsyms", kernel->set->file->path);
    if (!access(text_string(&copied), F_OK))
        return try_kallsyms(kernel, text_string(&copied), tried);
    const char *failure;
    if (kernel->set->embedded_kallsyms.size)
        use_kallsyms(kernel,
                     kallsyms_from_bytes(&kernel->set->cache->kallsyms, kernel->set->embedded_kallsyms, &failure));
    if (kernel->kallsyms) {
        kernel->list_file = kernel->set->file->path;
        return true;
    }
    *is_same_boot = false;
    vector_each (folder, &options->search.folders)
        if (try_cached_kallsyms(kernel, *folder, &kernel->build_id, tried))
            return true;
    if (try_cached_kallsyms(kernel, options->search.buildid_dir, &kernel->build_id, tried))
        return true;
    if (kernel_is_running(kernel))
        return try_copy_of_running_kallsyms(kernel) || try_kallsyms(kernel, running_kallsyms, tried);
    text_add(tried, "; /proc/kallsyms: this machine runs another kernel");
    return false;
}

// Gives the reason if the symbols cannot be placed.
static const char *find_slide(const struct dso *kernel, const struct symbol_table *table, uint64_t anchor_address,
                              uint64_t *slide)
{
    *slide = 0;
    if (!kernel->anchor_symbol)
        return NULL;
    if (!anchor_address)
        return "the recording hides the kernel's address; record with kernel.kptr_restrict=0, or give that boot's "
               "kallsyms";
    const struct symbol *anchor = symbol_table_scan_for(table, kernel->anchor_symbol);
    *slide = anchor ? anchor_address - anchor->address : 0;
    return anchor && *slide % PAGE == 0 ? NULL : "it is not the recorded kernel's";
}

// Reads the kallsyms once, for the kernel or for a module. Its slide is 0 if it comes from the recorded boot.
static void load_kallsyms(struct dso *kernel)
{
    if (kernel->list_status)
        return;
    LOCAL_TEXT(tried);
    bool is_same_boot, is_read = read_kallsyms(kernel, &is_same_boot, &tried);
    const char *failure = !is_read || (is_same_boot && !kernel->anchor_address)
                              ? NULL
                              : find_slide(kernel, &kernel->list.table, kernel->anchor_address, &kernel->list_slide);
    // With no build id, only an unmoved kernel shows that this is the same boot.
    if (is_read && !failure && !is_same_boot && !kernel->build_id.size && kernel->list_slide)
        failure = "this machine has restarted, and the recording has no build id for its kernel";
    if (failure)
        text_format(&tried, "; %s: %s", kernel->list_file, failure);
    if (failure || !is_read)
        dso_drop_list(kernel);
    kernel->list_status = pool_printable(&kernel->set->pool, text_string(&tried));
}

static void drop_vmlinux(struct dso *kernel, const char *failure)
{
    dso_note_status(kernel, "unusable: %s: %s", kernel->file, failure);
    cached_binary_release(kernel->cached);
    kernel->cached = NULL;
    kernel->file = kernel->debug_file = NULL;
    kernel->may_have_types = false;
}

// Whether its files say all that there is to know, so that other recordings can use what is worked out from them.
static bool can_be_shared(const struct dso *dso)
{
    const struct cached_binary *cached = dso->cached;
    bool has_types = dso->may_have_types || cached->binary->btf.size;
    bool has_unshared_base = cached->base && !cached->base->key;
    return has_types && !dso->has_listed_symbols && !live_code_exists(&dso->set->live_code) && !has_unshared_base;
}

// The same for a kernel that is put together. Without a kallsyms, any symbols that it has are the recording's own.
static bool parts_can_be_shared(const struct dso *kernel)
{
    return kernel->parts && (kernel->kallsyms || !kernel->has_listed_symbols) &&
           !live_code_exists(&kernel->set->live_code);
}

static void share_if_possible(struct dso *dso)
{
    if (can_be_shared(dso))
        dso->cached = binary_cache_share(dso->set->cache, dso->cached);
}

static void note_boot(struct dso *dso, bool has_moved)
{
    const struct perf_file *file = dso->set->file;
    struct binary *binary = dso->cached->binary;
    binary->has_booted = true;
    binary->boot_facts = (struct boot_facts){has_moved, file->online_cpus == 1 && file->cpus.count <= 1};
}

// KASLR moves a kernel by at least 2 MiB, which is more than lies between its first byte and the recorded symbol.
static bool has_left_its_place(const struct dso *kernel)
{
    enum { LEAST_SLIDE = 2 << 20 };
    vector_each (segment, &kernel->cached->binary->image->segments)
        if (segment->is_code)
            return kernel->anchor_address && kernel->anchor_address - segment->address >= LEAST_SLIDE;
    return false;
}

static bool has_own_symbols(const struct binary *binary)
{
    return binary->image->has_symtab || (binary->debug_image && binary->debug_image->has_symtab);
}

static bool place_stripped_vmlinux(struct dso *kernel)
{
    load_kallsyms(kernel);
    const struct symbol_table *listed = &kernel->list.table;
    const char *failure = listed->symbols.count
                              ? kernel_image_fit(kernel->cached->binary->image, listed, &kernel->list_shift)
                              : "it is stripped, and needs a kallsyms";
    kernel->has_listed_symbols = !failure;
    if (failure) {
        kernel->list_shift = 0;
        drop_vmlinux(kernel, failure);
    }
    return !failure;
}

static bool place_vmlinux(struct dso *kernel)
{
    if (!has_own_symbols(kernel->cached->binary))
        return place_stripped_vmlinux(kernel);
    note_boot(kernel, has_left_its_place(kernel));
    share_if_possible(kernel);
    uint64_t anchor_address = kernel->anchor_address;
    if (kernel->anchor_symbol && !anchor_address) {
        load_kallsyms(kernel);
        const struct symbol *listed = symbol_table_scan_for(&kernel->list.table, kernel->anchor_symbol);
        anchor_address = listed ? listed->address : 0;
    }
    const char *failure = find_slide(kernel, dso_symbols(kernel), anchor_address, &kernel->slide);
    if (failure)
        drop_vmlinux(kernel, failure);
    return !failure;
}

void kernel_open(struct dso *kernel, struct task *task)
{
    if (kernel->cached && place_vmlinux(kernel))
        return;
    const char *search_status = kernel->status ? kernel->status : "not found: give guest_kallsyms=FILE";
    load_kallsyms(kernel);
    kernel->slide = kernel->list_slide;
    if (!task_ok(task))
        return;
    if (!kernel->list.table.symbols.count) {
        dso_note_status(kernel, "%s%s", search_status, kernel->list_status);
        return;
    }
    kernel->file = kernel->list_file;
    dso_note_list_status(kernel, NULL);
    if (kernel->kind == DSO_KERNEL)
        dso_note_status(kernel, "%s; vmlinux %s", kernel->status, search_status);
}

// Modules load at new addresses on each boot, so only the recorded boot's list applies to them.
static const struct symbol_table *same_boot_symbols(struct dso *module)
{
    struct dso *kernel = module->set->kernel;
    load_kallsyms(kernel);
    const char *failure;
    if (kernel->needs_running_list)
        kernel->running_list = kallsyms_from_file(&kernel->set->cache->kallsyms, running_kallsyms, &failure);
    kernel->needs_running_list = false;
    if (kernel->running_list)
        return &kernel->running_list->list.table;
    return kernel->list_slide ? NULL : &kernel->list.table;
}

static void take_listed_symbols(struct dso *module)
{
    const struct symbol_table *listed = same_boot_symbols(module);
    const struct mapping *mapping = &module->first_mapping;
    size_t index = listed ? vector_count_up_to(&listed->symbols, address, mapping->start - 1) : 0;
    for (; listed && index < listed->symbols.count && listed->symbols.items[index].address < mapping->end; index++) {
        struct symbol symbol = listed->symbols.items[index];
        // The same module at another address than the recording's was loaded again since.
        bool is_misplaced = index && !module->list.table.symbols.count &&
                            same_text(kallsyms_module(&listed->symbols.items[index - 1]), module->name) &&
                            listed->symbols.items[index - 1].is_code;
        if (is_misplaced || !same_text(kallsyms_module(&symbol), module->name))
            continue;
        symbol.address -= mapping->start;
        symbol.enclosing = 0;
        (void)vector_push(&module->list.table.symbols, symbol);
    }
    if (module->list.table.symbols.count) {
        module->file = module->set->kernel->running_list ? running_kallsyms : module->set->kernel->list_file;
        dso_note_status(module, "symbols only; module %s", module->status);
    }
}

void module_open(struct dso *module, struct task *task)
{
    if (!module->cached)
        take_listed_symbols(module);
    dso_open(module->set->kernel, task);
}

// A module's BTF continues its kernel's.
static void note_base(struct dso *module)
{
    struct cached_binary *kernel = module->set->kernel->cached;
    module->cached->binary->is_module = true;
    note_boot(module, kernel && kernel->binary->boot_facts.has_moved);
    if (kernel && !module->cached->base) {
        module->cached->base = kernel;
        kernel->references++;
    }
}

void kernel_finish_opening(struct dso *dso)
{
    bool is_module = dso->kind == DSO_MODULE;
    if (is_module && dso->cached) {
        note_base(dso);
        share_if_possible(dso);
    }
    if (dso->cached && can_be_shared(dso)) {
        dso->may_have_types = true;
        return;
    }
    kernel_search_for_parts(dso);
    if (is_module && dso->cached)
        note_base(dso);
    if (!is_module && dso->has_listed_symbols) {
        dso->slide = dso->list_slide + dso->list_shift;
        note_boot(dso, dso->slide);
    }
    if (!is_module && parts_can_be_shared(dso)) {
        dso->cached = binary_cache_share(dso->set->cache, dso->cached);
        dso->parts = dso->cached->parts;
    }
}

bool module_address_of_offset(struct dso *module, uint64_t offset, uint64_t *address)
{
    *address = offset;
    const struct symbol_table *listed = same_boot_symbols(module);
    uint64_t ip = module->first_mapping.start + offset;
    const struct symbol *symbol = listed ? symbol_table_at(listed, ip) : NULL;
    if (symbol && same_text(kallsyms_module(symbol), module->name)) {
        const struct symbol *there = symbol_table_at(dso_symbols(module), offset);
        if (there && offset - there->address == ip - symbol->address)
            return true;
        const struct symbol *named = symbol_table_named(dso_symbols(module), symbol->linkage_name);
        if (named)
            *address = named->address + (ip - symbol->address);
        return named && ip - symbol->address < named->size;
    }
    return offset < dso_elf_binary(module)->image->fixed_code_size;
}
