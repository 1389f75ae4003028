/* A context's life, its pending error and its log. */
#include "core/context/context.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_THREADS = 1024,
    LONGEST_MESSAGE = 2 * sizeof((error_state){0}.message),
};

/* Only a line break that is followed by an indent is the message's own, and not part of a name. */
static void escape_lines(char *out, size_t size, const char *message)
{
    char copy[LONGEST_MESSAGE];
    snprintf(copy, sizeof copy, "%s", message);
    size_t length = 0;
    for (char *line = copy, *end; line; line = end) {
        end = strstr(line, "\n ");
        if (end)
            *end++ = '\0';
        length += mr_printable(out + length, size - length, line);
        if (end)
            out[length++] = '\n';
    }
}

static void log_to_stderr(mr_log_level level, const char *message, void *user_data)
{
    mr_context *mr = user_data;
    char escaped[LONGEST_MESSAGE * sizeof "xff"];
    escape_lines(escaped, sizeof escaped, message);
    bool is_bar = level == MR_LOG_PROGRESS && isatty(STDERR_FILENO);
    const char *erase = mr->bar_is_showing ? "\r\033[K" : "";
    const char *label = level == MR_LOG_ERROR ? "error: " : level == MR_LOG_WARNING ? "warning: " : "";
    fprintf(stderr, "%s%s%s%s", erase, label, escaped, is_bar ? "" : "\n");
    mr->bar_is_showing = is_bar;
}

mr_context *mr_context_new_ex(const mr_context_new_options *given)
{
    error_state ignored = {0};
    mr_context *mr = memory_allocate(&ignored, 1, sizeof *mr);
    if (!mr)
        return NULL;
    mr_context_new_options options;
    if (!options_copy(&options, sizeof options, given) && given)
        error_set(&mr->error, MR_UNSUPPORTED, "the context's options are not those of this Millrace");
    if (options.threads < 0 || options.threads > MOST_THREADS) {
        error_set(&mr->error, MR_INVALID_ARGUMENT,
                  "threads is %d; give 1 to %d, or leave it out to use all the cores", options.threads,
                  MOST_THREADS);
        options.threads = 0; /* the program may clear the error and go on */
    }
    if ((unsigned)options.log_level > MR_LOG_ERROR) {
        error_set(&mr->error, MR_INVALID_ARGUMENT, "log_level is %d, which is no mr_log_level",
                  (int)options.log_level);
        options.log_level = 0;
    }
    mr->base = (object){.context = mr, .memory = {.error = &mr->error}};
    mr->threads = options.threads ? options.threads : launcher_cores();
    mr->ranks.place = ranks_place_of_new_context();
    mr->seed = options.seed;
    mr->check_files = options.check_files;
    mr->log_level = options.log_level ? options.log_level : MR_LOG_PROGRESS;
    mr->log = options.log ? options.log : log_to_stderr;
    mr->log_data = options.log ? options.user_data : mr;
    return mr;
}

int mr_context_finish(mr_context *mr)
{
    if (!mr)
        return 1;
    bool reports = ranks_leave(mr);
    int status = mr->error.code != MR_OK;
    if (status && reports)
        mr->log(MR_LOG_ERROR, mr->error.message, mr->log_data);
    if (mr->bar_is_showing)
        fputc('\n', stderr);
    object_release_through(mr, NULL);
    pool_free(mr->workers);
    arena_free(&mr->base.memory);
    memory_free(mr);
    return status;
}

pool *context_pool(mr_context *mr)
{
    if (!mr->workers && !mr->error.code)
        mr->workers = pool_new(&mr->error, mr->threads);
    return mr->error.code ? NULL : mr->workers;
}

bool context_shows_bar(const mr_context *mr)
{
    return mr->log_level <= MR_LOG_PROGRESS && mr->log == log_to_stderr && isatty(STDERR_FILENO);
}

mr_status mr_error_code(const mr_context *mr)
{
    return mr ? mr->error.code : MR_OUT_OF_MEMORY;
}

const char *mr_error_message(const mr_context *mr)
{
    return mr ? mr->error.message : "there is no context: memory ran out";
}

void mr_error_clear(mr_context *mr)
{
    if (!mr)
        return;
    error_clear(&mr->error);
    mr->ranks.error_is_shared = false;
}

void mr_error_raise(mr_context *mr, const char *format, ...)
{
    if (!mr || !format)
        return;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&mr->error, MR_CALLBACK_ERROR, format, arguments);
    va_end(arguments);
}

void mr_log(mr_context *mr, mr_log_level level, const char *format, ...)
{
    if (!mr || !format || level < mr->log_level || !ranks_is_first(mr))
        return;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mr->log(level, message, mr->log_data);
}

void context_warn_from_any_rank(mr_context *mr, const char *message)
{
    if (mr->log_level <= MR_LOG_WARNING)
        mr->log(MR_LOG_WARNING, message, mr->log_data);
}

const char *mr_version(void)
{
    return MILLRACE_VERSION;
}
