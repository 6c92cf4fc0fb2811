// Something that was mapped, and where its names and code come from.
#pragma once

#include "binary/symbol_lists.h"
#include "streams/recording.h"
#include "timeline/space.h"

// What an offset means differs: in a file it is a file offset, in a module or a listed dso it counts from the start
// of the code, and in the others it is the address at run time.
enum dso_kind { DSO_NOWHERE, DSO_FILE, DSO_KERNEL, DSO_GUEST_KERNEL, DSO_MODULE, DSO_JIT_MAP, DSO_LISTED };

struct dso {
    struct recording *recording;
    size_t index;
    enum dso_kind kind;
    const char *path, *name;
    struct build_id build_id;
    bool has_code, is_ambiguous, was_needed;
    uint64_t required_inode; // if its path named several files during the recording
    struct mapping first_mapping;
    const char *given_file, *anchor_symbol;
    uint64_t anchor_address;

    // Set by dso_open.
    int64_t binary_id;
    struct program *program;
    struct symbol_list list; // where there is no program
    bool has_dwarf;
    uint64_t slide; // an offset minus its address, where there are no segments to say
    const char *file, *debug_file, *status;

    // The kernel's `list` is its kallsyms, which modules may need though there is a vmlinux.
    const char *list_file, *list_status;
    uint64_t list_slide;
};

struct dso *dso_create(struct recording *recording, enum dso_kind kind, const char *path, const char *name);
void dso_close(struct dso *dso);

// Looks for its files, once. False only if the task failed.
bool dso_open(struct dso *dso, struct task *task);
// The first half of that: the ELF files, and no list of symbols.
void dso_find_program(struct dso *dso, struct task *task);
void dso_set_status(struct dso *dso, const char *format, ...) PRINTF_LIKE(2);
// Describes `list`, given what its parser returned.
void dso_set_list_status(struct dso *dso, const char *failure);

// The rest need an open dso.
static inline struct binary *dso_binary(const struct dso *dso)
{
    return dso->program ? dso->program->binary : NULL;
}

// The recording's, or else that of the file found.
const struct build_id *dso_build_id(const struct dso *dso);
struct symbol_table *dso_symbols(struct dso *dso);
bool dso_address_of_offset(struct dso *dso, uint64_t offset, uint64_t *address, struct task *task);
// Widens a code mapping to the whole binary, data included, with link-time addresses for offsets. Opens the dso.
bool dso_static_extent(struct dso *dso, struct mapping *mapping, struct task *task);
