// Plain copies that take no room: a view that works a report, or a table of counts, out from other plain copies.
#pragma once

#include "sql/saved/plain_table.h"

// It keeps the view only if that gives exactly the saved rows. False if there is none, and if the task fails.
bool plain_view_write(struct plain_writer *plain, struct saved_table *table);
// A view that fails with a message, so that a table with no copy is not just absent.
bool plain_refusal_write(struct plain_writer *plain, const struct saved_table *table);
