/* Where each weight lies among the tensors of PyTorch's model. It serves both loading and saving. */
#ifndef FORMATS_HUB_PLACES_H
#define FORMATS_HUB_PLACES_H

#include "formats/hub/architectures/architecture.h"

typedef struct tensor_place {
    const char *module; /* such as "bert.pooler.dense" */
    const char *name;   /* the tensor's, such as "bert.pooler.dense.weight" */
    mr_shape shape;     /* the tensor's, of which the weight is one of `parts` */
    int part, parts;
    int64_t offset, strides[MR_MAX_RANK]; /* in values; a stride for each axis of the weight */
} tensor_place;

/* Whether a name matches one in a list of shell patterns, which may be NULL. */
bool matches_any(const char *name, const char *const *patterns);

bool layer_is_of_head(const architecture *kind, const mr_layer *layer);

/* `prefix` is the architecture's, or "". */
bool place_weight(arena *memory, const architecture *kind, const char *prefix, const weight *w,
                  tensor_place *place);

#endif
