// What is left to the sqlite3 shell: the prompt, dot commands, and the shell's own SQL functions.
#pragma once

#include "command/arguments.h"

__attribute__((noreturn)) void run_prompt(const struct arguments *arguments);

bool has_dot_commands(const char *script);
// The script prints its own output, since it may choose a mode and a file for it.
__attribute__((noreturn)) void run_shell_script(const struct arguments *arguments, const char *script);

// Such as writefile, REGEXP and generate_series.
bool uses_shell_functions(const char *sql);
// Runs the statements in the shell, and prints their rows like any others.
void run_in_shell(const struct arguments *arguments, const char *sql);
