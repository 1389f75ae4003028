/* The parser: the only code that lets the HDF5 library read a file. Unless the file is trusted it runs in a
 * child process with limits, and its answers are plain data that the caller must check. */
#ifndef CORE_STORAGE_HDF5_PARSER_PARSER_H
#define CORE_STORAGE_HDF5_PARSER_PARSER_H

#include "core/storage/hdf5/file/file.h"

typedef enum hdf5_topic {
    HDF5_CATALOG,
    HDF5_CONTENTS, /* of a dataset whose entry leaves them out */
    HDF5_ROWS,     /* of an array that needs the library, in the file's byte order */
} hdf5_topic;

typedef struct hdf5_question {
    int64_t topic;
    int64_t first, count; /* of rows */
} hdf5_question;

/* Threads may share a file. The process ends with its answer, but after rows it waits for the next question.
 */
bool hdf5_ask(error_state *error, hdf5_file *file, hdf5_question question, const char *path,
              hdf5_answer *answer);

/* Ends a process that is waiting. Another question starts another. */
void hdf5_stop_parser(hdf5_file *file);

#endif
