/* HDF5 files: reading them without trusting them, and building them in memory.
 *
 * Any thread may call these functions. Paths inside a file are separated by slashes, and "/" is its root.
 * Every error names the file. Whatever would make HDF5 open another file or load code is refused when it is
 * reached: external links, external storage, virtual datasets and filter plugins. */
#ifndef CORE_STORAGE_HDF5_HDF5_H
#define CORE_STORAGE_HDF5_HDF5_H

#include "core/base/array.h"
#include "core/storage/pieces.h"

typedef struct hdf5_file hdf5_file;

/* Whether the first bytes of a file are HDF5's. HDF5_HEAD_SIZE of them reach past any usual user block. */
enum {
    HDF5_HEAD_SIZE = 4096 + 8
};
bool hdf5_has_signature(const void *head, size_t size);

/* Damage can crash or hang HDF5, so a child process parses the file, and either becomes an error. */
hdf5_file *hdf5_open(error_state *error, const char *path);

/* The bytes are not copied, and must last until the file is closed. `name` is for messages. Without
 * `check` they are parsed in this process, which is only for bytes under a checksum of ours. */
hdf5_file *hdf5_open_bytes(error_state *error, const char *name, const void *bytes, size_t size, bool check);

/* The same for a stretch of an open file. It takes over the descriptor, even if it fails. */
hdf5_file *hdf5_open_part(error_state *error, const char *name, file_part part, bool check);

/* Close a file's datasets first. A file that was being built is dropped. NULL is ignored. */
void hdf5_close(hdf5_file *file);

/* These never fail, and are for files that were opened. What exists but cannot be read is present, so that
 * reading it tells why. */
bool hdf5_has(hdf5_file *file, const char *path);
bool hdf5_is_group(hdf5_file *file, const char *path);
bool hdf5_has_attribute(hdf5_file *file, const char *path, const char *name);

/* The names in a group, sorted bytewise. */
bool hdf5_list(arena *memory, hdf5_file *file, const char *group, name_list *names);

/* Strings of fixed or variable length, from the attribute `name` of `path`, or from the dataset `path` itself
 * if `name` is NULL. An empty array of any type is an empty list. hdf5_read_string wants exactly one. */
bool hdf5_read_strings(arena *memory, hdf5_file *file, const char *path, const char *name,
                       name_list *strings);
const char *hdf5_read_string(arena *memory, hdf5_file *file, const char *path, const char *name);

/* An open array of numbers or booleans. Its rows lie along the first axis; a scalar has one row. */
typedef struct hdf5_dataset {
    mr_dtype dtype;
    mr_shape shape;
    int64_t chunk_rows; /* 0 for plain storage, from which any rows are read cheaply */
    bool is_compressed;
} hdf5_dataset;

hdf5_dataset *hdf5_dataset_open(error_state *error, hdf5_file *file, const char *path);
void hdf5_dataset_close(hdf5_dataset *dataset); /* NULL is ignored */

/* Reads rows in the dataset's own type and the host's byte order. Threads may share a dataset. */
bool hdf5_dataset_read_rows(error_state *error, const hdf5_dataset *dataset, int64_t first, int64_t count,
                            void *values);

/* Reads all the values, converted to `dtype`. */
bool hdf5_dataset_read(error_state *error, const hdf5_dataset *dataset, mr_dtype dtype, void *values);

/* Opens, reads and closes a dataset, which must have the given shape. */
bool hdf5_read_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype, mr_shape shape,
                     void *values);

/* Starts a file in memory, after `user_block` zero bytes (0, or a power of two from 512) that are the
 * caller's to fill. The same calls give the same bytes. `name` is for messages. */
hdf5_file *hdf5_create(error_state *error, const char *name, size_t user_block);

/* Each makes the missing groups above `path`. A group that exists already is no error. */
bool hdf5_write_group(error_state *error, hdf5_file *file, const char *path);
bool hdf5_write_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype, mr_shape shape,
                      const void *values);

/* The same without a copy of large arrays. The values must stay as they are until the file's pieces have been
 * used. */
bool hdf5_refer_to_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype,
                         mr_shape shape, const void *values);

/* UTF-8 strings of any length, as the attribute `name` of an existing `path`, or as the dataset `path` if
 * `name` is NULL. An attribute has room for HDF5_MOST_ATTRIBUTE_STRINGS of them. */
enum {
    HDF5_MOST_ATTRIBUTE_STRINGS = 4000
};
bool hdf5_write_string(error_state *error, hdf5_file *file, const char *path, const char *name,
                       const char *string);
bool hdf5_write_strings(error_state *error, hdf5_file *file, const char *path, const char *name,
                        const char *const *strings, size_t count);

/* Both close the file, whatever happens, and fail if an error is set already. hdf5_finish hands over its
 * bytes, for memory_free. hdf5_save replaces `path` with them. */
void *hdf5_finish(error_state *error, hdf5_file *file, size_t *size);
bool hdf5_save(error_state *error, hdf5_file *file, const char *path);

/* The same for a file that refers to arrays. The other pieces are in the arena, and the first has the user
 * block. */
bool hdf5_finish_in_pieces(arena *memory, hdf5_file *file, piece_list *pieces);

#endif
