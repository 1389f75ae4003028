/* Layers that resize images, or change them at random in training. millrace/layers.h explains the options
 * that layers share. */
#ifndef MILLRACE_LAYERS_IMAGES_H
#define MILLRACE_LAYERS_IMAGES_H

#include <millrace/model.h>

/* Resizes as TensorFlow does, with a gradient. */
typedef struct mr_resizing_options {
    size_t struct_size;
    mr_context *context;
    int height, width;
    const char
        *interpolation; /* "bilinear" (the default), "nearest", "bicubic", "area", "lanczos3" or "lanczos5" */
    bool antialias;
    bool crop_to_aspect_ratio; /* first cuts out the largest middle part of the new proportions */
    const char *name, *data_format;
} mr_resizing_options;
MR_API mr_layer *mr_resizing_ex(const mr_resizing_options *options);
#define mr_resizing(...) MR_CALL(mr_resizing, .context = __VA_ARGS__)

/* Cuts out a part: the middle, or in training one at random. An image that is too small is resized instead.
 * Outside training, mr_random_crop leaves images as they are, as in Keras 3. */
typedef struct mr_crop_layer_options {
    size_t struct_size;
    mr_context *context;
    int height, width;
    const char *name, *data_format;
} mr_crop_layer_options;

typedef mr_crop_layer_options mr_center_crop_options;
MR_API mr_layer *mr_center_crop_ex(const mr_center_crop_options *options);
#define mr_center_crop(...) MR_CALL(mr_center_crop, .context = __VA_ARGS__)

typedef mr_crop_layer_options mr_random_crop_options;
MR_API mr_layer *mr_random_crop_ex(const mr_random_crop_options *options);
#define mr_random_crop(...) MR_CALL(mr_random_crop, .context = __VA_ARGS__)

/* The rest do nothing outside training. A factor is a range, MR_NUMBERS(-0.1, 0.2), or one number that
 * stands for a range around 0. Each image gets its own draw. */
typedef struct mr_random_flip_options {
    size_t struct_size;
    mr_context *context;
    const char *mode; /* "horizontal", "vertical", or "horizontal_and_vertical", the default */
    const char *name, *data_format;
} mr_random_flip_options;
MR_API mr_layer *mr_random_flip_ex(const mr_random_flip_options *options);
#define mr_random_flip(...) MR_CALL(mr_random_flip, .context = __VA_ARGS__)

typedef struct mr_random_rotation_options {
    size_t struct_size;
    mr_context *context;
    mr_numbers factor; /* of a whole turn, counterclockwise */
    const char
        *fill_mode;    /* for what lay outside: "reflect" (the default), "wrap", "nearest" or "constant" */
    double fill_value; /* for "constant" */
    const char *interpolation; /* "bilinear" (the default) or "nearest" */
    const char *name, *data_format;
} mr_random_rotation_options;
MR_API mr_layer *mr_random_rotation_ex(const mr_random_rotation_options *options);
#define mr_random_rotation(...) MR_CALL(mr_random_rotation, .context = __VA_ARGS__)

/* A translation is a share of the size, and a zoom above 0 makes things smaller. A zoom needs a
 * height_factor, and without a width_factor keeps the proportions. The other options are a rotation's. */
typedef struct mr_random_warp_layer_options {
    size_t struct_size;
    mr_context *context;
    mr_numbers height_factor, width_factor;
    const char *fill_mode;
    double fill_value;
    const char *interpolation, *name, *data_format;
} mr_random_warp_layer_options;

typedef mr_random_warp_layer_options mr_random_translation_options;
MR_API mr_layer *mr_random_translation_ex(const mr_random_translation_options *options);
#define mr_random_translation(...) MR_CALL(mr_random_translation, .context = __VA_ARGS__)

typedef mr_random_warp_layer_options mr_random_zoom_options;
MR_API mr_layer *mr_random_zoom_ex(const mr_random_zoom_options *options);
#define mr_random_zoom(...) MR_CALL(mr_random_zoom, .context = __VA_ARGS__)

/* Brightness adds a share of the range of values. Contrast scales the distance from each channel's mean by
 * 1 - factor[0] to 1 + factor[1]. Both then clip to the range. */
typedef struct mr_random_color_layer_options {
    size_t struct_size;
    mr_context *context;
    mr_numbers factor;
    mr_numbers value_range; /* Default: 0 to 255 */
    const char *name, *data_format;
} mr_random_color_layer_options;

typedef mr_random_color_layer_options mr_random_brightness_options;
MR_API mr_layer *mr_random_brightness_ex(const mr_random_brightness_options *options);
#define mr_random_brightness(...) MR_CALL(mr_random_brightness, .context = __VA_ARGS__)

typedef mr_random_color_layer_options mr_random_contrast_options;
MR_API mr_layer *mr_random_contrast_ex(const mr_random_contrast_options *options);
#define mr_random_contrast(...) MR_CALL(mr_random_contrast, .context = __VA_ARGS__)

#endif
