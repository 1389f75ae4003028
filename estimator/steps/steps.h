/* Running a model on a device: a program for each mode and shape of batch, and one for the update. */
#ifndef ESTIMATOR_STEPS_STEPS_H
#define ESTIMATOR_STEPS_STEPS_H

#include "estimator/steps/batch.h"
#include "estimator/steps/state.h"

#include <millrace/estimator.h>

enum {
    MOST_PROGRAMS = 64
};

/* One array of the batch on its way to the device, as floats. */
typedef struct feed_field {
    size_t array, offset, size;
    int64_t index_limit; /* if positive, the values must be whole numbers below it */
    bool is_label;
} feed_field;

/* A part of a program's result: a prediction, the loss (which comes first), or a metric's sums. */
typedef struct column {
    const char *name;
    size_t offset, size;
    mr_shape shape;
    double (*finish)(const double *sums, size_t count);
} column;

typedef struct step_program {
    arena memory;
    mr_mode mode;
    uint64_t key;     /* of all that it depends on besides the batch */
    mr_array *arrays; /* the batch's, without data */
    size_t array_count;
    int64_t examples;
    LIST(feed_field) fields;
    LIST(column) columns;
    device_program device;
} step_program;

/* What tells one training batch from another, besides its data. */
typedef struct step_controls {
    uint64_t random_key;
    float keep, take; /* with accumulation: gradients = gradients * keep + this batch's * take */
} step_controls;

/* Where they lie in the feed. */
enum {
    FEED_RANDOM_KEY = 0,
    FEED_KEEP = 2,
    FEED_TAKE = 3,
    FEED_ARRAYS = BUFFER_ALIGNMENT
};

typedef struct update_controls {
    float iterations, rate; /* as in struct update */
    float scale;            /* with accumulation: what to multiply the gradients by */
} update_controls;

/* An update's result. The two checks are 0 if all is finite, else NaN. */
enum {
    UPDATE_WEIGHTS_CHECK,
    UPDATE_MOVING_CHECK,
    UPDATE_RATE,
    UPDATE_RESULT_SIZE
};

/* One of a runner's devices. Each weight, with its gradient and its slots, is on exactly one of them. */
typedef struct step_device {
    device_loop *loop;
    device_state state;
    step_program update;
} step_device;

typedef struct step_runner {
    const mr_estimator_new_options *options;
    mr_model *model;
    error_state *error;
    step_device *devices; /* one, unless the model is cut into stages */
    size_t device_count;
    bool found_variables;
    const char *convention;   /* of a pretrained network, until the first batch has been checked against it */
    uint64_t setup_key;       /* of what the model is compiled with */
    mr_numbers class_weights; /* the caller's, for as long as it trains */
    step_program *programs[MOST_PROGRAMS]; /* the most recently used first */
    double compile_seconds;
    int64_t compilations;
} step_runner;

/* steps.c */

/* The loops are borrowed, and must outlive the runner. Close it even after a failure. */
bool steps_open(step_runner *runner, const mr_estimator_new_options *options, device_loop *const *loops,
                size_t count);
void steps_close(step_runner *runner);

/* Checks that the model is compiled for this mode, and puts its state on the device. */
bool steps_prepare(step_runner *runner, mr_mode mode, mr_numbers class_weights);

/* The program for batches like this one, compiled if need be. It lasts until MOST_PROGRAMS others have. */
const step_program *steps_program(step_runner *runner, mr_mode mode, const batch *like);

/* Each queues a run, whose result is there after steps_wait. */
bool steps_run(step_runner *runner, const step_program *step, const batch *data, step_controls controls,
               float *result);
bool steps_update(step_runner *runner, update_controls controls, float result[UPDATE_RESULT_SIZE]);

/* devices.c */

/* As in state.h, for each device. */
bool steps_upload(step_runner *runner, bool training);
bool steps_download(step_runner *runner);
void steps_discard(step_runner *runner);
bool steps_are_ahead(const step_runner *runner);

/* Whether the model is as it was at the last upload or download; and a promise that its changes since then
 * do not concern the devices. */
bool steps_are_current(const step_runner *runner);
void steps_agree(step_runner *runner);

bool steps_are_frozen(const step_runner *runner); /* there are weights, but none is trainable */

/* As in devices/loop.h, for each device. */
bool steps_wait(step_runner *runner);
void steps_trim(step_runner *runner);
loop_counts steps_count(const step_runner *runner);

/* step_graph.c */

/* Builds a step's graph, and fills in its fields, columns and sizes. */
bool step_graph_build(const step_runner *runner, graph *g, const batch *like, step_program *step);

/* Runs a model_fn once, if that has not been done, so that its variables exist. */
bool steps_find_variables(step_runner *runner, mr_mode mode, const batch *like);

/* update_graph.c */

bool update_graph_build(const step_runner *runner, const device_state *state, graph *g, step_program *step);

/* profile.c */

/* The seconds of each layer since the last call, the slowest first, in the arena. */
const mr_scores *steps_take_profile(step_runner *runner, arena *memory);

#endif
