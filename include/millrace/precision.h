/* Computing and training in 16 bits. docs/precision.md says what each choice saves and costs. */
#ifndef MILLRACE_PRECISION_H
#define MILLRACE_PRECISION_H

#include <millrace/model.h>

typedef struct mr_model_set_precision_options {
    size_t struct_size;
    mr_model *model;
    /* One of Keras's policies: "float32", "mixed_bfloat16" or "mixed_float16"; or "bfloat16" or "float16",
     * which compute like the mixed ones. Weights are float32 in memory under all of them. */
    const char *policy;
    const char *layers; /* a shell pattern of those that get the policy, with all inside them. Default: all */

    /* How the optimizer stores its state: "float32", as at first, "bfloat16" or "float16". */
    const char *momentum; /* a first moment, or the momentum of SGD and RMSprop */
    const char *velocity; /* a second moment, and whatever else follows the size of the gradients */

    /* Training scales the loss if any layer computes in float16. */
    double loss_scale;        /* to start from, between 2^-16 and 2^32. At first 32768 */
    int64_t loss_scale_steps; /* without an overflow, after which the scale doubles. At first 2000 */
} mr_model_set_precision_options;

/* Sets what is given and keeps the rest: `mr_model_set_precision(model, "mixed_bfloat16")`. Compiling does
 * not change it. Fails, changing nothing, for an unknown name and if no layer matches. */
MR_API mr_status mr_model_set_precision_ex(const mr_model_set_precision_options *options);
#define mr_model_set_precision(...) MR_CALL(mr_model_set_precision, .model = __VA_ARGS__)

/* What the next update multiplies the loss by: 1 if no layer computes in float16. */
MR_API double mr_model_loss_scale(const mr_model *model);

#endif
