/* One writer for a folder, among threads, processes and hosts. The lock ends with its process. */
#ifndef CORE_STORAGE_LOCK_H
#define CORE_STORAGE_LOCK_H

#include "core/base/error.h"

enum {
    FOLDER_IS_TAKEN = -2
};

/* Waits up to `patience` seconds for another holder to end. Returns a descriptor that is the lock,
 * FOLDER_IS_TAKEN without an error, or -1 with one. */
int folder_lock(error_state *error, const char *folder, double patience);
void folder_unlock(int lock); /* a negative one is ignored */

bool folder_is_locked(const char *folder);

#endif
