/* The built-in losses and the user's own: finding one, and applying it. */
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/training/losses/loss.h"

#include <string.h>

/* clang-format off */
#define LOSS_TYPES(X) \
    X(binary_crossentropy_loss) \
    X(categorical_crossentropy_loss) \
    X(sparse_categorical_crossentropy_loss) \
    X(any_crossentropy_loss) \
    X(binary_focal_crossentropy_loss) \
    X(categorical_focal_crossentropy_loss) \
    X(kl_divergence_loss) \
    X(poisson_loss) \
    X(mean_squared_error_loss) \
    X(mean_absolute_error_loss) \
    X(mean_absolute_percentage_error_loss) \
    X(mean_squared_logarithmic_error_loss) \
    X(huber_loss) \
    X(log_cosh_loss) \
    X(cosine_similarity_loss) \
    X(hinge_loss) \
    X(squared_hinge_loss) \
    X(categorical_hinge_loss)
/* clang-format on */

#define DECLARE(type) extern const loss_type type;
LOSS_TYPES(DECLARE)

static const component_type *const types[] = {LOSS_TYPES(COMPONENT_ADDRESS) NULL};
const component_family loss_family = {"loss", types, sizeof(loss_options)};

const option plain_loss_options[] = {LOSS_OPTIONS, {0}};

bool loss_has_reduction(const char *name)
{
    return text_equal(name, "sum_over_batch_size") || text_equal(name, "auto") || text_equal(name, "mean") ||
           text_equal(name, "sum") || text_equal(name, "mean_with_sample_weight");
}

typedef struct loss_registration {
    const struct loss_registration *older;
    mr_context *context;
    const char *name;
    mr_loss_fn *function;
    void *user_data;
} loss_registration;

mr_status mr_register_loss(mr_context *mr, const char *name, mr_loss_fn *function, void *user_data)
{
    if (!object_ready(mr))
        return object_status(mr);
    if (!name || !*name || !function)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "mr_register_loss needs a name and a function");
    loss_registration entry = {mr->losses, mr, arena_string(&mr->base.memory, name), function, user_data};
    const loss_registration *kept =
        object_ready(mr) ? arena_copy(&mr->base.memory, &entry, 1, sizeof entry) : NULL;
    mr->losses = kept ? kept : mr->losses;
    return object_status(mr);
}

static mr_tensor *call_registered(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    const loss_registration *entry = options->registration;
    mr_scope *scope = mr_scope_begin(entry->context);
    mr_tensor *values = scope ? entry->function(labels, predictions, entry->user_data) : NULL;
    mr_scope_end(scope);
    if (!values || values->graph != predictions->graph)
        error_set(&entry->context->error, MR_CALLBACK_ERROR, "the function returned no tensor");
    return object_ready(entry->context) ? values : NULL;
}

static const loss_type registered_loss = {
    {"registered", .options = plain_loss_options}, OUTPUT_UNKNOWN, LABELS_ANY, call_registered};

bool loss_from_json(const mr_context *mr, arena *memory, const json_t *source, component *loss)
{
    const char *name = component_class_name(source);
    const char *package_end = strrchr(name, '>');
    const loss_registration *entry = mr->losses;
    while (entry && !text_equal(entry->name, name) &&
           !(package_end && text_equal(entry->name, package_end + 1)))
        entry = entry->older;
    if (!entry)
        return component_from_json(memory, &loss_family, source, loss);
    if (!component_from_foreign_json(memory, &loss_family, &registered_loss.base, source, loss))
        return false;
    ((loss_options *)loss->options)->registration = entry;
    return true;
}

masked loss_apply(const component *loss, mr_tensor *labels, masked prediction)
{
    const loss_type *type = (const loss_type *)loss->type;
    const loss_options *options = loss->options;
    if (!labels_fit(type->labels, &labels, &prediction.tensor))
        return (masked){0};
    mr_tensor *values = type->values(options, labels, prediction.tensor);
    mr_tensor *counted = NULL;
    if (options->given.ignore_class.set)
        counted =
            mr_op_affine(mr_op_equal(labels, mr_op_scalar(labels, options->given.ignore_class.value)), -1, 1);
    return (masked){values, weights_combine(prediction.mask, counted, values)};
}
