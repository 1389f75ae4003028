/* LoRA: fine-tuning through small low-rank adapters, while the model's own weights stay frozen. */
#ifndef MILLRACE_LORA_H
#define MILLRACE_LORA_H

#include <millrace/model.h>

/* Gives the kernels of Dense, EinsumDense and attention layers, nested ones too, an adapter each. A kernel W
 * then acts as W + (alpha / rank) A B, where A starts at random and B at zero. They are further weights of
 * the model, named after their kernel with "_lora_a" and "_lora_b", and they always train.
 *
 * All layers are frozen, except those whose weights were never loaded, set or trained, such as a new head.
 * These train in full and get no adapter. Saved Keras and ONNX files have the merged kernels.
 *
 * Call it before making an estimator. It fails if no kernel would be adapted, for a model_fn, and for a model
 * that has adapters with other options. With the same options it does nothing, so a program that is run again
 * resumes its training, also from a model that it loads from the model directory. */
typedef struct mr_model_add_lora_options {
    size_t struct_size;
    mr_model *model;
    int rank;
    double alpha; /* Default: twice the rank */
    /* A shell pattern for the name of a layer or of one around it, or for a kernel's name as mr_model_weight
     * gives it. Default: all but a layer named "lm_head" */
    const char *layers;
} mr_model_add_lora_options;
MR_API mr_status mr_model_add_lora_ex(const mr_model_add_lora_options *options);
#define mr_model_add_lora(...) MR_CALL(mr_model_add_lora, .model = __VA_ARGS__)

#endif
