/* The transport over Open MPI, whose library is loaded when ranks first meet. */
#include "core/mpi/transport.h"

#include "core/base/memory.h"
#include "core/base/threads/clock.h"

#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libmpi.so.40"

/* MPI's own waits spin. Ours soon give the core to the backward pass, or to a rank that shares it. */
#define SPIN_SECONDS 2e-3
#define NAP_SECONDS 50e-6
#define LONG_WAIT_SECONDS 1.0 /* as for a hook on rank 0 */
#define LONG_NAP_SECONDS 2e-3

enum {
    MOST_BROADCAST = 1 << 30 /* bytes in one call, which counts them in an int */
};

/* clang-format off */
#define FUNCTIONS(X) \
    X(MPI_Initialized) X(MPI_Finalized) X(MPI_Init_thread) X(MPI_Query_thread) X(MPI_Finalize) \
    X(MPI_Comm_dup) X(MPI_Comm_size) X(MPI_Comm_rank) X(MPI_Comm_set_errhandler) X(MPI_Error_string) \
    X(MPI_Comm_create_keyval) X(MPI_Comm_set_attr) \
    X(MPI_Iallgather) X(MPI_Iallgatherv) X(MPI_Ialltoallv) X(MPI_Ibcast) X(MPI_Test)
/* clang-format on */
#define POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses): a member */
#define SYMBOL(name) {#name, (void *)&mpi.name},

/* MPI starts once in a process and cannot start again, so this cannot belong to a context. */
static struct {
    FUNCTIONS(POINTER)
    MPI_Comm world, self, ours;
    MPI_Datatype byte;
    MPI_Errhandler errors_return;

    enum {
        UNOPENED,
        OPEN,
        CLOSED
    } state;
    pid_t starter; /* the process, if Millrace called MPI_Init */
    void (*before_finalize)(void);
    transport calls;
} mpi; /* NOLINT(cppcoreguidelines-avoid-non-const-global-variables) */

static bool load(error_state *error)
{
    const struct {
        const char *name;
        void *pointer;
    } symbols[] = {FUNCTIONS(SYMBOL){"ompi_mpi_comm_world", (void *)&mpi.world},
                   {"ompi_mpi_comm_self", (void *)&mpi.self},
                   {"ompi_mpi_byte", (void *)&mpi.byte},
                   {"ompi_mpi_errors_return", (void *)&mpi.errors_return}};
    bool found = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    for (size_t i = 0; found && i < COUNT_OF(symbols); i++) {
        /* A program that links MPI holds the real handles itself, so the library's own would not do. */
        void *address = dlsym(RTLD_DEFAULT, symbols[i].name);
        memcpy(symbols[i].pointer, (void *)&address, sizeof address);
        found = address;
    }
    return found ||
           FAIL(error, MR_DEVICE_ERROR,
                "a launcher started this process, but Open MPI cannot be loaded (%s); install it, or "
                "set MILLRACE_MPI=off to run separate jobs",
                dlerror());
}

static bool check(error_state *error, int status)
{
    if (status == MPI_SUCCESS)
        return true;
    char cause[MPI_MAX_ERROR_STRING] = "";
    mpi.MPI_Error_string(status, cause, &(int){0});
    mpi.state = CLOSED;
    return FAIL(error, MR_DEVICE_ERROR, "the ranks have lost touch (%s); run the job again to resume it",
                cause);
}

static bool complete(error_state *error, int status, MPI_Request *request)
{
    double start = clock_seconds();
    for (int is_done = 0; status == MPI_SUCCESS;) {
        status = mpi.MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
        if (is_done)
            break;
        double waited = clock_seconds() - start;
        if (waited < SPIN_SECONDS)
            sched_yield();
        else
            clock_sleep(waited < LONG_WAIT_SECONDS ? NAP_SECONDS : LONG_NAP_SECONDS);
    }
    return check(error, status);
}

static bool gather_equal(error_state *error, void *all, int size_of_each)
{
    MPI_Request request;
    int status =
        mpi.MPI_Iallgather(MPI_IN_PLACE, 0, mpi.byte, all, size_of_each, mpi.byte, mpi.ours, &request);
    return complete(error, status, &request);
}

static bool gather(error_state *error, void *all, partition parts)
{
    MPI_Request request;
    int status = mpi.MPI_Iallgatherv(MPI_IN_PLACE, 0, mpi.byte, all, parts.sizes, parts.starts, mpi.byte,
                                     mpi.ours, &request);
    return complete(error, status, &request);
}

static bool scatter(error_state *error, const void *from, partition sent, void *to, partition received)
{
    MPI_Request request;
    int status = mpi.MPI_Ialltoallv(from, sent.sizes, sent.starts, mpi.byte, to, received.sizes,
                                    received.starts, mpi.byte, mpi.ours, &request);
    return complete(error, status, &request);
}

static bool broadcast(error_state *error, void *bytes, size_t size, int sender)
{
    for (size_t done = 0; done < size; done += MOST_BROADCAST) {
        MPI_Request request;
        int count = size - done < MOST_BROADCAST ? (int)(size - done) : MOST_BROADCAST;
        int status = mpi.MPI_Ibcast((char *)bytes + done, count, mpi.byte, sender, mpi.ours, &request);
        if (!complete(error, status, &request))
            return false;
    }
    return true;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, whoever calls it. */
static int on_finalize(MPI_Comm communicator, int key, void *value, void *state)
{
    (void)communicator;
    (void)key;
    (void)value;
    (void)state;
    if (mpi.state == OPEN)
        mpi.before_finalize();
    mpi.state = CLOSED;
    return MPI_SUCCESS;
}

static void finalize(void)
{
    if (mpi.state == OPEN && mpi.starter == getpid())
        mpi.MPI_Finalize();
}

static int copy_no_attribute(MPI_Comm communicator, int key, void *state, void *value, void *copy,
                             int *is_copied)
{
    (void)communicator;
    (void)key;
    (void)state;
    (void)value;
    (void)copy;
    *is_copied = 0;
    return MPI_SUCCESS;
}

static bool start(error_state *error)
{
    int has_started = 0;
    int has_ended = 0;
    int level = MPI_THREAD_SINGLE;
    mpi.MPI_Initialized(&has_started);
    mpi.MPI_Finalized(&has_ended);
    if (has_ended)
        return false;
    if (!has_started) {
        if (!check(error, mpi.MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level)))
            return false;
        mpi.starter = getpid();
        if (atexit(finalize) != 0)
            return error_out_of_memory(error);
    }
    mpi.MPI_Query_thread(&level);
    mpi.calls = (transport){level >= MPI_THREAD_SERIALIZED, gather_equal, gather, scatter, broadcast};
    return true;
}

/* A communicator of our own keeps our messages apart from the program's. */
static bool join(error_state *error, rank_place place)
{
    rank_place found;
    int key;
    if (!check(error, mpi.MPI_Comm_dup(mpi.world, &mpi.ours)) ||
        !check(error, mpi.MPI_Comm_set_errhandler(mpi.ours, mpi.errors_return)) ||
        !check(error, mpi.MPI_Comm_rank(mpi.ours, &found.index)) ||
        !check(error, mpi.MPI_Comm_size(mpi.ours, &found.count)))
        return false;
    if (found.index != place.index || found.count != place.count)
        return FAIL(
            error, MR_DEVICE_ERROR,
            "the launcher made this rank %d of %d, but to Open MPI it is rank %d of %d; start the job with "
            "Open MPI's mpirun, or with srun --mpi=pmix",
            place.index, place.count, found.index, found.count);
    return check(error, mpi.MPI_Comm_create_keyval(copy_no_attribute, on_finalize, &key, NULL)) &&
           check(error, mpi.MPI_Comm_set_attr(mpi.self, key, NULL));
}

const transport *transport_open(error_state *error, rank_place place, void (*before_finalize)(void))
{
    if (mpi.state == UNOPENED) {
        mpi.before_finalize = before_finalize;
        mpi.state = load(error) && start(error) && join(error, place) ? OPEN : CLOSED;
    }
    if (mpi.state == OPEN)
        return &mpi.calls;
    error_set(error, MR_DEVICE_ERROR,
              "the ranks cannot meet, because MPI has failed or was finalized; call MPI_Finalize last");
    return NULL;
}

bool transport_is_borrowed(void)
{
    if (mpi.state != UNOPENED)
        return !mpi.starter;
    int has_started = 0;
    if (load(&(error_state){0}))
        mpi.MPI_Initialized(&has_started);
    return has_started;
}
