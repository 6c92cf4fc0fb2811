#include "types/generic.h"

#include "types/source.h"

#include <fnmatch.h>

// A kernel has no system headers, and BTF has no file names, so its building blocks go by name.
static const char *const kernel_patterns[] = {
    // Locks, and what waits for them.
    "spinlock",
    "raw_spinlock",
    "qspinlock",
    "arch_spinlock*",
    "arch_rwlock_t",
    "rwlock_t",
    "qrwlock",
    "mutex",
    "mutex_waiter",
    "ww_mutex",
    "rt_mutex",
    "rt_mutex_base",
    "rt_mutex_waiter",
    "rw_semaphore",
    "rwsem_waiter",
    "rwbase_rt",
    "semaphore",
    "percpu_rw_semaphore",
    "optimistic_spin_*",
    "mcs_spinlock",
    "qnode",
    "pv_node",
    "seqcount*",
    "seqlock_t",
    "lockref",
    "local_lock_t",
    "lockdep_map",
    "wait_queue_head",
    "wait_queue_entry",
    "swait_queue*",
    "completion",
    "rcuwait",
    "class_*_t",
    // Lists and trees.
    "list_head",
    "hlist_*",
    "llist_*",
    "plist_*",
    "callback_head",
    "rb_node",
    "rb_root",
    "rb_root_cached",
    "latch_tree_*",
    "timerqueue_*",
    "xarray",
    "xa_node",
    "xa_state",
    "radix_tree_iter",
    "idr",
    "ida",
    "maple_*",
    "ma_state",
    "ma_wr_state",
    "rhashtable",
    "rhash_head",
    "rhlist_head",
    "rhltable",
    "bucket_table",
    // Atomics, counters and bitmaps.
    "atomic_t",
    "atomic64_t",
    "refcount_struct",
    "kref",
    "rcuref_t",
    "local_t",
    "local64_t",
    "percpu_counter",
    "percpu_ref",
    "percpu_ref_data",
    "cpumask",
    "nodemask_t",
    "static_key*",
};

// Of the standard libraries of C++, Rust and Go, and the types that their compilers make up.
static const char *const library_prefixes[] = {
    "std::",           "__gnu_cxx::", "__cxxabiv1::", "core::", "alloc::", "hashbrown::", "runtime.", "sync.",
    "sync/",           "internal/",   "container/",   "hash<",  "bucket<", "hchan<",      "map<",     "table<",
    "groupReference<", "noalg.",      "[]",           "(",      "&",       "*",
};

bool is_library_file(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/",     "/usr/local/include/", "/include/c++/", "/lib/gcc",
        "/lib/clang/",       "-linux-gnu/include/", "/rustc/",       "/cargo/registry/",
        "/.cargo/registry/", "/rust/deps/",         "/rustlib/"};
    return contains_one_of(path, folders);
}

bool is_library_binary(const char *path)
{
    static const char *const names[] = {"libc.so",     "libc-2.",    "libm.so", "libpthread", "libstdc++", "libc++",
                                        "libgcc_s.so", "libatomic.", "libstd-", "ld-linux",   "ld64.so",   "ld-musl"};
    return starts_with_one_of(path_file_name(path), names);
}

const char *type_plain_name(struct type *type)
{
    static const char *const keywords[] = {"struct ", "class ", "union "};
    const char *name = type_name(type);
    return starts_with_one_of(name, keywords) ? strchr(name, ' ') + 1 : name;
}

static bool is_closure(const struct type *type)
{
    return *type->bare_name == '{' || *type->bare_name == '<';
}

static bool find_if_library_type(struct type *type, bool is_kernel)
{
    if (is_kernel) {
        for (size_t i = 0; i < LENGTH(kernel_patterns); i++)
            if (!fnmatch(kernel_patterns[i], type->bare_name, 0))
                return true;
        return false;
    }
    const char *name = type_plain_name(type);
    if (is_closure(type) || starts_with_one_of(name, library_prefixes))
        return true;
    LOCAL_TEXT(path);
    if (type->store->source->read_type_file)
        type->store->source->read_type_file(type, &path);
    return path.count ? is_library_file(path.items) : !strcmp(name, "string"); // Go's is a struct
}

// With or without its keyword, its scopes and its template arguments.
static bool matches(const char *pattern, struct type *type)
{
    const char *names[] = {type_name(type), type_plain_name(type), type->bare_name};
    for (size_t i = 0; i < LENGTH(names); i++) {
        size_t size = strcspn(names[i], "<");
        bool is_of_template = strlen(pattern) == size && !strncmp(pattern, names[i], size);
        if (is_of_template || !strcmp(pattern, names[i]) || !fnmatch(pattern, names[i], 0))
            return true;
    }
    return false;
}

bool type_is_generic(struct type *type, const struct ownership_rules *rules)
{
    if (!type->has_checked_library) {
        type->is_from_library = find_if_library_type(type, rules->is_kernel);
        type->has_checked_library = task_ok(type->store->task);
    }
    if (type->is_from_library)
        return true;
    vector_each (pattern, rules->generic)
        if (matches(*pattern, type))
            return true;
    return false;
}

static bool has_destructor_within(struct type *type, unsigned depth)
{
    type = innermost_element(type);
    if (!is_aggregate(type) || depth > MOST_NESTING / 4)
        return false;
    if (type->is_declaration || type->store->source->has_destructor(type))
        return true;
    type_read_members(type);
    for (size_t i = 0; i < type->member_count; i++)
        if (has_destructor_within(type->members[i].type, depth + 1))
            return true;
    return false;
}

bool type_holds_memory(struct type *type, const struct ownership_rules *rules)
{
    static const char *const guards[] = {"lock_guard<", "unique_lock<", "scoped_lock<", "shared_lock<", "class_"};
    static const char *const cursors[] = {"iter", "Iter", "_state", "Guard<", "Entry<", "Ref<", "RefMut<"};
    static const char *const rust_holders[] = {"alloc::", "hashbrown::", "std::collections::hash", "std::sync::"};
    if (type->kind == TYPE_ARRAY)
        return true;
    if (!is_aggregate(type) || !type->bare_name || is_closure(type) || starts_with_one_of(type->bare_name, guards))
        return false;
    LOCAL_TEXT(stem);
    text_append(&stem, type->bare_name, strcspn(type->bare_name, "<"));
    text_add(&stem, "<");
    if (contains_one_of(text_string(&stem), cursors))
        return false;
    const char *name = type_plain_name(type);
    if (rules->is_kernel || starts_with_one_of(name, rust_holders))
        return true;
    // The standard library of C++ frees what it holds. A type of C has no way to say.
    if (starts_with(name, "std::") || starts_with(name, "__gnu_cxx::"))
        return type->store->source->has_destructor && has_destructor_within(type, 0);
    return !starts_with_one_of(name, library_prefixes) || starts_with(name, "[]");
}
