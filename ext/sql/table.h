// How a table is described. The engine does the rest: the schema, planning, filtering, joins and grouping.
#pragma once

#include "streams/recording.h"

enum column_type { COLUMN_INTEGER, COLUMN_REAL, COLUMN_TEXT, COLUMN_BLOB };

// SQL's NULL is UNKNOWN in a number's bits, and NULL in a pointer.
union cell {
    int64_t integer;
    double real;
    const char *text;
    const struct bytes *blob;
};

// One reading of a table. A table's own state follows it, in a struct that begins with it, and starts out zeroed.
struct scan {
    struct recording *recording;
    struct task *task;
    struct connection *connection;
    const struct schema *schema;
    void *row;         // what the columns describe
    uint64_t position; // of the row: unique, and the same whatever the filters are
    struct text text;  // for a value that is built when it is read; see scan_new_text

    const struct plan *plan;
    const struct filter_list *filters;
    const struct rows *rows;
    size_t next_row;
};

struct column {
    const char *name, *description;
    enum column_type type;
    size_t offset;                                      // of a 64-bit number or a pointer, or else
    union cell (*get)(void *object, struct scan *scan); // whose result need last only until the next is read
};

#define CELL_OFFSET(object, member)                                                                                    \
    ASSERTED(offsetof(object, member), MEMBER_SIZE(object, member) == 8, "a cell is read as 8 bytes")

// A column that is a member of its object, and one that is worked out.
#define MEMBER(name, type, object, member, description)                                                                \
    {                                                                                                                  \
        name, description, COLUMN_##type, CELL_OFFSET(object, member), NULL                                            \
    }
#define COMPUTED(name, type, get, description)                                                                         \
    {                                                                                                                  \
        name, description, COLUMN_##type, 0, get                                                                       \
    }

// Defines get_NAME from an expression, in which the object, a `struct TAG`, is called TAG.
#define GETTER(tag, name, kind, value)                                                                                 \
    static union cell get_##name(void *object, struct scan *scan)                                                      \
    {                                                                                                                  \
        struct tag *tag = object;                                                                                      \
        (void)scan;                                                                                                    \
        return kind##_cell(value);                                                                                     \
    }

struct column_group {
    const struct column *columns;       // ends with an empty one
    void *(*locate)(struct scan *scan); // gives the columns' object, or NULL if they are all NULL; default: the row
    const char *prefix;
};

struct table {
    const char *name, *description;
    struct column_group groups[16];

    // Either a list that is kept with the recording,
    const struct row_source *source;
    // or a stream. `open` may read the filters to skip rows that they would reject; the engine checks those it gives.
    size_t scan_size;
    bool (*open)(struct scan *scan);
    bool (*next)(struct scan *scan);
    void (*close)(struct scan *scan);

    // Shortcuts that a large stream may offer. `skip` steps over up to `most` rows for a query that reads no column,
    // and gives their positions and how many they were.
    size_t (*skip)(struct scan *scan, uint64_t *positions, size_t most);
    const struct bulk_reader *bulk; // see engine/bulk.h

    const char *seek_columns[3]; // `open` finds one value of any of these at once
    const char *sorted_by;       // rows come in ascending order of this column
    bool has_row_per_sample;     // or more
    bool has_no_position;        // rows are told apart by their values
    bool needs_no_recording;
    bool is_never_saved; // its rows depend on other recordings, so it runs on a saved profile as on any other
    const char *sql;     // of a report
};

// The least and greatest value that the filters allow in an integer column. False if they say nothing.
bool scan_range(const struct scan *scan, const char *column, int64_t *low, int64_t *high);
// The one value that they allow, or else UNKNOWN or NULL.
int64_t scan_wanted_integer(const struct scan *scan, const char *column);
const char *scan_wanted_text(const struct scan *scan, const char *column);
// False if no row with this value can pass.
bool scan_allows(const struct scan *scan, const char *column, union cell value);

// Whether the column is sure to be read for every row of the table.
bool scan_reads_all(const struct scan *scan, const char *column);

// The `next` of a list: steps through scan->rows.
bool scan_next_listed(struct scan *scan);

static inline struct text *scan_new_text(struct scan *scan)
{
    if (scan->text.count)
        text_truncate(&scan->text, 0);
    return &scan->text;
}

static inline union cell integer_cell(int64_t value)
{
    return (union cell){.integer = value};
}

static inline union cell text_cell(const char *text)
{
    union cell cell = {0};
    cell.text = text;
    return cell;
}
