// A connection with the extension loaded and the user's recordings open.
#pragma once

#include "command/arguments.h"

const char *extension_path(void);
// The statements that apply the options and open the recordings. They give no rows.
word_list opening_statements(const struct arguments *arguments);
// With the extension loaded, and nothing opened.
sqlite3 *database_connect(void);
