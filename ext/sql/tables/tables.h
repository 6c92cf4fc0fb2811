#pragma once

#include "sql/table.h"

// Ends with NULL.
extern const struct table *const all_tables[];
