// Structs with what makes a layout hard. Each member of `struct wide` is on a line of its own, so that it can be moved.
// clang-format off
#pragma once

struct pair {
    char tag;
    long value;
};

struct wide {
    char first;
    char name[70];
    double weight;
    unsigned ready : 1;
    unsigned state : 3;
    unsigned long long generation : 40;
    short cold_short;
    struct pair pairs[5];
    union { int number; char letters[6]; } either;
    int aligned __attribute__((aligned(16)));
    void (*callback)(int, char *);
    char more[90];
    long hits;
    char last;
    short tail[];
};

struct __attribute__((packed)) packed {
    char kind;
    long first;
    char gap[100];
    int second;
};

typedef struct {
    int grid[2][3];
    union {
        struct {
            char low, high;
        };
        float real;
    };
    const char *const *names;
    int (*rows)[4];
} untagged;
