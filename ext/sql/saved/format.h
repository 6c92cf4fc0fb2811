// The format of a saved profile, which docs/saved.md describes in full. Every later release must read it.
//
// It is a SQLite database that holds each table and report twice. dtprof reads only the blobs of `dtprof_packed`: a
// directory, and each column of each table, packed and checksummed. So nothing in the file's schema ever runs, and
// damage cannot pass for data. The plain copies (plain_copies.h) are for other programs.
#pragma once

#include "sql/table.h"

#define PACKED_TABLE "dtprof_packed"
#define GUIDE_ROW "guide row"

enum {
    FORMAT_VERSION = 1, // in `PRAGMA user_version`; raise it only if older releases would misread a file
    DIRECTORY_BLOB = 1,

    // A table is packed in parts, which bound the memory that writing or reading it takes.
    MOST_PART_ROWS = 1 << 22,
    MOST_PART_CELLS = 48 << 20,
    MOST_PART_BYTES = 1 << 30, // once expanded
    MOST_DIRECTORY_BYTES = 64 << 20,
    MOST_SAVED_COLUMNS = 512,
};

// A column is a list of steps, one number for each row, in one of three codings. Each may take another column of the
// part, further left, as its context.
enum coding {
    // A step is a `listed_step`. Values are listed once, after the steps, and numbered from 1 in that order; 0 is NULL.
    CODING_LISTED,
    // For integers: 0 for NULL, or else 1 more than the change since the last value, with the context's subtracted.
    CODING_CHANGES,
    // A table may have a guide: an earlier one that has many of its values. Its first column then holds the number of a
    // row there, and is the context. Only the rows whose value is not the guide's are stored: their values, as a
    // listed column without a context, and then the gaps between them.
    CODING_GUIDED,
};

// How a guided column shows the guide's column of the same name.
enum guided_form { GUIDED_AS_IT_IS, GUIDED_AS_HEX, GUIDED_AS_REVERSED_HEX };

// The text that stands for a blob, in one of the forms of hex.
static inline void add_guided_hex(struct text *text, struct bytes bytes, enum guided_form form)
{
    if (!vector_reserve(text, text->count + 2 * bytes.size + 1))
        return;
    char *next = text->items + text->count;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[form == GUIDED_AS_HEX ? i : bytes.size - 1 - i];
        *next++ = "0123456789abcdef"[byte >> 4];
        *next++ = "0123456789abcdef"[byte & 15];
    }
    text_truncate(text, next - text->items);
}

enum listed_step {
    STEP_EXPECTED, // the value last seen with this row's context, or else that of the row above
    STEP_NEW,      // the next value of the list
    STEP_NUMBERED, // and more: the value whose number is this much less
};

// Small numbers of either sign become small unsigned ones: 0, -1, 1, -2 are 0, 1, 2, 3.
static inline uint64_t fold_sign(uint64_t number)
{
    return number << 1 ^ -(number >> 63);
}

static inline uint64_t unfold_sign(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}
