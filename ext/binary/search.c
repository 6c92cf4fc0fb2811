#include "binary/search.h"

#include "binary/debuginfod.h"
#include "binary/split_units.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>

// Whether a place is worth naming when nothing is there.
enum place_kind { GUESSED, NAMED, MAY_BE_BOOT_FILE };

struct file_search {
    const struct search_paths *paths;
    struct folder_index *index;
    struct wanted_binary wanted;
    struct image *code, *debug;
    bool wants_code;
    enum file_origin origin; // of the place that is being tried
    char process_root[32];
    uint32_t debug_link_checksum;
    struct bytes supplement_checksum; // if the file wanted is what `dwz -5` made
    struct text *tried;
    struct task *task;
};

void text_add_build_id_path(struct text *path, const char *root, const struct build_id *id)
{
    text_format(path, "%s/.build-id/%02x/", root, id->bytes[0]);
    text_add_hex(path, id->bytes + 1, id->size - 1);
}

struct build_id build_id_in_notes(const char *path, bool big_endian)
{
    LOCAL_TEXT(notes);
    file_read_all(path, 1 << 16, &notes);
    struct cursor cursor = cursor_over((struct bytes){(const uint8_t *)notes.items, notes.count}, big_endian);
    while (cursor_left(&cursor)) {
        uint32_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor), type = cursor_u32(&cursor);
        struct bytes name = cursor_take(&cursor, align_up(name_size, 4), 1),
                     value = cursor_take(&cursor, align_up(size, 4), 1);
        if (type == NT_GNU_BUILD_ID && name.size == 4 && !memcmp(name.data, "GNU", 4))
            return build_id_from(value);
    }
    return (struct build_id){0};
}

static bool has_dwarf(const struct file_search *search)
{
    return (search->code && search->code->has_dwarf) || (search->debug && search->debug->has_dwarf);
}

static bool is_done(const struct file_search *search)
{
    return ((search->code || !search->wants_code) && has_dwarf(search)) || !task_ok(search->task);
}

static void note(struct file_search *search, const char *path, const char *reason)
{
    text_add(search->tried, search->tried->count ? "; " : "");
    text_add_printable(search->tried, path, strlen(path));
    text_format(search->tried, ": %s", reason);
}

static bool has_other_build_id(struct file_search *search, const struct image *image)
{
    const struct build_id *wanted = &search->wanted.build_id;
    if (!wanted->size || build_id_equals(wanted, &image->build_id))
        return false;
    note(search, image->path,
         image->build_id.size ? "another build, with build id " : "another build, with no build id");
    text_add_hex(search->tried, image->build_id.bytes, image->build_id.size);
    return true;
}

static bool has_debug_link_checksum(const struct file_search *search, const struct image *image)
{
    return image_load(image, 0, image->bytes.size) &&
           lzma_crc32(image->bytes.data, image->bytes.size, 0) == search->debug_link_checksum;
}

// .debug_sup is alike in a supplement and in its users, but only they have a path.
static const char *read_supplement_link(struct image *image, struct bytes *checksum)
{
    enum { VERSION_AND_FLAG_SIZE = 3 };
    const Elf_Data *data = image_section_data(image, image_find_section(image, ".debug_sup", NULL));
    if (!data)
        return NULL;
    struct cursor link = cursor_over((struct bytes){data->d_buf, data->d_size}, false);
    cursor_skip(&link, VERSION_AND_FLAG_SIZE);
    const char *path = (const char *)cursor_text(&link).data;
    *checksum = cursor_take(&link, cursor_uleb(&link), 1);
    return link.overrun ? NULL : path;
}

static bool has_supplement_checksum(const struct file_search *search, struct image *image)
{
    struct bytes checksum, wanted = search->supplement_checksum;
    const char *path = read_supplement_link(image, &checksum);
    return path && !*path && checksum.size == wanted.size && !memcmp(checksum.data, wanted.data, wanted.size);
}

static void consider(struct file_search *search, struct image *image)
{
    if (!image || has_other_build_id(search, image)) {
        image_free(image);
        return;
    }
    const char *refusal = NULL;
    if (search->supplement_checksum.data)
        refusal = has_supplement_checksum(search, image) ? NULL : "the supplement of another build";
    else if (search->code && !search->wanted.build_id.size)
        refusal = has_debug_link_checksum(search, image) ? NULL : "not the debug file of this build";
    else if (!search->code && search->wanted.check)
        refusal = search->wanted.check(search->wanted.context, image, search->origin);
    if (refusal) {
        note(search, image->path, refusal);
    } else if (!search->code && search->wants_code && (image->has_code || (!image->has_dwarf && !image->has_symtab))) {
        search->code = image;
        search->wanted.build_id = image->build_id;
        return;
    } else if (image->has_dwarf || (image->has_symtab && !search->debug)) {
        image_free(search->debug);
        search->debug = image;
        return;
    }
    image_free(image);
}

static void PRINTF_LIKE(3) try_path(struct file_search *search, enum place_kind kind, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (is_done(search) || size >= PATH_MAX || (search->code && !strcmp(search->code->path, path)))
        return;
    const char *reason;
    watch_add(search->wanted.watch, path);
    struct image *image = image_open_lazily(path, &reason);
    bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == EINVAL;
    if (!image && (kind == NAMED || (kind == GUESSED && !is_absent)))
        note(search, path, reason);
    consider(search, image);
}

// perf's cache and archives hold a folder for each id, or in old releases the file itself.
static void try_build_id_folder(struct file_search *search, const char *root, const char *below, enum place_kind kind)
{
    if (!search->wanted.build_id.size)
        return;
    LOCAL_TEXT(folder);
    LOCAL_TEXT(path);
    text_format(&folder, "%s%s", root, below);
    text_add_build_id_path(&path, text_string(&folder), &search->wanted.build_id);
    if (!search->code)
        try_path(search, kind, "%s/elf", text_string(&path));
    static const char *const endings[] = {"/vdso", "", "/debug", ".debug"};
    for (size_t i = 0; i < LENGTH(endings); i++)
        try_path(search, GUESSED, "%s%s", text_string(&path), endings[i]);
}

static void try_kernel_paths(struct file_search *search, const char *root)
{
    const char *release = search->wanted.kernel_release;
    try_path(search, NAMED, "%s/usr/lib/debug/boot/vmlinux-%s", root, release);
    try_path(search, GUESSED, "%s/usr/lib/debug/lib/modules/%s/vmlinux", root, release);
    try_path(search, GUESSED, "%s/lib/modules/%s/build/vmlinux", root, release);
    try_path(search, GUESSED, "%s/boot/vmlinux-%s", root, release);
    try_path(search, MAY_BE_BOOT_FILE, "%s/boot/vmlinuz-%s", root, release);
    try_path(search, MAY_BE_BOOT_FILE, "%s/lib/modules/%s/vmlinuz", root, release);
    try_path(search, GUESSED, "%s/boot/vmlinux", root);
    try_path(search, GUESSED, "%s/vmlinux", *root ? root : ".");
}

static void try_own_vdso(struct file_search *search)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (search->code || !header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *copy = memory_zeroed(size, 1);
    if (copy)
        consider(search, image_from_memory("[vdso]", memcpy(copy, header, size), size));
}

static void try_debug_link(struct file_search *search, const char *root)
{
    if (!search->code || !image_section_named(search->code, ".gnu_debuglink", NULL))
        return;
    const char *link = dwelf_elf_gnu_debuglink(search->code->elf, &search->debug_link_checksum);
    if (!link)
        return;
    const char *found = search->code->path, *recorded = search->wanted.path ? search->wanted.path : found;
    int folder = (int)(path_file_name(found) - found);
    try_path(search, GUESSED, "%.*s%s", folder, found, link);
    try_path(search, GUESSED, "%.*s.debug/%s", folder, found, link);
    try_path(search, GUESSED, "%s/usr/lib/debug%.*s%s", root, (int)(path_file_name(recorded) - recorded), recorded,
             link);
    vector_each (given, &search->paths->folders)
        try_path(search, GUESSED, "%s/%s", *given, link);
}

static void try_index(struct file_search *search, const char *name)
{
    if (is_done(search))
        return;
    if (!search->index->is_listed)
        folder_index_list(search->index, &search->paths->folders, search->task);
    vector_each (file, &search->index->files) {
        const struct build_id *id = &search->wanted.build_id;
        bool has_name = same_text(name, path_file_name(file->path)) && !search->code;
        if (id->size && file->build_id.size ? build_id_equals(id, &file->build_id) : has_name)
            try_path(search, GUESSED, "%s", file->path);
    }
}

static void try_servers(struct file_search *search)
{
    for (int wants_debug = 0; wants_debug < 2 && search->wanted.build_id.size; wants_debug++) {
        if (wants_debug ? has_dwarf(search) : search->code || !search->wants_code)
            continue;
        const char *reason;
        char *path AUTO_FREE = debuginfod_download(&search->wanted.build_id, wants_debug, &reason, search->task);
        if (path)
            try_path(search, NAMED, "%s", path);
        else
            note(search, "debuginfod", reason);
    }
}

static void try_recorded_path(struct file_search *search, const char *root)
{
    const char *path = search->wanted.path;
    search->origin = *root ? FROM_SYMFS : FROM_RECORDED_PATH;
    try_path(search, NAMED, "%s%s%s", root, *root && *path != '/' ? "/" : "", path);
    search->origin = FROM_ELSEWHERE;
    if (*root && search->wanted.build_id.size && !search->code)
        try_path(search, GUESSED, "%s", path);
}

// The last two lead to the file even if it was deleted. map_files needs privileges.
static void try_process_files(struct file_search *search)
{
    const struct wanted_binary *wanted = &search->wanted;
    search->origin = FROM_PROCESS;
    try_path(search, GUESSED, "%s%s", search->process_root, wanted->path);
    if (!search->code)
        try_path(search, GUESSED, "/proc/%" PRId64 "/map_files/%" PRIx64 "-%" PRIx64, wanted->pid, wanted->start,
                 wanted->end);
    if (!search->code)
        try_path(search, GUESSED, "/proc/%" PRId64 "/exe", wanted->pid);
    search->origin = FROM_ELSEWHERE;
}

// A container has its own debug packages.
static const char *debug_root(const struct file_search *search)
{
    if (search->paths->symfs)
        return search->paths->symfs;
    bool is_in_process = search->wanted.pid && search->code && starts_with(search->code->path, search->process_root);
    return is_in_process ? search->process_root : "";
}

static void look_everywhere(struct file_search *search)
{
    const struct search_paths *paths = search->paths;
    const struct wanted_binary *wanted = &search->wanted;
    const char *root = paths->symfs ? paths->symfs : "", *path = wanted->path;
    const char *name = wanted->kernel_release ? "vmlinux" : path ? path_file_name(path) : NULL;
    bool is_file = path && *path != '[';
    if (wanted->given_file)
        try_path(search, NAMED, "%s", wanted->given_file);
    // Without a build id, the user's folders are better evidence than what this machine has at the recorded path.
    vector_each (folder, &paths->folders) {
        if (name && !search->code)
            try_path(search, NAMED, "%s/%s", *folder, name);
        try_build_id_folder(search, *folder, "", GUESSED);
    }
    if (!wanted->build_id.size && !search->code)
        try_index(search, name);
    if (is_file && !search->code)
        try_recorded_path(search, root);
    if (is_file && wanted->pid && !search->code)
        try_process_files(search);
    if (wanted->kernel_release && wanted->build_id.size)
        try_kernel_paths(search, root);
    if (paths->buildid_dir)
        try_build_id_folder(search, paths->buildid_dir, "", NAMED);
    root = debug_root(search);
    if (*root) {
        try_build_id_folder(search, root, "/.debug", GUESSED);
        try_build_id_folder(search, root, "/usr/lib/debug", GUESSED);
    }
    if (path && starts_with(path, "[vdso") && (wanted->build_id.size || wanted->is_from_this_kernel))
        try_own_vdso(search);
    try_build_id_folder(search, "", "/usr/lib/debug", GUESSED);
    try_debug_link(search, root);
    if (is_file && wanted->build_id.size) {
        const char *module_ending = strstr(path, ".ko.");
        try_path(search, GUESSED, "%s/usr/lib/debug%.*s", root,
                 (int)(module_ending ? module_ending + 3 - path : (ptrdiff_t)strlen(path)), path);
        try_path(search, GUESSED, "%s/usr/lib/debug%s.debug", root, path);
    }
    if (wanted->build_id.size)
        try_index(search, name);
    if (paths->asks_debuginfod)
        try_servers(search);
}

static void name_shared_debug_file(struct file_search *search, struct image *debug)
{
    if (image_find_section(debug, ".debug_sup", NULL)) {
        search->wanted.path = read_supplement_link(debug, &search->supplement_checksum);
        return;
    }
    struct cursor link = cursor_over(image_section_bytes(debug, ".gnu_debugaltlink"), false);
    const char *path = (const char *)cursor_text(&link).data;
    search->wanted.build_id = build_id_from(cursor_take(&link, cursor_left(&link), 1));
    search->wanted.path = search->wanted.build_id.size ? path : NULL;
}

static struct image *find_shared_debug_file(const struct file_search *outer, struct image *debug)
{
    struct file_search search = {
        outer->paths, outer->index, {.watch = outer->wanted.watch}, .tried = outer->tried, .task = outer->task};
    name_shared_debug_file(&search, debug);
    const char *path = search.wanted.path;
    if (!path) {
        note(&search, debug->path, "its link to a shared debug file is damaged");
        return NULL;
    }
    char *real_path AUTO_FREE = realpath(debug->path, NULL);
    const char *const neighbours[] = {real_path, debug->path};
    for (size_t i = !real_path; i < LENGTH(neighbours); i++)
        try_path(&search, GUESSED, "%.*s%s", (int)(path_file_name(neighbours[i]) - neighbours[i]), neighbours[i],
                 *path == '/' ? path_file_name(path) : path);
    if (*path == '/' && *debug_root(outer))
        try_path(&search, GUESSED, "%s%s", debug_root(outer), path);
    if (!search.debug)
        look_everywhere(&search);
    if (!search.debug)
        note(&search, path, "the debug file needs it");
    return search.debug;
}

static void add_split_places_beside(struct split_units *units, const char *path)
{
    if (!path)
        return;
    const char *name = path_file_name(path);
    size_t stem_size = strlen(path) - (ends_with(path, ".debug") ? strlen(".debug") : 0);
    (void)vector_push(&units->packages, pool_format(&units->pool, "%s.dwp", path));
    if (stem_size < strlen(path))
        (void)vector_push(&units->packages, pool_format(&units->pool, "%.*s.dwp", (int)stem_size, path));
    (void)vector_push(&units->folders, name == path ? "." : pool_intern(&units->pool, path, name - 1 - path));
}

// Split units are looked for later, when a query needs them.
static struct split_units *list_split_places(const struct file_search *search, const struct binary *binary)
{
    struct split_units *units = memory_zeroed(1, sizeof *units);
    if (!units)
        return NULL;
    const char *root = debug_root(search), *recorded = search->wanted.path;
    units->root = *root ? pool_intern(&units->pool, root, strlen(root)) : NULL;
    add_split_places_beside(units, binary->debug_image->path);
    if (binary->image != binary->debug_image)
        add_split_places_beside(units, binary->image->path);
    if (recorded && *recorded == '/') {
        add_split_places_beside(units, pool_format(&units->pool, "%s%s", root, recorded));
        (void)vector_push(&units->packages, pool_format(&units->pool, "%s/usr/lib/debug%s.dwp", root, recorded));
    }
    const char *name = path_file_name(recorded ? recorded : binary->image->path);
    vector_each (folder, &search->paths->folders)
        add_split_places_beside(units, pool_format(&units->pool, "%s/%s", *folder, name));
    return units;
}

static struct binary *assemble(struct file_search *search)
{
    if (search->code && search->code->has_dwarf) {
        image_free(search->debug);
        search->debug = NULL;
    }
    if (!search->code && !search->debug)
        return NULL;
    struct binary *binary = binary_create(search->code ? search->code : search->debug, search->debug);
    if (!binary || !binary->debug_image)
        return binary;
    if (image_needs_shared_file(binary->debug_image))
        binary->shared_debug_image = find_shared_debug_file(search, binary->debug_image);
    // A skeleton's addresses are all in this section.
    if (image_find_section(binary->debug_image, ".debug_addr", NULL) ||
        image_find_section(binary->debug_image, ".zdebug_addr", NULL))
        binary->split_units = list_split_places(search, binary);
    return binary;
}

struct binary *binary_find(const struct search_paths *paths, struct folder_index *index,
                           const struct wanted_binary *wanted, struct text *tried, struct task *task)
{
    struct watch tried_paths CLEANUP(watch_free) = {0};
    struct file_search search = {paths, index, *wanted, .wants_code = true, .tried = tried, .task = task};
    search.wanted.watch = &tried_paths;
    snprintf(search.process_root, sizeof search.process_root, "/proc/%" PRId64 "/root", wanted->pid);
    look_everywhere(&search);
    struct binary *binary = assemble(&search);
    if (!binary || !binary->image->has_code || !binary_has_dwarf(binary))
        watch_add_all(wanted->watch, &tried_paths);
    if (task_ok(task))
        return binary;
    binary_free(binary);
    return NULL;
}
