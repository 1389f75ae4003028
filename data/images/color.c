/* Random changes of brightness, contrast, saturation and hue, in that order and as tf.image defines them. */
#include "data/images/lazy_image.h"

typedef struct jitter {
    float brightness, contrast, saturation, hue, white;
} jitter;

static float within(float value, float least, float most)
{
    return value < least ? least : value > most ? most : value;
}

/* Scales the distance from the channel's mean. */
static void adjust_channel(const jitter *by, float *values, int64_t pixels, int64_t channels)
{
    double sum = 0;
    for (int64_t i = 0; by->contrast != 1 && i < pixels; i++)
        sum += values[i * channels];
    float offset = (float)(sum / (double)pixels) * (1 - by->contrast) + by->brightness;
    for (int64_t i = 0; i < pixels; i++)
        values[i * channels] = within(values[i * channels] * by->contrast + offset, 0, by->white);
}

/* Goes to hue (in sixths of the circle), saturation and value, and back. */
static void adjust_pixel(const jitter *by, float *rgb)
{
    int largest = rgb[0] >= rgb[1] && rgb[0] >= rgb[2] ? 0 : rgb[1] >= rgb[2] ? 1 : 2;
    float value = rgb[largest];
    float next = rgb[(largest + 1) % 3];
    float previous = rgb[(largest + 2) % 3];
    float range = value - (next < previous ? next : previous);
    if (!(range > 0))
        return;
    float hue = 2 * (float)largest + (next - previous) / range + 6 * by->hue;
    range = within(range * by->saturation, 0, value);
    for (int c = 0; c < 3; c++) {
        float distance = fabsf(hue - 2 * (float)c);
        distance = distance > 3 ? fabsf(6 - distance) : distance;
        rgb[c] = value - range * within(distance - 1, 0, 1);
    }
}

static bool apply_color(const invocation *self, mr_element *element)
{
    const mr_dataset_random_color_options *options = self->settings;
    const mr_array *image = image_need(element, self->name);
    float *values = image ? element_floats(element, image) : NULL;
    if (!values)
        return false;
    jitter by = {.white = (float)options->white};
    by.brightness = (float)(random_signed(&element->random) * options->brightness * options->white);
    by.contrast = (float)(1 + random_signed(&element->random) * options->contrast);
    by.saturation = (float)(1 + random_signed(&element->random) * options->saturation);
    by.hue = (float)(random_signed(&element->random) * options->hue);
    int64_t pixels = image->shape.dims[0] * image->shape.dims[1];
    int64_t channels = image_channels(image);
    int64_t colors = channels == 2 || channels == 4 ? channels - 1 : channels;
    for (int64_t c = 0; c < colors; c++)
        adjust_channel(&by, values + c, pixels, channels);
    for (int64_t i = 0; colors == 3 && (by.saturation != 1 || by.hue != 0) && i < pixels; i++)
        adjust_pixel(&by, values + i * channels);
    *element_need(element, self->name) = (mr_array){image->name, MR_FLOAT32, image->shape, values};
    return true;
}

static const dataset_kind color_kind = {.name = "random_color", .apply = apply_color};

mr_dataset *mr_dataset_random_color_ex(const mr_dataset_random_color_options *options)
{
    mr_dataset_random_color_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    given.white = given.white != 0 ? given.white : 255;
    if (!(given.brightness >= 0 && given.brightness <= 1 && given.contrast >= 0 && given.contrast <= 1 &&
          given.saturation >= 0 && given.saturation <= 1 && given.hue >= 0 && given.hue <= 0.5 &&
          given.white > 0 && isfinite((float)given.white)))
        return dataset_refuse(given.dataset,
                              "brightness, contrast and saturation must lie from 0 to 1, hue from 0 "
                              "to 0.5, and white above 0");
    mr_dataset *self = array_transform_new(given.dataset, &color_kind, given.name, &given, sizeof given);
    dataset_note(self, "%.17g %.17g %.17g %.17g %.17g", given.brightness, given.contrast, given.saturation,
                 given.hue, given.white);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}
