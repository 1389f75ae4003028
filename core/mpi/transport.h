/* The few collectives that ranks need from MPI. A process has one transport, which one thread at a time uses.
 *
 * Every rank must make the same calls in the same order. Sizes count bytes. After a failure the transport is
 * closed, and the process leaves without MPI_Finalize, so that the launcher ends the job. */
#ifndef CORE_MPI_TRANSPORT_H
#define CORE_MPI_TRANSPORT_H

#include "core/base/memory.h"
#include "core/mpi/launcher.h"

/* Where each rank's part of a buffer lies. */
typedef struct partition {
    int *starts, *sizes;
} partition;

static inline partition partition_new(arena *memory, size_t ranks)
{
    return (partition){arena_allocate(memory, ranks, sizeof(int)),
                       arena_allocate(memory, ranks, sizeof(int))};
}

typedef struct transport {
    bool allows_threads; /* others than the one that started MPI may call */

    /* Each rank has filled in its own part, and gets the others'. */
    bool (*gather_equal)(error_state *error, void *all, int size_of_each);
    bool (*gather)(error_state *error, void *all, partition parts);

    /* Sends each rank its part of `from`, and receives each rank's into a part of `to`. */
    bool (*scatter)(error_state *error, const void *from, partition sent, void *to, partition received);

    bool (*broadcast)(error_state *error, void *bytes, size_t size, int sender);
} transport;

/* Loads MPI and starts it, unless that is done. `before_finalize` runs when MPI is finalized, while it still
 * works.
 */
const transport *transport_open(error_state *error, rank_place place, void (*before_finalize)(void));

/* Whether the program has called MPI_Init itself. */
bool transport_is_borrowed(void);

#endif
