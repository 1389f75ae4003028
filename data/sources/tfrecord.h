/* TFRecord files, whatever their records hold. Plain ones are indexed, and gzip ones are read in order. */
#ifndef DATA_SOURCES_TFRECORD_H
#define DATA_SOURCES_TFRECORD_H

#include "core/storage/tfrecord.h"
#include "data/engine/dataset.h"
#include "data/sources/byte_file.h"

typedef struct tfrecord_shard {
    const char *path;
    int64_t first_slot;
    LIST(size_t) offsets;
    byte_file *kept; /* or NULL, if it is opened for each record */
} tfrecord_shard;

typedef struct tfrecord_files {
    tfrecord_shard *shards;
    size_t count;
    tfrecord_tables tables;
} tfrecord_files;

/* Whether a file's first bytes are those of the format. */
bool tfrecord_has_signature(const void *head, size_t size);

/* Opens the files that the source's name matches, and gives it their size and fingerprint. */
bool tfrecord_open(mr_dataset *source, tfrecord_files *files);

/* For short records, which cost less to read than their file does to open: keeps a few files open, and a
 * lone small one in memory. */
bool tfrecord_keep(error_state *error, tfrecord_files *files);
void tfrecord_close(tfrecord_files *files);

/* A record's index tells its shard, and its number there. Only plain files have slots. */
int64_t tfrecord_index_of(const tfrecord_files *files, int64_t slot);
size_t tfrecord_shard_of(int64_t index);
int64_t tfrecord_number_of(int64_t index);

/* Start one as zero. Rewinding it also closes its file. */
typedef struct tfrecord_cursor {
    byte_file *file;
    size_t shard, offset;
    int64_t number;
} tfrecord_cursor;

void tfrecord_rewind(tfrecord_cursor *at);

/* Each adds a record to the element. The second returns its index; -1 at the end, and on failure. */
bool tfrecord_read(const tfrecord_files *files, int64_t index, mr_element *element);
int64_t tfrecord_next(const tfrecord_files *files, tfrecord_cursor *at, mr_element *element);

/* Takes that record out again and checks it. Its data stays in the element's memory. NULL on failure. */
const uint8_t *tfrecord_take(const tfrecord_files *files, mr_element *element, size_t *size);

#endif
