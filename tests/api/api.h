/* The public functions as data. list_api.py writes the table from the headers, so none can be left out. */
#ifndef TESTS_API_API_H
#define TESTS_API_API_H

#include <millrace/millrace.h>

/* An option, or a parameter. */
typedef struct api_field {
    const char *name, *type;
    size_t offset, size;
} api_field;

typedef struct api_function {
    const char *name; /* without "_ex" */
    const char *result_type;
    /* Returns NULL if the result stands for a failure or for nothing, and else the result if it is a pointer.
     */
    const void *(*call)(const void *arguments);
    const api_field *fields; /* ends with one that has no name */
    size_t size;             /* of the arguments, as a struct */
    bool takes_options;
} api_function;

/* Ends with one that has no name. */
extern const api_function api_functions[];

#endif
