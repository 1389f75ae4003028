/* Checking a file against the hash by which the hub knows it. */
#ifndef FORMATS_HUB_DOWNLOAD_DIGEST_H
#define FORMATS_HUB_DOWNLOAD_DIGEST_H

#include "core/base/error.h"

/* `hash` is a SHA-256 of the contents, or the SHA-1 that git gives them. False with no error if it differs.
 */
bool digest_matches(error_state *error, const char *path, const char *hash);

#endif
