#include "binary/boot_file.h"

#include "binary/decompress.h"
#include "binary/image.h"

#include <errno.h>

enum { HEADER_SIZE = 4096, LARGEST_KERNEL = 1 << 30 };

static bool has_magic(struct bytes bytes, size_t offset, const char *magic)
{
    return bytes.size >= offset + strlen(magic) && !memcmp(bytes.data + offset, magic, strlen(magic));
}

// Loads it. Empty unless all of it is in the file.
static struct bytes read_range(const struct boot_file *file, uint64_t offset, uint64_t size)
{
    uint64_t file_size = file->copy->stamp.size;
    if (offset > file_size || size > file_size - offset || !file_copy_load(file->copy, offset, size))
        return (struct bytes){0};
    return (struct bytes){file->copy->bytes + offset, size};
}

// The version begins with the release, as uname gives it.
static void read_release(struct boot_file *file, uint64_t offset)
{
    struct bytes version = read_range(file, offset, sizeof file->release);
    const uint8_t *space = version.size ? memchr(version.data, ' ', version.size) : NULL;
    if (space)
        memcpy(file->release, version.data, space - version.data);
}

// The header is that of the kernel's Documentation/arch/x86/boot.rst.
static bool read_bzimage(struct boot_file *file, struct bytes header)
{
    enum { SETUP_SECTORS = 0x1f1, MAGIC = 0x202, VERSION = 0x20e, PAYLOAD = 0x248, LOAD_ADDRESS = 0x258, END = 0x260 };
    enum { SECTOR = 512, SIZE_FIELD = 4 };
    const uint64_t kernel_map = 0xffffffff80000000;
    if (header.size < END || !has_magic(header, MAGIC, "HdrS"))
        return false;
    file->payload_offset = (header.data[SETUP_SECTORS] + 1ULL) * SECTOR + load_u32(header.data + PAYLOAD, false);
    file->payload_size = load_u32(header.data + PAYLOAD + 4, false);
    file->link_address = kernel_map + load_u64(header.data + LOAD_ADDRESS, false);
    read_release(file, SECTOR + load_u16(header.data + VERSION, false));
    // The plain size ends the payload: gzip has it there anyway, and the others get it appended.
    struct bytes size = read_range(file, file->payload_offset + file->payload_size - SIZE_FIELD, SIZE_FIELD);
    if (size.size)
        file->plain_size = load_u32(size.data, false);
    if (!has_magic(read_range(file, file->payload_offset, 2), 0, "\x1f\x8b"))
        file->payload_size -= SIZE_FIELD;
    return true;
}

static bool read_zboot(struct boot_file *file, struct bytes header)
{
    if (header.size < 16 || !has_magic(header, 0, "MZ") || !has_magic(header, 4, "zimg"))
        return false;
    file->payload_offset = load_u32(header.data + 8, false);
    file->payload_size = load_u32(header.data + 12, false);
    return true;
}

static bool read_uimage(struct boot_file *file, struct bytes header)
{
    enum { DATA_SIZE = 12, END = 64 };
    if (header.size < END || !has_magic(header, 0, "\x27\x05\x19\x56"))
        return false;
    file->payload_offset = END;
    file->payload_size = load_u32(header.data + DATA_SIZE, true);
    return true;
}

static bool read_bare_image(struct boot_file *file, struct bytes header)
{
    enum { ARM64_MAGIC = 0x38 };
    file->payload_size = file->copy->stamp.size;
    return is_compressed(header) || has_magic(header, ARM64_MAGIC, "ARM\x64");
}

// A zImage is a small ELF program that has the kernel in a section.
static bool read_zimage(struct boot_file *file)
{
    const char *reason;
    struct image *wrapper = image_open_lazily(file->copy->path, &reason);
    GElf_Shdr section = {0};
    bool is_found = wrapper && (image_find_section(wrapper, ".kernel:vmlinux.strip", &section) ||
                                image_find_section(wrapper, ".kernel:vmlinux.bin", &section));
    image_free(wrapper);
    file->payload_offset = section.sh_offset;
    file->payload_size = section.sh_size;
    return is_found;
}

bool boot_file_open(struct boot_file *file, const char *path, const char **reason)
{
    *file = (struct boot_file){file_copy_open(path)};
    *reason = NULL;
    if (!file->copy) {
        if (errno != ENOENT && errno != ENOTDIR)
            *reason = file_error_text(errno);
        return false;
    }
    struct bytes header = {file->copy->bytes, file->copy->stamp.size};
    if (header.size > HEADER_SIZE)
        header.size = HEADER_SIZE;
    bool is_elf = has_magic(header, 0, ELFMAG);
    bool is_known = is_elf ? read_zimage(file)
                           : read_bzimage(file, header) || read_zboot(file, header) || read_uimage(file, header) ||
                                 read_bare_image(file, header);
    file_copy_let_go(file->copy);
    if (is_known)
        return true;
    if (!is_elf)
        *reason = "not a kernel image";
    boot_file_close(file);
    return false;
}

static const char *unread_compression(struct bytes payload)
{
#define UNREAD(name) "compressed with " name ", which is not read; unpack it with the kernel's scripts/extract-vmlinux"
    if (has_magic(payload, 0, "\x02\x21\x4c\x18"))
        return UNREAD("lz4");
    if (has_magic(payload, 0, "\x89LZO"))
        return UNREAD("lzo");
    if (has_magic(payload, 0, "BZh"))
        return UNREAD("bzip2");
    return NULL;
}

const char *boot_file_unpack(const struct boot_file *file, struct text *plain)
{
    if (file->payload_size > LARGEST_KERNEL || file->plain_size > LARGEST_KERNEL)
        return "larger than 1 GiB";
    struct bytes payload = read_range(file, file->payload_offset, file->payload_size);
    if (!payload.size)
        return "cut off";
    if (unread_compression(payload))
        return unread_compression(payload);
    if (!is_compressed(payload)) {
        text_append(plain, (const char *)payload.data, payload.size);
        return NULL;
    }
    return vector_reserve(plain, file->plain_size) && decompress(payload, plain) ? NULL : "damaged";
}

void boot_file_close(struct boot_file *file)
{
    file_copy_free(file->copy);
    file->copy = NULL;
}
