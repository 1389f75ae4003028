/* The seal in a checkpoint's first 512 bytes. Its layout is the same in every format version. */
#include "checkpoints/seal.h"

#include "checkpoints/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define SIGNATURE "Millrace checkpoint\n"
#define CHECKSUM_LINE "xxh3 0123456789abcdef\n"
#define FORMAT_KEY "format "

/* The checksum covers everything after its own line. */
enum {
    COVERED_FROM = sizeof(SIGNATURE CHECKSUM_LINE) - 1
};

static void write_first_lines(char lines[COVERED_FROM + 1], const char *bytes, size_t size)
{
    uint64_t checksum = XXH3_64bits(bytes + COVERED_FROM, size - COVERED_FROM);
    snprintf(lines, COVERED_FROM + 1, SIGNATURE "xxh3 %016" PRIx64 "\n", checksum);
}

void checkpoint_seal(void *bytes, size_t size)
{
    snprintf((char *)bytes + COVERED_FROM, SEAL_SIZE - COVERED_FROM, FORMAT_KEY "%d\n", CHECKPOINT_FORMAT);
    char lines[COVERED_FROM + 1];
    write_first_lines(lines, bytes, size);
    memcpy(bytes, lines, COVERED_FROM);
}

bool checkpoint_has_signature(const void *head, size_t size)
{
    return size >= strlen(SIGNATURE) && memcmp(head, SIGNATURE, strlen(SIGNATURE)) == 0;
}

bool seal_verify(error_state *error, const char *path, const void *bytes, size_t size)
{
    if (size <= SEAL_SIZE)
        return FAIL(error, MR_BAD_DATA, "%s: this checkpoint is %s", path, size ? "truncated" : "empty");
    char lines[COVERED_FROM + 1];
    write_first_lines(lines, bytes, size);
    if (memcmp(lines, bytes, COVERED_FROM) != 0)
        return FAIL(error, MR_BAD_DATA, "%s: this checkpoint is damaged or truncated: its checksum is wrong",
                    path);
    long format = strtol((const char *)bytes + COVERED_FROM + strlen(FORMAT_KEY), NULL, 10);
    return format <= CHECKPOINT_FORMAT ||
           FAIL(error, MR_UNSUPPORTED, "%s: this checkpoint has format %ld, which needs a newer Millrace",
                path, format);
}
