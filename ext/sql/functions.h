// The SQL functions.
#pragma once

#include "sql/connection.h"

int functions_register(struct connection *connection);
