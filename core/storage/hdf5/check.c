/* Walking an untrusted HDF5 file in a child process, where a crash or a hang harms nobody. */
#include "core/storage/hdf5/library.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEP_SECONDS = 3,           /* of processor time, to read one object or one block of chunks */
    WAIT_MILLISECONDS = 600000, /* for a child that is stuck without using the processor */
    SPARE_MEMORY = 2047 << 20,  /* that the child may add to what it inherits */
    CHUNKED_BUDGET = 256 << 20, /* of each dataset's values, spread evenly over it */
    LEAST_BLOCK = 1 << 20,
};

/* The limit is on each step, so a large sound file has all the time it needs and a hang is found soon. */
static void restart_timer(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = STEP_SECONDS}}, NULL);
}

/* What Millrace cannot use is no damage, and is refused only if somebody asks for it. */
static bool is_sound(error_state *error)
{
    if (error->code == MR_UNSUPPORTED)
        error_clear(error);
    return !error->code;
}

/* Plain values are read without HDF5, so only the other kinds need a trial. */
static void try_values(error_state *error, const hdf5_dataset *dataset)
{
    int64_t row_size =
        mr_shape_size(shape_without_first(dataset->shape)) * (int64_t)dtype_size(dataset->dtype);
    if (!dataset->chunk_rows || !row_size)
        return;
    int64_t rows = dataset->shape.dims[0];
    int64_t block = dataset->chunk_rows < rows ? dataset->chunk_rows : rows;
    if (!block || row_size > CHUNKED_BUDGET)
        return;
    block = block * row_size > CHUNKED_BUDGET ? 1 : block * (1 + LEAST_BLOCK / (block * row_size));
    int64_t stride =
        (block > dataset->chunk_rows ? block : dataset->chunk_rows) * (1 + rows * row_size / CHUNKED_BUDGET);
    void *values = memory_resize(error, NULL, (size_t)block, (size_t)row_size);
    for (int64_t first = 0; !error->code && first < rows; first += stride) {
        restart_timer();
        hdf5_dataset_read_rows(error, dataset, first, block < rows - first ? block : rows - first, values);
    }
    memory_free(values);
}

typedef struct walk {
    arena memory;
    name_list paths, attributes;
} walk;

static herr_t add_name(walk *found, name_list *names, const char *name)
{
    restart_timer();
    const char *copy = arena_string(&found->memory, name);
    return copy && LIST_PUSH(&found->memory, names, copy) ? 0 : -1;
}

static herr_t add_path(hid_t group, const char *path, const H5L_info_t *link, void *found)
{
    (void)group;
    return link->type == H5L_TYPE_HARD ? add_name(found, &((walk *)found)->paths, path) : 0;
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *attribute, void *found)
{
    (void)object;
    (void)attribute;
    return add_name(found, &((walk *)found)->attributes, name);
}

static bool try_object(walk *found, hdf5_file *file, const char *path)
{
    error_state *error = found->memory.error;
    restart_timer();
    found->attributes.count = 0;
    hdf5_call call = hdf5_enter(error, file, path);
    hid_t object = hdf5_keep(&call, H5Oopen(file->id, path, file->link_access));
    hdf5_succeeded(&call, H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_attribute, found));
    bool is_dataset = H5Iget_type(object) == H5I_DATASET;
    if (is_dataset)
        H5Dget_storage_size(object); /* reads the whole index of chunks */
    H5Iinc_ref(object);              /* opening it again below is then quick */
    hdf5_leave(&call);

    name_list strings;
    for (size_t i = 0; is_sound(error) && i < found->attributes.count; i++)
        hdf5_read_strings(&found->memory, file, path, found->attributes.items[i], &strings);
    if (is_sound(error) && is_dataset) {
        hdf5_dataset *dataset = hdf5_dataset_open(error, file, path);
        if (dataset)
            try_values(error, dataset);
        else if (is_sound(error))
            hdf5_read_strings(&found->memory, file, path, NULL, &strings);
        hdf5_dataset_close(dataset);
    }
    call = hdf5_enter(error, file, path);
    H5Oclose(object);
    hdf5_leave(&call);
    return is_sound(error);
}

static void try_file(error_state *error, hdf5_file *file)
{
    walk found = {.memory = {.error = error}};
    hdf5_call call = hdf5_enter(error, file, NULL);
    bool sound = add_name(&found, &found.paths, "/") == 0 && hdf5_file_attach(&call, H5P_DEFAULT) &&
                 hdf5_succeeded(&call, H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_NATIVE, add_path, &found));
    hdf5_leave(&call);
    for (size_t i = 0; sound && i < found.paths.count; i++)
        sound = try_object(&found, file, found.paths.items[i]);
    if (sound)
        hdf5_close(file);
}

static void limit_memory(void)
{
    char pages[32] = {0};
    int descriptor = open("/proc/self/statm", O_RDONLY);
    if (descriptor < 0 || read(descriptor, pages, sizeof pages - 1) <= 0)
        return;
    rlim_t limit = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + SPARE_MEMORY;
    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
}

/* The child runs none of the program's handlers, prints nothing, and leaves no core file. */
static void confine(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        sigdelset(&blocked, fatal[i]);
        signal(fatal[i], SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    limit_memory();
}

static _Noreturn void run_child(hdf5_file *file, int verdicts)
{
    confine();
    if (verdicts != STDERR_FILENO && file->descriptor != STDERR_FILENO)
        close(STDERR_FILENO);
    error_state verdict = {0};
    try_file(&verdict, file);
    _exit(write(verdicts, &verdict, sizeof verdict) < 0);
}

/* The verdict comes through a pipe, since the program may reap its children itself. */
static bool await_verdict(int verdicts, error_state *verdict)
{
    struct pollfd wait = {.fd = verdicts, .events = POLLIN};
    int ready;
    do
        ready = poll(&wait, 1, WAIT_MILLISECONDS);
    while (ready < 0 && errno == EINTR);
    return ready > 0 && read(verdicts, verdict, sizeof *verdict) == sizeof *verdict;
}

static bool cannot_check(error_state *error, const hdf5_file *file, int cause)
{
    return FAIL(error, MR_IO_ERROR, "%s: cannot start a process to check it: %s", file->name,
                strerror(cause));
}

bool hdf5_check(error_state *error, hdf5_file *file)
{
    /* With the library ours, the child's copy of it is at rest, and no other check inherits this pipe. */
    hdf5_call call = hdf5_enter(error, file, NULL);
    int ends[2] = {-1, -1};
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    int cause = errno;
    if (child != 0 && ends[1] >= 0)
        close(ends[1]);
    hdf5_leave(&call);
    if (child == 0)
        run_child(file, ends[1]);

    error_state verdict;
    bool answered = child > 0 && await_verdict(ends[0], &verdict);
    if (ends[0] >= 0)
        close(ends[0]);
    if (child < 0)
        return cannot_check(error, file, cause);
    if (!answered && waitpid(child, NULL, WNOHANG) == 0)
        kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (answered)
        return error_adopt(error, &verdict);
    return FAIL(error, MR_BAD_DATA,
                "%s: the file is damaged: it made HDF5 crash or hang; copy or download it again", file->name);
}
