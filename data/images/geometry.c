/* Stages that choose and move pixels: resize, crop, flip and the random resized crop. */
#include "data/images/geometry.h"

#include "core/base/text/text.h"
#include "data/preprocessing/remember.h"

#include <string.h>

bool geometry_apply(const step *self, mr_element *element, const char *mask, geometry_fn *change)
{
    const mr_array *image = image_need(element, self->name);
    if (image && mask) {
        const mr_array *other = image_need(element, mask);
        if (!other)
            return false;
        if (other->shape.dims[0] != image->shape.dims[0] || other->shape.dims[1] != image->shape.dims[1])
            return FAIL(element->error, MR_BAD_DATA,
                        "the image is %s, but its mask is %s; give them one size",
                        shape_text(image->shape).text, shape_text(other->shape).text);
        random_stream draws = element->random;
        if (!change(self, element, other, true))
            return false;
        element->random = draws;
    }
    return image && change(self, element, image, false);
}

mr_dataset *geometry_new(mr_dataset *input, const dataset_kind *kind, const char *name, const char **mask,
                         const void *settings, size_t size)
{
    if (text_equal(*mask, name ? name : "x"))
        return dataset_refuse(input, "the mask of a %s must be another array than its image", kind->name);
    mr_dataset *self = transform_new(input, kind, name, settings, size);
    if (!self || !*mask)
        return self;
    const char *copy = arena_string(&self->base.memory, *mask);
    memcpy((char *)self->settings + ((const char *)mask - (const char *)settings), &copy, sizeof copy);
    dataset_note(self, "%s", *mask);
    return dataset_finish(self);
}

static int64_t between(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static box middle(int64_t outer_height, int64_t outer_width, int64_t height, int64_t width)
{
    return (box){(outer_height - height) / 2, (outer_width - width) / 2, height, width};
}

/* The largest box in the middle of an image that has the proportions of height x width. */
static box crop_to_fit(const int64_t *dims, int64_t height, int64_t width)
{
    return middle(dims[0], dims[1], between(dims[1] * height / width, 1, dims[0]),
                  between(dims[0] * width / height, 1, dims[1]));
}

static box pad_to_fit(const int64_t *dims, int64_t height, int64_t width)
{
    if (dims[0] * width >= dims[1] * height)
        return (box){0, (width * dims[0] - dims[1] * height) / (2 * dims[0]), height,
                     between(dims[1] * height / dims[0], 1, width)};
    return (box){(height * dims[1] - dims[0] * width) / (2 * dims[1]), 0,
                 between(dims[0] * width / dims[1], 1, height), width};
}

static resizing resizing_to(int64_t height, int64_t width, mr_interpolation interpolation, bool antialias,
                            bool is_mask)
{
    interpolation = is_mask ? MR_INTERPOLATE_NEAREST : interpolation;
    return (resizing){height, width, {0, 0, height, width}, interpolation, antialias, .keeps_type = is_mask};
}

static bool resize_one(const step *self, mr_element *element, const mr_array *image, bool is_mask)
{
    const mr_dataset_resize_options *options = self->settings;
    resizing to =
        resizing_to(options->height, options->width, options->interpolation, options->antialias, is_mask);
    if (options->fit == MR_FIT_PAD)
        to.content = pad_to_fit(image->shape.dims, to.height, to.width);
    if (options->fit == MR_FIT_CROP &&
        !picture_crop(self, element, image->name, crop_to_fit(image->shape.dims, to.height, to.width)))
        return false;
    return picture_resize(self, element, image->name, to);
}

static box place_at_random(mr_element *element, const int64_t *dims, int64_t height, int64_t width)
{
    int64_t top = (int64_t)random_below(&element->random, (uint64_t)(dims[0] - height + 1));
    int64_t left = (int64_t)random_below(&element->random, (uint64_t)(dims[1] - width + 1));
    return (box){top, left, height, width};
}

static bool crop_one(const step *self, mr_element *element, const mr_array *image, bool is_mask)
{
    (void)is_mask;
    const mr_dataset_crop_options *options = self->settings;
    const int64_t *dims = image->shape.dims;
    if (dims[0] < options->height || dims[1] < options->width)
        return FAIL(element->error, MR_BAD_DATA,
                    "the image is %s, too small to crop to %dx%d; resize it first",
                    shape_text(image->shape).text, options->height, options->width);
    return picture_crop(self, element, image->name,
                        options->random ? place_at_random(element, dims, options->height, options->width)
                                        : middle(dims[0], dims[1], options->height, options->width));
}

static bool flip_one(const step *self, mr_element *element, const mr_array *image, bool is_mask)
{
    (void)is_mask;
    const mr_dataset_random_flip_options *options = self->settings;
    uint64_t bits = random_bits(&element->random);
    return picture_flip(self, element, image->name, options->vertical && bits & 1,
                        options->horizontal && bits & 2);
}

static box draw_part(const mr_dataset_random_resized_crop_options *options, mr_element *element,
                     const int64_t *dims, const resizing *to)
{
    enum {
        ATTEMPTS = 10
    };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double share = options->least_area + (1 - options->least_area) * random_uniform(&element->random);
        double stretch = pow(options->most_stretch, 2 * random_uniform(&element->random) - 1);
        double proportion = stretch * (double)to->width / (double)to->height;
        double area = share * (double)(dims[0] * dims[1]);
        double height = round(sqrt(area / proportion));
        double width = round(sqrt(area * proportion));
        if (height >= 1 && width >= 1 && height <= (double)dims[0] && width <= (double)dims[1])
            return place_at_random(element, dims, (int64_t)height, (int64_t)width);
    }
    return crop_to_fit(dims, to->height, to->width);
}

static bool resize_one_part(const step *self, mr_element *element, const mr_array *image, bool is_mask)
{
    const mr_dataset_random_resized_crop_options *options = self->settings;
    const int64_t *dims = image->shape.dims;
    resizing to =
        resizing_to(options->height ? options->height : dims[0], options->width ? options->width : dims[1],
                    options->interpolation, options->antialias, is_mask);
    return picture_crop(self, element, image->name, draw_part(options, element, dims, &to)) &&
           picture_resize(self, element, image->name, to);
}

static bool apply_resize(const step *self, mr_element *element)
{
    return geometry_apply(self, element, ((const mr_dataset_resize_options *)self->settings)->mask,
                          resize_one);
}

static bool apply_crop(const step *self, mr_element *element)
{
    return geometry_apply(self, element, ((const mr_dataset_crop_options *)self->settings)->mask, crop_one);
}

static bool apply_flip(const step *self, mr_element *element)
{
    return geometry_apply(self, element, ((const mr_dataset_random_flip_options *)self->settings)->mask,
                          flip_one);
}

static bool apply_resized_crop(const step *self, mr_element *element)
{
    const mr_dataset_random_resized_crop_options *options = self->settings;
    return geometry_apply(self, element, options->mask, resize_one_part);
}

static const dataset_kind resize_kind = {"resize", apply_resize, .takes_pictures = true};
static const dataset_kind crop_kind = {"crop", apply_crop, .takes_pictures = true};
static const dataset_kind flip_kind = {"random_flip", apply_flip, .takes_pictures = true};
static const dataset_kind resized_crop_kind = {"random_resized_crop", apply_resized_crop,
                                               .takes_pictures = true};

static bool check_size(mr_dataset *input, int height, int width)
{
    enum {
        LONGEST_SIDE = 1 << 20
    };
    if (height > 0 && width > 0 && height <= LONGEST_SIDE && width <= LONGEST_SIDE &&
        (int64_t)height * width <= MOST_PIXELS)
        return true;
    dataset_refuse(input,
                   "an image cannot be %dx%d: each side must be from 1 to 2^20, with at most 2^28 pixels",
                   height, width);
    return false;
}

/* Fills in the defaults of a resize. */
static bool check_resize(mr_dataset_resize_options *options)
{
    options->interpolation = options->interpolation ? options->interpolation : MR_INTERPOLATE_BILINEAR;
    options->fit = options->fit ? options->fit : MR_FIT_STRETCH;
    if (interpolation_name(options->interpolation) && fit_name(options->fit))
        return true;
    dataset_refuse(options->dataset, "a resize has an unknown interpolation or fit");
    return false;
}

static void remember_resize(mr_dataset *self, const mr_dataset_resize_options *options)
{
    dataset_remember(self,
                     json_pack("{ss si si ss ss sb}", "stage", "resize", "height", options->height, "width",
                               options->width, "interpolation", interpolation_name(options->interpolation),
                               "fit", fit_name(options->fit), "antialias", options->antialias));
}

const char *interpolation_name(mr_interpolation interpolation)
{
    static const char *const names[] = {NULL, "bilinear", "nearest", "bicubic", "lanczos3", "area"};
    return (size_t)interpolation < COUNT_OF(names) ? names[interpolation] : NULL;
}

const char *fit_name(mr_fit fit)
{
    static const char *const names[] = {NULL, "stretch", "crop", "pad"};
    return (size_t)fit < COUNT_OF(names) ? names[fit] : NULL;
}

mr_dataset *mr_dataset_resize_ex(const mr_dataset_resize_options *options)
{
    mr_dataset_resize_options given;
    if (!OPTIONS_READ(&given, options) || !check_size(given.dataset, given.height, given.width) ||
        !check_resize(&given))
        return NULL;
    mr_dataset *self =
        geometry_new(given.dataset, &resize_kind, given.name, &given.mask, &given, sizeof given);
    remember_resize(self, &given);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_crop_ex(const mr_dataset_crop_options *options)
{
    mr_dataset_crop_options given;
    if (!OPTIONS_READ(&given, options) || !check_size(given.dataset, given.height, given.width))
        return NULL;
    mr_dataset *self = geometry_new(given.dataset, &crop_kind, given.name, &given.mask, &given, sizeof given);
    dataset_remember(self,
                     json_pack("{ss si si}", "stage", "crop", "height", given.height, "width", given.width));
    if (given.random)
        dataset_randomize(self, given.seed);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_random_flip_ex(const mr_dataset_random_flip_options *options)
{
    mr_dataset_random_flip_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.horizontal |= !given.vertical;
    mr_dataset *self = geometry_new(given.dataset, &flip_kind, given.name, &given.mask, &given, sizeof given);
    dataset_note(self, "%d %d", given.horizontal, given.vertical);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_random_resized_crop_ex(const mr_dataset_random_resized_crop_options *options)
{
    mr_dataset_random_resized_crop_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    mr_dataset_resize_options plain = {.dataset = given.dataset,
                                       .height = given.height,
                                       .width = given.width,
                                       .interpolation = given.interpolation,
                                       .fit = MR_FIT_CROP,
                                       .antialias = given.antialias};
    bool has_size = given.height || given.width;
    if ((has_size && !check_size(given.dataset, given.height, given.width)) || !check_resize(&plain))
        return NULL;
    given.interpolation = plain.interpolation;
    given.least_area = given.least_area != 0 ? given.least_area : 0.08;
    given.most_stretch = given.most_stretch != 0 ? given.most_stretch : 4.0 / 3;
    if (!(given.least_area > 0 && given.least_area <= 1 && given.most_stretch >= 1 &&
          isfinite(given.most_stretch)))
        return dataset_refuse(given.dataset,
                              "least_area must lie between 0 and 1, and most_stretch be at least 1");
    mr_dataset *self =
        geometry_new(given.dataset, &resized_crop_kind, given.name, &given.mask, &given, sizeof given);
    if (has_size)
        remember_resize(self, &plain);
    dataset_note(self, "%.17g %.17g %d %d", given.least_area, given.most_stretch, given.interpolation,
                 given.antialias);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}
