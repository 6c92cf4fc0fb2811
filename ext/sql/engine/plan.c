#include "sql/engine/plan.h"

#include "session/saved_profile.h"
#include "sql/engine/bulk.h"

enum { MOST_SORTED_COLUMNS = 8, MOST_SORTED_CELLS = 96 << 20 };

struct planning {
    struct connection *connection;
    const struct schema *schema;
    sqlite3_index_info *info;
    struct text text;
    int arguments;
    double rows;
    bool has_keys, has_limit, has_recording, seeks;
    uint64_t ranged_columns; // a bit for each that has a key with <, <=, > or >=
    const char *constant_recording;
};

static bool is_seek_column(const struct schema *schema, int column)
{
    for (size_t i = 0; i < LENGTH(schema->table->seek_columns); i++)
        if (same_text(schema->table->seek_columns[i], schema->columns.items[column].name))
            return true;
    return false;
}

static sqlite3_value *constant_of(const struct planning *planning, int index)
{
    sqlite3_value *value = NULL;
    return sqlite3_vtab_rhs_value(planning->info, index, &value) == SQLITE_OK ? value : NULL;
}

static void take_constraint(struct planning *planning, int index, enum term_sign sign)
{
    bool is_constant = constant_of(planning, index);
    text_format(&planning->text, " %d%c%s", planning->info->aConstraint[index].iColumn, sign, is_constant ? "'" : "");
    planning->info->aConstraintUsage[index].argvIndex = ++planning->arguments;
    planning->has_keys |=
        term_is_key((struct plan_term){planning->info->aConstraint[index].iColumn, sign, is_constant});
}

// Without its argument a table would silently read the current recording, so such a plan is refused.
static bool take_recording(struct planning *planning)
{
    sqlite3_index_info *info = planning->info;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ || !constraint->usable)
            continue;
        take_constraint(planning, i, TERM_EQUAL);
        info->aConstraintUsage[i].omit = true;
        planning->has_recording = true;
        planning->constant_recording =
            constant_of(planning, i) ? (const char *)sqlite3_value_text(constant_of(planning, i)) : NULL;
        return true;
    }
    return !(info->colUsed & 1);
}

static enum term_sign sign_of(const struct planning *planning, int index)
{
    const struct sqlite3_index_constraint *constraint = &planning->info->aConstraint[index];
    enum column_type type = planning->schema->columns.items[constraint->iColumn].type;
    bool is_text = type == COLUMN_TEXT && !sqlite3_stricmp(sqlite3_vtab_collation(planning->info, index), "BINARY");
    bool is_equality = constraint->op == SQLITE_INDEX_CONSTRAINT_EQ || constraint->op == SQLITE_INDEX_CONSTRAINT_IS;
    if (type != COLUMN_INTEGER && !(is_text && is_equality))
        return 0;
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return !is_seek_column(planning->schema, constraint->iColumn) && sqlite3_vtab_in(planning->info, index, 1)
                   ? TERM_IN
                   : TERM_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_IS: return TERM_IS;
    case SQLITE_INDEX_CONSTRAINT_LT: return TERM_LESS;
    case SQLITE_INDEX_CONSTRAINT_LE: return TERM_AT_MOST;
    case SQLITE_INDEX_CONSTRAINT_GT: return TERM_MORE;
    case SQLITE_INDEX_CONSTRAINT_GE: return TERM_AT_LEAST;
    default: return 0;
    }
}

// SQLite checks each row again, so a filter need only keep every row that passes.
static void take_filters(struct planning *planning)
{
    const sqlite3_index_info *info = planning->info;
    for (int i = 0; i < info->nConstraint && planning->arguments < MOST_TERMS; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        bool is_limit =
            constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT || constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET;
        planning->has_limit |= is_limit;
        enum term_sign sign = constraint->usable && !is_limit && constraint->iColumn > 0 ? sign_of(planning, i) : 0;
        if (!sign)
            continue;
        take_constraint(planning, i, sign);
        bool is_equality = sign == TERM_EQUAL || sign == TERM_IS;
        if (sign == TERM_EQUAL && is_seek_column(planning->schema, constraint->iColumn)) {
            planning->seeks = true;
            planning->rows /= 1e4;
        } else if (constant_of(planning, i) || sign == TERM_IN) {
            planning->rows /= 1.5;
        } else if (is_equality) {
            planning->rows /= 1000;
        } else {
            planning->ranged_columns |= column_bit(constraint->iColumn);
            planning->rows /= 10;
        }
    }
}

// The size of a recording gives a generous guess. Only where that is too many are its rows counted.
static bool has_fewer_rows(const struct table *table, struct recording *recording, uint64_t most, struct task *task)
{
    if (recording->saved)
        return (uint64_t)recording->saved->most_rows < most;
    return recording_most_rows(recording) < most || (table->bulk && table->bulk->count(recording, task) < most);
}

// SQLite sorts on disk, and the engine in memory. This opens the recording, if the plan tells which it is.
static bool fits_in_memory(const struct planning *planning)
{
    const struct table *table = planning->schema->table;
    if (!table->has_row_per_sample)
        return true;
    if (planning->has_recording && !planning->constant_recording)
        return false;
    struct call call;
    call_start(&call, planning->connection);
    struct recording *recording =
        session_peek(&planning->connection->session, planning->constant_recording, &call.task);
    uint64_t most = MOST_SORTED_CELLS / (__builtin_popcountll(planning->info->colUsed) + 2);
    bool fits = recording && has_fewer_rows(table, recording, most, &call.task);
    call_finish(&call, recording);
    recording_release(recording);
    return fits;
}

// For each key, as in "the last sample of this thread before that time". A snapshot keeps each group in the order of
// one integer, and rows that tie in the order of the table.
static bool can_order_for_keys(const struct planning *planning)
{
    const sqlite3_index_info *info = planning->info;
    const struct sqlite3_index_orderby *terms = info->aOrderBy;
    if (planning->seeks || planning->schema->columns.items[terms[0].iColumn].type != COLUMN_INTEGER)
        return false;
    if (planning->ranged_columns && !(planning->ranged_columns & column_bit(terms[0].iColumn)))
        return false;
    return info->nOrderBy == 1 || (info->nOrderBy == 2 && terms[1].desc == terms[0].desc &&
                                   terms[1].iColumn == schema_sorted_column(planning->schema));
}

// Grouping by hash, then sorting only the groups, is about three times as fast as SQLite's sorter.
static bool can_order(const struct planning *planning)
{
    sqlite3_index_info *info = planning->info;
    const struct schema *schema = planning->schema;
    if (!info->nOrderBy || info->nOrderBy > MOST_TERMS || sqlite3_vtab_distinct(info) > 1)
        return false;
    for (int i = 0; i < info->nOrderBy; i++)
        if (info->aOrderBy[i].iColumn <= 0 || schema->columns.items[info->aOrderBy[i].iColumn].type == COLUMN_BLOB)
            return false;
    if (planning->has_keys && !can_order_for_keys(planning))
        return false;
    if (info->nOrderBy == 1 && !info->aOrderBy[0].desc && info->aOrderBy[0].iColumn == schema_sorted_column(schema))
        return true;
    // For one run with a limit, SQLite need keep only the best rows.
    if (planning->has_limit && !planning->has_keys)
        return false;
    // A list is in memory already.
    bool is_narrow = schema->table->source || __builtin_popcountll(info->colUsed) <= MOST_SORTED_COLUMNS;
    return !schema->table->has_no_position && is_narrow && fits_in_memory(planning);
}

static void take_order(struct planning *planning)
{
    sqlite3_index_info *info = planning->info;
    for (int i = 0; i < info->nOrderBy; i++)
        text_format(&planning->text, " %d%c", info->aOrderBy[i].iColumn,
                    info->aOrderBy[i].desc ? TERM_DESCENDING : TERM_ASCENDING);
    info->orderByConsumed = true;
}

int plan_choose(struct connection *connection, const struct schema *schema, sqlite3_index_info *info)
{
    struct planning planning = {connection, schema, info, .rows = schema->table->has_row_per_sample ? 1e6 : 1e4};
    text_format(&planning.text, "%llx", (unsigned long long)info->colUsed);
    bool is_possible = take_recording(&planning);
    if (is_possible) {
        take_filters(&planning);
        if (!memory_failed() && can_order(&planning))
            take_order(&planning);
        info->estimatedRows = (sqlite3_int64)planning.rows + 1;
        info->estimatedCost = planning.rows + 10;
        info->idxNum = connection->plans = (connection->plans + 1) % INT32_MAX;
        info->idxStr = sqlite3_mprintf("%s", text_string(&planning.text));
        info->needToFreeIdxStr = true;
    }
    free(planning.text.items);
    bool lacks_memory = memory_failed() || (is_possible && !info->idxStr);
    memory_clear_failure();
    return lacks_memory ? SQLITE_NOMEM : is_possible ? SQLITE_OK : SQLITE_CONSTRAINT;
}

void plan_parse(struct plan *plan, const struct schema *schema, int serial, const char *text)
{
    char *rest;
    *plan = (struct plan){.serial = serial, .used_columns = strtoull(text, &rest, 16)};
    while (*rest) {
        struct plan_term term = {.column = (int)strtol(rest, &rest, 10)};
        term.sign = (unsigned char)*rest++;
        rest += term.is_constant = *rest == '\'';
        plan->used_columns |= column_bit(term.column);
        if (term.sign == TERM_ASCENDING || term.sign == TERM_DESCENDING) {
            plan->order[plan->order_count++] = term;
            continue;
        }
        plan->arguments[plan->argument_count++] = term;
        plan->seeks |= term.sign == TERM_EQUAL && is_seek_column(schema, term.column);
        plan->has_keys |= term_is_key(term);
    }
}

bool plan_has_term_on(const struct plan *plan, int column)
{
    for (int i = 0; i < plan->argument_count; i++)
        if (plan->arguments[i].column == column)
            return true;
    for (int i = 0; i < plan->order_count; i++)
        if (plan->order[i].column == column)
            return true;
    return false;
}
