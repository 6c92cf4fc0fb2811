#include "binary/packed_section.h"

#include "binary/decompress.h"

#include <elf.h>
#include <sys/mman.h>

enum { MOST_COMPRESSION = 1024, MOST_USUAL_COMPRESSION = 16 };

static size_t header_size(const struct packed_section *section)
{
    return section->is_narrow ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
}

static bool load_stored(const struct packed_section *section, size_t size)
{
    return !section->copy || file_copy_load(section->copy, section->stored.data - section->copy->bytes, size);
}

static void reserve(struct packed_section *section)
{
    if (section->state != PACKED_UNREAD || !load_stored(section, header_size(section)))
        return;
    // The kind of compression comes first, and takes as much room as the size.
    size_t word_size = section->is_narrow ? sizeof(Elf32_Word) : sizeof(Elf64_Xword);
    struct cursor header = cursor_over(section->stored, section->big_endian);
    cursor_skip(&header, word_size);
    uint64_t size = cursor_unsigned(&header, word_size);
    if (section->stored.size < header_size(section) || size / MOST_COMPRESSION > section->stored.size) {
        section->state = PACKED_DAMAGED;
        return;
    }
    section->plain_size = size;
    section->plain = memory_reserve(size + 1); // an empty section has an address too
    if (section->plain)
        section->state = PACKED_RESERVED;
}

static void inflate(struct packed_section *section)
{
    reserve(section);
    if (section->state != PACKED_RESERVED || !load_stored(section, section->stored.size))
        return;
    struct bytes stream = {section->stored.data + header_size(section), section->stored.size - header_size(section)};
    // A damaged header may claim far more than will be written.
    if (section->plain_size / MOST_USUAL_COMPRESSION <= stream.size)
        memory_prepare_pages(section->plain, section->plain_size);
    if (decompress_section(stream, section->plain, section->plain_size))
        section->state = PACKED_INFLATED;
    else if (!memory_failed())
        section->state = PACKED_DAMAGED;
    if (section->copy)
        file_copy_unload(section->copy, stream.data - section->copy->bytes, stream.size);
}

bool packed_section_reserve(struct packed_section *section)
{
    pthread_mutex_lock(&section->lock);
    reserve(section);
    bool is_reserved = section->plain;
    pthread_mutex_unlock(&section->lock);
    return is_reserved;
}

bool packed_section_inflate(struct packed_section *section)
{
    pthread_mutex_lock(&section->lock);
    inflate(section);
    bool is_inflated = section->state == PACKED_INFLATED;
    pthread_mutex_unlock(&section->lock);
    return is_inflated;
}

void packed_section_try_inflating(struct packed_section *section)
{
    if (pthread_mutex_trylock(&section->lock))
        return;
    inflate(section);
    pthread_mutex_unlock(&section->lock);
}

void packed_section_free(struct packed_section *section)
{
    if (section->plain)
        munmap(section->plain, section->plain_size + 1);
}
