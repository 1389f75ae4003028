/* Transforms that scale values: rescale and normalize. */
#include "core/base/text/text.h"
#include "data/images/lazy_image.h"
#include "data/images/roles.h"
#include "data/preprocessing/remember.h"

enum {
    MOST_CHANNELS = 1 << 24
};

static const struct convention {
    const char *name;
    size_t count;
    double mean[3], deviation[3]; /* of red, green and blue */
    bool swaps_red_and_blue;
} conventions[] = {
    {"tf", 1, {127.5F}, {127.5F}, false},
    {"caffe", 3, {123.68F, 116.779F, 103.939F}, {1, 1, 1}, true},
    {"torch",
     3,
     {0.485F * 255, 0.456F * 255, 0.406F * 255},
     {0.229F * 255, 0.224F * 255, 0.225F * 255},
     false},
};

static bool apply_scaling(const invocation *self, mr_element *element)
{
    return lazy_image_scale(self, element, *(const scaling *)self->settings);
}

static const dataset_kind rescale_kind = {"rescale", apply_scaling, .takes_lazy_arrays = true};
static const dataset_kind normalize_kind = {"normalize", apply_scaling, .takes_lazy_arrays = true};

/* Dividing by 255 or by half of it says that values are levels, and so do a mean and a deviation within that
 * range. Other factors, such as from millimetres to metres, are for the numbers that a file stores. */
bool scales_levels(const mr_dataset *transform)
{
    if (transform->kind->apply != apply_scaling)
        return false;
    const scaling *values = transform->settings;
    float divisor = 1 / values->scale[0];
    if (transform->kind == &normalize_kind)
        return divisor < 256 && fabsf(values->offset[0] * divisor) < 256;
    return fabsf(divisor - 255.5F) < 1.5F || fabsf(divisor - 127.5F) < 1;
}

static mr_dataset *finish_scaling(mr_dataset *self)
{
    if (!is_input_name(self->name) && scales_levels(self))
        dataset_tell_role(self, self->name, ROLE_LEVELS);
    return dataset_finish(self);
}

/* Returns room for `count` scales and then as many offsets. */
static float *make_factors(mr_dataset *self, int count, bool swaps_red_and_blue)
{
    float *factors = self ? arena_allocate(&self->base.memory, 2 * (size_t)count, sizeof *factors) : NULL;
    if (factors)
        *(scaling *)self->settings = (scaling){factors, factors + count, count, swaps_red_and_blue};
    return factors;
}

mr_dataset *mr_dataset_rescale_ex(const mr_dataset_rescale_options *options)
{
    mr_dataset_rescale_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.scale = given.scale != 0 ? given.scale : 1;
    if (!isfinite((float)given.scale) || !isfinite((float)given.offset))
        return dataset_refuse(given.dataset, "a rescale needs a finite scale and offset");
    mr_dataset *self = array_transform_new(given.dataset, &rescale_kind, given.name, NULL, sizeof(scaling));
    float *factors = make_factors(self, 1, false);
    if (!factors)
        return NULL;
    factors[0] = (float)given.scale;
    factors[1] = (float)given.offset;
    dataset_remember(self, json_pack("{ss sf sf}", "stage", "rescale", "scale", (double)factors[0], "offset",
                                     (double)factors[1]));
    return finish_scaling(self);
}

static const struct convention *find_convention(mr_dataset_normalize_options *options)
{
    for (const struct convention *known = conventions; known < conventions + COUNT_OF(conventions); known++) {
        if (text_equal(known->name, options->convention) && !options->mean.count &&
            !options->deviation.count) {
            options->mean = (mr_numbers){known->count, known->mean};
            options->deviation = (mr_numbers){known->count, known->deviation};
            return known;
        }
    }
    dataset_refuse(options->dataset,
                   "the convention \"%s\" must be tf, caffe or torch, with no mean or deviation",
                   options->convention);
    return NULL;
}

static double number_at(mr_numbers numbers, int index, double fallback)
{
    return numbers.count ? numbers.values[numbers.count > 1 ? index : 0] : fallback;
}

/* The length of the longer list, or 0 if they do not go together. */
static int channel_count(mr_numbers mean, mr_numbers deviation)
{
    size_t count = mean.count > deviation.count ? mean.count : deviation.count;
    bool are_there = (!mean.count || mean.values) && (!deviation.count || deviation.values);
    bool agree = mean.count <= 1 || deviation.count <= 1 || mean.count == deviation.count;
    return are_there && agree && count <= MOST_CHANNELS ? (int)count : 0;
}

static json_t *number_list(mr_numbers numbers, int count, double fallback)
{
    json_t *list = json_array();
    for (int i = 0; list && i < count; i++) {
        if (json_array_append_new(list, json_real(number_at(numbers, i, fallback))) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

mr_dataset *mr_dataset_normalize_ex(const mr_dataset_normalize_options *options)
{
    mr_dataset_normalize_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    const struct convention *known = given.convention ? find_convention(&given) : NULL;
    int count = channel_count(given.mean, given.deviation);
    if (!count)
        return dataset_refuse(given.dataset,
                              "normalize needs a convention, or means and deviations that are equally many");
    mr_dataset *self = array_transform_new(given.dataset, &normalize_kind, given.name, NULL, sizeof(scaling));
    float *factors = make_factors(self, count, known && known->swaps_red_and_blue);
    if (!factors)
        return NULL;
    for (int c = 0; c < count; c++) {
        double deviation = number_at(given.deviation, c, 1);
        factors[c] = (float)(1 / deviation);
        factors[count + c] = (float)((0 - number_at(given.mean, c, 0)) / deviation);
        if (!(deviation > 0) || !isfinite(deviation + factors[c] + factors[count + c]))
            return dataset_refuse(self, "normalize needs finite means and positive deviations");
    }
    if (known)
        dataset_remember(self, json_pack("{ss ss}", "stage", "normalize", "convention", known->name));
    else
        dataset_remember(self, json_pack("{ss so so}", "stage", "normalize", "mean",
                                         number_list(given.mean, count, 0), "deviation",
                                         number_list(given.deviation, count, 1)));
    return finish_scaling(self);
}
