// Any bytes as a recording, read through the main tables. DTPROF_EXTENSION and DTPROF_BINARIES give the paths.
#include <sqlite3.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const queries[] = {
    "SELECT * FROM events, header LIMIT 50",     "SELECT * FROM samples LIMIT 20",
    "SELECT * FROM branches LIMIT 20",           "SELECT count(*) FROM sample_counts",
    "SELECT * FROM frame_counts LIMIT 5",        "SELECT * FROM switches LIMIT 5",
    "SELECT * FROM mappings LIMIT 20",           "SELECT * FROM problems",
    "SELECT * FROM range_counts LIMIT 5",        "SELECT * FROM calls LIMIT 5",
    "SELECT * FROM memory_counts LIMIT 5",       "SELECT * FROM cachelines LIMIT 5",
    "SELECT * FROM cacheline_conflicts LIMIT 5",
};

static sqlite3 *database;
static sqlite3_stmt *opening, *statements[sizeof queries / sizeof queries[0]];
static int file;

static void run(sqlite3_stmt *statement)
{
    while (sqlite3_step(statement) == SQLITE_ROW)
        continue;
    sqlite3_reset(statement);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    (void)count, (void)arguments;
    file = memfd_create("recording", 0);
    char *open = sqlite3_mprintf("SELECT dtprof_open('/proc/self/fd/%d', 'binaries=%q', 'partial=1', 'threads=1')",
                                 file, getenv("DTPROF_BINARIES"));
    if (sqlite3_open(":memory:", &database) || sqlite3_enable_load_extension(database, 1) ||
        sqlite3_load_extension(database, getenv("DTPROF_EXTENSION"), NULL, NULL) ||
        sqlite3_prepare_v2(database, open, -1, &opening, NULL))
        abort();
    sqlite3_free(open);
    for (size_t i = 0; i < sizeof queries / sizeof queries[0]; i++)
        if (sqlite3_prepare_v2(database, queries[i], -1, &statements[i], NULL))
            abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (ftruncate(file, 0) || pwrite(file, data, size, 0) != (ssize_t)size)
        abort();
    run(opening);
    for (size_t i = 0; i < sizeof queries / sizeof queries[0]; i++)
        run(statements[i]);
    return 0;
}
