/* How the parser and the writer call the HDF5 library: one at a time, quietly, and with its errors as ours.
 */
#ifndef CORE_STORAGE_HDF5_FILE_LIBRARY_H
#define CORE_STORAGE_HDF5_FILE_LIBRARY_H

#include "core/storage/hdf5/file/file.h"

#include <hdf5.h>

/* The library is ours from hdf5_enter to hdf5_leave, which closes what was kept and gives the program its
 * settings back. */
typedef struct hdf5_call {
    error_state *error;
    hdf5_file *file;
    const char *path; /* for messages; NULL for the file as a whole */
    H5E_auto2_t printer;
    void *printer_data;
    unsigned plugins;
    hid_t kept[16];
    size_t kept_count;
} hdf5_call;

hdf5_call hdf5_enter(error_state *error, hdf5_file *file, const char *path);
void hdf5_leave(hdf5_call *call);

/* Whether the library's result is a success. If not, sets the error from the library's stack. */
bool hdf5_succeeded(hdf5_call *call, int64_t result);

/* Checks a new identifier in the same way, and returns it. Using one that failed fails in its turn. */
hid_t hdf5_keep(hdf5_call *call, hid_t id);

/* Sets an error about the call's path, and returns false. */
bool hdf5_fail(hdf5_call *call, mr_status code, const char *format, ...) PRINTF_LIKE(3);

/* The type that h5py gives a dtype, in the host's byte order. Kept until hdf5_leave. */
hid_t hdf5_type(hdf5_call *call, mr_dtype dtype);

#endif
