/* The labels and weights of a batch in which each example is mixed with a partner. */
#include "data/augmentation/mixed_labels.h"

#include "core/base/integers.h"
#include "data/transforms/label_scan.h"

#include <string.h>

enum {
    MOST_NUMBERED_CLASSES = 1 << 16 /* larger whole labels are taken for quantities */
};

static bool is_class(double label, int64_t classes)
{
    return label >= 0 && label < (double)classes && label == trunc(label);
}

static bool cover_label(void *state, const mr_array *labels, origin from)
{
    (void)from;
    int64_t *classes = state;
    int64_t label;
    if (!labels || mr_shape_size(labels->shape) != 1 || !label_is_class(labels, &label) ||
        !is_class((double)label, MOST_NUMBERED_CLASSES))
        return false;
    *classes = larger(*classes, label + 1);
    return true;
}

int count_numbered_classes(const mr_dataset *batches)
{
    const mr_dataset *examples = batches;
    while ((examples->is.is_batched || examples->is.size == MR_FOREVER) && examples->inputs.count == 1)
        examples = examples->inputs.items[0];
    int64_t classes = 0;
    if (examples->is.size == MR_FOREVER || dataset_live_source(examples))
        return MR_UNKNOWN;
    return labels_scan(examples, NULL, cover_label, &classes) ? (int)classes : 0;
}

/* Blends the examples' weights, if they have any, and returns how much each one's own label then counts. */
static const float *mix_weights(mr_element *batch, const float *shares, int64_t examples)
{
    const mr_array *given = mr_element_find(batch, "weight");
    if (!given)
        return shares;
    const float *weights = element_floats(batch, given);
    float *label_shares = weights ? element_take(batch, (size_t)examples, sizeof *label_shares) : NULL;
    float *mixed = label_shares ? element_add(batch, "weight", MR_FLOAT32, given->shape) : NULL;
    for (int64_t i = 0; mixed && i < examples; i++) {
        mixed[i] = shares[i] * weights[i] + (1 - shares[i]) * weights[mix_partner(i, examples)];
        label_shares[i] = mixed[i] != 0 ? shares[i] * weights[i] / mixed[i] : shares[i];
    }
    return mixed ? label_shares : NULL;
}

static bool blend_values(mr_element *batch, mr_array y, const float *shares)
{
    int64_t examples = y.shape.dims[0];
    int64_t width = mr_shape_size(y.shape) / examples;
    const float *values = element_floats(batch, &y);
    float *mixed = values ? element_add(batch, "y", MR_FLOAT32, y.shape) : NULL;
    for (int64_t i = 0; mixed && i < examples; i++)
        for (int64_t j = 0; j < width; j++)
            mixed[i * width + j] = shares[i] * values[i * width + j] +
                                   (1 - shares[i]) * values[mix_partner(i, examples) * width + j];
    return mixed != NULL;
}

static bool blend_classes(mr_element *batch, mr_array y, const float *shares, int64_t classes)
{
    int64_t examples = y.shape.dims[0];
    const float *labels = element_floats(batch, &y);
    int64_t *own = labels ? element_add(batch, MIX_CLASS_NAME, MR_INT64, MR_SHAPE(examples)) : NULL;
    float *rows = own ? element_add(batch, "y", MR_FLOAT32, MR_SHAPE(examples, classes)) : NULL;
    if (!rows)
        return false;
    for (int64_t i = 0; i < examples; i++) {
        if (!is_class(labels[i], classes))
            return FAIL(batch->error, MR_BAD_DATA,
                        "%s: its label is %.9g, but the classes that are mixed are 0 to %" PRId64
                        "; correct the label, or give .classes",
                        mr_element_origin(batch, i), labels[i], classes - 1);
        own[i] = (int64_t)labels[i];
    }
    memset(rows, 0, (size_t)(examples * classes) * sizeof *rows);
    for (int64_t i = 0; i < examples; i++) {
        int64_t other = own[mix_partner(i, examples)];
        rows[i * classes + other] = 1 - shares[i];
        rows[i * classes + own[i]] = other == own[i] ? 1 : shares[i];
    }
    return true;
}

bool mix_labels(mr_element *batch, const float *shares, int64_t examples, int64_t classes)
{
    const float *label_shares = mix_weights(batch, shares, examples);
    const mr_array *y = mr_element_find(batch, "y");
    if (!label_shares || !y)
        return label_shares != NULL;
    bool is_single = mr_shape_size(y->shape) == examples;
    if (is_single && classes < 0 && !dtype_is_float(y->dtype))
        return FAIL(
            batch->error, MR_INVALID_ARGUMENT,
            "the classes of an input that may never end cannot be counted; give mr_dataset_random_mix "
            "its .classes, or cast quantities to floats");
    return is_single && classes > 0 ? blend_classes(batch, *y, label_shares, classes)
                                    : blend_values(batch, *y, label_shares);
}
