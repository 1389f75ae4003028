/* The framing of a TFRecord. Its numbers are little-endian. */
#include "core/storage/tfrecord.h"

#include <endian.h>
#include <string.h>

static uint32_t divide_byte(uint32_t crc)
{
    for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    return crc;
}

void tfrecord_fill_tables(tfrecord_tables *tables)
{
    for (uint32_t byte = 0; byte < 256; byte++)
        for (uint32_t shift = 0, crc = byte; shift < 4; shift++)
            tables->remainders[shift][byte] = crc = divide_byte(crc);
}

/* As it is stored. */
static uint32_t checksum_of(const tfrecord_tables *tables, const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    size_t done = 0;
    for (uint32_t word; tables && done + sizeof word <= size; done += sizeof word) {
        memcpy(&word, bytes + done, sizeof word);
        crc ^= le32toh(word);
        crc = tables->remainders[3][crc & 255] ^ tables->remainders[2][crc >> 8 & 255] ^
              tables->remainders[1][crc >> 16 & 255] ^ tables->remainders[0][crc >> 24];
    }
    for (; done < size; done++)
        crc = divide_byte(crc ^ bytes[done]);
    crc = ~crc;
    return htole32((crc >> 15 | crc << 17) + 0xa282ead8);
}

bool tfrecord_has_checksum(const tfrecord_tables *tables, const uint8_t *bytes, size_t size)
{
    uint32_t checksum = checksum_of(tables, bytes, size);
    return memcmp(bytes + size, &checksum, sizeof checksum) == 0;
}

void tfrecord_append_checksum(const tfrecord_tables *tables, uint8_t *bytes, size_t size)
{
    uint32_t checksum = checksum_of(tables, bytes, size);
    memcpy(bytes + size, &checksum, sizeof checksum);
}

void tfrecord_wrap(const tfrecord_tables *tables, uint8_t *record, size_t size)
{
    uint64_t length = htole64(size);
    memcpy(record, &length, sizeof length);
    tfrecord_append_checksum(tables, record, sizeof length);
    tfrecord_append_checksum(tables, record + TFRECORD_HEADER_BYTES, size);
}

const uint8_t *tfrecord_unwrap(const tfrecord_tables *tables, const uint8_t *record, size_t available,
                               size_t *size)
{
    const size_t framing = TFRECORD_HEADER_BYTES + TFRECORD_CHECKSUM_BYTES;
    uint64_t length;
    if (available < framing || !tfrecord_has_checksum(tables, record, sizeof length))
        return NULL;
    memcpy(&length, record, sizeof length);
    *size = le64toh(length);
    const uint8_t *data = record + TFRECORD_HEADER_BYTES;
    return *size <= available - framing && tfrecord_has_checksum(tables, data, *size) ? data : NULL;
}
