/* What goes into a run's summaries, and when. */
#include "estimator/summaries/summaries.h"

#include "core/base/text/text.h"
#include "core/base/threads/clock.h"
#include "estimator/hooks/hook.h"
#include "estimator/summaries/curves.h"
#include "estimator/summaries/events.h"

#include <inttypes.h>

#define MOST_SECONDS_BETWEEN_POINTS 30
#define SECONDS_BETWEEN_PICTURES 10
#define MOST_SHARE_FOR_PICTURES 0.005 /* of the run's time */

enum {
    POINTS_PER_DOUBLING = 256
};

/* One kind of point in a folder. */
typedef struct track {
    event_writer *writer;
    const char *prefix; /* of its tags */
    int64_t last_step;
    double last_time;
} track;

typedef struct summaries {
    mr_hook hook;
    const char *model_dir;
    error_state error; /* once it is set, nothing more is written */
    bool has_warned;
    event_writer train, validation;
    track steps, epochs, evaluations;
    bool picture_is_stale;
    double next_picture;
} summaries;

/* `run` adds its learning rate and speed, and may be NULL. */
static bool write_scores(event_writer *writer, const char *prefix, const mr_scores *scores, const mr_run *run)
{
    arena scratch = {.error = writer->memory.error};
    event_scalar *scalars = arena_allocate(&scratch, scores->count + 2, sizeof *scalars);
    size_t count = 0;
    for (; scalars && count < scores->count; count++)
        scalars[count] = (event_scalar){arena_format(&scratch, "%s%s", prefix, scores->names[count]),
                                        scores->global_step, scores->values[count]};
    if (scalars && run) {
        scalars[count++] = (event_scalar){RATE_TAG, scores->global_step, run->learning_rate};
        scalars[count++] = (event_scalar){SPEED_TAG, scores->global_step, run->examples_per_second};
    }
    bool written = !scratch.error->code && event_writer_add(writer, scalars, count);
    arena_free(&scratch);
    return written;
}

static bool open_folder(event_writer *writer, error_state *error, const char *model_dir, const char *name,
                        int64_t last_step)
{
    arena scratch = {.error = error};
    const char *folder = arena_format(&scratch, "%s/%s", model_dir, name);
    bool opened = folder && event_writer_open(writer, error, folder, last_step);
    arena_free(&scratch);
    return opened;
}

/* The first series gets the folder with the plain name, and an empty file marks which that is. */
static const char *folder_of_series(arena *memory, const char *model_dir, uint64_t series)
{
    const char *plain = arena_format(memory, "%s/" EVALUATION_EVENTS, model_dir);
    const char *mark =
        arena_format(memory, "%s/." EVALUATION_EVENTS "-%08" PRIx32, model_dir, (uint32_t)series);
    if (!plain || !mark || file_exists(mark))
        return plain;
    if (file_is_folder(plain))
        return arena_format(memory, "%s-%08" PRIx32, plain, (uint32_t)series);
    return file_replace(memory->error, mark, "", 0) ? plain : NULL;
}

void summaries_add_evaluation(mr_context *mr, const char *model_dir, uint64_t series, const mr_scores *scores)
{
    error_state error = {0};
    arena scratch = {.error = &error};
    event_writer writer = {0};
    const char *folder = folder_of_series(&scratch, model_dir, series);
    if (error.code || !event_writer_open(&writer, &error, folder, scores->global_step - 1) ||
        !write_scores(&writer, "", scores, NULL) || !curves_draw(&error, model_dir))
        mr_log(mr, MR_LOG_WARNING, "the summaries lack this evaluation: %s", error.message);
    event_writer_close(&writer);
    arena_free(&scratch);
}

static void warn_once(summaries *self, const mr_run *run)
{
    if (self->error.code && !self->has_warned)
        mr_log(run->context, MR_LOG_WARNING, "training goes on without summaries: %s", self->error.message);
    self->has_warned = self->error.code;
}

/* Drops the steps that a crash abandoned, and learns where `known` stands. It makes no folder. */
static void rewind_folder(summaries *self, const mr_run *run, const char *name, track *known)
{
    arena scratch = {.error = &self->error};
    event_scalars scalars = {0};
    const char *folder = arena_format(&scratch, "%s/%s", self->model_dir, name);
    const char *tag = arena_format(&scratch, "%sloss", known->prefix);
    if (!self->error.code && events_read(&scratch, folder, &scalars) && scalars.count &&
        scalars.items[scalars.count - 1].step > run->global_step) {
        event_writer writer;
        event_writer_open(&writer, &self->error, folder, run->global_step);
        event_writer_close(&writer);
    }
    known->last_step = -1;
    for (size_t i = 0; !self->error.code && i < scalars.count; i++)
        if (scalars.items[i].step <= run->global_step && text_equal(scalars.items[i].tag, tag))
            known->last_step = scalars.items[i].step;
    arena_free(&scratch);
}

/* A run that starts at step 0 may find those of one whose checkpoints are gone, or that took none. */
static void set_earlier_run_aside(summaries *self, const mr_run *run, name_list folders)
{
    arena scratch = {.error = &self->error};
    const char *aside;
    int number = 1;
    do
        aside = arena_format(&scratch, "%s/earlier-%d", self->model_dir, number++);
    while (aside && file_exists(aside));
    for (size_t i = 0; i < folders.count && !self->error.code; i++) {
        const char *folder = arena_format(&scratch, "%s/%s", self->model_dir, folders.items[i]);
        const char *kept = arena_format(&scratch, "%s/%s", aside, folders.items[i]);
        if (!self->error.code)
            events_move(&self->error, folder, kept);
    }
    if (!self->error.code && file_exists(aside))
        mr_log(run->context, MR_LOG_INFO, "the summaries of an earlier run are now in %s", aside);
    arena_free(&scratch);
}

static void begin(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    double now = clock_seconds();
    self->steps = (track){&self->train, "", run->global_step, now};
    self->epochs = (track){&self->train, EPOCH_TAG_PREFIX, .last_time = now};
    self->evaluations = (track){&self->validation, "", .last_time = now};
    self->next_picture = now + SECONDS_BETWEEN_PICTURES;
    arena scratch = {.error = &self->error};
    name_list folders = curves_folders(&scratch, self->model_dir);
    if (!run->global_step)
        set_earlier_run_aside(self, run, folders);
    for (size_t i = 0; i < folders.count; i++)
        rewind_folder(self, run, folders.items[i],
                      text_equal(folders.items[i], TRAIN_EVENTS)        ? &self->epochs
                      : text_equal(folders.items[i], VALIDATION_EVENTS) ? &self->evaluations
                                                                        : &(track){.prefix = ""});
    arena_free(&scratch);
    warn_once(self, run);
}

/* A resumed run may end an epoch or evaluate at the step of its checkpoint for a second time. */
static void add_point(summaries *self, const mr_run *run, track *kind, const mr_scores *scores)
{
    if (self->error.code || !scores || scores->global_step <= kind->last_step)
        return;
    const char *name = kind->writer == &self->train ? TRAIN_EVENTS : VALIDATION_EVENTS;
    if (kind->writer->path ||
        open_folder(kind->writer, &self->error, self->model_dir, name, run->global_step))
        write_scores(kind->writer, kind->prefix, scores, kind == &self->steps ? run : NULL);
    kind->last_step = scores->global_step;
    kind->last_time = clock_seconds();
    self->picture_is_stale = true;
    warn_once(self, run);
}

/* Points thin out as a run grows, so that the files of a fast one grow with the logarithm of its length. */
static bool is_due(const track *kind, int64_t number)
{
    int64_t spacing = 1;
    while (number / spacing >= 2 * POINTS_PER_DOUBLING)
        spacing *= 2;
    return number % spacing == 0 || clock_seconds() - kind->last_time >= MOST_SECONDS_BETWEEN_POINTS;
}

static void after_update(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    if (is_due(&self->steps, run->global_step))
        add_point(self, run, &self->steps, run_take_recent_scores(run));
}

static void after_epoch(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    if (is_due(&self->epochs, run->epoch + 1))
        add_point(self, run, &self->epochs, run->metrics);
}

static void after_evaluation(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    add_point(self, run, &self->evaluations, run->evaluation);
}

static void draw(summaries *self, const mr_run *run)
{
    double start = clock_seconds();
    if (!self->error.code)
        curves_draw(&self->error, self->model_dir);
    double pause = (clock_seconds() - start) / MOST_SHARE_FOR_PICTURES;
    self->next_picture = start + (pause > SECONDS_BETWEEN_PICTURES ? pause : SECONDS_BETWEEN_PICTURES);
    self->picture_is_stale = false;
    warn_once(self, run);
}

static void after_loop(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    if (self->picture_is_stale && clock_seconds() >= self->next_picture)
        draw(self, run);
}

static void end(mr_run *run, void *user_data)
{
    summaries *self = user_data;
    add_point(self, run, &self->steps, run_take_recent_scores(run));
    draw(self, run);
}

static void destroy_summaries(void *handle)
{
    summaries *self = handle;
    if (self->picture_is_stale && !self->error.code) /* the run failed, and the curves may show why */
        curves_draw(&self->error, self->model_dir);
    event_writer_close(&self->train);
    event_writer_close(&self->validation);
}

mr_hook *summaries_hook(mr_context *mr, const char *model_dir)
{
    summaries *self = hook_new(mr, "summaries", sizeof *self, destroy_summaries);
    if (!self)
        return NULL;
    self->model_dir = model_dir;
    self->hook.callbacks[BEGIN] = begin;
    self->hook.callbacks[AFTER_UPDATE] = after_update;
    self->hook.callbacks[AFTER_LOOP] = after_loop;
    self->hook.callbacks[AFTER_EPOCH] = after_epoch;
    self->hook.callbacks[AFTER_EVALUATION] = after_evaluation;
    self->hook.callbacks[END] = end;
    return &self->hook;
}
