/* The inside of what a model is compiled with, for the code that reads and writes files.
 *
 * To build a setup, give training_restore a description like this one, in which any key may be left out:
 *
 *     {"optimizer": COMPONENT,
 *      "outputs": [{"loss": COMPONENT, "loss_weight": 1, "metrics": [COMPONENT, ...],
 *                   "weighted_metrics": [COMPONENT, ...]}, ...]}
 *
 * `outputs` follows the model's. An optimizer's "learning_rate" (or "lr") is a number or a schedule's
 * COMPONENT, and a legacy optimizer has "is_legacy_optimizer": true. A component that is unknown, or has an
 * option that is, does not fail there: it is kept with its problem, which training_check reports to the work
 * that needs it. Restoring leaves the optimizer's slots and count alone.
 *
 * To walk a setup, read model->training, which is NULL if the model is not compiled. */
#ifndef CORE_TRAINING_SETUP_H
#define CORE_TRAINING_SETUP_H

#include "core/training/metrics/metric.h"
#include "core/training/training.h"

#include <millrace/compile.h>

/* The options of optimizer_family. */
typedef struct optimizer_options {
    mr_optimizer_new_options given;
    const char *name;
    bool lazy, is_legacy_optimizer;
    bool follows_run;      /* the rate warms up and decays over the run: see training_follow_run */
    double lora_rate;      /* if not 0, replaces the learning rate when adapters are added */
    double decay;          /* legacy: the rate is divided by 1 + decay * t */
    double schedule_decay; /* legacy Nadam: how fast its momentum warms up */
} optimizer_options;

typedef struct compiled_metric {
    component part;
    const char *name; /* without its output's */
    bool weighted;
} compiled_metric;

typedef struct compiled_output {
    component loss;
    double loss_weight;
    LIST(compiled_metric) metrics;
} compiled_output;

struct training_setup {
    object base;
    arena memory;             /* holds the rest, and is replaced with it */
    component optimizer;      /* it has a problem if its schedule has */
    component schedule;       /* if present, the optimizer's learning_rate means nothing */
    run_span run;             /* that the rate follows; else zeros */
    compiled_output *outputs; /* one for each of the model's */
};

extern const component_family optimizer_family, schedule_family;

/* Reads a COMPONENT as component_from_json does. */
bool optimizer_from_json(arena *memory, const json_t *source, component *optimizer, component *schedule);

/* The optimizer's COMPONENT, with the schedule's inside it. NULL if memory ran out. */
json_t *optimizer_to_json(const component *optimizer, const component *schedule);

/* The COMPONENT that a handle stands for. Fails if the handle belongs to another context. */
json_t *optimizer_recipe(mr_context *mr, const mr_optimizer *optimizer);

#endif
