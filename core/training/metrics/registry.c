/* The built-in metrics. Any loss is a metric too. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/training/metrics/metric.h"

/* clang-format off */
#define METRIC_TYPES(X) \
    X(any_accuracy_metric) \
    X(binary_accuracy_metric) \
    X(categorical_accuracy_metric) \
    X(sparse_categorical_accuracy_metric) \
    X(top_k_categorical_accuracy_metric) \
    X(sparse_top_k_categorical_accuracy_metric) \
    X(exact_accuracy_metric) \
    X(precision_metric) \
    X(recall_metric) \
    X(true_positives_metric) \
    X(false_positives_metric) \
    X(true_negatives_metric) \
    X(false_negatives_metric) \
    X(auc_metric) \
    X(mean_iou_metric) \
    X(binary_iou_metric) \
    X(root_mean_squared_error_metric) \
    X(cosine_similarity_metric)
/* clang-format on */

#define DECLARE(type) extern const metric_type type;
METRIC_TYPES(DECLARE)

static const component_type *const types[] = {METRIC_TYPES(COMPONENT_ADDRESS) NULL};
const component_family metric_family = {"metric", types, sizeof(metric_options)};

const option plain_metric_options[] = {METRIC_OPTIONS, {0}};

bool metric_from_json(const mr_context *mr, arena *memory, const json_t *source, component *metric)
{
    const char *name = component_class_name(source);
    if (!loss_from_json(mr, memory, source, metric))
        return false;
    bool is_registered = metric->type && metric->stored;
    /* Cosine similarity is both, with opposite signs. Only the loss is a function, or has a reduction. */
    bool is_spelled_as_loss = text_equal(json_string_at(source, "class_name"), "function") ||
                              json_object_get(json_object_get(source, "config"), "reduction");
    bool is_loss = component_type_find(&loss_family, name) &&
                   (is_spelled_as_loss || !component_type_find(&metric_family, name));
    return is_registered || is_loss || component_from_json(memory, &metric_family, source, metric);
}
