// A program that hosts the extension and treats it roughly: host MODE EXTENSION SETUP QUERY.
// Each mode compares the rows with those of an undisturbed run, and exits with 0 only if all was well.
#include "base/map.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const char *extension, *setup, *query;
static uint64_t expected;

static void require(bool is_true, const char *what, sqlite3 *database)
{
    if (is_true)
        return;
    fprintf(stderr, "%s: %s\n", what, database ? sqlite3_errmsg(database) : "failed");
    _exit(1);
}

static int add_row(void *hash, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        *(uint64_t *)hash = hash_text(values[i], *(uint64_t *)hash + 1);
    return 0;
}

static int run_query(sqlite3 *database, uint64_t *hash)
{
    *hash = 0;
    return sqlite3_exec(database, query, add_row, hash, NULL);
}

static sqlite3 *open_connection(void)
{
    sqlite3 *database;
    require(!sqlite3_open(":memory:", &database) && !sqlite3_enable_load_extension(database, 1) &&
                !sqlite3_load_extension(database, extension, NULL, NULL) &&
                !sqlite3_exec(database, setup, NULL, NULL, NULL),
            "setting up", database);
    return database;
}

static void check_and_close(sqlite3 *database)
{
    uint64_t hash;
    require(!run_query(database, &hash), "the query", database);
    require(hash == expected, "comparing the rows", NULL);
    require(!sqlite3_close(database), "closing", NULL);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int open_descriptors(void)
{
    struct dirent **entries;
    int count = scandir("/proc/self/fd", &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return count;
}

// Run with glibc.malloc.tcache_count=0, or freed blocks count as used.
static void check_leaks(void)
{
    enum { ROUNDS = 1000, WARM_ROUNDS = 100, MOST_BYTES_PER_ROUND = 8 };
    int descriptors = open_descriptors();
    size_t before = 0;
    for (int round = 0; round < ROUNDS; round++) {
        check_and_close(open_connection());
        before = round == WARM_ROUNDS ? mallinfo2().uordblks + mallinfo2().hblkhd : before;
    }
    require(open_descriptors() == descriptors, "counting descriptors", NULL);
    require(mallinfo2().uordblks + mallinfo2().hblkhd < before + (size_t)ROUNDS * MOST_BYTES_PER_ROUND,
            "counting memory", NULL);
}

static void *query_repeatedly(void *unused)
{
    for (int round = 0; round < 3; round++)
        check_and_close(open_connection());
    return unused;
}

static void check_threads(void)
{
    pthread_t other;
    require(!pthread_create(&other, NULL, query_repeatedly, NULL), "starting a thread", NULL);
    query_repeatedly(NULL);
    pthread_join(other, NULL);
}

struct interruption {
    sqlite3 *database;
    double delay, time;
};

static void *interrupt_later(void *argument)
{
    struct interruption *interruption = argument;
    usleep((useconds_t)(interruption->delay * 1e6));
    interruption->time = seconds();
    sqlite3_interrupt(interruption->database);
    return NULL;
}

// Prints how many runs were interrupted, and the longest that one took to stop.
static void check_interrupts(double duration)
{
    int interrupted = 0;
    double slowest = 0;
    for (int step = 1; step < 8; step++) {
        struct interruption interruption = {open_connection(), duration * step / 10, 0};
        pthread_t thread;
        uint64_t hash;
        require(!pthread_create(&thread, NULL, interrupt_later, &interruption), "starting a thread", NULL);
        int code = run_query(interruption.database, &hash);
        double end = seconds();
        pthread_join(thread, NULL);
        // An interrupt that comes while SQLite connects a table keeps its message, but not its code.
        if (code == SQLITE_ERROR && !strcmp(sqlite3_errmsg(interruption.database), sqlite3_errstr(SQLITE_INTERRUPT)))
            code = SQLITE_INTERRUPT;
        require(code == SQLITE_INTERRUPT || (code == SQLITE_OK && hash == expected), "the interrupted query",
                interruption.database);
        interrupted += code == SQLITE_INTERRUPT;
        slowest = end - interruption.time > slowest ? end - interruption.time : slowest;
        check_and_close(interruption.database);
    }
    printf("%d %.3f\n", interrupted, slowest);
}

// Asked by the copy of the extension that is linked with failing_allocations.c.
static atomic_long allocations, failing_allocation;
static bool counts_libdw_blocks;

__attribute__((visibility("default"))) bool host_fails_allocation(void)
{
    return ++allocations == failing_allocation;
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
void *libc_malloc(size_t size) __asm__("__libc_malloc");

// libdw takes its memory in blocks of just under a page, and has no way to report a failure to get one.
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    Dl_info caller;
    if (counts_libdw_blocks && size == getpagesize() - 4 * sizeof(void *) &&
        dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libdw") && host_fails_allocation()) {
        errno = ENOMEM;
        return NULL;
    }
    return libc_malloc(size);
}
#endif

// Fails each allocation in turn; of more than a thousand, a spread of them. Prints how many failed the query.
static void check_allocations(void)
{
    long total = allocations, failed = 0;
    for (long nth = 1; nth <= total; nth += 1 + (long)(hash_mix(0, nth) % (1 + total / 500))) {
        sqlite3 *database = open_connection();
        uint64_t hash;
        allocations = 0;
        failing_allocation = nth;
        int code = run_query(database, &hash);
        failing_allocation = 0;
        require(code == SQLITE_NOMEM || (code == SQLITE_OK && hash == expected), "the query that lacked memory",
                database);
        failed += code == SQLITE_NOMEM;
        check_and_close(database);
    }
    printf("%ld\n", failed);
}

int main(int count, char **arguments)
{
    require(count == 5, "usage: host time|leaks|allocations|libdw|threads|interrupts EXTENSION SETUP QUERY", NULL);
    extension = arguments[2];
    setup = arguments[3];
    query = arguments[4];
    counts_libdw_blocks = !strcmp(arguments[1], "libdw");
    double start = seconds();
    sqlite3 *database = open_connection();
    require(!run_query(database, &expected), "the first query", database);
    sqlite3_close(database);
    if (!strcmp(arguments[1], "leaks"))
        check_leaks();
    else if (!strcmp(arguments[1], "allocations") || counts_libdw_blocks)
        check_allocations();
    else if (!strcmp(arguments[1], "threads"))
        check_threads();
    else if (!strcmp(arguments[1], "interrupts"))
        check_interrupts(seconds() - start);
    else
        printf("%.4f\n", seconds() - start);
    return 0;
}
