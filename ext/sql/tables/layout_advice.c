// For each sampled struct, what its layout costs and a better order for its members.
#include "counts/type_counts.h"
#include "sql/table.h"
#include "types/advice.h"

struct advice_row {
    const char *type;
    int64_t type_id, type_size, loads, stores;
    struct advice advice;
};

struct sampled_type {
    uint64_t key;
    struct advice_row row;
    VECTOR(struct field_use) uses;
};
typedef MAP(struct sampled_type) sampled_types;

static void sampled_types_free(sampled_types *types)
{
    vector_each (type, types)
        vector_free(&type->uses);
    map_free(types);
}

static bool add_use(sampled_types *types, const struct data_type_count *count)
{
    const struct typing *typing = count->typing;
    uint64_t key = typing->type_id;
    struct sampled_type *type = map_put(types, &key);
    if (!type)
        return false;
    type->row = (struct advice_row){typing->type, typing->type_id, typing->type_size, type->row.loads + count->loads,
                                    .stores = type->row.stores + count->stores};
    return vector_push(&type->uses,
                       (struct field_use){typing, (int64_t)count->sums.samples, count->loads, count->stores});
}

static bool build_advice(struct recording *recording, struct rows *rows, struct task *task)
{
    const struct rows *counts = recording_rows(recording, &data_type_counts, task);
    sampled_types types CLEANUP(sampled_types_free) = {0};
    if (!counts)
        return false;
    rows_each (const struct data_type_count, count, counts)
        if (count->typing->field && !add_use(&types, count))
            return false;
    vector_each (type, &types) {
        if (!task_continues(task, "ordering members", -1))
            return false;
        if (layout_advise(type->uses.items->typing->model, type->uses.items, type->uses.count,
                          recording->cacheline_size, &type->row.advice, task))
            rows_add(rows, type->row);
    }
    return task_ok(task);
}

static const struct row_source advice_rows = {sizeof(struct advice_row), build_advice};

#define OWN(name, type, description) MEMBER(#name, type, struct advice_row, name, description)
#define ADVISED(name, type, description) MEMBER(#name, type, struct advice_row, advice.name, description)

static const struct column columns[] = {
    OWN(type, TEXT, "the struct or class"),
    OWN(type_id, INTEGER, "as in `type_members`"),
    OWN(type_size, INTEGER, "in bytes"),
    OWN(loads, INTEGER, "samples that read it, of all events together"),
    OWN(stores, INTEGER, "samples that write it"),
    ADVISED(holes, INTEGER, "how many gaps its members leave, that at the end included"),
    ADVISED(hole_bytes, INTEGER, "their size"),
    ADVISED(hot_fields, TEXT, "the members with at least 1% of its accesses"),
    ADVISED(written_fields, TEXT, "the hot members where at least 10% of accesses are stores"),
    ADVISED(read_beside_written, TEXT, "the other hot members that share a line with one of those"),
    ADVISED(lines_before, INTEGER, "the lines that the hot members touch, in an object that starts on a line"),
    ADVISED(lines_after, INTEGER, "the same in the advised order; NULL if none is better"),
    ADVISED(size_after, INTEGER, "the type's size in that order"),
    ADVISED(member_order, TEXT, "the advised order"),
    ADVISED(member_offsets, TEXT, "the offsets in that order; `byte:bit` for a bit-field"),
    ADVISED(summary, TEXT, "the advice in words"),
    {0},
};

const struct table layout_advice_table = {
    "layout_advice", "One row for each struct that has samples.", {{columns}}, .source = &advice_rows};
