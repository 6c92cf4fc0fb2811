// Servers copy their code to anonymous huge pages, and map those over the original. The records then show anonymous
// code, as a JIT compiler's would be, where the file's names still hold.
#pragma once

#include "timeline/space.h"

// Points such mappings back at their file. Call it before layer_finish, for a parent before its children.
void space_restore_copied_code(struct space *space);
