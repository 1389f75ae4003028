/* MixUp and CutMix: blending each example of a batch with a partner, or pasting a part of that into it. */
#include "core/base/integers.h"
#include "core/base/text/text.h"
#include "data/augmentation/mixed_labels.h"
#include "data/images/lazy_image.h"

#include <string.h>

#define LEAST_ALPHA 1e-3
#define MOST_ALPHA 1e3

/* The logarithm of a draw from Gamma(alpha), which itself may underflow. It is Marsaglia and Tsang's draw
 * for alpha + 1, times a uniform one to the power of 1 / alpha. */
static double draw_log_gamma(random_stream *draws, double alpha)
{
    double mode = alpha + 2.0 / 3;
    for (;;) {
        double normal = random_normal(draws);
        double cube = pow(1 + normal / sqrt(9 * mode), 3);
        if (cube > 0 && log(1 - random_uniform(draws)) < normal * normal / 2 + mode * (1 - cube + log(cube)))
            return log(mode * cube) + log(1 - random_uniform(draws)) / alpha;
    }
}

static double draw_beta(random_stream *draws, double alpha)
{
    double own = draw_log_gamma(draws, alpha);
    return 1 / (1 + exp(draw_log_gamma(draws, alpha) - own));
}

/* One example's values, and where the result goes. */
typedef struct pair {
    const float *own, *other;
    float *mixed;
    mr_shape shape; /* of the batch */
    int64_t size;
} pair;

/* This and the next return the share that the example has kept. */
static float blend(pair values, float share)
{
    for (int64_t i = 0; i < values.size; i++)
        values.mixed[i] = share * values.own[i] + (1 - share) * values.other[i];
    return share;
}

/* The rectangle's middle may lie anywhere, and the edges clip it. */
static float paste(pair values, double share, random_stream *draws)
{
    int64_t first[2], end[2];
    const int64_t *sides = values.shape.dims + 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t middle = (int64_t)random_below(draws, (uint64_t)sides[axis]);
        int64_t reach = (int64_t)(sqrt(1 - share) / 2 * (double)sides[axis]);
        first[axis] = larger(middle - reach, 0);
        end[axis] = smaller(middle + reach, sides[axis]);
    }
    int64_t channels = values.size / (sides[0] * sides[1]);
    int64_t length = (end[1] - first[1]) * channels;
    memcpy(values.mixed, values.own, (size_t)values.size * sizeof(float));
    for (int64_t y = first[0]; y < end[0]; y++) {
        int64_t start = (y * sides[1] + first[1]) * channels;
        memcpy(values.mixed + start, values.other + start, (size_t)length * sizeof(float));
    }
    return (float)(1 - (double)((end[0] - first[0]) * length) / (double)values.size);
}

static float mix_one(const mr_dataset_random_mix_options *options, pair values, random_stream *draws)
{
    bool cuts = options->mixup == 0 || (options->cutmix != 0 && random_below(draws, 2));
    return cuts ? paste(values, draw_beta(draws, options->cutmix), draws)
                : blend(values, (float)draw_beta(draws, options->mixup));
}

/* Why an array beside the one that is mixed cannot follow it, or NULL. */
static const char *obstacle(const mr_array *array, int64_t examples)
{
    bool is_weight = text_equal(array->name, "weight");
    if (text_equal(array->name, MIX_CLASS_NAME))
        return "shows that it is mixed already; give both alphas to one stage";
    if (!is_weight && !text_equal(array->name, "y"))
        return is_input_name(array->name) || is_label_name(array->name)
                   ? "would not be mixed; they take one input, and labels \"y\""
                   : NULL;
    if (array->dtype == MR_BYTES || !array->shape.rank || array->shape.dims[0] != examples)
        return "does not hold numbers for each example";
    if (array->shape.rank > 2 || (is_weight && mr_shape_size(array->shape) != examples))
        return "is a mask, whose classes cannot be blended; leave out mixup and cutmix";
    return NULL;
}

static bool check_batch(const invocation *self, mr_element *batch, const mr_array *x)
{
    const mr_dataset_random_mix_options *options = self->settings;
    bool are_images = x->shape.rank == 3 || x->shape.rank == 4;
    bool are_values = x->shape.rank && (dtype_is_float(x->dtype) || x->dtype == MR_UINT8);
    if (!mr_shape_size(x->shape) || !(are_images || (are_values && options->cutmix == 0)))
        return FAIL(batch->error, MR_INVALID_ARGUMENT, "%s, but \"%s\" is %s %s",
                    options->cutmix != 0 ? "CutMix needs batches of images"
                                         : "MixUp needs batches of images or of floats",
                    x->name, shape_text(x->shape).text, mr_dtype_name(x->dtype));
    for (const mr_array *other = batch->arrays; other < batch->arrays + batch->count; other++) {
        const char *cause = other == x ? NULL : obstacle(other, x->shape.dims[0]);
        if (cause)
            return FAIL(batch->error, MR_INVALID_ARGUMENT,
                        "MixUp and CutMix cannot take this batch: \"%s\" %s", other->name, cause);
    }
    return true;
}

static bool apply_mix(const invocation *self, mr_element *batch)
{
    const mr_dataset_random_mix_options *options = self->settings;
    const mr_array *x = mr_element_find(batch, self->name);
    if (!x || x->dtype == MR_BYTES)
        return FAIL(batch->error, MR_INVALID_ARGUMENT,
                    "MixUp and CutMix need decoded images or floats in \"%s\", and this data has none; leave "
                    "them out",
                    self->name);
    if (!check_batch(self, batch, x))
        return false;
    mr_shape shape = x->shape;
    int64_t examples = shape.dims[0];
    int64_t size = mr_shape_size(shape) / examples;
    const float *values = x->dtype == MR_FLOAT32 ? x->data : element_floats(batch, x);
    float *mixed = values ? element_add(batch, self->name, MR_FLOAT32, shape) : NULL;
    float *shares = mixed ? element_take(batch, (size_t)examples, sizeof *shares) : NULL;
    if (!shares)
        return false;
    for (int64_t i = 0; i < examples; i++) {
        pair next = {values + i * size, values + mix_partner(i, examples) * size, mixed + i * size, shape,
                     size};
        shares[i] = mix_one(options, next, &batch->random);
    }
    /* An estimator may have the labels numbered as its model's classes are. */
    const char *const *names =
        self->reader->dataset->is.has_renamed_labels ? NULL : self->reader->how.class_names;
    return mix_labels(batch, shares, examples, names ? (int64_t)text_count(names) : options->classes);
}

static const dataset_kind mix_kind = {.name = "random_mix", .apply = apply_mix};

static bool is_alpha(double alpha)
{
    return alpha == 0 || (alpha >= LEAST_ALPHA && alpha <= MOST_ALPHA);
}

mr_dataset *mr_dataset_random_mix_ex(const mr_dataset_random_mix_options *options)
{
    mr_dataset_random_mix_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!is_alpha(given.mixup) || !is_alpha(given.cutmix) || given.mixup + given.cutmix == 0 ||
        given.classes < 0)
        return dataset_refuse(given.dataset,
                              "mixing needs a .mixup or a .cutmix from %g to %g, and no negative .classes",
                              LEAST_ALPHA, MOST_ALPHA);
    if (mr_dataset_batch_size(given.dataset) < 2)
        return dataset_refuse(given.dataset, "MixUp and CutMix mix the examples of a batch; put them after "
                                             "batching, with a batch size of 2 or more");
    if (!given.classes && !given.dataset->is.class_names)
        given.classes = count_numbered_classes(given.dataset);
    mr_dataset *self = array_transform_new(given.dataset, &mix_kind, given.name, &given, sizeof given);
    dataset_note(self, "%.17g %.17g %d", given.mixup, given.cutmix, given.classes);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}
