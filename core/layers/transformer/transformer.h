/* What the layers of transformers share, and those of them that only pretrained models are built from. */
#ifndef CORE_LAYERS_TRANSFORMER_TRANSFORMER_H
#define CORE_LAYERS_TRANSFORMER_TRANSFORMER_H

#include "core/layers/parts.h"

/* Sets the precision of the tensors that follow, and returns the one before. */
static inline mr_dtype graph_switch_precision(graph *g, mr_dtype precision)
{
    mr_dtype before = g->precision;
    g->precision = precision;
    return before;
}

/* Fails unless x is batch x steps x features. */
bool expect_sequences(const mr_builder *builder, const mr_tensor *x);

/* Whether each id is this one, whatever the graph's precision. */
mr_tensor *ids_equal(mr_tensor *ids, double id);

/* A dense product with the weights "NAME/kernel" and perhaps "NAME/bias". */
mr_tensor *project_named(mr_builder *builder, const char *name, mr_tensor *x, int64_t units, bool has_bias);

/* The work of a RotaryEmbedding. The frequencies may be empty. */
mr_tensor *rotate_by_position(const mr_builder *builder, mr_tensor *x, double max_wavelength,
                              mr_numbers frequencies);

/* Puts a learned step before the others. */
mr_layer *class_token_new(mr_context *mr, const char *name);

/* Given embeddings and their ids, passes the first on, but no gradient back to the row of this id. */
mr_layer *frozen_padding_new(mr_context *mr, int padding_id, const char *name);

/* An Embedding that also scores vectors against its rows, as a language model's tied head does. */
extern const layer_type reversible_embedding_type;
mr_layer *reversible_embedding_new(mr_context *mr, int input_dim, int output_dim, const char *name);

/* One vector for a sequence, given that and its mask: "first", "last", "mean", "max" or "mean_sqrt".
 * A third input is its ids, of which `padding_id` is masked too, unless that is negative. */
mr_layer *sequence_pooling_new(mr_context *mr, const char *mode, int padding_id, const char *name);

#endif
