// What all sources must spell alike, since a type's id is a hash of its name.
#pragma once

#include "base/memory.h"

enum { LONGEST_TYPE_NAME = 4096 };

// gcc and clang order the words of an integer type differently, and a type should have one name.
static inline const char *usual_spelling(const char *name)
{
    static const char *const spellings[][2] = {
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };
    for (size_t i = 0; i < LENGTH(spellings); i++)
        if (!strcmp(name, spellings[i][0]))
            return spellings[i][1];
    return name;
}
