/* How the ranks of a job meet, share their errors, and part. */
#include "core/context/ranks.h"

#include "core/context/context.h"

#include <millrace/devices.h>

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

typedef struct participant {
    int64_t purpose;
    uint64_t error; /* a hash of its message; 0 for none */
    rank_note note;
} participant;

/* Like MPI, it belongs to the process: the last meeting comes after every context has gone. */
static struct {
    rank_place place;
    participant *participants;
    atomic_bool is_in_hook;
} job; /* NOLINT(cppcoreguidelines-avoid-non-const-global-variables) */

rank_place ranks_place_of_new_context(void)
{
    return job.is_in_hook ? (rank_place){0, 1} : launcher_place();
}

void ranks_work_alone(mr_context *mr, bool works_alone)
{
    mr->ranks.works_alone = works_alone;
    job.is_in_hook = works_alone;
}

int mr_rank(void)
{
    return launcher_place().index;
}

rank_place ranks_place(const mr_context *mr)
{
    return mr->ranks.works_alone ? (rank_place){0, 1} : mr->ranks.place;
}

bool ranks_is_first(const mr_context *mr)
{
    return mr->ranks.place.index == 0;
}

/* The first rank whose purpose is not rank 0's, or 0. The two ways to end agree with each other. */
static int first_mismatch(void)
{
    int64_t expected = job.participants[0].purpose;
    for (int i = 1; i < job.place.count; i++) {
        int64_t purpose = job.participants[i].purpose;
        if (purpose != expected && (purpose < MEET_TO_END_CONTEXT || expected < MEET_TO_END_CONTEXT))
            return i;
    }
    return 0;
}

static bool refuse_mismatch(error_state *error, int other)
{
    bool first_has_ended = job.participants[0].purpose >= MEET_TO_END_CONTEXT;
    if (first_has_ended || job.participants[other].purpose >= MEET_TO_END_CONTEXT)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "rank %d has ended while others go on; every rank must make the same calls of Millrace",
                    first_has_ended ? 0 : other);
    return FAIL(
        error, MR_INVALID_ARGUMENT,
        "ranks 0 and %d are at different work; every rank must make the same calls of Millrace, with the "
        "same options",
        other);
}

/* An error that all ranks have alike is not blamed on one. */
static bool share_error(const transport *link, error_state *error, int failed_rank)
{
    bool is_common = true;
    for (int i = 0; i < job.place.count; i++)
        is_common &= job.participants[i].error == job.participants[failed_rank].error;
    error_state cause = *error;
    if (is_common || !link->broadcast(error, &cause, sizeof cause, failed_rank))
        return false;
    *error = cause;
    error_prefix(error, "rank %d", failed_rank);
    return false;
}

static bool check_inputs(error_state *error)
{
    for (int i = 1; i < job.place.count; i++)
        if (job.participants[i].note.input != job.participants[0].note.input)
            return FAIL(error, MR_INVALID_ARGUMENT,
                        "ranks 0 and %d cannot divide the input, because they differ in its files, stages or "
                        "seed, or in their batch size, accumulation or number of devices; give all the same",
                        i);
    return true;
}

static bool anyone_writes(void)
{
    for (int i = 0; i < job.place.count; i++)
        if (job.participants[i].purpose == MEET_TO_WRITE)
            return true;
    return false;
}

static bool exchange_notes(const transport *link, error_state *error, meeting purpose, rank_note own)
{
    uint64_t hash = error->code ? XXH3_64bits(error->message, strlen(error->message)) | 1 : 0;
    do {
        job.participants[job.place.index] = (participant){purpose, hash, own};
        if (!link->gather_equal(error, job.participants, sizeof *job.participants))
            return false;
        for (int i = 0; i < job.place.count; i++)
            if (job.participants[i].error)
                return share_error(link, error, i);
        if (purpose == MEET_TO_WRITE)
            return true;
    } while (anyone_writes());
    return first_mismatch() ? refuse_mismatch(error, first_mismatch()) : check_inputs(error);
}

static void end_process(void);

static const transport *open_job(error_state *error, rank_place place)
{
    if (!job.participants) {
        job.place = place;
        job.participants = memory_allocate(error, (size_t)place.count, sizeof *job.participants);
    }
    return job.participants ? transport_open(error, place, end_process) : NULL;
}

/* Fails the others' meetings until they come to an end too. Returns false if they cannot be reached. */
static bool wait_for_the_end(error_state *error, rank_place place, meeting ending)
{
    for (const transport *link; (link = open_job(error, place));) {
        exchange_notes(link, error, ending, (rank_note){0});
        bool all_have_come = true;
        for (int i = 0; i < place.count; i++)
            all_have_come &= job.participants[i].purpose >= ending;
        if (all_have_come)
            return true;
    }
    return false;
}

static void end_process(void)
{
    wait_for_the_end(&(error_state){0}, job.place, MEET_TO_END_PROCESS);
}

bool ranks_leave(mr_context *mr)
{
    rank_place place = mr->ranks.place;
    if (place.count == 1 || (!mr->ranks.has_met && (!mr->error.code || transport_is_borrowed())))
        return true;
    /* A program may finalize MPI before it finishes its context. */
    if (!open_job(&(error_state){0}, place))
        return !mr->ranks.failed_together || place.index == 0;
    return !wait_for_the_end(&mr->error, place, MEET_TO_END_CONTEXT) || place.index == 0 ||
           job.participants[0].purpose == MEET_TO_END_PROCESS;
}

const transport *ranks_transport(mr_context *mr)
{
    return open_job(&mr->error, mr->ranks.place);
}

bool ranks_meet(mr_context *mr, meeting purpose, rank_note own)
{
    rank_state *state = &mr->ranks;
    if (ranks_place(mr).count == 1 || (mr->error.code && state->error_is_shared))
        return !mr->error.code;
    const transport *link = ranks_transport(mr);
    state->has_met = true;
    state->error_is_shared = !link || !exchange_notes(link, &mr->error, purpose, own);
    state->failed_together = state->error_is_shared && link && !first_mismatch();
    return !state->error_is_shared;
}

rank_note ranks_note(int rank)
{
    return job.participants[rank].note;
}

bool ranks_broadcast(mr_context *mr, void *bytes, size_t size)
{
    if (ranks_place(mr).count == 1)
        return true;
    const transport *link = ranks_transport(mr);
    return link && link->broadcast(&mr->error, bytes, size, 0);
}

const void *ranks_share(mr_context *mr, meeting purpose, const void *own, size_t *size, arena *memory)
{
    if (!ranks_meet(mr, purpose, (rank_note){.count = (int64_t)*size}))
        return NULL;
    *size = (size_t)ranks_note(0).count;
    void *bytes = ranks_is_first(mr) ? (void *)own : arena_allocate(memory, *size, 1);
    return ranks_meet(mr, purpose, (rank_note){0}) && ranks_broadcast(mr, bytes, *size) ? bytes : NULL;
}

static char *allocate_parts(arena *memory, partition *parts, size_t *total)
{
    *parts = partition_new(memory, (size_t)job.place.count);
    *total = 0;
    for (int i = 0; parts->starts && parts->sizes && i < job.place.count; i++) {
        parts->starts[i] = (int)*total;
        parts->sizes[i] = (int)ranks_note(i).count;
        *total += (size_t)ranks_note(i).count;
    }
    if (*total > INT_MAX)
        error_set(
            memory->error, MR_UNSUPPORTED,
            "the ranks have over 2 GiB of results to exchange at once; use smaller batches or shorter loops");
    return memory->error->code ? NULL : arena_allocate(memory, *total + 1, 1);
}

void *ranks_gather(mr_context *mr, uint64_t input, const void *own, size_t *size, arena *memory)
{
    size_t own_size = *size;
    if (!ranks_meet(mr, MEET_OVER_RESULTS, (rank_note){input, .count = (int64_t)own_size}))
        return NULL;
    partition parts;
    char *all = allocate_parts(memory, &parts, size);
    if (!ranks_meet(mr, MEET_OVER_RESULTS, (rank_note){0}) || !all) /* one rank may have had no room */
        return NULL;
    if (own_size)
        memcpy(all + parts.starts[job.place.index], own, own_size);
    return ranks_transport(mr)->gather(&mr->error, all, parts) ? all : NULL;
}

mr_status ranks_await_write(mr_context *mr)
{
    if (ranks_place(mr).count > 1 && !transport_is_borrowed())
        ranks_meet(mr, MEET_TO_WRITE, (rank_note){0});
    return mr->error.code;
}
