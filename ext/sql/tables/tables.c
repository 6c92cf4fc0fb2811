#include "sql/tables/tables.h"

// tables.inc has a line `TABLE(name)` for each `const struct table name` in this folder.
#define TABLE(name) extern const struct table name;
#include "tables.inc"
#undef TABLE

#define TABLE(name) &(name),
const struct table *const all_tables[] = {
#include "tables.inc"
    NULL};
