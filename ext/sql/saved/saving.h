// dtprof_save: which tables go into a saved profile, and where it may be written.
#pragma once

#include "sql/connection.h"

int save_function_register(struct connection *connection);
