/* What the networks of keras.applications have in common: their input, and how they end. */
#ifndef CORE_APPLICATIONS_BACKBONE_H
#define CORE_APPLICATIONS_BACKBONE_H

#include "core/model/model.h"

#include <millrace/applications.h>
#include <millrace/layers.h>

typedef struct backbone {
    mr_context *mr;
    arena names; /* for the layers' names, while they are made */
    int classes;
    bool include_top;
    const char *pooling;
    mr_symbol *input;
} backbone;

/* Starts from the options that the networks share. A failure shows when the model is finished. */
backbone backbone_start(mr_context *mr, int classes, mr_shape input_shape, mr_optional include_top,
                        const char *pooling);

/* "stem_part", lasting until the model is finished. */
const char *backbone_name(backbone *net, const char *stem, const char *part);

/* Adds the pooling and the classifier that were asked for. Keras names some networks' pooling layers. */
mr_model *backbone_finish(backbone *net, mr_symbol *features, const char *model_name, bool names_pooling);

#endif
