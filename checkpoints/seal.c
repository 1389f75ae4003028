/* The seal in a checkpoint's first 512 bytes. Its layout is the same in every format version. */
#include "checkpoints/seal.h"

#include "checkpoints/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL /* so that its state can lie on the stack */
#include <xxhash.h>

#define SIGNATURE "Millrace checkpoint\n"
#define CHECKSUM_LINE "xxh3 0123456789abcdef\n"
#define FORMAT_KEY "format "

enum {
    COVERED_FROM =
        sizeof(SIGNATURE CHECKSUM_LINE) - 1, /* the checksum covers everything after its own line */
    READ_SIZE = 1 << 18,
};

static void write_first_lines(char lines[COVERED_FROM + 1], uint64_t checksum)
{
    snprintf(lines, COVERED_FROM + 1, SIGNATURE "xxh3 %016" PRIx64 "\n", checksum);
}

void checkpoint_seal(piece_list pieces)
{
    char *head = (char *)pieces.items[0].bytes;
    snprintf(head + COVERED_FROM, SEAL_SIZE - COVERED_FROM, FORMAT_KEY "%d\n", CHECKPOINT_FORMAT);
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    XXH3_64bits_update(&hash, head + COVERED_FROM, pieces.items[0].size - COVERED_FROM);
    for (size_t i = 1; i < pieces.count; i++)
        XXH3_64bits_update(&hash, pieces.items[i].bytes, pieces.items[i].size);
    char lines[COVERED_FROM + 1];
    write_first_lines(lines, XXH3_64bits_digest(&hash));
    memcpy(head, lines, COVERED_FROM);
}

bool checkpoint_has_signature(const void *head, size_t size)
{
    return size >= strlen(SIGNATURE) && memcmp(head, SIGNATURE, strlen(SIGNATURE)) == 0;
}

static bool check_size(error_state *error, const char *path, size_t size)
{
    return size > SEAL_SIZE ||
           FAIL(error, MR_BAD_DATA, "%s: this checkpoint is %s", path, size ? "truncated" : "empty");
}

static bool check_head(error_state *error, const char *path, const char *head, uint64_t checksum)
{
    char lines[COVERED_FROM + 1];
    write_first_lines(lines, checksum);
    if (memcmp(lines, head, COVERED_FROM) != 0)
        return FAIL(error, MR_BAD_DATA, "%s: this checkpoint is damaged or truncated: its checksum is wrong",
                    path);
    long format = strtol(head + COVERED_FROM + strlen(FORMAT_KEY), NULL, 10);
    return format <= CHECKPOINT_FORMAT ||
           FAIL(error, MR_UNSUPPORTED, "%s: this checkpoint has format %ld, which needs a newer Millrace",
                path, format);
}

bool seal_verify(error_state *error, const char *path, const void *bytes, size_t size)
{
    return check_size(error, path, size) &&
           check_head(error, path, bytes,
                      XXH3_64bits((const char *)bytes + COVERED_FROM, size - COVERED_FROM));
}

bool seal_verify_file(error_state *error, const char *path, int descriptor, size_t size)
{
    char head[SEAL_SIZE + 1] = {0};
    if (!check_size(error, path, size) || !file_read_at(error, path, descriptor, 0, head, SEAL_SIZE))
        return false;
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    void *part = memory_resize(error, NULL, READ_SIZE, 1);
    bool read = part;
    for (size_t offset = COVERED_FROM; read && offset < size; offset += READ_SIZE) {
        size_t count = size - offset < READ_SIZE ? size - offset : READ_SIZE;
        read = file_read_at(error, path, descriptor, offset, part, count) &&
               XXH3_64bits_update(&hash, part, count) == XXH_OK;
    }
    memory_free(part);
    return read && check_head(error, path, head, XXH3_64bits_digest(&hash));
}
