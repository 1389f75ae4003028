/* Whole networks by name, and fine-tuning them or any other classifier. */
#ifndef MILLRACE_APPLICATIONS_H
#define MILLRACE_APPLICATIONS_H

#include <millrace/dataset.h>
#include <millrace/model.h>

/* Each of these returns a new model that the context owns. It has random weights and is not compiled. */

/* Two convolutions with max pooling, dropout and a softmax: enough for small grey images. */
typedef struct mr_convnet_options {
    size_t struct_size;
    mr_context *context;
    int classes;          /* Default: 10 */
    mr_shape input_shape; /* Default: 28x28x1 */
} mr_convnet_options;
MR_API mr_model *mr_convnet_ex(const mr_convnet_options *options);
#define mr_convnet(...) MR_CALL(mr_convnet, .context = __VA_ARGS__)

/* The layers and layer names of keras.applications' ResNet50, so that Keras's weights fit. */
typedef struct mr_resnet50_options {
    size_t struct_size;
    mr_context *context;
    int classes;             /* Default: 1000 */
    mr_shape input_shape;    /* Default: 224x224x3; without the top, three channels of any size */
    mr_optional include_top; /* the pooling and the softmax layer. Default: true */
    const char *pooling;     /* without the top: "avg" or "max". Default: none */
} mr_resnet50_options;
MR_API mr_model *mr_resnet50_ex(const mr_resnet50_options *options);
#define mr_resnet50(...) MR_CALL(mr_resnet50, .context = __VA_ARGS__)

/* The same for MobileNetV2. */
typedef struct mr_mobilenet_v2_options {
    size_t struct_size;
    mr_context *context;
    int classes;
    mr_shape input_shape;
    mr_optional include_top;
    const char *pooling;
    double alpha; /* multiplies the numbers of filters. Default: 1 */
} mr_mobilenet_v2_options;
MR_API mr_model *mr_mobilenet_v2_ex(const mr_mobilenet_v2_options *options);
#define mr_mobilenet_v2(...) MR_CALL(mr_mobilenet_v2, .context = __VA_ARGS__)

/* One of the above by its name: "convnet", "mobilenet_v2" or "resnet50". Fails for any other. */
typedef struct mr_application_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
    int classes;
    mr_shape input_shape;
} mr_application_options;
MR_API mr_model *mr_application_ex(const mr_application_options *options);
#define mr_application(...) MR_CALL(mr_application, .context = __VA_ARGS__)

/* A compiled network for a dataset: one of those three, or "mlp", "gru" or "unet". Its inputs, outputs, loss
 * and metrics follow from the data, which it reads now. docs/built-in-models.md has the rules. Fails without
 * labels, and for data that the network does not take. */
typedef struct mr_application_for_options {
    size_t struct_size;
    mr_dataset *dataset; /* the training examples, prepared, and batched or not */
    const char *name;
    const char *loss;   /* one for quantities, such as "mse", makes whole numbers a quantity */
    mr_dataset *source; /* of the dataset, before a split: a class that only it has gets an output too */
    /* If this holds a run of "mlp", "gru" or "unet", the result is that run's model, whatever the data has
     * become. */
    const char *model_dir;
} mr_application_for_options;
MR_API mr_model *mr_application_for_ex(const mr_application_for_options *options);
#define mr_application_for(...) MR_CALL(mr_application_for, .dataset = __VA_ARGS__)

/* Whether this is one of those six names. */
MR_API bool mr_is_application(const char *name);

/* A classifier for other classes, on top of a model with one output. The old classifier, if there is one,
 * is left out. Images or sequences are pooled, and a softmax Dense layer named "new_head" follows.
 * The result shares the model's weights, keeps its preprocessing and is not compiled. It depends only on
 * the model, the classes and the context's seed, so a program that is run again resumes its training.
 *
 * A pretrained model gets its library's head instead, which gives logits, or a quantity for one class. That
 * result is compiled for fine-tuning. */
typedef struct mr_model_new_head_options {
    size_t struct_size;
    mr_model *model;
    int classes;
} mr_model_new_head_options;
MR_API mr_model *mr_model_new_head_ex(const mr_model_new_head_options *options);
#define mr_model_new_head(...) MR_CALL(mr_model_new_head, .model = __VA_ARGS__)

/* The input that Keras's pretrained weights for this architecture expect: "caffe", "tf" or "torch" as for
 * mr_dataset_normalize, or "raw" for values from 0 to 255. Architectures of keras.applications are known by
 * their layers' names, inside another model too. NULL, without an error, for any other model, and for one
 * that scales its input in a way of its own. */
MR_API const char *mr_model_input_convention(const mr_model *model);

#endif
