/* A runner: a model on an estimator's devices, with a program for each mode and shape of batch, and one for
 * the update. The devices are replicas, each with the whole model, unless the model is cut into stages. */
#ifndef ESTIMATOR_STEPS_RUNNER_H
#define ESTIMATOR_STEPS_RUNNER_H

#include "estimator/graphs/setup.h"
#include "estimator/graphs/step_program.h"
#include "estimator/graphs/update_graph.h"
#include "estimator/replicas/reduction.h"
#include "estimator/replicas/sparse_gradients.h"
#include "estimator/stages/pipeline.h"

#include <millrace/estimator.h>

enum {
    MOST_PROGRAMS = 64
};

typedef struct device_update {
    device_program update;
    device_program measure; /* of its gradients, if the other stages' updates depend on them */
    float outcome[UPDATE_RESULT_SIZE];
} device_update;

/* For one layout, and one number of rows for each sparse table. */
typedef struct update_program {
    uint64_t key;
    device_update devices[];
} update_program;

typedef struct step_runner {
    const mr_estimator_new_options *options;
    mr_model *model;
    error_state *error;
    arena memory;
    device_team *team;
    step_device *devices; /* the team's */
    int device_count, replica_count;
    stage_placement placed;
    size_t placed_weights;              /* how many the model had then */
    pipeline *pipeline;                 /* NULL without stages */
    reduction *reduction;               /* NULL until replicas first update */
    sparse_gradients *sparse;           /* NULL until it trains */
    uint64_t reduction_key, sparse_key; /* of what each was made for */

    bool has_probed, has_probed_training;
    const char *convention;   /* of a pretrained network, until the first batch has been checked against it */
    uint64_t setup_key;       /* of what the model is compiled with */
    mr_numbers class_weights; /* the caller's, for as long as it trains */
    step_program *programs[MOST_PROGRAMS];  /* the most recently used first */
    update_program *updates[MOST_PROGRAMS]; /* likewise */
    double compile_seconds;
    int64_t compilations;
} step_runner;

/* Close the runner even after a failure. */
bool steps_open(step_runner *runner, const mr_estimator_new_options *options);
void steps_close(step_runner *runner);

/* A model_fn must first be run on a batch, so that its variables exist; and once in training, which shows how
 * it uses them. The second does that if it is due. */
bool steps_must_probe(const step_runner *runner, mr_mode mode);
bool steps_probe(step_runner *runner, mr_mode mode, const batch *like);

/* Checks that the model is compiled for this mode, and puts its state on the devices. */
bool steps_prepare(step_runner *runner, mr_mode mode, mr_numbers class_weights);

/* Frees the memory that only running needs. */
void steps_trim(step_runner *runner);

/* Those of all ranks. */
int64_t steps_all_replicas(const step_runner *runner);

/* Whether one device does all the work, with no stages and no other replica on any rank. */
bool steps_are_alone(const step_runner *runner);

/* Each tells the field of graph_setup that has its name. */
bool steps_weigh_gradients(const step_runner *runner);
bool steps_share_counts(const step_runner *runner);
bool steps_sum_rows(const step_runner *runner);
bool steps_are_measured(const step_runner *runner);

/* Whether an update is of several batches, and takes their mean weighted by examples. */
bool steps_average_batches(const step_runner *runner);

/* How many devices hold one replica. */
int steps_replica_devices(const step_runner *runner);

/* A hash of what a mode's programs depend on, besides a batch. */
uint64_t steps_key(const step_runner *runner, mr_mode mode);

graph_setup steps_setup(const step_runner *runner, mr_mode mode);

#endif
