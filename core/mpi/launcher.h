/* What a launcher such as mpirun tells a process about its job, read from the environment without MPI. */
#ifndef CORE_MPI_LAUNCHER_H
#define CORE_MPI_LAUNCHER_H

typedef struct rank_place {
    int index, count;
} rank_place;

/* Rank 0 of 1 if there is no launcher, or if MILLRACE_MPI is "off". */
rank_place launcher_place(void);

/* Among the ranks on this machine; 0 if the launcher does not say. */
int launcher_local_index(void);

/* The cores that this process may use, but no more than its share of a machine that has several ranks. */
int launcher_cores(void);

#endif
