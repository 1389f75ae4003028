/* Checking a file against the hash by which the hub knows it. */
#include "formats/hub/download/digest.h"

#include "core/storage/file.h"
#include "formats/hub/download/names.h"

#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 1 << 18
};

static bool absorb(error_state *error, const char *path, const struct nettle_hash *kind, void *state)
{
    size_t size;
    int descriptor = file_open(error, path, &size);
    if (descriptor < 0)
        return false;
    if (kind == &nettle_sha1) {
        char header[32];
        kind->update(state, (size_t)snprintf(header, sizeof header, "blob %zu", size) + 1, (uint8_t *)header);
    }
    uint8_t *piece = memory_resize(error, NULL, PIECE_SIZE, 1);
    bool is_read = piece != NULL;
    for (size_t done = 0; is_read && done < size; done += PIECE_SIZE) {
        size_t count = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
        is_read = file_read_at(error, path, descriptor, done, piece, count);
        kind->update(state, is_read ? count : 0, piece);
    }
    memory_free(piece);
    close(descriptor);
    return is_read;
}

bool digest_matches(error_state *error, const char *path, const char *hash)
{
    const struct nettle_hash *kind = strlen(hash) == SHA1_DIGITS ? &nettle_sha1 : &nettle_sha256;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } state;
    kind->init(&state);
    if (!absorb(error, path, kind, &state))
        return false;
    uint8_t digest[SHA256_DIGEST_SIZE];
    char digits[SHA256_DIGITS + 1] = {0};
    kind->digest(&state, kind->digest_size, digest);
    base16_encode_update(digits, kind->digest_size, digest);
    return strcmp(digits, hash) == 0;
}
