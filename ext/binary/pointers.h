// The relocations that the dynamic linker applies. See binary_pointer.
#pragma once

#include "binary/binary.h"

// As binary_pointer, for the slots that PLT entries use. It leaves unread the many relocations that name no symbol.
bool binary_bound_pointer(struct binary *binary, uint64_t address, struct stored_pointer *pointer);

void pointer_table_free(struct pointer_table *table);
