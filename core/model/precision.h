/* The number types that a model's layers compute in, and that its optimizer keeps its state in. */
#ifndef CORE_MODEL_PRECISION_H
#define CORE_MODEL_PRECISION_H

#include <millrace/precision.h>

#include <jansson.h>

/* One of Keras's dtype policies. */
typedef struct precision_policy {
    const char *name;
    mr_dtype compute;
} precision_policy;

/* NULL for an unknown name. */
const precision_policy *precision_policy_find(const char *name);

/* The rest of mr_model_set_precision's settings. Zeroed, they are the defaults. */
typedef struct training_precision {
    mr_dtype momentum, velocity;
    double initial_scale;
    int64_t growth_steps;
} training_precision;

#define LEAST_LOSS_SCALE 0x1p-16
#define MOST_LOSS_SCALE 0x1p32

/* With the defaults filled in. */
training_precision model_training_precision(const mr_model *model);

/* Where dynamic loss scaling stands, as a device keeps it. */
typedef struct loss_scaling {
    float scale;      /* 0 in a model that has yet to take its initial one */
    float good_steps; /* since the scale last changed */
    float skipped;    /* updates, in all */
} loss_scaling;

/* Whether any layer computes in float16, whose small gradients would otherwise be lost. */
bool model_scales_loss(const mr_model *model);

/* The optimizer's count, without the updates that were skipped. */
int64_t model_applied_updates(const mr_model *model);

/* Tells apart models that differ in any setting of mr_model_set_precision. */
uint64_t model_precision_hash(const mr_model *model);

/* For checkpoints: the training_precision as JSON (NULL if memory ran out), and back. */
json_t *precision_describe(const mr_model *model);
bool precision_restore(mr_model *model, const json_t *description);
void precision_report_changes(const mr_model *model, const json_t *before);

#endif
