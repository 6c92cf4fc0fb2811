// Something that was mapped, and where its names and code come from.
#pragma once

#include "binary/jitdump.h"
#include "binary/symbol_lists.h"
#include "symbols/dso_set.h"
#include "symbols/placement.h"

#include <inttypes.h>

#define JIT_MAP_PATH "/tmp/perf-%" PRId64 ".map"
enum { LARGEST_JIT_FILE = 1 << 30 };

// Whose the build id in the header is, if it is not that of the file that ran. See identity.h.
enum id_doubt { ID_UNDOUBTED, ID_OF_REPLACEMENT, ID_OF_NAMESAKE };

struct dso {
    struct dso_set *set;
    size_t index;
    enum dso_kind kind;
    const char *path, *name;
    const char *file_path; // without " (deleted)"
    struct build_id build_id, doubted_id;
    enum id_doubt id_doubt;
    bool has_code, is_deleted, is_ambiguous, was_needed;
    uint64_t required_inode;                    // if its path named several files during the recording
    struct mapping first_mapping, last_mapping; // of code
    const char *given_file, *anchor_symbol;
    uint64_t anchor_address;

    // For a JIT map.
    int64_t jit_pid;
    code_spans anonymous_code;
    struct dso *parent_map; // of the process that this one was forked from

    // Set by dso_open.
    int64_t binary_id;
    struct cached_binary *cached;
    struct symbol_list list; // where there is no ELF file
    bool may_have_types;     // it has DWARF, or somewhere to look for BTF
    bool has_read_injected_lines;
    jit_lines jit_lines;
    struct jit_tables *jit_tables; // see jit.c
    struct placement placement;    // of a file
    uint64_t slide;                // an offset minus its address, where there are no segments to say
    const char *file, *debug_file, *status;
    const char *search_status; // the places that were tried for an ELF file
    struct watch watch;        // the symbol lists that were read, and the places where a file was missed

    // Set by dso_check_debug_info.
    bool has_named_files, has_checked_debug_info, has_faulty_debug_info;

    // For the C++ classes that only another binary of this recording defines. NULL if none can.
    struct analysis *borrower;
    bool has_sought_lenders;

    // The kernel's `list` is its kallsyms, which modules may need though there is a vmlinux.
    struct kallsyms *kallsyms; // of which `list` is then a view
    const char *list_file, *list_status;
    uint64_t list_slide;
    struct kallsyms *running_list; // for modules, if `list` is an older copy
    bool needs_running_list;       // and no module has asked for it yet

    // For a kernel or a module that is put together: see kernel_parts.h.
    bool has_listed_symbols;    // its binary has those of `list`,
    uint64_t list_shift;        // this much lower
    struct kernel_parts *parts; // those of `cached`
};

void dso_note_code(struct dso *dso, const struct mapping *mapping);

// Looks for its files, once. False only if the task failed.
bool dso_open(struct dso *dso, struct task *task);
// The first half of that: the ELF files, and no list of symbols.
void dso_find_files(struct dso *dso, struct task *task);
// Reads enough of the debug information to say in `status` what part of it is missing or unreadable. Opens the dso.
bool dso_check_debug_info(struct dso *dso, struct task *task);
// The same for `file` and `debug_file` only, which for a kernel are known once it is unpacked.
bool dso_name_files(struct dso *dso, struct task *task);
void dso_note_status(struct dso *dso, const char *format, ...) PRINTF_LIKE(2);
// The table of `list`, in which names may be looked up.
struct symbol_table *dso_listed_symbols(struct dso *dso);
// Describes `list`, given what its parser returned.
void dso_note_list_status(struct dso *dso, const char *failure);

// The rest need an open dso.
// For reading code, so a kernel is unpacked first. NULL for one that turns out to have only symbols and types.
struct binary *dso_binary(const struct dso *dso);
// For reading lines and headers. NULL if the symbols are a list's.
static inline struct binary *dso_elf_binary(const struct dso *dso)
{
    return dso->cached && !dso->has_listed_symbols ? dso->cached->binary : NULL;
}

// The recording's, or else that of the file found.
const struct build_id *dso_build_id(const struct dso *dso);
struct symbol_table *dso_symbols(struct dso *dso);
bool dso_address_of_offset(struct dso *dso, uint64_t offset, uint64_t *address);
// Widens a code mapping to the whole binary, data included, with link-time addresses for offsets. Opens the dso.
bool dso_static_extent(struct dso *dso, struct mapping *mapping, struct task *task);
