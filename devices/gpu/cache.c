/* The executable cache: a folder with one file for each compiled kernel, which processes may share. */
#include "devices/gpu/cache.h"

#include "core/storage/file.h"
#include "core/storage/temporary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define ENTRY_SUFFIX ".kernel"

enum {
    KEY_DIGITS = 32,
    MOST_ENTRY_BYTES = 64 << 20,
};

typedef struct cache_entry {
    const char *path;
    uint64_t size;
    double used;
} cache_entry;

cache_key cache_key_of(const char *device_identity, const char *source)
{
    uint64_t seed = XXH3_64bits(MILLRACE_VERSION, strlen(MILLRACE_VERSION));
    seed = XXH3_64bits_withSeed(device_identity, strlen(device_identity), seed);
    XXH128_hash_t hash = XXH3_128bits_withSeed(source, strlen(source), seed);
    return (cache_key){hash.high64, hash.low64};
}

static const char *entry_path(arena *memory, const char *folder, cache_key key)
{
    return arena_format(memory, "%s/%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, folder, key.high, key.low);
}

static uint64_t checksum_of(kernel_binary binary, cache_key key)
{
    return XXH3_64bits_withSeed(binary.bytes, binary.size, key.low);
}

/* Takes the checksum off the end of an entry, and says whether it is right. */
static bool verify(kernel_binary *entry, cache_key key)
{
    uint64_t checksum;
    if (!entry->bytes || entry->size <= sizeof checksum)
        return false;
    entry->size -= sizeof checksum;
    memcpy(&checksum, entry->bytes + entry->size, sizeof checksum);
    return checksum == checksum_of(*entry, key);
}

kernel_binary cache_read(const char *folder, cache_key key)
{
    error_state ignored = {0}; /* whatever the cause, the kernel is built again */
    arena scratch = {.error = &ignored};
    kernel_binary entry = {0};
    const char *path = entry_path(&scratch, folder, key);
    if (path)
        entry.bytes = file_read(&ignored, path, MOST_ENTRY_BYTES, &entry.size);
    if (path && verify(&entry, key)) {
        utimensat(AT_FDCWD, path, NULL, 0); /* for cache_trim */
    } else {
        memory_free(entry.bytes);
        entry = (kernel_binary){0};
    }
    arena_free(&scratch);
    return entry;
}

bool cache_write(error_state *error, const char *folder, cache_key key, kernel_binary binary)
{
    arena scratch = {.error = error};
    uint64_t checksum = checksum_of(binary, key);
    const char *path = entry_path(&scratch, folder, key);
    unsigned char *entry = arena_allocate(&scratch, binary.size + sizeof checksum, 1);
    if (entry) {
        memcpy(entry, binary.bytes, binary.size);
        memcpy(entry + binary.size, &checksum, sizeof checksum);
    }
    bool written = path && entry && folder_create(error, folder) &&
                   file_replace(error, path, entry, binary.size + sizeof checksum);
    arena_free(&scratch);
    return written;
}

static bool is_entry(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strcmp(name + KEY_DIGITS, ENTRY_SUFFIX) == 0;
}

static int compare_use(const void *a, const void *b)
{
    const cache_entry *left = a;
    const cache_entry *right = b;
    return (left->used > right->used) - (left->used < right->used);
}

void cache_trim(const char *folder, uint64_t most_bytes)
{
    error_state ignored = {0}; /* another process may be trimming too */
    arena scratch = {.error = &ignored};
    name_list names;
    LIST(cache_entry) entries = {0};
    uint64_t total = 0;
    temporary_sweep(folder);
    bool listed = folder_list(&scratch, folder, &names);
    for (size_t i = 0; listed && i < names.count; i++) {
        const char *path = arena_format(&scratch, "%s/%s", folder, names.items[i]);
        struct stat status;
        if (!path || !is_entry(names.items[i]) || lstat(path, &status) != 0)
            continue;
        cache_entry entry = {path, status.st_size, status.st_mtim.tv_sec + 1e-9 * status.st_mtim.tv_nsec};
        total += LIST_PUSH(&scratch, &entries, entry) ? entry.size : 0;
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_use);
    for (size_t i = 0; i < entries.count && total > most_bytes; total -= entries.items[i++].size)
        file_remove(&ignored, entries.items[i].path);
    arena_free(&scratch);
}
