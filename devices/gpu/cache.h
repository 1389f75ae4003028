/* The executable cache: a folder with one file for each compiled kernel, which processes may share.
 *
 * A file is named by its key, and is replaced whole. It ends with a checksum of the binary and the key,
 * because drivers crash on a damaged binary. */
#ifndef DEVICES_GPU_CACHE_H
#define DEVICES_GPU_CACHE_H

#include "core/base/memory.h"

#define MOST_CACHE_BYTES ((uint64_t)512 << 20)

typedef struct kernel_binary {
    unsigned char *bytes; /* for memory_free */
    size_t size;
} kernel_binary;

typedef struct cache_key {
    uint64_t high, low;
} cache_key;

/* Covers the library's version too. */
cache_key cache_key_of(const char *device_identity, const char *source);

/* Without bytes if the entry is missing, unreadable or damaged. */
kernel_binary cache_read(const char *folder, cache_key key);

bool cache_write(error_state *error, const char *folder, cache_key key, kernel_binary binary);

/* Removes the entries used longest ago until the rest fit, as far as it can. Other files are left alone. */
void cache_trim(const char *folder, uint64_t most_bytes);

#endif
