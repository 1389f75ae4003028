/* Prediction: as a stream over an input, or directly on arrays in memory.
 *
 * Both use the newest checkpoint that the model directory had when the estimator last looked, which
 * mr_predict does on every call and mr_predict_arrays only on its first. */
#ifndef MILLRACE_PREDICT_H
#define MILLRACE_PREDICT_H

#include <millrace/estimator.h>

typedef struct mr_predictions mr_predictions;

typedef struct mr_predict_options {
    size_t struct_size;
    mr_estimator *estimator;
    mr_input_fn *input_fn;
    void *user_data;
    mr_dataset *dataset; /* instead of an input_fn */
    int64_t top_k;       /* how many classes to rank for each example, at most. Default: none */
} mr_predict_options;

/* Starts a stream over one epoch of the input. It is freed with its scope. */
MR_API mr_predictions *mr_predict_ex(const mr_predict_options *options);
#define mr_predict(...) MR_CALL(mr_predict, .estimator = __VA_ARGS__)

typedef struct mr_ranked_class {
    int64_t index;
    const char *name; /* NULL if the model does not know it */
    float score;
} mr_ranked_class;

/* What the model gives for one example. */
typedef struct mr_prediction {
    const char *origin; /* such as the file's path */
    size_t output_count;
    const mr_array *outputs; /* float32, named as the model's outputs */
    /* If the first output is a row of scores: the best class, and its score, which for logits is the
     * probability. A single probability, logit or margin stands for the second of two classes, if the model
     * knows their names. Otherwise, and if a score is NaN, the index is -1. */
    int64_t class_index;
    const char *class_name; /* NULL if the model does not know it */
    float score;
    const char *id; /* as mr_element_id gives it, or NULL */
    /* With `top_k`: the likeliest classes, the best first; none if a score is NaN. It is an error if the
     * output stands for no classes. */
    size_t top_count;
    const mr_ranked_class *top;
} mr_prediction;

/* The next example's, which lasts until the next call. NULL at the end and on failure. */
MR_API const mr_prediction *mr_predictions_next(mr_predictions *predictions);

/* Writes the rest of the stream: as a table to a .csv file, or to an .h5 file as outputs/<name> with the
 * origins in `examples`, and any `ids`, `top/classes` and `top/scores`. A folder, whose name ends with a
 * slash if it is new, gets a PNG mask for each image file: of its name and size, with the values that the
 * model's masks had. It replaces only earlier predictions. */
MR_API mr_status mr_predictions_write(mr_predictions *predictions, const char *path);

/* The names in a file, for mr_model_set_class_names: one on each line, or JSON that lists them or maps "0",
 * "1" and so on to them, as Keras's imagenet_class_index.json does. The list ends with NULL, and lasts as
 * long as the context. NULL on failure. */
MR_API const char *const *mr_class_names_read(mr_context *mr, const char *path);

/* Runs one batch. Inputs have the batch as their first axis, and are matched to the model's by name, or in
 * order if they have no names. Returns the outputs, followed by an array without a name; they last until the
 * estimator's next call. NULL on failure. */
MR_API const mr_array *mr_predict_arrays(mr_estimator *estimator, const mr_array *inputs, size_t count);

#endif
