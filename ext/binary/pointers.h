// The relocations that the dynamic linker applies. See binary_pointer.
#pragma once

struct pointer_table;

void pointer_table_free(struct pointer_table *table);
