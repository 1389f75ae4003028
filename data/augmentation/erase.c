/* Random erasing, with torchvision's way of drawing the rectangle. */
#include "data/images/lazy_image.h"

#include <string.h>

enum {
    ATTEMPTS = 10
};

#define MOST_STRETCH 3.3

/* An empty box if none of the attempts fits inside the image. */
static box draw_box(const mr_dataset_random_erase_options *options, random_stream *draws, int64_t height,
                    int64_t width)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double share =
            options->least_area + random_uniform(draws) * (options->most_area - options->least_area);
        double area = share * (double)(height * width);
        double stretch = pow(MOST_STRETCH, random_signed(draws));
        box erased = {.height = llround(sqrt(area * stretch)), .width = llround(sqrt(area / stretch))};
        if (erased.height >= height || erased.width >= width)
            continue;
        erased.top = (int64_t)random_below(draws, (uint64_t)(height - erased.height + 1));
        erased.left = (int64_t)random_below(draws, (uint64_t)(width - erased.width + 1));
        return erased;
    }
    return (box){0};
}

/* One pixel, in the image's type. */
static const void *fill_of(mr_element *element, const mr_array *image, mr_optional fill)
{
    int64_t pixels = image->shape.dims[0] * image->shape.dims[1];
    int64_t channels = image_channels(image);
    size_t size = dtype_size(image->dtype);
    const float *values =
        image->dtype == MR_FLOAT32 || fill.set ? image->data : element_floats(element, image);
    char *pixel = values ? element_take(element, (size_t)channels, size) : NULL;
    for (int64_t c = 0; pixel && c < channels; c++) {
        double sum = 0;
        for (int64_t i = 0; !fill.set && i < pixels; i++)
            sum += values[i * channels + c];
        double level = fill.set ? fill.value : sum / (double)pixels;
        values_fill(pixel + (size_t)c * size, image->dtype, 1,
                    dtype_is_float(image->dtype) ? level : round(level));
    }
    return pixel;
}

static bool apply_erase(const invocation *self, mr_element *element)
{
    const mr_dataset_random_erase_options *options = self->settings;
    const mr_array *found = image_need(element, self->name);
    if (!found || random_uniform(&element->random) >= options->probability.value)
        return found != NULL;
    if (!element_materialize(element))
        return false;
    mr_array image = *found;
    int64_t width = image.shape.dims[1];
    box erased = draw_box(options, &element->random, image.shape.dims[0], width);
    const void *fill = fill_of(element, &image, options->fill);
    char *pixels = fill ? element_add(element, image.name, image.dtype, image.shape) : NULL;
    if (!pixels)
        return false;
    memcpy(pixels, image.data, array_bytes(&image));
    size_t pixel_bytes = (size_t)image_channels(&image) * dtype_size(image.dtype);
    for (int64_t y = erased.top; y < erased.top + erased.height; y++)
        for (int64_t x = erased.left; x < erased.left + erased.width; x++)
            memcpy(pixels + (size_t)(y * width + x) * pixel_bytes, fill, pixel_bytes);
    return true;
}

static const dataset_kind erase_kind = {
    .name = "random_erase", .apply = apply_erase, .takes_lazy_arrays = true};

mr_dataset *mr_dataset_random_erase_ex(const mr_dataset_random_erase_options *options)
{
    mr_dataset_random_erase_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.probability.value = optional_or(given.probability, 0.5);
    given.least_area = given.least_area != 0 ? given.least_area : 0.02;
    given.most_area = given.most_area != 0 ? given.most_area : 0.33;
    if (!(given.probability.value >= 0 && given.probability.value <= 1 && given.least_area > 0 &&
          given.least_area <= given.most_area && given.most_area <= 1 && isfinite((float)given.fill.value)))
        return dataset_refuse(given.dataset, "erasing takes a probability from 0 to 1, a least_area and a "
                                             "most_area in that order from 0 to 1, and a finite fill");
    mr_dataset *self = array_transform_new(given.dataset, &erase_kind, given.name, &given, sizeof given);
    dataset_note(self, "%.17g %.17g %.17g %d %.17g", given.probability.value, given.least_area,
                 given.most_area, given.fill.set, given.fill.value);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}
