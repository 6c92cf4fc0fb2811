#include "symbols/placement.h"

#define each_page_size(page) for (uint64_t(page) = 4096; (page) <= 65536; (page) *= 4)

bool image_fits_mapping(const struct image *image, const struct mapping *mapping, bool is_whole)
{
    uint64_t size = mapping->end - mapping->start;
    vector_each (segment, &image->segments) {
        if (!segment->is_code)
            continue;
        each_page_size(page)
        {
            uint64_t start = segment->offset & ~(page - 1), end = align_up(segment->offset + segment->file_size, page);
            bool covers = mapping->offset == start && size == end - start;
            bool overlaps = mapping->offset < end && mapping->offset + size > start;
            if (is_whole ? covers : overlaps)
                return true;
        }
    }
    return false;
}

static const struct segment *code_at_addresses(const struct image *image, const struct mapping *mapping)
{
    vector_each (segment, &image->segments)
        if (segment->is_code && mapping->start < segment->address + segment->memory_size &&
            mapping->end > segment->address)
            return segment;
    return NULL;
}

// The first address of the pages of a code segment that is as large as the mapping.
static bool find_code_of_size(const struct image *image, const struct mapping *mapping, uint64_t *start)
{
    vector_each (segment, &image->segments) {
        each_page_size(page)
        {
            *start = segment->address & ~(page - 1);
            uint64_t size = align_up(segment->address + segment->memory_size, page) - *start;
            if (segment->is_code && size == mapping->end - mapping->start)
                return true;
        }
    }
    return false;
}

static size_t count_code_segments(const struct image *image)
{
    size_t count = 0;
    vector_each (segment, &image->segments)
        count += segment->is_code;
    return count;
}

struct placement placement_find(const struct image *image, const struct mapping *mapping)
{
    const struct placement by_offset = {PLACED_BY_OFFSET};
    // A program that is not position-independent runs at the linker's addresses.
    const struct segment *fixed = image->header.e_type == ET_EXEC ? code_at_addresses(image, mapping) : NULL;
    if (fixed) {
        uint64_t slide = mapping->offset - mapping->start;
        bool has_moved = !image->has_code || slide != fixed->offset - fixed->address;
        return has_moved ? (struct placement){PLACED_BY_SLIDE, slide} : by_offset;
    }
    if (image->has_code && (image_fits_mapping(image, mapping, true) || count_code_segments(image) != 1))
        return by_offset;
    uint64_t start;
    if (find_code_of_size(image, mapping, &start))
        return (struct placement){PLACED_BY_SLIDE, mapping->offset - start};
    return image->has_code ? by_offset : (struct placement){NOT_PLACED};
}

bool placement_address(const struct placement *placement, const struct image *image, uint64_t offset, uint64_t *address)
{
    if (placement->method == PLACED_BY_OFFSET)
        return image_address_of_offset(image, offset, address);
    *address = offset - placement->slide;
    return placement->method == PLACED_BY_SLIDE && image_is_code(image, *address);
}
