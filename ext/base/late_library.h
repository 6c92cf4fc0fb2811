// A library that is loaded when a query first needs it. Linking them all would cost every process three times as long
// to load the extension, mostly for relocations in libraries that few queries call.
//
//     #define CAPSTONE_FUNCTIONS(F) F(cs_open) F(cs_close)
//     LATE_LIBRARY(capstone, SONAME_capstone, CAPSTONE_FUNCTIONS);
//     ...
//     if (late_load(capstone))
//         capstone.cs_open(...);
//
// The Makefile lists it like any other library, and the linker drops it when nothing calls it directly.
#pragma once

#include "sonames.inc"

#include <stdbool.h>

struct late_library {
    const char *soname;
    const char *const *function_names; // ends with NULL
    void *functions;                   // a pointer for each name
    bool is_loaded;
};

#define LATE_POINTER(function) __typeof__(function) *function;
#define LATE_NAME(function) #function,
#define LATE_LIBRARY(name, soname, FUNCTIONS)                                                                          \
    static struct {                                                                                                    \
        FUNCTIONS(LATE_POINTER)                                                                                        \
    } name;                                                                                                            \
    static struct late_library name##_library = {soname, (const char *const[]){FUNCTIONS(LATE_NAME) NULL}, &name}

// On any thread. If the library cannot be loaded, the statement fails as it does when memory runs out, with a message
// that names the library, and a later call tries again.
#define late_load(name) late_library_load(&name##_library)
bool late_library_load(struct late_library *library);
