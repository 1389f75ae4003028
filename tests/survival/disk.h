/* A simulated disk. It records what a job writes, and can then show what a power loss might have left. */
#ifndef TESTS_SURVIVAL_DISK_H
#define TESTS_SURVIVAL_DISK_H

#include "core/base/random.h"

#include <stdbool.h>
#include <sys/types.h>

/* Records changes inside `root`, which must be empty and durable. `saved_step` is read at each change. */
void disk_record(const char *root, const int64_t *saved_step);

/* Stops recording, and returns the number of changes. */
size_t disk_stop(void);

/* What becomes of the changes that were not synced. */
typedef enum disk_loss {
    LOSE_ALL,
    LOSE_DATA, /* names are kept */
    LOSE_SOME, /* each name is kept or not, and data is cut short and has holes of zeros or noise */
    LOSS_COUNT,
} disk_loss;

/* Fills the empty folder `root` as if power had failed after `count` changes. With `ignore_syncs`, as if the
 * job had never synced. Returns the step that the job believed was saved. */
int64_t disk_replay(const char *root, size_t count, disk_loss loss, bool ignore_syncs, random_stream *stream);

/* For faults.c, after each call that succeeded. `to` is NULL for a removal. */
void disk_opened(const char *path, int flags, int descriptor);
void disk_written(int descriptor, const void *bytes, ssize_t size);
void disk_synced(int descriptor);
void disk_renamed(const char *from, const char *to);
void disk_made_folder(const char *path);

#endif
