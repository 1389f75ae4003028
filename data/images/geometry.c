/* Transforms that choose and move pixels: resize, crop, flip and the random resized crop. */
#include "data/images/geometry.h"

#include "core/base/integers.h"
#include "core/base/text/json.h"
#include "data/codecs/codec.h"
#include "data/images/framing.h"
#include "data/images/masks.h"
#include "data/images/pillow.h"
#include "data/images/roles.h"
#include "data/preprocessing/remember.h"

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

static resizing resizing_to(const movement *what, int64_t height, int64_t width,
                            mr_interpolation interpolation, bool antialias)
{
    height *= what->factor;
    width *= what->factor;
    interpolation = what->blends ? interpolation : MR_INTERPOLATE_NEAREST;
    return (resizing){height, width, {0, 0, height, width}, interpolation, antialias, what->keeps_type};
}

/* The box is in the image's pixels. */
static bool keep_part(const invocation *self, mr_element *element, const movement *what, box part)
{
    int64_t factor = what->factor;
    return lazy_image_crop(
        self, element, what->array->name,
        (box){part.top * factor, part.left * factor, part.height * factor, part.width * factor});
}

/* What Pillow does not take, such as floats and class numbers, is resized whole and then cropped. */
static bool resize_by_convention(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_resize_options *options = what->options;
    resizing to = resizing_to(what, options->height, options->width, options->interpolation, true);
    box content = framing_content(options, what->image_dims);
    if (content.height > MOST_PIXELS / content.width)
        return FAIL(element->error, MR_BAD_DATA, "the image is %s, too long and narrow to resize to %dx%d",
                    shape_text(what->array->shape).text, options->height, options->width);
    to.content = content;
    if (what->blends && what->array->dtype == MR_UINT8)
        return pillow_resize(element, what->array, to);
    to.content.top = between(content.top, 0, to.height);
    to.content.left = between(content.left, 0, to.width);
    box kept = {to.content.top - content.top, to.content.left - content.left, to.height, to.width};
    to.height = larger(content.height, to.height);
    to.width = larger(content.width, to.width);
    return lazy_image_resize(self, element, what->array->name, to) &&
           lazy_image_crop(self, element, what->array->name, kept);
}

static bool resize_one(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_resize_options *options = what->options;
    if (options->convention)
        return resize_by_convention(self, element, what);
    resizing to =
        resizing_to(what, options->height, options->width, options->interpolation, options->antialias);
    if (options->fit == MR_FIT_PAD)
        to.content = pad_to_fit(what->image_dims, to.height, to.width);
    if (options->fit == MR_FIT_CROP &&
        !keep_part(self, element, what, crop_to_fit(what->image_dims, to.height, to.width)))
        return false;
    return lazy_image_resize(self, element, what->array->name, to);
}

static box place_at_random(mr_element *element, const int64_t *dims, int64_t height, int64_t width)
{
    int64_t top = (int64_t)random_below(&element->random, (uint64_t)(dims[0] - height + 1));
    int64_t left = (int64_t)random_below(&element->random, (uint64_t)(dims[1] - width + 1));
    return (box){top, left, height, width};
}

static bool crop_one(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_crop_options *options = what->options;
    const int64_t *dims = what->image_dims;
    if (dims[0] < options->height || dims[1] < options->width)
        return FAIL(
            element->error, MR_BAD_DATA, "the image is %s, too small to crop to %dx%d; resize it first",
            shape_text(mr_element_find(element, self->name)->shape).text, options->height, options->width);
    return keep_part(self, element, what,
                     options->random ? place_at_random(element, dims, options->height, options->width)
                                     : middle(dims[0], dims[1], options->height, options->width));
}

static bool flip_one(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_random_flip_options *options = what->options;
    uint64_t bits = random_bits(&element->random);
    return lazy_image_flip(self, element, what->array->name, options->vertical && bits & 1,
                           options->horizontal && bits & 2);
}

static box draw_part(const mr_dataset_random_resized_crop_options *options, mr_element *element,
                     const int64_t *dims, int64_t to_height, int64_t to_width)
{
    enum {
        ATTEMPTS = 10
    };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double share = options->least_area + (1 - options->least_area) * random_uniform(&element->random);
        double stretch = pow(options->most_stretch, 2 * random_uniform(&element->random) - 1);
        double proportion = stretch * (double)to_width / (double)to_height;
        double area = share * (double)(dims[0] * dims[1]);
        double height = round(sqrt(area / proportion));
        double width = round(sqrt(area * proportion));
        if (height >= 1 && width >= 1 && height <= (double)dims[0] && width <= (double)dims[1])
            return place_at_random(element, dims, (int64_t)height, (int64_t)width);
    }
    return crop_to_fit(dims, to_height, to_width);
}

static bool resize_one_part(const invocation *self, mr_element *element, const movement *what)
{
    const mr_dataset_random_resized_crop_options *options = what->options;
    int64_t height = options->height ? options->height : what->image_dims[0];
    int64_t width = options->width ? options->width : what->image_dims[1];
    return keep_part(self, element, what, draw_part(options, element, what->image_dims, height, width)) &&
           lazy_image_resize(self, element, what->array->name,
                             resizing_to(what, height, width, options->interpolation, options->antialias));
}

static const geometry resize = {
    {"resize", geometry_apply, .takes_lazy_arrays = true}, resize_one, .resamples = true};
static const geometry crop = {{"crop", geometry_apply, .takes_lazy_arrays = true}, .move = crop_one};
static const geometry flip = {
    {"random_flip", geometry_apply, .takes_lazy_arrays = true}, flip_one, .suits_any_scale = true};
static const geometry resized_crop = {
    {"random_resized_crop", geometry_apply, .takes_lazy_arrays = true}, resize_one_part, .resamples = true};

/* `kept` pixels from `from` on become `shown` pixels from `to` on, of `size`. */
static void move_axis(axis_course *axis, int64_t from, int64_t kept, int64_t to, int64_t shown, int64_t size)
{
    double factor = (double)shown / (double)kept;
    axis->scale *= factor;
    axis->offset = (axis->offset - (double)from) * factor + (double)to;
    axis->size = size;
    axis->first = fmax(axis->first, -axis->offset / axis->scale);
    axis->end = fmin(axis->end, ((double)size - axis->offset) / axis->scale);
}

static void move_axes(axis_course axes[2], box kept, box content, int64_t height, int64_t width)
{
    move_axis(&axes[0], kept.top, kept.height, content.top, content.height, height);
    move_axis(&axes[1], kept.left, kept.width, content.left, content.width, width);
}

static void trace_resize(const mr_dataset_resize_options *options, axis_course axes[2])
{
    const int64_t dims[] = {axes[0].size, axes[1].size};
    box kept = {0, 0, dims[0], dims[1]};
    box content = {0, 0, options->height, options->width};
    if (options->convention)
        content = framing_content(options, dims);
    else if (options->fit == MR_FIT_PAD)
        content = pad_to_fit(dims, options->height, options->width);
    else if (options->fit == MR_FIT_CROP)
        kept = crop_to_fit(dims, options->height, options->width);
    move_axes(axes, kept, content, options->height, options->width);
}

static void trace_crop(const mr_dataset_crop_options *options, axis_course axes[2])
{
    move_axes(axes, middle(axes[0].size, axes[1].size, options->height, options->width),
              (box){0, 0, options->height, options->width}, options->height, options->width);
}

bool geometry_trace(const mr_dataset *dataset, int64_t height, int64_t width, axis_course axes[2])
{
    if (!dataset->inputs.count) {
        axes[0] = (axis_course){.scale = 1, .size = height, .end = (double)height};
        axes[1] = (axis_course){.scale = 1, .size = width, .end = (double)width};
        return true;
    }
    if (!geometry_trace(dataset->inputs.items[0], height, width, axes))
        return false;
    const image_transform *transform = geometry_of(dataset);
    if (!transform || !is_input_name(dataset->name))
        return true;
    if (transform->is_random)
        return FAIL(dataset_error(dataset), MR_INVALID_ARGUMENT,
                    "a %s stage moves the images at random, so a mask would not fit them; leave it out",
                    dataset->kind->name);
    if (transform->geometry == &resize)
        trace_resize(transform->options, axes);
    else
        trace_crop(transform->options, axes);
    return true;
}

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
    if (!interpolation_name(options->interpolation) || !fit_name(options->fit))
        dataset_refuse(options->dataset, "a resize has an unknown interpolation or fit");
    if (!options->convention && options->crop_share != 0)
        dataset_refuse(options->dataset, "a resize's crop_share needs a convention");
    return options->convention ? framing_check(options) : object_ready(options->dataset);
}

static void remember_resize(mr_dataset *self, const mr_dataset_resize_options *options)
{
    json_t *entry = json_pack("{ss si si ss ss sb}", "stage", "resize", "height", options->height, "width",
                              options->width, "interpolation", interpolation_name(options->interpolation),
                              "fit", fit_name(options->fit), "antialias", options->antialias);
    if (options->convention) {
        entry = json_with(entry, "convention", json_string(options->convention));
        entry = json_with(entry, "crop_share", json_real(options->crop_share));
    }
    dataset_remember(self, entry);
}

const char *interpolation_name(mr_interpolation interpolation)
{
    static const char *const names[] = {NULL,       "bilinear", "nearest", "bicubic",
                                        "lanczos3", "area",     "hamming"};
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
    given.antialias |= given.convention != NULL;
    mr_dataset *self = geometry_new(given.dataset, &resize, given.name, given.mask, &given, sizeof given);
    remember_resize(self, &given);
    return geometry_finish(self);
}

mr_dataset *mr_dataset_crop_ex(const mr_dataset_crop_options *options)
{
    mr_dataset_crop_options given;
    if (!OPTIONS_READ(&given, options) || !check_size(given.dataset, given.height, given.width))
        return NULL;
    mr_dataset *self = geometry_new(given.dataset, &crop, given.name, given.mask, &given, sizeof given);
    dataset_remember(self,
                     json_pack("{ss si si}", "stage", "crop", "height", given.height, "width", given.width));
    if (given.random)
        geometry_randomize(self, given.seed);
    return geometry_finish(self);
}

mr_dataset *mr_dataset_random_flip_ex(const mr_dataset_random_flip_options *options)
{
    mr_dataset_random_flip_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.horizontal |= !given.vertical;
    mr_dataset *self = geometry_new(given.dataset, &flip, given.name, given.mask, &given, sizeof given);
    dataset_note(self, "%d %d", given.horizontal, given.vertical);
    geometry_randomize(self, given.seed);
    return geometry_finish(self);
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
        geometry_new(given.dataset, &resized_crop, given.name, given.mask, &given, sizeof given);
    if (has_size)
        remember_resize(self, &plain);
    dataset_note(self, "%.17g %.17g %d %d", given.least_area, given.most_stretch, given.interpolation,
                 given.antialias);
    geometry_randomize(self, given.seed);
    return geometry_finish(self);
}
