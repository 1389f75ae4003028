/* What a kind of loss supplies. A new one is a definition, and a line in registry.c. */
#ifndef CORE_TRAINING_LOSSES_LOSS_H
#define CORE_TRAINING_LOSSES_LOSS_H

#include "core/model/builder.h"
#include "core/model/options/component.h"
#include "core/training/losses/labels.h"

#include <millrace/compile.h>

/* Keras keeps probabilities this far from 0 and 1. */
#define LOSS_EPSILON 1e-7

/* What an output's loss takes its values for. */
typedef enum output_kind {
    OUTPUT_UNKNOWN, /* it has no loss, or the user's own */
    OUTPUT_QUANTITY,
    OUTPUT_PROBABILITY,
    OUTPUT_LOGIT,
    OUTPUT_MARGIN, /* whose sign gives the class */
} output_kind;

static inline bool output_kind_is_signed(output_kind kind)
{
    return kind == OUTPUT_LOGIT || kind == OUTPUT_MARGIN;
}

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

extern const component_family loss_family;

/* As component_from_json, which it extends to the losses that are registered in the context. */
bool loss_from_json(const mr_context *mr, arena *memory, const json_t *source, component *loss);

bool loss_has_reduction(const char *name);
extern const option plain_loss_options[]; /* those rows alone */

/* The loss at each position, with a mask, fitted to it, of the positions that count. */
masked loss_apply(const component *loss, mr_tensor *labels, masked prediction);

/* The cosine of the angle between two tensors along an axis. */
mr_tensor *loss_cosine(mr_tensor *a, mr_tensor *b, int axis);

#endif
