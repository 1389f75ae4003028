/* What a kind of loss supplies. A new one is a definition, and a line in registry.c. */
#ifndef CORE_TRAINING_LOSSES_LOSS_H
#define CORE_TRAINING_LOSSES_LOSS_H

#include "core/training/labels.h"
#include "core/training/setup.h"

/* Keras keeps probabilities this far from 0 and 1. */
#define LOSS_EPSILON 1e-7

/* The options of loss_family. */
typedef struct loss_options {
    mr_model_set_loss_options given;
    const char *name;
    const struct loss_registration *registration; /* of the user's own */
} loss_options;

typedef struct loss_type {
    component_type base;
    output_kind takes; /* without from_logits */
    label_form labels;
    /* The loss at each position: the predictions' shape without their last axis. */
    mr_tensor *(*values)(const loss_options *options, mr_tensor *labels, mr_tensor *predictions);
} loss_type;

#define LOSS_OPTION(field, option_kind) OPTION(mr_model_set_loss_options, field, option_kind)

/* The rows that every table has. */
/* clang-format off */
#define LOSS_OPTIONS \
    {OPTION(loss_options, name, OPTION_NAME), .fallback = "null"}, \
    {LOSS_OPTION(reduction, OPTION_NAME), .fallback = "sum_over_batch_size", .accepts = loss_has_reduction}, \
    {"dtype", OPTION_IGNORED, .generation = ONLY_KERAS3}
/* clang-format on */

bool loss_has_reduction(const char *name);
extern const option plain_loss_options[]; /* those rows alone */

/* The loss at each position, with a mask, fitted to it, of the positions that count. */
masked loss_apply(const component *loss, mr_tensor *labels, masked prediction);

/* The cosine of the angle between two tensors along an axis. */
mr_tensor *loss_cosine(mr_tensor *a, mr_tensor *b, int axis);

#endif
