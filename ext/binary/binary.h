// An ELF file, with its debug file. Addresses are those of the linker; an object file (a kernel module) is first laid
// out and relocated in memory. Everything is read on first use.
//
// libdw is not thread-safe, so each thread that works on a binary is one of its "readers", and has a debug_info of its
// own (debug_info.h). The functions here that read DWARF use the first reader's. Any thread may call the others, once
// the symbols are read.
#pragma once

#include "arch.h"
#include "base/build_id.h"
#include "base/task.h"
#include "binary/image.h"
#include "binary/symbols.h"
#include "patching.h"

#include <elfutils/libdw.h>

#define die_each_child(child, parent)                                                                                  \
    for (Dwarf_Die(child), *child##_more = dwarf_child(parent, &(child)) ? NULL : &(child); child##_more;              \
         child##_more = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

enum { MOST_READERS = 8 };

// A label that bounds one of a kernel's tables, which is no symbol of a function or a variable.
struct mark {
    const char *name;
    uint64_t address;
};

struct patch_site {
    uint64_t start, end;
    bool may_repeat; // one of its forms is an instruction that can be interrupted part way
};

struct binary {
    struct image *image;              // has the code, unless only a debug file was found
    struct image *debug_image;        // has the DWARF; may be `image`, or NULL
    struct image *shared_debug_image; // what dwz moved out of `debug_image`, or NULL
    struct image *symbol_image;       // the contents of .gnu_debugdata, or NULL
    struct split_units *split_units;  // NULL unless its units may be in .dwo files or a .dwp
    const struct arch *arch;
    bool big_endian, is_kernel; // a module is kernel code too
    bool is_module;
    struct bytes btf;      // a kernel's or a module's; empty if it has none
    struct bytes base_btf; // the vmlinux's, which a module's continues

    // A kallsyms that stands in for its own symbols, or NULL; and a listed address minus the linker's.
    const struct symbol_table *listed_symbols;
    uint64_t listed_shift;
    struct symbol_table symbols;
    struct symbol_table resolvers; // of indirect functions, while the symbols are being read
    VECTOR(struct mark) marks;
    bool has_read_symbols;

    // For a kernel or a module of a recording, which ran with other code than its file has: see patches.h.
    bool has_booted;
    struct boot_facts boot_facts;
    VECTOR(struct patch_site) uncertain_sites, rewritten;

    struct debug_info *debug_infos[MOST_READERS];
    struct unwinder *unwinder;

    // For these, and for the calls in which libelf or libdw first reads a section of the images. It is recursive.
    pthread_mutex_t lock;
    struct pointer_table *pointers;
    struct go_table *go_table;
    struct pool names; // of source files and functions
};

// Takes over both images. `debug_image` may be NULL.
struct binary *binary_create(struct image *image, struct image *debug_image);
void binary_free(struct binary *binary);
// Whether it has a debug file with DWARF, and the shared file if that needs one.
bool binary_has_dwarf(const struct binary *binary);
// Whether it has BTF, and the kernel's if it needs that.
bool binary_has_btf(const struct binary *binary);
// About how much memory it holds now.
uint64_t binary_memory_size(const struct binary *binary);
// A printable copy that lives as long as the binary. Equal names are the same pointer.
const char *binary_keep_name(struct binary *binary, const char *name);

// From an address to the end of its section; empty if the file has no bytes there.
struct bytes binary_bytes(const struct binary *binary, uint64_t address);
struct code binary_code(struct binary *binary, uint64_t address);
// False if there is no code there, or the architecture is not decoded. Bytes that are no instruction still have a size.
bool binary_decode(struct binary *binary, uint64_t address, struct instruction *instruction);
// The site around an address if a kernel may have had other code there than these give; or NULL.
const struct patch_site *binary_uncertain_site(const struct binary *binary, uint64_t address);
// Functions, PLT entries (`name@plt`) and variables; no thread-local ones.
struct symbol_table *binary_symbols(struct binary *binary);

// A pointer stored in the file (a GOT or TOC slot, a table entry), after relocation. For a symbol that is bound at run
// time, `symbol` is its name, and `value` its address plus the addend if it is defined here and else the addend.
struct stored_pointer {
    uint64_t value;
    const char *symbol;
    bool is_defined;
    uint32_t relocation_type; // 0 if there is none
};
bool binary_pointer(struct binary *binary, uint64_t address, struct stored_pointer *pointer);

// Whether a query has needed a split unit that was not found.
bool binary_has_missed_unit(const struct binary *binary);
// Appends why some or all of the debug information cannot be read, if that is so. It looks at every split unit's file.
void binary_check_debug_info(struct binary *binary, struct text *faults, struct task *task);
// From .eh_frame or .debug_frame. The caller frees it.
Dwarf_Frame *binary_frame_at(struct binary *binary, uint64_t address);

// A function, inlined or not, and the line that an address is at within it.
struct source_frame {
    const char *function, *file;
    int64_t line;
};
typedef VECTOR(struct source_frame) source_frames;

// The line table's answer: the innermost frame, without its function. False if there is none.
bool binary_line_at(struct binary *binary, uint64_t address, struct source_frame *frame);
// Innermost first.
bool binary_inlines_at(struct binary *binary, uint64_t address, source_frames *frames);
// The file that defines the out-of-line function around an address.
const char *binary_function_file(struct binary *binary, uint64_t address);
