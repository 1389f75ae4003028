/* The ranks of a job: processes that run the same program, and meet at the same places in it.
 *
 * Every exchange starts with a meeting, and all meetings look alike to MPI. So a rank that has failed, or has
 * gone another way, pairs with whatever the others do next, and all get its error rather than wait for ever.
 * Once an error is shared, meetings fail at once until it is cleared. Without a launcher, a meeting only
 * tells whether an error is pending. */
#ifndef CORE_CONTEXT_RANKS_H
#define CORE_CONTEXT_RANKS_H

#include "core/base/memory.h"
#include "core/mpi/transport.h"

#include <millrace/context.h>

/* A context's part in the job. */
typedef struct rank_state {
    rank_place place;
    bool works_alone;
    bool has_met;
    bool error_is_shared;
    bool failed_together; /* all ranks were at the same meeting when it was shared */
} rank_state;

typedef enum meeting {
    MEET_FOR_OUTCOME,
    MEET_TO_WRITE, /* which some ranks may leave out */
    MEET_TO_LOAD,
    MEET_TO_UPDATE,
    MEET_OVER_RESULTS,
    MEET_TO_DECIDE,
    MEET_TO_END_CONTEXT,
    MEET_TO_END_PROCESS,
} meeting;

/* What each rank brings to a meeting. */
typedef struct rank_note {
    uint64_t input; /* a hash of its place in the input and of the options that divide it, equal on all */
    int64_t count;
    bool flag;
} rank_note;

/* For the time of a hook, which only rank 0 runs. A context that the hook makes is no part of the job. */
void ranks_work_alone(mr_context *mr, bool works_alone);
rank_place ranks_place_of_new_context(void);

rank_place ranks_place(const mr_context *mr); /* rank 0 of 1 while it works alone */
bool ranks_is_first(const mr_context *mr);

/* Call it with an error pending too. If any rank has one, all get that of the first such rank. */
bool ranks_meet(mr_context *mr, meeting purpose, rank_note own);

/* Only among several ranks, after a meeting that went well: a rank's note, and the way to send more. */
rank_note ranks_note(int rank);
const transport *ranks_transport(mr_context *mr);

/* After a meeting that went well: gives all ranks the bytes of rank 0. */
bool ranks_broadcast(mr_context *mr, void *bytes, size_t size);

/* Only among several ranks. Each meets, and returns bytes in the arena: those of rank 0, or those of all
 * ranks one after another. `size` changes from that of this rank's own to theirs. */
const void *ranks_share(mr_context *mr, meeting purpose, const void *own, size_t *size, arena *memory);
void *ranks_gather(mr_context *mr, uint64_t input, const void *own, size_t *size, arena *memory);

/* Ends a public call in which rank 0 wrote a file, so that all may go on to read it. A program that started
 * MPI itself may make such a call on rank 0 only, so its ranks do not wait. */
mr_status ranks_await_write(mr_context *mr);

/* For mr_context_finish. Returns whether this is the rank to report the pending error. */
bool ranks_leave(mr_context *mr);

#endif
