/* Models: layers joined into a graph, with their weights. millrace/layers.h has the layers themselves. */
#ifndef MILLRACE_MODEL_H
#define MILLRACE_MODEL_H

#include <millrace/array.h>
#include <millrace/context.h>

typedef struct mr_model mr_model;
typedef struct mr_layer mr_layer;

/* An input of a model, or the output of a layer, while the model is being put together. */
typedef struct mr_symbol mr_symbol;

/* Adds l1 * sum(|w|) + l2 * sum(w^2) to the loss. */
typedef struct mr_regularizer {
    double l1, l2;
} mr_regularizer;

/* Keeps a weight within bounds, after each update. Write `.kernel_constraint = {"max_norm", 3}`. */
typedef struct mr_constraint {
    const char *kind; /* "max_norm", "min_max_norm", "unit_norm" or "non_neg". Default: no constraint */
    double max_value; /* of each norm. Default: 2, and 1 for "min_max_norm" */
    mr_shape axis; /* of the weight, that a norm sums over: MR_SHAPE(0, 1, 2), or MR_ALL_AXES. Default: 0 */
    double min_value; /* "min_max_norm" */
    mr_optional rate; /* "min_max_norm": how much of the way to its bounds a norm moves. Default: 1 */
} mr_constraint;

typedef struct mr_input_options {
    size_t struct_size;
    mr_context *context;
    mr_shape shape; /* of one example. A size may be MR_UNKNOWN */
    const char *name;
    mr_dtype dtype; /* data of any number type is accepted, and is cast if this is a whole type or MR_BOOL,
                     * as in Keras. Default: MR_FLOAT32 */
} mr_input_options;

/* Returns a symbol that the context owns. Fails for over 7 sizes, and for one that is 0. */
MR_API mr_symbol *mr_input_ex(const mr_input_options *options);
#define mr_input(...) MR_CALL(mr_input, .context = __VA_ARGS__)

/* mr_call(layer, input, ...) applies a layer, and fails if the shapes do not suit it. A layer gets its
 * weights at its first call, and shares them with any later one. */
MR_API mr_symbol *mr_call_ex(mr_layer *layer, mr_symbol *const *inputs);
#define mr_call(layer, ...) mr_call_ex((layer), MR_SYMBOLS(__VA_ARGS__))
#define MR_SYMBOLS(...) ((mr_symbol *const[]){__VA_ARGS__, NULL})

/* Another output of the call that gave `symbol`, counting from 0. */
MR_API mr_symbol *mr_symbol_sibling(mr_symbol *symbol, size_t index);

/* Its layer's name, its type, and its shape with the batch as an unknown first size. It has no data. */
MR_API mr_array mr_symbol_describe(const mr_symbol *symbol);

/* mr_sequential(input, layer, ...) is a chain of layers. */
MR_API mr_model *mr_sequential_ex(mr_symbol *input, mr_layer *const *layers);
#define mr_sequential(input, ...) mr_sequential_ex((input), (mr_layer *const[]){__VA_ARGS__, NULL})

/* mr_functional(MR_SYMBOLS(input, ...), MR_SYMBOLS(output, ...)) is everything between the two lists.
 * An input takes its name from mr_input, and an output from its layer. Layers without a name get one here,
 * such as "dense_1". Weights get their first values from the context's seed. */
MR_API mr_model *mr_functional(mr_symbol *const *inputs, mr_symbol *const *outputs);

/* A model as one layer of a larger one. They share its weights. The name may be NULL. Fails for a
 * model_fn. A model may nest 32 deep, and call layers 50,000 times in all. */
MR_API mr_layer *mr_model_as_layer(mr_model *model, const char *name);

/* The inputs and outputs in order; NULL, without an error, past the last. More layers can be called on
 * them, to make a longer model that shares this one's weights. */
MR_API mr_symbol *mr_model_input(mr_model *model, size_t index);
MR_API mr_symbol *mr_model_output(mr_model *model, size_t index);

/* The part of a model that ends with the named layer, with only the inputs that it reads. They share its
 * weights. It is not compiled. */
MR_API mr_model *mr_model_cut(mr_model *model, const char *layer_name);

/* Freezes or unfreezes the layers that match a shell pattern, such as "conv[1-4]*", and those inside them.
 * A frozen BatchNormalization uses its moving statistics in training too. Fails if no layer matches. */
MR_API mr_status mr_model_set_trainable(mr_model *model, const char *pattern, bool trainable);

typedef struct mr_layer_info {
    const char *name;
    const char *class_name; /* Keras's */
    mr_shape output_shape;  /* of its first call, with the batch as an unknown first size */
    int64_t parameters, trainable_parameters;
    mr_model *nested; /* if the layer is a whole model; else NULL */
    mr_layer *layer;  /* itself, which lasts as long as the model: for mr_normalization_adapt */
} mr_layer_info;

/* The layers in Keras's order; NULL, without an error, past the last. It lasts until the next such call. */
MR_API const mr_layer_info *mr_model_layer(mr_model *model, size_t index);

/* Weights are float32 and have names like "dense/kernel". The data belongs to the model, and changes when
 * it is trained. Past the last index the data is NULL, without an error; an unknown name is an error. */
MR_API mr_array mr_model_weight(mr_model *model, size_t index);
MR_API mr_array mr_model_find_weight(mr_model *model, const char *name);

/* Copies an array of any number type into the weight of the same name and shape. */
MR_API mr_status mr_model_set_weight(mr_model *model, mr_array values);

/* What a model remembers of the data that it was trained on; NULL if nothing. Training sets both from its
 * dataset, and checkpoints and saved files keep them. The class names end with NULL. The preprocessing is
 * the text of mr_dataset_preprocessing. The setters copy. */
MR_API const char *const *mr_model_class_names(const mr_model *model);
MR_API const char *mr_model_preprocessing(const mr_model *model);
MR_API mr_status mr_model_set_class_names(mr_model *model, const char *const *names);
MR_API mr_status mr_model_set_preprocessing(mr_model *model, const char *preprocessing);

#endif
