/* What a launcher such as mpirun tells a process about its job. */
#include "core/mpi/launcher.h"

#include "core/base/text/text.h"
#include "core/base/threads/processor.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *index, *count;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"PMI_RANK", "PMI_SIZE"},
};

/* -1 unless the variable holds a whole number. */
static int read_number(const char *name)
{
    const char *value = secure_getenv(name);
    char *end;
    long number = value && *value ? strtol(value, &end, 10) : -1;
    return number >= 0 && number <= INT_MAX && !*end ? (int)number : -1;
}

rank_place launcher_place(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        rank_place place = {read_number(launchers[i].index), read_number(launchers[i].count)};
        if (place.index >= 0 && place.index < place.count &&
            !text_equal(secure_getenv("MILLRACE_MPI"), "off"))
            return place;
    }
    return (rank_place){0, 1};
}

int launcher_local_index(void)
{
    int index = read_number("OMPI_COMM_WORLD_LOCAL_RANK");
    index = index < 0 ? read_number("SLURM_LOCALID") : index;
    return index < 0 ? 0 : index;
}

int launcher_cores(void)
{
    int allowed = processor_count();
    int neighbours = read_number("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (neighbours < 2)
        return allowed;
    int share = processor_count_of(getppid()) / neighbours; /* the launcher has all that the job may use */
    return share < 1 ? 1 : share < allowed ? share : allowed;
}
