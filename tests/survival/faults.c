/* Making the library's allocations and writes fail. */
#include "tests/survival/faults.h"

#include "tests/survival/disk.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <hdf5.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Declares libc's own `name` as real_name, and begins the function that the library's calls reach. */
#define WRAP(type, name, ...) \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

static struct {
    fault_kind kind;
    int64_t failing;
    bool lasting;
    atomic_llong calls, allocations;
    void *origin[16];
    int origin_depth;
} faults;

static bool fails(fault_kind kind, int cause)
{
    if (kind != faults.kind)
        return false;
    int64_t number = ++faults.calls;
    if (number == faults.failing)
        faults.origin_depth = backtrace(faults.origin, sizeof faults.origin / sizeof *faults.origin);
    if (number != faults.failing && !(faults.lasting && number > faults.failing))
        return false;
    errno = cause;
    return true;
}

static void *counted(void *memory)
{
    faults.allocations += memory != NULL;
    return memory;
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : counted(real_calloc(count, size));
}

WRAP(void *, malloc, size_t size)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : counted(real_malloc(size));
}

WRAP(void *, realloc, void *memory, size_t size)
{
    if (fails(FAULT_MEMORY, ENOMEM))
        return NULL;
    return memory ? real_realloc(memory, size) : counted(real_malloc(size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    int failure = fails(FAULT_MEMORY, ENOMEM) ? ENOMEM : real_posix_memalign(memory, alignment, size);
    faults.allocations += !failure;
    return failure;
}

WRAP(void, free, void *memory)
{
    faults.allocations -= memory != NULL;
    real_free(memory);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *), void *data)
{
    return fails(FAULT_MEMORY, EAGAIN) ? EAGAIN : real_pthread_create(thread, options, run, data);
}

/* Jansson's parser does not check all of its own allocations, so a parse fails only as a whole. */
static _Thread_local bool is_parsing;

WRAP(json_t *, json_loads, const char *source, size_t flags, json_error_t *problem)
{
    if (fails(FAULT_JSON, ENOMEM)) {
        if (problem)
            *problem = (json_error_t){.line = -1}; /* as Jansson leaves it */
        return NULL;
    }
    is_parsing = true;
    json_t *parsed = real_json_loads(source, flags, problem);
    is_parsing = false;
    return parsed;
}

static void *allocate_json(size_t size)
{
    return !is_parsing && fails(FAULT_JSON, ENOMEM) ? NULL : counted(real_malloc(size));
}

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (flags & O_CREAT && fails(FAULT_DISK, ENOSPC))
        return -1;
    int descriptor = real_open64(path, flags, mode);
    disk_opened(path, flags, descriptor);
    return descriptor;
}

/* Writes half of what it is given, as the system may, so that a failure can come in the middle. */
WRAP(ssize_t, write, int descriptor, const void *bytes, size_t size)
{
    ssize_t written =
        fails(FAULT_DISK, ENOSPC) ? -1 : real_write(descriptor, bytes, size - size / 2 * (size > 4096));
    disk_written(descriptor, bytes, written);
    return written;
}

/* Only the simulated disk is synced: the real one need not outlive a test. */
WRAP(int, fsync, int descriptor)
{
    if (fails(FAULT_DISK, EIO))
        return -1;
    disk_synced(descriptor);
    return 0;
}

WRAP(int, rename, const char *from, const char *to)
{
    if (fails(FAULT_DISK, EIO) || real_rename(from, to) != 0)
        return -1;
    disk_renamed(from, to);
    return 0;
}

/* The simulated disk knows no exchange, so this serves faults alone. */
WRAP(int, renameat2, int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return fails(FAULT_DISK, EIO) ? -1 : real_renameat2(from_folder, from, to_folder, to, flags);
}

WRAP(int, unlink, const char *path)
{
    if (fails(FAULT_DISK, EIO) || real_unlink(path) != 0)
        return -1;
    disk_renamed(path, NULL);
    return 0;
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    if (fails(FAULT_DISK, ENOSPC) || real_mkdir(path, mode) != 0)
        return -1;
    disk_made_folder(path);
    return 0;
}

void faults_begin(fault_kind kind, int64_t failing, bool lasting)
{
    json_set_alloc_funcs(allocate_json, wrap_free);
    faults.calls = 0;
    faults.failing = failing;
    faults.lasting = lasting;
    faults.kind = kind;
}

int64_t faults_end(void)
{
    faults.kind = FAULT_NONE;
    return faults.calls;
}

void faults_print_origin(void)
{
    backtrace_symbols_fd(faults.origin, faults.origin_depth, STDERR_FILENO);
}

int64_t resources_in_use(void)
{
    int64_t count = faults.allocations + H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL);
    for (int descriptor = 0; descriptor < 64; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}
