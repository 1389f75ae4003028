/* Your own layers and models, written with the operations of millrace/ops.h. They need no gradient code.
 *
 * The callbacks here describe a computation; they do not run it. Millrace calls them a few times, once for
 * each mode and batch shape, and they must ask for the same variables every time. To fail, a callback
 * calls mr_error_raise. Handles that it makes are freed when it returns. */
#ifndef MILLRACE_CUSTOM_H
#define MILLRACE_CUSTOM_H

#include <millrace/model.h>
#include <millrace/ops.h>

typedef enum mr_mode {
    MR_TRAIN,
    MR_EVALUATE,
    MR_PREDICT,
} mr_mode;

/* The context to make layers in, and the mode that is being built: MR_EVALUATE for a layer that a file has
 * fixed outside training. */
MR_API mr_context *mr_builder_context(const mr_builder *builder);
MR_API mr_mode mr_builder_mode(const mr_builder *builder);

/* Returns the layer's output. `inputs` ends with NULL, and each has the batch as its first axis. */
typedef mr_tensor *mr_layer_fn(mr_builder *builder, mr_tensor *const *inputs, void *user_data);

typedef struct mr_custom_layer_options {
    size_t struct_size;
    mr_context *context;
    const char *class_name; /* what files call this kind of layer */
    mr_layer_fn *function;
    void *user_data;
    const char *name;
} mr_custom_layer_options;

/* Returns a layer that the context owns. Fails without a class name and a function. */
MR_API mr_layer *mr_custom_layer_ex(const mr_custom_layer_options *options);
#define mr_custom_layer(...) MR_CALL(mr_custom_layer, .context = __VA_ARGS__)

/* Supplies the code for a layer in files that this context loads. `name` is the class of a custom layer, or
 * the name of a Lambda layer. The file's weights go to the variables in the order that they are asked for. */
MR_API mr_status mr_register_layer(mr_context *mr, const char *name, mr_layer_fn *function, void *user_data);

/* A number or truth value from the configuration that a file holds for this layer, else the fallback. */
MR_API double mr_builder_option(const mr_builder *builder, const char *key, double fallback);

/* Builds a whole model from a batch, with mr_feature, mr_label and the mr_add calls below. */
typedef void mr_model_fn(mr_builder *builder, void *user_data);

/* A model that an estimator runs through a model_fn. It gets its weights when it first meets data. To train
 * it, compile it with an optimizer and no loss. */
MR_API mr_model *mr_model_from_fn(mr_context *mr, mr_model_fn *function, void *user_data);

/* In a model_fn: the batch's array "inputs/<name>" or "<name>", and "labels/<name>" or "<name>". Most
 * datasets call theirs "x" and "y". Fails if the batch has none, as is usual for labels in MR_PREDICT. */
MR_API mr_tensor *mr_feature(mr_builder *builder, const char *name);
MR_API mr_tensor *mr_label(mr_builder *builder, const char *name);

/* In a model_fn: something for mr_predict to return. Its first axis is the batch. */
MR_API void mr_add_prediction(mr_builder *builder, const char *name, mr_tensor *values);

/* Adds the mean of these values to the loss. A model with a layer that does so may be compiled without a
 * loss, and then needs no labels. */
MR_API void mr_add_loss(mr_builder *builder, mr_tensor *values);

/* Reports the mean of these values, over all batches, under a name. */
MR_API void mr_add_metric(mr_builder *builder, const char *name, mr_tensor *values);

typedef struct mr_variable_options {
    size_t struct_size;
    mr_builder *builder;
    const char *name;
    mr_shape shape;
    const char *initializer; /* one of Keras's names. Default: "glorot_uniform" */
    bool non_trainable;      /* then only mr_assign changes it */
    mr_regularizer regularizer;
    mr_constraint constraint;
} mr_variable_options;

/* The weight of this name, made the first time that it is asked for. */
MR_API mr_tensor *mr_variable_ex(const mr_variable_options *options);
#define mr_variable(...) MR_CALL(mr_variable, .builder = __VA_ARGS__)

/* Gives a non-trainable variable a new value after each training batch. Does nothing in the other modes or
 * in a frozen layer. */
MR_API void mr_assign(mr_builder *builder, mr_tensor *variable, mr_tensor *value);

/* Applies a layer to a tensor. A layer with weights needs a name, by which later calls find them again.
 * Fails if that name has been given to a layer with other options. */
MR_API mr_tensor *mr_apply(mr_builder *builder, mr_layer *layer, mr_tensor *x);

/* Values in [0, 1), different in every training batch and the same in a resumed run. */
MR_API mr_tensor *mr_op_random_uniform(mr_builder *builder, mr_shape shape);

#endif
