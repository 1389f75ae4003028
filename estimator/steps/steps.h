/* Running a model on an estimator's devices: a program for each mode and shape of batch, and one for the
 * update. The devices are replicas, each with the whole model, unless the model is cut into stages. */
#ifndef ESTIMATOR_STEPS_STEPS_H
#define ESTIMATOR_STEPS_STEPS_H

#include "devices/team.h"
#include "estimator/batches/batch.h"
#include "estimator/stages/phases.h"
#include "estimator/steps/state.h"

#include <millrace/estimator.h>

enum {
    MOST_PROGRAMS = 64
};

/* A mode of the runner's own. Its program gives what each output's loss would count in training. */
#define MODE_COUNT ((mr_mode)(MR_PREDICT + 1))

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
    score_goal goal;
    uint64_t definition; /* of a score: see training_score_definition */
    bool is_probability; /* a prediction that comes from a softmax or a sigmoid */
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
    size_t feed_size, result_size;
    size_t share_count;         /* of step_controls' shares that it takes */
    phase_plan *plan;           /* NULL without stages */
    LIST(device_program) parts; /* for each phase of the plan, or else for each replica */
} step_program;

/* What tells one training batch from another, besides its data. */
typedef struct step_controls {
    uint64_t random_key;
    const float *shares; /* if steps_share_counts: for each output, as in scored_output */
    float keep, take;    /* with accumulation: gradients = gradients * keep + this batch's * take */
} step_controls;

/* Where they lie in the feed. */
enum {
    FEED_RANDOM_KEY = 0,
    FEED_KEEP = 2,
    FEED_TAKE = 3,
    FEED_SHARES = BUFFER_ALIGNMENT, /* the arrays follow them */
};

typedef struct update_controls {
    float iterations, rate; /* as in struct update */
    float scale;            /* with accumulation: what to multiply the gradients by */
    float squares;          /* with stages: the sum of what each device's `measure` gave */
} update_controls;

/* An update's result. The two checks are 0 if all is finite, else NaN. */
enum {
    UPDATE_WEIGHTS_CHECK,
    UPDATE_MOVING_CHECK,
    UPDATE_RATE,
    UPDATE_SKIPPED, /* 1 after an overflow under loss scaling, else 0 */
    UPDATE_RESULT_SIZE
};

typedef struct step_device {
    device_loop *loop;
    device_state state;
    device_program update;
    device_program measure; /* of its gradients, if the other stages' updates depend on them */
    float outcome[UPDATE_RESULT_SIZE];

    /* For a replica: its part of the window, and the run whose feed is filled but that has not started. */
    int64_t examples;
    const device_program *held;
    float *held_result;
} step_device;

typedef struct step_runner {
    const mr_estimator_new_options *options;
    mr_model *model;
    error_state *error;
    arena memory;
    device_team *team;
    step_device *devices; /* the team's */
    int device_count, replica_count;
    stage_placement placed;
    struct pipeline *pipeline;   /* NULL without stages */
    struct reduction *reduction; /* NULL until replicas first update */

    bool found_variables;
    const char *convention;   /* of a pretrained network, until the first batch has been checked against it */
    uint64_t setup_key;       /* of what the model is compiled with */
    uint64_t update_key;      /* of the devices' updates */
    mr_numbers class_weights; /* the caller's, for as long as it trains */
    step_program *programs[MOST_PROGRAMS]; /* the most recently used first */
    double compile_seconds;
    int64_t compilations;
} step_runner;

/* Those of all ranks. */
int64_t steps_all_replicas(const step_runner *runner);

/* Whether one device does all the work, with no stages and no other replica on any rank. */
bool steps_are_alone(const step_runner *runner);

/* Whether the gradients in the state are a sum weighted by examples, which the update must divide. */
static inline bool steps_weigh_gradients(const step_runner *runner)
{
    return runner->options->accumulate > 1 && runner->options->accumulation == MR_ACCUMULATE_MEAN;
}

/* Whether the batches of an update must be counted before any is trained on, since weighing them by their
 * examples would not give the loss of one large batch. */
bool steps_share_counts(const step_runner *runner);

/* steps.c */

/* Close the runner even after a failure. */
bool steps_open(step_runner *runner, const mr_estimator_new_options *options);
void steps_close(step_runner *runner);

/* Checks that the model is compiled for this mode, and puts its state on the devices. */
bool steps_prepare(step_runner *runner, mr_mode mode, mr_numbers class_weights);

/* Queues a run on one of this process's replicas, and fills in `keep` and `take`. Its result is there after
 * steps_wait. */
bool steps_run(step_runner *runner, const step_program *step, const batch *data, int replica,
               step_controls controls, float *result);

/* Starts the runs that were held back so that the devices could take them together. */
bool steps_flush(step_runner *runner);

/* Abandons a window that has had no update. While an error is pending, it drops what was held back. */
bool steps_wait(step_runner *runner);

/* programs.c */

/* The program for batches like this one, compiled if need be. It lasts until MOST_PROGRAMS others have. */
const step_program *steps_program(step_runner *runner, mr_mode mode, const batch *like);

bool steps_compile_updates(step_runner *runner);
void steps_forget_programs(step_runner *runner);

/* update.c */

/* What the ranks tell each other of the batches since the last update. */
typedef struct window_summary {
    uint64_t place; /* in the input */
    bool wants_stop;
    int64_t examples; /* set by steps_end_window */
} window_summary;

/* Meets the other ranks. Afterwards the summary is that of all, and if it has examples, an update must
 * follow. Nothing is spoiled by a failure here, whereas the state is by one in the update. */
bool steps_end_window(step_runner *runner, window_summary *summary);

/* Queues the update, whose result is there after steps_wait. `rate` is as in struct update. */
bool steps_update(step_runner *runner, int64_t iterations, double rate, int64_t examples,
                  float result[UPDATE_RESULT_SIZE]);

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

/* Frees the memory that only running needs. */
void steps_trim(step_runner *runner);

/* The origin of the layer in whose stage a weight is kept, or 0 without stages; and its device. */
int steps_weight_origin(const step_runner *runner, size_t index);
int steps_weight_device(const step_runner *runner, size_t index);

/* step_graph.c */

/* Builds a step's graph, and fills in its fields, columns and sizes. `turn` is where the backward pass
 * begins, or 0. */
bool step_graph_build(const step_runner *runner, graph *g, const batch *like, step_program *step,
                      size_t *turn);

/* Runs a model_fn once, if that has not been done, so that its variables exist. */
bool steps_find_variables(step_runner *runner, mr_mode mode, const batch *like);

/* update_graph.c */

/* Each takes update_controls as its feed. The result of the second is one number. */
bool update_graph_build(const step_runner *runner, const device_state *state, graph *g);
bool measure_graph_build(const step_runner *runner, const device_state *state, graph *g);

/* Whether the devices have a `measure`. */
bool steps_are_measured(const step_runner *runner);

/* profile.c */

/* The seconds of each layer since the last call, the slowest first, in the arena. */
const mr_scores *steps_take_profile(step_runner *runner, arena *memory);

#endif
