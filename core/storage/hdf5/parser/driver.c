/* Opening a file in the HDF5 library, through a driver that reads the bytes that we hold and no others.
 *
 * The driver also finds chunks: HDF5 1.10's own call for that walks the whole index each time. */
#include "core/storage/hdf5/parser/session.h"

#include <string.h>

typedef struct driven_file {
    H5FD_t base;
    hdf5_session *session;
    haddr_t end; /* of the addresses that HDF5 believes to be in use */
} driven_file;

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t most)
{
    (void)name;
    (void)flags;
    (void)most;
    hdf5_session *session = *(hdf5_session *const *)H5Pget_driver_info(access);
    driven_file *opened = memory_allocate(session->error, 1, sizeof *opened);
    if (opened)
        opened->session = session;
    return (H5FD_t *)opened;
}

static herr_t driver_close(H5FD_t *opened)
{
    memory_free(opened);
    return 0;
}

static haddr_t driver_get_end(const H5FD_t *opened, H5FD_mem_t type)
{
    (void)type;
    return ((const driven_file *)opened)->end;
}

static herr_t driver_set_end(H5FD_t *opened, H5FD_mem_t type, haddr_t end)
{
    (void)type;
    ((driven_file *)opened)->end = end;
    return 0;
}

static haddr_t driver_get_size(const H5FD_t *opened, H5FD_mem_t type)
{
    (void)type;
    return ((const driven_file *)opened)->session->file->size;
}

/* HDF5 reads ahead, and expects zeros past the end. */
static herr_t driver_read(H5FD_t *opened, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                          void *bytes)
{
    (void)type;
    (void)transfer;
    hdf5_session *session = ((driven_file *)opened)->session;
    if (bytes == &session->sought) {
        session->sought.offset = offset;
        session->sought.size = (uint32_t)size;
        return 0;
    }
    size_t left = offset < session->file->size ? session->file->size - offset : 0;
    size_t stored = size < left ? size : left;
    memset((char *)bytes + stored, 0, size - stored);
    return !stored || hdf5_read_bytes(session->error, session->file, offset, bytes, stored) ? 0 : -1;
}

static herr_t driver_write(H5FD_t *opened, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                           const void *bytes)
{
    (void)opened;
    (void)type;
    (void)transfer;
    (void)offset;
    (void)size;
    (void)bytes;
    return -1;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED,
#endif
    .name = "millrace",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .fapl_size = sizeof(hdf5_session *),
    .open = driver_open,
    .close = driver_close,
    .get_eoa = driver_get_end,
    .set_eoa = driver_set_end,
    .get_eof = driver_get_size,
    .read = driver_read,
    .write = driver_write,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

static herr_t refuse_link(const char *from_file, const char *from_group, const char *to_file,
                          const char *to_object, unsigned *flags, hid_t access, void *session)
{
    (void)from_file;
    (void)from_group;
    (void)to_file;
    (void)to_object;
    (void)flags;
    (void)access;
    ((hdf5_session *)session)->met_external_link = true;
    return -1;
}

bool hdf5_session_open(hdf5_session *session, error_state *error, hdf5_file *file)
{
    hdf5_call call = hdf5_enter(error, file, NULL);
    *session = (hdf5_session){.error = error,
                              .file = file,
                              .driver = H5FDregister(&driver),
                              .id = H5I_INVALID_HID,
                              .link_access = H5Pcreate(H5P_LINK_ACCESS)};
    hdf5_session_restart_timer(session, 0);
    hid_t access = hdf5_keep(&call, H5Pcreate(H5P_FILE_ACCESS));
    if (hdf5_succeeded(&call, H5Pset_elink_cb(session->link_access, refuse_link, session)) &&
        hdf5_succeeded(&call, H5Pset_driver(access, session->driver, &session)))
        session->id = H5Fopen("/dev/null/file", H5F_ACC_RDONLY, access);
    bool opened = hdf5_succeeded(&call, session->id);
    hdf5_leave(&call);
    return opened;
}

void hdf5_session_close(hdf5_session *session)
{
    hdf5_call call = hdf5_enter(NULL, session->file, NULL);
    H5Fclose(session->id);
    H5Pclose(session->link_access);
    H5FDunregister(session->driver);
    hdf5_leave(&call);
}
