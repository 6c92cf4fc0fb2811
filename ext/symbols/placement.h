// How the offsets of a mapping become the addresses of the ELF file that was found for it.
//
// Usually they are offsets in that very file. But a debug file has other offsets than its program, and so has a build
// from before patchelf or strip moved its segments, though the build id is the same. Then the mapping's address or its
// size shows where it lies.
#pragma once

#include "binary/image.h"
#include "symbols/mapping.h"

struct placement {
    enum { PLACED_BY_OFFSET, PLACED_BY_SLIDE, NOT_PLACED } method;
    uint64_t slide; // an offset minus its address
};

// `mapping` is one of code.
struct placement placement_find(const struct image *image, const struct mapping *mapping);
bool placement_address(const struct placement *placement, const struct image *image, uint64_t offset,
                       uint64_t *address);

// Whether the mapping's offsets lie within a code segment, give or take a page; or cover one whole, as most do.
bool image_fits_mapping(const struct image *image, const struct mapping *mapping, bool is_whole);
