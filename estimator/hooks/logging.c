/* The log of a run: a progress bar on a terminal, plain lines elsewhere, and a line for each evaluation. */
#include "estimator/hooks/hook.h"

#include "core/base/threads/clock.h"
#include "estimator/reports/score_totals.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SECONDS_BETWEEN_BARS 0.1
#define SECONDS_BETWEEN_EPOCHS 1.0 /* after the first ones, so that tiny epochs do not flood the log */

enum {
    BAR_WIDTH = 10,
    EPOCHS_ALWAYS_LOGGED = 100,
};

typedef struct logger {
    mr_hook hook;
    double seconds_between;
    double start, last_progress, last_epoch;
    int64_t first_step;
} logger;

static void begin(mr_run *run, void *user_data)
{
    logger *self = user_data;
    self->start = self->last_progress = clock_seconds();
    self->first_step = run->global_step;
}

static void append_bar(text *line, double share)
{
    text_append(line, "[");
    for (int i = 0; i < BAR_WIDTH; i++)
        text_append(line, i < share * BAR_WIDTH ? "=" : " ");
    text_append(line, "] ");
}

static void append_time_left(text *line, const logger *self, const mr_run *run)
{
    double pace = (clock_seconds() - self->start) / (double)(run->global_step - self->first_step);
    double seconds = pace * (double)(run->last_step - run->global_step);
    if (seconds < 100)
        text_append(line, ", %.0f s left", seconds);
    else
        text_append(line, seconds < 6000 ? ", %.0f min left" : ", %.1f h left",
                    seconds / (seconds < 6000 ? 60 : 3600));
}

/* A bar that wraps cannot be drawn over, so it loses whole items from its end. */
static int length_that_fits(const text *line)
{
    struct winsize size;
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1U : 79;
    if (line->length <= columns)
        return (int)line->length;
    const char *comma = memrchr(line->bytes, ',', columns + 1);
    return comma ? (int)(comma - line->bytes) : (int)columns;
}

static void after_loop(mr_run *run, void *user_data)
{
    logger *self = user_data;
    bool is_bar = context_shows_bar(run->context);
    if (clock_seconds() - self->last_progress < (is_bar ? SECONDS_BETWEEN_BARS : self->seconds_between))
        return;
    self->last_progress = clock_seconds();
    arena scratch = {.error = &run->context->error};
    text line = {.memory = &scratch};
    bool end_is_known = run->last_step >= run->global_step;
    if (is_bar && end_is_known)
        append_bar(&line, (double)run->global_step / (double)run->last_step);
    text_append(&line, "step %" PRId64, run->global_step);
    if (end_is_known) {
        text_append(&line, "/%" PRId64, run->last_step);
        append_time_left(&line, self, run);
    }
    text_append(&line, run->examples_per_second < 100 ? ", %.1f examples/s, " : ", %.0f examples/s, ",
                run->examples_per_second);
    scores_print(run->metrics, &line);
    mr_log(run->context, is_bar ? MR_LOG_PROGRESS : MR_LOG_INFO, "%.*s",
           is_bar ? length_that_fits(&line) : (int)line.length, text_string(&line));
    arena_free(&scratch);
}

static void log_scores(const mr_run *run, const char *heading, int64_t number, const mr_scores *scores)
{
    arena scratch = {.error = &run->context->error};
    text line = {.memory = &scratch};
    scores_print(scores, &line);
    mr_log(run->context, MR_LOG_INFO, "%s %" PRId64 ": %s", heading, number, text_string(&line));
    arena_free(&scratch);
}

static void after_epoch(mr_run *run, void *user_data)
{
    logger *self = user_data;
    if (run->epoch >= EPOCHS_ALWAYS_LOGGED && clock_seconds() - self->last_epoch < SECONDS_BETWEEN_EPOCHS)
        return;
    self->last_epoch = clock_seconds();
    log_scores(run, "epoch", run->epoch + 1, run->metrics);
}

static void after_evaluation(mr_run *run, void *user_data)
{
    (void)user_data;
    log_scores(run, "evaluation at step", run->global_step, run->evaluation);
}

mr_hook *logging_hook(mr_context *mr, double seconds_between_lines)
{
    logger *self = hook_new(mr, "logging", sizeof *self, NULL);
    if (!self)
        return NULL;
    self->seconds_between = seconds_between_lines;
    self->hook.callbacks[BEGIN] = begin;
    self->hook.callbacks[AFTER_LOOP] = after_loop;
    self->hook.callbacks[AFTER_EPOCH] = after_epoch;
    self->hook.callbacks[AFTER_EVALUATION] = after_evaluation;
    return &self->hook;
}
