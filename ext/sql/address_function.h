// symbol_at(address [, pid, time [, recording]]): `function+0x1c` or `variable` for a run-time address.
#pragma once

#include "sql/connection.h"

int address_function_register(struct connection *connection);
