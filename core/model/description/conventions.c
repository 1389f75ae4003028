/* A layer's conventions in a description, which stores the whole set as one key. */
#include "core/model/description/conventions.h"

const layer_conventions keras2_conventions = {
    .steep_hard_sigmoid = true,
    .coarse_unit_length = true,
    .fuses_batch_normalization = true,
    .crops_outside_training = true,
    .allows_strided_dilation = true,
    .intersects_masks = true,
    .merges_padded_values = true,
    .preprocessing_ends_mask = true,
    .adds_mask_to_scores = true,
    .mask_weighs_mean = true,
    .masks_group_statistics = true,
    .masks_every_metric = true,
    .penalizes_frozen_weights = true,
    .penalizes_attention_output = true,
    .reruns_distributed_model = true,
};

const layer_conventions pytorch_conventions = {
    .fuses_batch_normalization = true, .reports_perplexity = true, .spares_vectors = true};

const layer_conventions *conventions_read(const json_t *entry)
{
    if (json_is_true(json_object_get(entry, "pytorch")))
        return &pytorch_conventions;
    return json_is_true(json_object_get(entry, "keras2")) ? &keras2_conventions : &default_conventions;
}

bool conventions_write(json_t *entry, const layer_conventions *conventions)
{
    if (conventions == &pytorch_conventions)
        return json_object_set_new(entry, "pytorch", json_true()) == 0;
    return json_object_set_new(entry, "keras2", json_boolean(conventions == &keras2_conventions)) == 0;
}
