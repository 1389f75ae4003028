/* Zip archives, such as .keras and .npz files. Every error names the archive. */
#ifndef CORE_STORAGE_ZIP_H
#define CORE_STORAGE_ZIP_H

#include "core/storage/pieces.h"

/* One thread at a time may use a reader. Open another for each thread. */
typedef struct zip_reader zip_reader;

typedef struct zip_member {
    const char *name;
    size_t size; /* unpacked; reading never yields more */
    bool is_compressed, is_verified;
} zip_member;

bool zip_has_signature(const void *head, size_t size);

zip_reader *zip_reader_open(error_state *error, const char *path);
void zip_reader_close(zip_reader *reader); /* NULL is ignored */

/* The members in the archive's order, or the one with a name (NULL if none). They last with the reader. */
const zip_member *zip_reader_members(const zip_reader *reader, size_t *count);
const zip_member *zip_reader_find(const zip_reader *reader, const char *name);

/* Unpacks a whole member of at most `limit` bytes, checks its CRC, and adds a NUL. Free it with
 * memory_free. */
void *zip_reader_unpack(error_state *error, zip_reader *reader, const zip_member *member, size_t limit);

/* Reads a piece of a member. Going back in a compressed member, or turning to another, starts again from
 * its beginning. Only zip_reader_verify vouches for the bytes. */
bool zip_reader_read(error_state *error, zip_reader *reader, const zip_member *member, size_t offset,
                     void *bytes, size_t size);

/* Where a member that is not compressed, nor empty, lies in the archive. Close the descriptor. */
bool zip_reader_locate(error_state *error, zip_reader *reader, const zip_member *member, file_part *part);

/* Checks the CRC of a member, or of each if it is NULL. What was read to its end in order is not read again.
 */
bool zip_reader_verify(error_state *error, zip_reader *reader, const zip_member *member);

typedef struct zip_entry {
    const char *name;
    piece_list contents;
} zip_entry;

/* Writes an uncompressed archive into an open file. Equal contents give equal bytes.
 */
bool zip_write(file_writer *writer, const zip_entry *entries, size_t count);

#endif
