/* Low-rank adapters (LoRA) beside the kernels of a layer. */
#ifndef CORE_MODEL_ADAPTERS_H
#define CORE_MODEL_ADAPTERS_H

#include "core/model/builder.h"

enum {
    MOST_ADAPTER_RANK = 4096
};

typedef struct adapter_settings {
    int64_t rank;
    double alpha;
    const char *layers; /* the pattern that chose its layer, or NULL */
} adapter_settings;

/* It adds (alpha / rank) A B to a kernel, which is seen as a matrix of `product_depth` rows. Its weights are
 * among the model's, after all others, but not among the layer's. They always have values and always train.
 */
typedef struct adapter {
    adapter_settings settings;
    weight a; /* depth x rank: the transpose of PEFT's lora_A */
    weight b; /* rank x columns: the transpose of lora_B */
} adapter;

/* x times a kernel from mr_variable, whose first axes have as many values as x's last, and whose other axes
 * become one. This is the product that an adapter joins. */
mr_tensor *builder_project(mr_builder *builder, mr_tensor *x, mr_tensor *kernel);

/* For a layer that has computed such a product in its own way, over x's last axes, which have `depth` values.
 * Returns it with the adapter's part, if there is one. */
mr_tensor *builder_adapt(mr_builder *builder, mr_tensor *product, mr_tensor *x, mr_tensor *kernel,
                         int64_t depth);

/* Gives one of a model's kernels an adapter that changes nothing yet. List the weights again afterwards. */
bool model_add_adapter(mr_model *model, size_t kernel_index, adapter_settings settings);

/* Any one of the model's adapters, or NULL. */
const adapter *model_find_adapter(const mr_model *model);

/* Adds the adapter's part to its kernel's values. */
void adapter_merge(const adapter *self, float *kernel);

/* For a kernel that gets values from a file, which has any adapter merged: its own then adds nothing. */
void weight_clear_adapter(weight *kernel);

#endif
