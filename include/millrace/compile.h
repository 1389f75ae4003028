/* Compiling a model: choosing its optimizer, losses and metrics. Names and numbers are Keras's. */
#ifndef MILLRACE_COMPILE_H
#define MILLRACE_COMPILE_H

#include <millrace/ops.h>
#include <millrace/optimizers.h>

/* A loss is named as Keras names its function, an alias such as "mse", or its class. */
#define MR_BINARY_CROSSENTROPY "binary_crossentropy"
#define MR_CATEGORICAL_CROSSENTROPY "categorical_crossentropy"
#define MR_SPARSE_CATEGORICAL_CROSSENTROPY "sparse_categorical_crossentropy"
#define MR_BINARY_FOCAL_CROSSENTROPY "binary_focal_crossentropy"
#define MR_CATEGORICAL_FOCAL_CROSSENTROPY "categorical_focal_crossentropy"
#define MR_KL_DIVERGENCE "kl_divergence"
#define MR_POISSON "poisson"
#define MR_MEAN_SQUARED_ERROR "mean_squared_error"
#define MR_MEAN_ABSOLUTE_ERROR "mean_absolute_error"
#define MR_MEAN_ABSOLUTE_PERCENTAGE_ERROR "mean_absolute_percentage_error"
#define MR_MEAN_SQUARED_LOGARITHMIC_ERROR "mean_squared_logarithmic_error"
#define MR_HUBER "huber"
#define MR_LOG_COSH "log_cosh"
#define MR_COSINE_SIMILARITY "cosine_similarity"
#define MR_HINGE "hinge"
#define MR_SQUARED_HINGE "squared_hinge"
#define MR_CATEGORICAL_HINGE "categorical_hinge"

typedef struct mr_model_compile_options {
    size_t struct_size;
    mr_model *model;
    mr_optimizer *optimizer;    /* Default: the model's, else RMSprop */
    const char *loss;           /* for every output */
    const char *const *metrics; /* for every output, such as MR_NAMES("accuracy"). They replace all others */
    double learning_rate;       /* replaces the optimizer's rate or schedule */
    /* Options of the loss. To take one back, give `loss` again without it. */
    bool from_logits; /* the outputs have had no softmax or sigmoid */
    double label_smoothing;
    bool lazy; /* makes the optimizer so. To take it back, give another */
} mr_model_compile_options;

/* Sets what is given, by copying it, and keeps the rest; a failure changes nothing. The optimizer's state
 * carries on, unless the new optimizer is of another kind or keeps other values. */
MR_API mr_status mr_model_compile_ex(const mr_model_compile_options *options);
#define mr_model_compile(...) MR_CALL(mr_model_compile, .model = __VA_ARGS__)

typedef struct mr_model_set_loss_options {
    size_t struct_size;
    mr_model *model;
    const char *loss;      /* Default: the output's present loss, with its options. "" removes it */
    const char *output;    /* by name. Default: every output */
    mr_optional weight;    /* of this loss in the total. Default: as it was, at first 1 */
    const char *reduction; /* "sum_over_batch_size", the default; "sum"; or "mean_with_sample_weight" */

    bool from_logits;           /* cross-entropies */
    double label_smoothing;     /* cross-entropies, except the sparse one */
    mr_optional ignore_class;   /* sparse cross-entropy: a label whose positions do not count */
    mr_optional axis;           /* cross-entropies and cosine similarity. Default: -1 */
    double delta;               /* Huber. Default: 1 */
    mr_optional alpha, gamma;   /* focal losses. Default: 0.25 and 2 */
    bool apply_class_balancing; /* binary focal loss: whether alpha applies */
} mr_model_set_loss_options;

/* Fails for an unknown loss or output, and for an option that the loss lacks. */
MR_API mr_status mr_model_set_loss_ex(const mr_model_set_loss_options *options);
#define mr_model_set_loss(...) MR_CALL(mr_model_set_loss, .model = __VA_ARGS__)

typedef struct mr_model_add_metric_options {
    size_t struct_size;
    mr_model *model;
    const char *metric; /* such as "accuracy", "top_k_categorical_accuracy", "precision", "auc", or a loss */
    const char *output; /* by name. Default: every output */
    const char *name;   /* in results, after "<output>_" if the model has several. Default: `metric` */
    bool weighted;      /* examples count by their weights, as they do in a loss */

    int k;                 /* top-k accuracies. Default: 5 */
    mr_optional threshold; /* binary accuracy, precision and recall. Default: 0.5 */
    int top_k;             /* precision and recall: only this many classes can be predicted */
    mr_optional class_id;  /* precision and recall: of one class */
    const char *curve;     /* AUC: "ROC", the default, or "PR" */
    int num_thresholds;    /* AUC. Default: 200 */
    bool multi_label;      /* AUC: the mean of each label's own area */
    bool from_logits;      /* AUC and cross-entropies */
} mr_model_add_metric_options;

/* Replaces the output's metric of the same name, if it has one. Fails as mr_model_set_loss does. */
MR_API mr_status mr_model_add_metric_ex(const mr_model_add_metric_options *options);
#define mr_model_add_metric(...) MR_CALL(mr_model_add_metric, .model = __VA_ARGS__)

/* Keras's class name for the optimizer, and its function name for an output's loss; NULL, without an error,
 * if there is none. They last until the model is next compiled. */
MR_API const char *mr_model_optimizer(const mr_model *model);
MR_API const char *mr_model_loss(const mr_model *model, size_t output);

/* Returns the loss of each example, or of each position in it: the batch stays the first axis. */
typedef mr_tensor *mr_loss_fn(mr_tensor *labels, mr_tensor *predictions, void *user_data);

/* Makes a name usable as a loss or a metric, in models that this context compiles or loads from now on. */
MR_API mr_status mr_register_loss(mr_context *mr, const char *name, mr_loss_fn *function, void *user_data);

#endif
