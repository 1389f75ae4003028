/* The context: it owns every handle, holds the first error, and receives the log.
 *
 * One thread at a time may use a context and its handles. Separate contexts work on separate threads,
 * but under an MPI launcher only one thread may use estimators and save models.
 *
 * A call that fails returns NULL or a status other than MR_OK, and leaves its error on the context. While
 * an error is pending, calls do nothing and fail too, so a chain of calls needs one check, at its end. */
#ifndef MILLRACE_CONTEXT_H
#define MILLRACE_CONTEXT_H

#include <millrace/api.h>

typedef struct mr_context mr_context;
typedef struct mr_scope mr_scope;

typedef enum mr_log_level {
    MR_LOG_DEBUG = 1,
    MR_LOG_PROGRESS, /* a progress bar, which the next message replaces */
    MR_LOG_INFO,
    MR_LOG_WARNING,
    MR_LOG_ERROR,
} mr_log_level;

/* Receives one message, without a line end, on the thread that uses the context. */
typedef void mr_log_fn(mr_log_level level, const char *message, void *user_data);

typedef struct mr_context_new_options {
    size_t struct_size;
    int threads;            /* for kernels and input together. Default: this process's share of the cores */
    uint64_t seed;          /* of initial weights, dropout, shuffling and augmentation */
    mr_log_level log_level; /* the least that is logged. Default: MR_LOG_PROGRESS */
    mr_log_fn *log;         /* Default: standard error, with a progress bar if that is a terminal */
    void *user_data;        /* passed to `log` */
    /* HDF5 files are parsed in a child process, since damage can crash or hang the HDF5 library. This extends
     * that to checkpoints, whose checksum finds any damage but can be forged. Set it for strangers'
     * checkpoints. */
    bool check_files;
} mr_context_new_options;

/* Returns NULL only if memory has run out. Every call accepts that NULL and fails. */
MR_API mr_context *mr_context_new_ex(const mr_context_new_options *options);
#define mr_context_new(...) MR_CALL(mr_context_new, __VA_ARGS__)

/* Logs a pending error, frees the context with all its handles, and returns an exit status for main:
 * 1 if an error was pending, else 0. */
MR_API int mr_context_finish(mr_context *mr);

/* The pending error. The message is "" if there is none, and lasts until the error is cleared. */
MR_API mr_status mr_error_code(const mr_context *mr);
MR_API const char *mr_error_message(const mr_context *mr);
MR_API void mr_error_clear(mr_context *mr);

/* Makes an error pending, unless one already is. This is how an input_fn, a model_fn or a hook fails. */
MR_API void mr_error_raise(mr_context *mr, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sends a message to the context's log. */
MR_API void mr_log(mr_context *mr, mr_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies a name for a terminal, with \xNN for each byte of a control character and of what is not UTF-8. Like
 * snprintf, it returns the whole length, and writes as much as fits. The default log does this itself. */
MR_API size_t mr_printable(char *buffer, size_t size, const char *string);

/* Ending a scope frees the handles made since it began, inner scopes included, so that a long-lived
 * process does not grow. What an older handle still uses, such as a layer of a model, lives on with it. */
MR_API mr_scope *mr_scope_begin(mr_context *mr);
MR_API void mr_scope_end(mr_scope *scope);

/* The version of these headers, and that of the library, such as "1.2.0". */
#define MILLRACE_VERSION_MAJOR 1
#define MILLRACE_VERSION_MINOR 0
MR_API const char *mr_version(void);

#endif
