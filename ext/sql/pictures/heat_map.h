// One type as a heat map. Each cache line is a strip with its members to scale. Few names fit in a box of a few bytes,
// so each sampled member also has a row of its own, with its whole name and a bar below its place in the strip:
//
//                     loads  stores
//     line 0                          [ next  |  key  |   |   |  value  ]
//         0  next       950            #######
//        16  flags       12     310                    ###
//            not sampled: key, kind, value
#pragma once

#include "sql/pictures/svg.h"

enum { KINDS_OF_ACCESS = 2 }; // loads, and then stores

// A member.
struct box {
    struct box_key {
        const char *type, *field;
        int64_t offset;
    } key;
    size_t type_rank; // types are drawn in the order of their first rows
    int64_t size, line_size;
    double counts[KINDS_OF_ACCESS];
};
ASSERT_KEY(struct box_key, type, field, offset);

struct picture_size {
    int64_t width, height;
};

// Draws below what `size` holds so far, and grows it. The boxes are in the order of their offsets, the larger first.
void heat_map_draw(struct text *svg, const struct box *first, const struct box *end, struct picture_size *size);
