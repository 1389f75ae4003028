/* The child process that parses a file, and how it is spoken to. */
#ifndef CORE_STORAGE_HDF5_PARSER_CHILD_H
#define CORE_STORAGE_HDF5_PARSER_CHILD_H

#include "core/storage/hdf5/parser/parser.h"

#include <sys/resource.h>

/* Each is followed by `size` bytes: the path, and the answer or the error's message. */
typedef struct hdf5_request {
    hdf5_question question;
    uint64_t size;
} hdf5_request;

typedef struct hdf5_reply {
    uint64_t code, size;
} hdf5_reply;

/* For either side. Raises no SIGPIPE. */
bool hdf5_send(int socket, const void *bytes, size_t size);

/* Confines a process that was just forked to so much address space, and answers questions until it ends. */
_Noreturn void hdf5_run_child(hdf5_file *file, int socket, rlim_t memory);

#endif
