/* The transport of a build without MPI: it refuses, since each rank would otherwise train by itself. */
#include "core/mpi/transport.h"

const transport *transport_open(error_state *error, rank_place place, void (*before_finalize)(void))
{
    (void)before_finalize;
    error_set(
        error, MR_UNSUPPORTED,
        "a launcher started %d ranks, but this Millrace was built without MPI; build it with -Dmpi=enabled, "
        "or set MILLRACE_MPI=off to run separate jobs",
        place.count);
    return NULL;
}

bool transport_is_borrowed(void)
{
    return false;
}
