#include "sql/saved/database.h"

#include "base/file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct database_file {
    sqlite3_file base;
    struct private_database *database;
};

static int descriptor_of(sqlite3_file *file)
{
    return ((struct database_file *)file)->database->descriptor;
}

static int fail_with(sqlite3_file *file, int code)
{
    ((struct database_file *)file)->database->error = errno;
    return code;
}

static int read_bytes(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    size_t count = file_read_at(descriptor_of(file), buffer, size, offset);
    if (count == (size_t)size)
        return SQLITE_OK;
    if (errno)
        return fail_with(file, SQLITE_IOERR_READ);
    memset((char *)buffer + count, 0, size - count);
    return SQLITE_IOERR_SHORT_READ;
}

static int write_bytes(sqlite3_file *file, const void *buffer, int size, sqlite3_int64 offset)
{
    return file_write_at(descriptor_of(file), buffer, size, offset) ? SQLITE_OK : fail_with(file, SQLITE_IOERR_WRITE);
}

static int cut_to(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(descriptor_of(file), size) ? fail_with(file, SQLITE_IOERR_TRUNCATE) : SQLITE_OK;
}

static int measure(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(descriptor_of(file), &status))
        return fail_with(file, SQLITE_IOERR_FSTAT);
    *size = status.st_size;
    return SQLITE_OK;
}

// Syncing is left to whoever publishes the file, and nobody shares it, so it needs no locks.
static int do_nothing(sqlite3_file *file, int how)
{
    (void)file, (void)how;
    return SQLITE_OK;
}

static int close_file(sqlite3_file *file)
{
    return do_nothing(file, 0);
}

static int is_reserved(sqlite3_file *file, int *result)
{
    (void)file;
    *result = false;
    return SQLITE_OK;
}

static int control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int characteristics(sqlite3_file *file)
{
    return ((struct database_file *)file)->database->is_writable ? 0 : SQLITE_IOCAP_IMMUTABLE;
}

static int sector_size(sqlite3_file *file)
{
    (void)file;
    return 512;
}

static const sqlite3_io_methods methods = {.iVersion = 1,
                                           .xClose = close_file,
                                           .xRead = read_bytes,
                                           .xWrite = write_bytes,
                                           .xTruncate = cut_to,
                                           .xSync = do_nothing,
                                           .xFileSize = measure,
                                           .xLock = do_nothing,
                                           .xUnlock = do_nothing,
                                           .xCheckReservedLock = is_reserved,
                                           .xFileControl = control,
                                           .xSectorSize = sector_size,
                                           .xDeviceCharacteristics = characteristics};

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *result_flags)
{
    (void)name;
    file->pMethods = NULL;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(struct database_file *)file = (struct database_file){{&methods}, (struct private_database *)vfs};
    if (result_flags)
        *result_flags = flags;
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *vfs, const char *name, int syncs)
{
    (void)vfs, (void)name, (void)syncs;
    return SQLITE_OK;
}

static int find_file(sqlite3_vfs *vfs, const char *name, int flags, int *is_there)
{
    (void)vfs, (void)name, (void)flags;
    *is_there = false;
    return SQLITE_OK;
}

static int full_name(sqlite3_vfs *vfs, const char *name, int size, char *result)
{
    (void)vfs;
    snprintf(result, size, "%s", name);
    return SQLITE_OK;
}

int database_open(struct private_database *database, int descriptor, bool is_writable)
{
    *database = (struct private_database){.descriptor = descriptor, .is_writable = is_writable};
    snprintf(database->vfs_name, sizeof database->vfs_name, "dtprof-%p", (void *)database);
    database->vfs = (sqlite3_vfs){.iVersion = 1,
                                  .szOsFile = sizeof(struct database_file),
                                  .mxPathname = 64,
                                  .zName = database->vfs_name,
                                  .xOpen = open_file,
                                  .xDelete = delete_file,
                                  .xAccess = find_file,
                                  .xFullPathname = full_name};
    int flags = is_writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    // The list of file systems is the whole process's, so ours is on it only for this call.
    int code = sqlite3_vfs_register(&database->vfs, false);
    if (code == SQLITE_OK)
        code = sqlite3_open_v2("profile", &database->handle, flags | SQLITE_OPEN_PRIVATECACHE, database->vfs_name);
    sqlite3_vfs_unregister(&database->vfs);
    return code;
}

void database_close(struct private_database *database)
{
    if (!database->vfs.zName)
        return;
    sqlite3_close(database->handle);
    file_close(&database->descriptor);
    *database = (struct private_database){0};
}

const char *database_failure(const struct private_database *database, int code)
{
    if ((code & 0xff) == SQLITE_NOMEM)
        memory_note_failure();
    return database->error ? file_error_text(database->error) : sqlite3_errstr(code);
}

int database_run(struct private_database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    int code = sql ? sqlite3_exec(database->handle, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

int statement_run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}

int64_t database_size(const struct private_database *database)
{
    LOCAL_STATEMENT(pages);
    sqlite3_prepare_v2(database->handle, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", -1,
                       &pages, NULL);
    return sqlite3_step(pages) == SQLITE_ROW ? sqlite3_column_int64(pages, 0) : INT64_MAX;
}
