/* RandAugment: a few operations of one magnitude, drawn from torchvision's table. */
#include "data/augmentation/levels.h"
#include "data/images/masks.h"
#include "data/images/roles.h"
#include "data/preprocessing/compare.h"

#include "data/iterator/iterator.h"

#include <string.h>

enum {
    MOST_MAGNITUDE = 30,
    MOST_OPERATIONS = 100,
    SAMPLED_IMAGES = 64,
};

/* A resize may overshoot black and white by this share of white. */
#define OVERSHOOT 0.5F

/* From the centre (y, x) of an output pixel to where it is read: `[0] * y + [1] * x + [2]`. The image's
 * corner is at 0. */
typedef struct affine {
    double row[3], column[3];
} affine;

typedef affine motion(double amount, const movement *what);

static affine shear_x(double amount, const movement *what)
{
    (void)what;
    return (affine){{1, 0, 0}, {amount, 1, 0}};
}

static affine shear_y(double amount, const movement *what)
{
    (void)what;
    return (affine){{1, amount, 0}, {0, 1, 0}};
}

/* A share of an axis, cut to whole pixels of the image. */
static double shift_along(int axis, double share, const movement *what)
{
    return trunc(share * (double)what->image_dims[axis]) * (double)what->factor;
}

static affine shift_x(double amount, const movement *what)
{
    return (affine){{1, 0, 0}, {0, 1, -shift_along(1, amount, what)}};
}

static affine shift_y(double amount, const movement *what)
{
    return (affine){{1, 0, -shift_along(0, amount, what)}, {0, 1, 0}};
}

static affine rotate(double degrees, const movement *what)
{
    double cosine = cos(degrees * M_PI / 180);
    double sine = sin(degrees * M_PI / 180);
    double y = (double)what->array->shape.dims[0] / 2;
    double x = (double)what->array->shape.dims[1] / 2;
    return (affine){{cosine, sine, y - cosine * y - sine * x}, {-sine, cosine, x + sine * y - cosine * x}};
}

static const struct operation {
    motion *move;
    level_change *change;
    double most; /* the amount at the highest magnitude */
    bool is_signed;
} operations[] = {
    {0},
    {.move = shear_x, .most = 0.3, .is_signed = true},
    {.move = shear_y, .most = 0.3, .is_signed = true},
    {.move = shift_x, .most = 150.0 / 331, .is_signed = true},
    {.move = shift_y, .most = 150.0 / 331, .is_signed = true},
    {.move = rotate, .most = 30, .is_signed = true},
    {.change = levels_brightness, .most = 0.9, .is_signed = true},
    {.change = levels_saturation, .most = 0.9, .is_signed = true},
    {.change = levels_contrast, .most = 0.9, .is_signed = true},
    {.change = levels_sharpness, .most = 0.9, .is_signed = true},
    {.change = levels_posterize, .most = 4},
    {.change = levels_solarize, .most = 255},
    {.change = levels_autocontrast},
    {.change = levels_equalize},
};

/* Takes the nearest pixel, so it suits an array of any type. */
static void move_pixels(const mr_array *image, affine map, uint8_t *to)
{
    int64_t height = image->shape.dims[0];
    int64_t width = image->shape.dims[1];
    size_t pixel_bytes = (size_t)image_channels(image) * dtype_size(image->dtype);
    const uint8_t *from = image->data;
    memset(to, 0, array_bytes(image));
    for (int64_t row = 0; row < height; row++) {
        for (int64_t column = 0; column < width; column++, to += pixel_bytes) {
            double y = map.row[0] * ((double)row + 0.5) + map.row[1] * ((double)column + 0.5) + map.row[2];
            double x =
                map.column[0] * ((double)row + 0.5) + map.column[1] * ((double)column + 0.5) + map.column[2];
            if (y >= 0 && y < (double)height && x >= 0 && x < (double)width)
                memcpy(to, from + (size_t)((int64_t)y * width + (int64_t)x) * pixel_bytes, pixel_bytes);
        }
    }
}

static void change_levels(const mr_array *image, level_change *change, double amount, uint8_t *to)
{
    int64_t channels = image_channels(image);
    byte_image from = {image->data, image->shape.dims[0], image->shape.dims[1], channels,
                       channels < 3 ? 1 : 3};
    change(&from, amount, memcpy(to, image->data, array_bytes(image)));
}

/* Counts from the nearer end and in float32, as torch.linspace does, since levels are cut and not rounded. */
static float amount_at(float magnitude, float most)
{
    float step = most / MOST_MAGNITUDE;
    return 2 * magnitude < MOST_MAGNITUDE ? step * magnitude : fmaf(step, magnitude - MOST_MAGNITUDE, most);
}

/* Draws an operation, and replaces the array's values by the result. */
static bool apply_next(mr_element *element, const movement *what, bool has_levels, mr_array *array)
{
    const mr_dataset_rand_augment_options *options = what->options;
    const struct operation *next = &operations[random_below(&element->random, COUNT_OF(operations))];
    double sign = next->is_signed && random_below(&element->random, 2) ? -1 : 1;
    double amount = sign * amount_at((float)options->magnitude.value, (float)next->most);
    if (!next->move && !(next->change && has_levels))
        return true;
    uint8_t *to = element_take(element, array_bytes(array), 1);
    if (to && next->move)
        move_pixels(array, next->move(amount, what), to);
    else if (to)
        change_levels(array, next->change, amount, to);
    array->data = to;
    return to != NULL;
}

static const float *floats_of(mr_element *element, const mr_array *image)
{
    return image->dtype == MR_FLOAT32 ? image->data : element_floats(element, image);
}

static bool to_levels(mr_element *element, double white, mr_array *image)
{
    int64_t count = mr_shape_size(image->shape);
    const float *values = floats_of(element, image);
    uint8_t *levels = values ? element_take(element, (size_t)count, 1) : NULL;
    if (!levels)
        return false;
    float scale = (float)(255 / white);
    int strays = 0;
    for (int64_t i = 0; i < count; i++) {
        float level = values[i] * scale + 0.5F;
        strays |= !(fabsf(level - 128) <= 255 * (0.5F + OVERSHOOT));
        level = level > 0 ? level : 0;
        levels[i] = (uint8_t)(int)(level < 255 ? level : 255);
    }
    *image = (mr_array){image->name, MR_UINT8, image->shape, levels};
    return !strays || FAIL(element->error, MR_INVALID_ARGUMENT,
                           "RandAugment needs values from 0 to %g, and \"%s\" has others; put it before they "
                           "are scaled, or give its .white",
                           white, image->name);
}

static bool from_levels(mr_element *element, double white, mr_array *image)
{
    float *values = element_floats(element, image);
    int64_t count = mr_shape_size(image->shape);
    for (int64_t i = 0; values && white != 255 && i < count; i++)
        values[i] *= (float)(white / 255);
    *image = (mr_array){image->name, MR_FLOAT32, image->shape, values};
    return values != NULL;
}

static bool augment_one(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_rand_augment_options *options = what->options;
    const image_transform *transform = self->settings;
    mr_array array = *what->array;
    bool has_levels = !what->is_mask && transform->role == ROLE_IMAGE;
    bool converts = has_levels && (array.dtype != MR_UINT8 || options->white != 255);
    if (has_levels && image_channels(&array) > 4)
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "RandAugment needs grey or RGB images, with or without alpha, but \"%s\" is %s",
                    array.name, shape_text(array.shape).text);
    bool going = !converts || to_levels(element, options->white, &array);
    for (int i = 0; going && i < options->operations; i++)
        going = apply_next(element, what, has_levels, &array);
    if (!going || (converts && !from_levels(element, options->white, &array)))
        return false;
    *element_need(element, array.name) = array;
    return true;
}

static const geometry rand_augment = {
    {.name = "rand_augment", .apply = geometry_apply}, augment_one, .resamples = true};

typedef struct value_range {
    double least, most;
} value_range;

/* False for an array that does not hold floats. */
static bool cover_floats(value_range *range, const mr_array *image)
{
    if (!image || !dtype_is_float(image->dtype))
        return false;
    for (int64_t i = 0, count = mr_shape_size(image->shape); i < count; i++) {
        double value = array_value(image, i);
        *range = (value_range){fmin(range->least, value), fmax(range->most, value)};
    }
    return true;
}

/* One image tells nothing, since it may be black. */
static bool sample_floats(mr_dataset *dataset, const char *name, value_range *range)
{
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = iterator_new(&(mr_iterator_new_options){.dataset = dataset},
                                         (reading){.skips_bad = true, .is_quiet = true, .prefetch = -1});
    bool are_floats = true;
    const mr_element *example;
    for (int i = 0; are_floats && i < SAMPLED_IMAGES && (example = mr_iterator_next(iterator)); i++)
        are_floats = cover_floats(range, mr_element_find(example, name));
    mr_scope_end(scope);
    return are_floats;
}

/* Nothing may be taken from a live source, so that counts as bytes too. */
static double find_white(mr_dataset *dataset, const char *name)
{
    const double darkest_white = 16;
    bool are_decoded =
        dataset->is.content == CONTENT_IMAGES && !preprocessing_scales(dataset) && !dataset_has_maps(dataset);
    value_range range = {0};
    if (are_decoded || dataset_live_source(dataset) || !sample_floats(dataset, name, &range))
        return 255;
    bool is_scaled = range.most <= 1 + OVERSHOOT;
    if (range.least < -OVERSHOOT / 2 * range.most || (!is_scaled && range.most < darkest_white))
        dataset_refuse(
            dataset,
            "RandAugment needs values from 0 to 1 or to 255, and \"%s\" has them from %.3g to %.3g; put "
            "it before they are scaled, or give its .white",
            name, range.least, range.most);
    return is_scaled ? 1 : 255;
}

mr_dataset *mr_dataset_rand_augment_ex(const mr_dataset_rand_augment_options *options)
{
    mr_dataset_rand_augment_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.operations = given.operations ? given.operations : 2;
    given.magnitude.value = optional_or(given.magnitude, 9);
    if (!(given.operations > 0 && given.operations <= MOST_OPERATIONS && given.magnitude.value >= 0 &&
          given.magnitude.value <= MOST_MAGNITUDE && given.white >= 0 && isfinite((float)given.white)))
        return dataset_refuse(given.dataset,
                              "RandAugment takes 1 to %d operations, a magnitude from 0 to %d, and a white "
                              "above 0",
                              MOST_OPERATIONS, MOST_MAGNITUDE);
    given.white = given.white != 0 ? given.white : find_white(given.dataset, given.name ? given.name : "x");
    mr_dataset *self =
        geometry_new(given.dataset, &rand_augment, given.name, given.mask, &given, sizeof given);
    dataset_note(self, "%d %.17g %.17g", given.operations, given.magnitude.value, given.white);
    geometry_randomize(self, given.seed);
    return geometry_finish(self);
}
