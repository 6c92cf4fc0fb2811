#pragma once

#include <sqlite3ext.h>

#pragma GCC visibility push(hidden)
SQLITE_EXTENSION_INIT3
#pragma GCC visibility pop
