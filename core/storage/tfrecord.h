/* The framing of a TFRecord: its length, a checksum of that, its data, and a checksum of the data. */
#ifndef CORE_STORAGE_TFRECORD_H
#define CORE_STORAGE_TFRECORD_H

#include "core/base/memory.h"

enum {
    TFRECORD_LENGTH_BYTES = 8,
    TFRECORD_CHECKSUM_BYTES = 4,
    TFRECORD_HEADER_BYTES = TFRECORD_LENGTH_BYTES + TFRECORD_CHECKSUM_BYTES,
};

/* For CRC-32C, four bytes at a time. NULL stands for none, which is slow but will do for a header. */
typedef struct tfrecord_tables {
    uint32_t remainders[4][256];
} tfrecord_tables;

void tfrecord_fill_tables(tfrecord_tables *tables);

/* Whether `size` bytes are followed by their checksum; and putting it there. */
bool tfrecord_has_checksum(const tfrecord_tables *tables, const uint8_t *bytes, size_t size);
void tfrecord_append_checksum(const tfrecord_tables *tables, uint8_t *bytes, size_t size);

/* Fills in the header and the last checksum of a record whose `size` bytes of data are in place. */
void tfrecord_wrap(const tfrecord_tables *tables, uint8_t *record, size_t size);

/* The data of the record that `available` bytes start with. NULL if it is damaged or cut short. */
const uint8_t *tfrecord_unwrap(const tfrecord_tables *tables, const uint8_t *record, size_t available,
                               size_t *size);

#endif
