// A unit's line program: its source files, and the rows that give each address a file and a line.
//
// A linker that removes a function leaves its rows behind, from address 0 on. libdw sorts all of a unit's rows
// together, so those of a long one mingle with the rows of live code. Here a sequence of rows is kept only if it begins
// in code. This is also several times as quick, and the files can be read without the rows.
#pragma once

#include "binary/dwarf_file.h"

struct source_file {
    const char *folder; // NULL for the unit's own
    const char *name;   // NULL if there is no file with this number
};

// It holds from its address up to that of the next.
struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_table {
    VECTOR(const char *) folders;
    VECTOR(struct source_file) files;
    VECTOR(struct line_row) rows;

    uint64_t start_address; // of the last sequence
    struct cursor program;  // what is still to be run
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct bytes operand_counts;
};

// The sections that a header's names may be in.
struct line_strings {
    struct bytes strings, line_strings, shared_strings;
    struct dwarf_file *file; // from which `strings` must first be loaded, or NULL
};

// Reads the header of a program, which follows its length. A damaged one gives an empty table.
void line_table_open(struct line_table *table, struct cursor program, size_t offset_size,
                     const struct line_strings *strings);
void line_table_free(struct line_table *table);
// Runs the program, once. `code` tells which addresses are code. NULL is for the program of
// `perf inject`, whose addresses need moving and whose one sequence has no proper end.
void line_table_read_rows(struct line_table *table, const struct image *code);
// NULL if no row covers the address.
const struct line_row *line_table_row_at(const struct line_table *table, uint64_t address);
