#include "symbols/identity.h"

#include "symbols/placement.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

static const uint64_t second = 1000000000;

// overlayfs may keep a layer's number in the high bits.
static bool is_same_inode(uint64_t a, uint64_t b)
{
    return (uint32_t)a == (uint32_t)b;
}

static bool is_mapped_device(uint64_t device, const struct mapping *mapping)
{
    return ((uint64_t)major(device) << 32 | minor(device)) == mapping->device;
}

// overlayfs may give a file its layer's device, but gives a folder its own.
static bool is_on_device(const char *path, uint64_t device, const struct mapping *mapping)
{
    LOCAL_TEXT(folder);
    text_append(&folder, path, path_file_name(path) - path);
    struct stat status;
    return is_mapped_device(device, mapping) ||
           (!stat(text_string(&folder), &status) && is_mapped_device(status.st_dev, mapping));
}

static uint64_t file_system_of(const char *path)
{
    struct statfs status;
    return statfs(path, &status) ? 0 : (uint32_t)status.f_type;
}

// A new file often gets the inode of the one that it replaces. ext4, xfs, btrfs and f2fs tell them apart.
static bool has_other_generation(const char *path, const struct mapping *mapping)
{
    if (!mapping->generation)
        return false;
    struct file_stamp stamp;
    int descriptor AUTO_CLOSE = file_open_regular(path, &stamp);
    uint32_t generation[2] = {0}; // declared as a long, but written as an int
    return descriptor >= 0 && !ioctl(descriptor, FS_IOC_GETVERSION, generation) && generation[0] &&
           generation[0] != mapping->generation;
}

// Once overlayfs has copied a file up, stat gives the old inode and some kernels' mappings the new one.
static bool is_another_file(const char *path, const struct file_stamp *stamp, const struct mapping *mapping)
{
    if (!mapping->inode)
        return false;
    if (is_same_inode(stamp->inode, mapping->inode))
        return has_other_generation(path, mapping);
    return is_on_device(path, stamp->device, mapping) || file_system_of(path) != OVERLAYFS_SUPER_MAGIC;
}

// The latest Unix time at which a mapping can have been made. The file was written after its last record.
static uint64_t latest_time_of(const struct dso_set *set, const struct mapping *mapping)
{
    const struct perf_file *file = set->file;
    uint64_t time = mapping->time == UNKNOWN ? set->first_time : (uint64_t)mapping->time;
    if (!time || time > set->last_time || file->is_stream)
        return UINT64_MAX;
    // File times lag by a tick, and archives round them down to a second.
    uint64_t slack = file->stamp.modified % second ? second / 50 : second;
    if (file->wall_clock_offset != UNKNOWN)
        return time + file->wall_clock_offset;
    return file->stamp.modified - (set->last_time - time) + slack;
}

static bool was_written_since(const struct dso_set *set, uint64_t modified, const struct mapping *mapping)
{
    return mapping->inode && modified > latest_time_of(set, mapping) && modified <= set->file->stamp.modified;
}

// perf's cache has a hard link to the file that it read, where it can make one.
static bool is_in_cache(const struct dso_set *set, const struct mapping *mapping, const struct build_id *id)
{
    const char *cache = set->options->search.buildid_dir;
    if (!cache)
        return false;
    LOCAL_TEXT(path);
    text_add_build_id_path(&path, cache, id);
    text_add(&path, "/elf");
    struct stat status;
    return !stat(text_string(&path), &status) && status.st_ino == mapping->inode &&
           !has_other_generation(text_string(&path), mapping);
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return time.tv_sec * second + time.tv_nsec;
}

struct file_at_path identity_look_at_path(const struct dso_set *set, const struct mapping *mapping,
                                          const struct build_id *header_id)
{
    struct statx status;
    if (!dso_set_is_from_this_host(set) || statx(AT_FDCWD, mapping->path, 0, STATX_BASIC_STATS | STATX_BTIME, &status))
        return (struct file_at_path){0};
    struct file_stamp stamp = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
    struct file_at_path file = {.modified = nanoseconds(status.stx_mtime), .changed = nanoseconds(status.stx_ctime)};
    file.born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : file.modified;
    file.is_another_file = is_another_file(mapping->path, &stamp, mapping) && !is_in_cache(set, mapping, header_id);
    if (!file.is_another_file && !was_written_since(set, file.modified, mapping))
        return file;
    file.is_on_same_device =
        is_on_device(mapping->path, stamp.device, mapping) || file_system_of(mapping->path) == BTRFS_SUPER_MAGIC;
    struct build_id id = {0};
    file.has_header_id = image_read_build_id(mapping->path, &id) && build_id_equals(&id, header_id);
    return file;
}

enum id_doubt identity_doubt(const struct dso_set *set, const struct file_at_path *file, const struct mapping *mapping)
{
    const uint64_t finishing_time = 10 * second; // that perf may take after its last sample
    uint64_t end = set->file->stamp.modified, start = end - (set->last_time - set->first_time) - finishing_time;
    // perf cannot have read a file that was made later: it is the same build, installed again.
    if (!file->has_header_id || file->born > end)
        return ID_UNDOUBTED;
    if (was_written_since(set, file->modified, mapping))
        return ID_OF_REPLACEMENT;
    if (!file->is_another_file)
        return ID_UNDOUBTED;
    return file->is_on_same_device && file->changed >= start ? ID_OF_REPLACEMENT : ID_OF_NAMESAKE;
}

static bool is_system_path(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/opt/", "/system/", "/snap/", "/boot/"};
    return starts_with_one_of(path, folders);
}

static bool has_mapped_inode(const struct dso *dso, const struct image *image)
{
    const struct mapping *mapping = &dso->first_mapping;
    return mapping->inode && is_same_inode(image->stamp.inode, mapping->inode) &&
           !has_other_generation(image->path, mapping);
}

static const char *refusal_by_time(const struct dso *dso, const struct image *image)
{
    const struct dso_set *set = dso->set;
    if (!set->file->is_stream && image->stamp.modified > set->file->stamp.modified)
        return "changed after the recording, which has no build id for it";
    if (was_written_since(set, image->stamp.modified, &dso->first_mapping))
        return "changed during the recording, after it was mapped; record with --buildid-mmap";
    return NULL;
}

// Nobody has vouched for this file.
static const char *refusal_at_recorded_path(const struct dso *dso, const struct image *image)
{
    const struct mapping *mapping = &dso->first_mapping;
    if (dso->is_deleted && !has_mapped_inode(dso, image))
        return "it took the place of the file that ran, which was deleted";
    if (dso_set_is_from_this_host(dso->set)) {
        const char *refusal = refusal_by_time(dso, image);
        if (!refusal && is_another_file(image->path, &image->stamp, mapping))
            return "another file than the one that was mapped; if it is a copy of that, give symfs=/";
        return refusal;
    }
    bool is_system_file = is_system_path(dso->path);
    if ((dso->set->file->hostname && is_system_file) || (mapping->inode && !has_mapped_inode(dso, image)))
        return "this machine's file, and the recording is from another and has no build id for it";
    if (is_system_file && dso->kind == DSO_FILE && dso->has_code && image->has_code &&
        !image_fits_mapping(image, mapping, true))
        return "its segments differ from what was mapped";
    return NULL;
}

static bool is_file_at_recorded_path(const struct dso *dso, const struct image *image)
{
    return dso_set_is_from_this_host(dso->set) && file_stamp_matches(&image->stamp, dso->file_path);
}

static const char *refusal_by_origin(const struct dso *dso, const struct image *image, enum file_origin origin)
{
    switch (origin) {
    case FROM_RECORDED_PATH: return refusal_at_recorded_path(dso, image);
    case FROM_PROCESS:
        return has_mapped_inode(dso, image) ? refusal_by_time(dso, image) : "another file than the one that was mapped";
    case FROM_SYMFS:
        if (dso->is_deleted && !has_mapped_inode(dso, image))
            return "it took the place of the file that ran, which was deleted; put a copy of that in binaries=DIR";
        return NULL;
    default:
        if (dso->id_doubt != ID_OF_NAMESAKE && is_file_at_recorded_path(dso, image))
            return refusal_at_recorded_path(dso, image);
        return NULL;
    }
}

const char *identity_refusal(void *context, const struct image *image, enum file_origin origin)
{
    const struct dso *dso = context;
    if (dso->build_id.size || dso->set->elf_file)
        return NULL;
    if (!arch_can_run(dso->set->arch, arch_of_elf(image->header.e_machine, image->address_size)))
        return "built for another architecture";
    bool is_mapped_file = has_mapped_inode(dso, image) && !refusal_by_time(dso, image);
    if (dso->id_doubt == ID_OF_REPLACEMENT && build_id_equals(&image->build_id, &dso->doubted_id) && !is_mapped_file)
        return "another file than the one that ran: it was replaced during the recording, or is a container's; "
               "record with --buildid-mmap";
    if (dso->is_ambiguous || (dso->required_inode && !is_same_inode(dso->required_inode, image->stamp.inode)))
        return "several files had this path during the recording; record with --buildid-mmap";
    const char *refusal = refusal_by_origin(dso, image, origin);
    if (!refusal && dso->kind == DSO_FILE && dso->has_code && image->has_code &&
        !image_fits_mapping(image, &dso->first_mapping, false))
        return "its segments differ from what was mapped";
    return refusal;
}
