#include "sql/engine/plan.h"

#include "session/saved_profile.h"

enum { MOST_SORTED_COLUMNS = 8, MOST_SORTED_CELLS = 48 << 20 };

struct planning {
    struct connection *connection;
    const struct schema *schema;
    sqlite3_index_info *info;
    struct text text;
    int arguments;
    double rows;
    bool has_keys, has_limit, has_recording;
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
    planning->has_keys |= !is_constant && sign != TERM_IN;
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
    if (type != COLUMN_INTEGER && !(is_text && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ))
        return 0;
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return !is_seek_column(planning->schema, constraint->iColumn) && sqlite3_vtab_in(planning->info, index, 1)
                   ? TERM_IN
                   : TERM_EQUAL;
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
        bool is_key = !constant_of(planning, i) && sign != TERM_IN;
        planning->rows /= sign == TERM_EQUAL && is_seek_column(planning->schema, constraint->iColumn) ? 1e4
                          : !is_key                                                                   ? 1.5
                          : sign == TERM_EQUAL                                                        ? 1000
                                                                                                      : 10;
    }
}

// Opens the recording, if the plan tells which it is, to guess from its size. UINT64_MAX if that cannot be done.
static uint64_t open_and_guess_rows(const struct planning *planning)
{
    if (planning->has_recording && !planning->constant_recording)
        return UINT64_MAX;
    struct call call;
    call_start(&call, planning->connection);
    struct recording *recording =
        session_peek(&planning->connection->session, planning->constant_recording, &call.task);
    uint64_t rows = UINT64_MAX;
    if (recording)
        rows = recording->saved ? (uint64_t)recording->saved->most_rows : recording_most_rows(recording);
    recording_release(recording);
    call_finish(&call, NULL);
    return rows;
}

// SQLite sorts on disk, and the engine in memory.
static bool fits_in_memory(uint64_t rows, int columns)
{
    return rows < (uint64_t)MOST_SORTED_CELLS / (columns + 2);
}

// Grouping by hash, then sorting only the groups, is about three times as fast as SQLite's sorter.
static void take_order(struct planning *planning)
{
    sqlite3_index_info *info = planning->info;
    const struct schema *schema = planning->schema;
    int columns = __builtin_popcountll(info->colUsed);
    if (!info->nOrderBy || info->nOrderBy > MOST_TERMS || planning->has_keys || sqlite3_vtab_distinct(info) > 1)
        return;
    if (info->nOrderBy == 1 && !info->aOrderBy[0].desc && schema->table->sorted_by &&
        info->aOrderBy[0].iColumn == schema_find(schema, schema->table->sorted_by)) {
        info->orderByConsumed = true;
        return;
    }
    for (int i = 0; i < info->nOrderBy; i++)
        if (info->aOrderBy[i].iColumn <= 0 || schema->columns.items[info->aOrderBy[i].iColumn].type == COLUMN_BLOB)
            return;
    if (planning->has_limit || schema->table->has_no_position || columns > MOST_SORTED_COLUMNS)
        return;
    if (schema->table->has_row_per_sample && !fits_in_memory(open_and_guess_rows(planning), columns))
        return;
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
        if (!memory_failed())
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
        plan->used_columns |= 1ULL << (term.column < 63 ? term.column : 63);
        if (term.sign == TERM_ASCENDING || term.sign == TERM_DESCENDING) {
            plan->order[plan->order_count++] = term;
            continue;
        }
        plan->arguments[plan->argument_count++] = term;
        plan->seeks |= term.sign == TERM_EQUAL && is_seek_column(schema, term.column);
        plan->has_keys |= term.column && !term.is_constant && term.sign != TERM_IN;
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
