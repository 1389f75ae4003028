/* TFRecord files as a source, for mr_dataset_open. */
#ifndef DATA_SOURCES_TFRECORD_H
#define DATA_SOURCES_TFRECORD_H

#include <millrace/sources.h>

/* Whether a file's first bytes are those of the format. */
bool tfrecord_has_signature(const void *head, size_t size);

#endif
