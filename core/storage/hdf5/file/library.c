/* How the HDF5 library is called: one call at a time, quietly, and with its errors as ours. */
#include "core/storage/hdf5/file/library.h"

#include <pthread.h>
#include <stdio.h>

/* The library's state belongs to the process, so its lock must too. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

hdf5_call hdf5_enter(error_state *error, hdf5_file *file, const char *path)
{
    hdf5_call call = {.error = error, .file = file, .path = path};
    pthread_mutex_lock(&library_lock);
    H5Eget_auto2(H5E_DEFAULT, &call.printer, &call.printer_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLget_loading_state(&call.plugins);
    H5PLset_loading_state(0);
    return call;
}

void hdf5_leave(hdf5_call *call)
{
    while (call->kept_count)
        H5Idec_ref(call->kept[--call->kept_count]);
    H5Eclear2(H5E_DEFAULT);
    H5PLset_loading_state(call->plugins);
    H5Eset_auto2(H5E_DEFAULT, call->printer, call->printer_data);
    pthread_mutex_unlock(&library_lock);
}

bool hdf5_fail(hdf5_call *call, mr_status code, const char *format, ...)
{
    if (call->error->code)
        return false;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(call->error, code, format, arguments);
    va_end(arguments);
    return hdf5_prefix_error(call->error, call->file, call->path);
}

typedef struct failure {
    char description[200];
    bool is_cut_short;
} failure;

static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *data)
{
    failure *cause = data;
    if (depth == 0)
        snprintf(cause->description, sizeof cause->description, "%s", entry->desc ? entry->desc : "");
    cause->is_cut_short |= entry->min_num == H5E_TRUNCATED;
    return 0;
}

bool hdf5_succeeded(hdf5_call *call, int64_t result)
{
    if (result >= 0)
        return true;
    failure cause = {0};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &cause);
    if (call->file->capacity)
        return hdf5_fail(call, MR_IO_ERROR, "cannot write it as HDF5: %s", cause.description);
    if (cause.is_cut_short)
        return hdf5_fail(call, MR_BAD_DATA, "the file is truncated (cut short); copy or download it again");
    return hdf5_fail(call, MR_BAD_DATA, "the file is damaged (%s); copy or download it again",
                     cause.description);
}

hid_t hdf5_keep(hdf5_call *call, hid_t id)
{
    if (hdf5_succeeded(call, id) && call->kept_count < COUNT_OF(call->kept))
        call->kept[call->kept_count++] = id;
    return id;
}

static hid_t new_narrow_type(size_t exponent_bits)
{
    hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    H5Tset_fields(type, 15, 15 - exponent_bits, exponent_bits, 0, 15 - exponent_bits);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, (1U << (exponent_bits - 1)) - 1);
    return type;
}

static hid_t new_bool_type(void)
{
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

hid_t hdf5_type(hdf5_call *call, mr_dtype dtype)
{
    if (dtype == MR_BOOL)
        return hdf5_keep(call, new_bool_type());
    if (dtype_is_narrow(dtype))
        return hdf5_keep(call, new_narrow_type(dtype == MR_FLOAT16 ? 5 : 8));
    const hid_t types[] = {
        [MR_FLOAT32] = H5T_NATIVE_FLOAT, [MR_FLOAT64] = H5T_NATIVE_DOUBLE, [MR_INT64] = H5T_NATIVE_INT64,
        [MR_INT32] = H5T_NATIVE_INT32,   [MR_INT16] = H5T_NATIVE_INT16,    [MR_INT8] = H5T_NATIVE_INT8,
        [MR_UINT64] = H5T_NATIVE_UINT64, [MR_UINT32] = H5T_NATIVE_UINT32,  [MR_UINT16] = H5T_NATIVE_UINT16,
        [MR_UINT8] = H5T_NATIVE_UINT8,   [MR_BYTES] = H5T_NATIVE_UINT8,
    };
    return types[dtype];
}
