/* Making the library's allocations and writes fail. The linker sends its calls of libc here first. */
#ifndef TESTS_SURVIVAL_FAULTS_H
#define TESTS_SURVIVAL_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_MEMORY, /* an allocation, or the start of a thread */
    FAULT_JSON,   /* an allocation inside Jansson */
    FAULT_DISK,   /* making a file or a folder, writing, syncing, renaming or removing */
} fault_kind;

/* Counts calls of this kind from 1, and fails the one numbered `failing`; if `lasting`, all later ones too.
 */
void faults_begin(fault_kind kind, int64_t failing, bool lasting);

/* Returns the number of calls that were counted. */
int64_t faults_end(void);

/* Prints the stack of the call that first failed. */
void faults_print_origin(void);

/* Allocations that have not been freed, plus open descriptors and HDF5 handles. */
int64_t resources_in_use(void);

#endif
