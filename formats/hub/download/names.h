/* Which names are sound. Each becomes part of a path in the cache, and must not lead out of it. */
#ifndef FORMATS_HUB_DOWNLOAD_NAMES_H
#define FORMATS_HUB_DOWNLOAD_NAMES_H

#include <stdbool.h>

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

/* Each is false for NULL. */
bool name_is_of_model(const char *name); /* owner/name[@revision] */
bool name_is_of_commit(const char *name);
bool name_is_of_blob(const char *name); /* a SHA-1 or a SHA-256 */
bool name_is_of_file(const char *name); /* a path within a folder */

#endif
