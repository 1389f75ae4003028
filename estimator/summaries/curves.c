/* The learning curves: a picture of a model directory's event files. */
#include "estimator/summaries/curves.h"

#include "core/base/text/text.h"
#include "estimator/summaries/events.h"
#include "estimator/summaries/plot.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

enum {
    MOST_SCORES = 14,
    MOST_LINES = 6, /* in a chart */
};

typedef struct curves {
    arena memory;
    plot figure; /* with a panel for each score */
    plot_panel rate, speed;
    int64_t last_step;
} curves;

/* NULL for a tag that is not drawn. */
static plot_panel *panel_for(curves *self, const char *tag)
{
    plot *figure = &self->figure;
    if (text_equal(tag, RATE_TAG))
        return &self->rate;
    if (text_equal(tag, SPEED_TAG))
        return &self->speed;
    for (size_t i = 0; i < figure->panels.count; i++)
        if (text_equal(figure->panels.items[i].title, tag))
            return &figure->panels.items[i];
    bool is_drawn = figure->panels.count < MOST_SCORES &&
                    strncmp(tag, EPOCH_TAG_PREFIX, strlen(EPOCH_TAG_PREFIX)) != 0 &&
                    LIST_PUSH(&self->memory, &figure->panels, (plot_panel){.title = tag});
    return is_drawn ? &figure->panels.items[figure->panels.count - 1] : NULL;
}

static bool add_folder(curves *self, const char *model_dir, const char *name)
{
    event_scalars scalars;
    const char *folder = arena_format(&self->memory, "%s/%s", model_dir, name);
    if (!folder || !events_read(&self->memory, folder, &scalars))
        return false;
    for (size_t i = 0; i < scalars.count; i++) {
        const event_scalar *scalar = &scalars.items[i];
        plot_panel *panel = panel_for(self, scalar->tag);
        plot_point point = {.x = (double)scalar->step, .y = scalar->value};
        if (panel && !plot_add(&self->memory, panel, self->figure.legend.count, point))
            return false;
        self->last_step = scalar->step > self->last_step ? scalar->step : self->last_step;
    }
    return !scalars.count || LIST_PUSH(&self->memory, &self->figure.legend, name);
}

name_list curves_folders(arena *memory, const char *model_dir)
{
    name_list all = {0}, folders = {0};
    bool listed = LIST_PUSH(memory, &folders, TRAIN_EVENTS) &&
                  LIST_PUSH(memory, &folders, VALIDATION_EVENTS) && folder_list(memory, model_dir, &all);
    for (size_t i = 0; listed && i < all.count; i++)
        if (text_equal(all.items[i], EVALUATION_EVENTS) ||
            fnmatch(EVALUATION_EVENTS "-*", all.items[i], 0) == 0)
            listed = LIST_PUSH(memory, &folders, all.items[i]);
    return folders;
}

static bool draw(curves *self, const char *model_dir)
{
    arena *memory = &self->memory;
    plot *figure = &self->figure;
    name_list folders = curves_folders(memory, model_dir);
    for (size_t i = 0; i < folders.count && figure->legend.count < MOST_LINES; i++)
        if (!add_folder(self, model_dir, folders.items[i]))
            return false;
    if (self->rate.lines.count &&
        !(LIST_PUSH(memory, &figure->panels, self->rate) && LIST_PUSH(memory, &figure->panels, self->speed)))
        return false;
    figure->title = arena_format(memory, "Learning curves to step %" PRId64, self->last_step);
    const char *path = arena_format(memory, "%s/curves.svg", model_dir);
    return !memory->error->code && (!figure->panels.count || plot_save(memory->error, figure, path));
}

bool curves_draw(error_state *error, const char *model_dir)
{
    curves self = {.memory = {.error = error},
                   .figure = {.x_label = "step"},
                   .rate = {.title = "learning rate", .from_zero = true},
                   .speed = {.title = "examples per second", .from_zero = true}};
    bool drawn = draw(&self, model_dir);
    arena_free(&self.memory);
    return drawn;
}
