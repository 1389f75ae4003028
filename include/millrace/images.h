/* Stages for images: decoding, resizing, scaling values and augmentation.
 *
 * An image is an array of height x width x channels, "x" unless `name` says otherwise. These stages come
 * before batching, except rescale and normalize, which take any array.
 *
 * A stage that has a `mask` also moves each label or weight of the image's height and width, and the array
 * that `mask` names, which must have that size. A `mask` of "" moves the image alone. Class numbers are
 * never blended. docs/pipeline.md has the details. */
#ifndef MILLRACE_IMAGES_H
#define MILLRACE_IMAGES_H

#include <millrace/dataset.h>

typedef enum mr_interpolation {
    MR_INTERPOLATE_BILINEAR = 1,
    MR_INTERPOLATE_NEAREST,
    MR_INTERPOLATE_BICUBIC,
    MR_INTERPOLATE_LANCZOS3,
    MR_INTERPOLATE_AREA, /* with a convention, Pillow's box */
    MR_INTERPOLATE_HAMMING,
} mr_interpolation;

typedef enum mr_fit {
    MR_FIT_STRETCH = 1,
    MR_FIT_CROP, /* keep the proportions and cut off the sides */
    MR_FIT_PAD,  /* keep the proportions and fill the sides with 0 */
} mr_fit;

/* Decodes JPEG, PNG, BMP, GIF, WebP or TIFF to uint8, turned as its EXIF orientation says. An array that
 * holds pixels already only has its channels converted.
 *
 * One channel of a label or mask, even if it becomes one only in a later stage, is the numbers that the file
 * stores: a palette's indices, or uint16 for 16 bits. Colours are an error there. A label that is scaled as
 * levels are, such as by 1/255, is decoded like an image. */
typedef struct mr_dataset_decode_image_options {
    size_t struct_size;
    mr_dataset *dataset;
    int channels; /* 1, 3 or 4. Default: 3 */
    const char *name;
} mr_dataset_decode_image_options;
MR_API mr_dataset *mr_dataset_decode_image_ex(const mr_dataset_decode_image_options *options);
#define mr_dataset_decode_image(...) MR_CALL(mr_dataset_decode_image, .dataset = __VA_ARGS__)

/* Resizes to float32, as tf.image.resize does.
 *
 * With a `convention`, it does as that library's preprocessing does instead: it fits the image to the size
 * divided by `crop_share`, always with antialiasing, and keeps the middle. A uint8 image then stays uint8,
 * and gets exactly Pillow's pixels. */
typedef struct mr_dataset_resize_options {
    size_t struct_size;
    mr_dataset *dataset;
    int height, width;
    mr_interpolation interpolation; /* Default: bilinear */
    mr_fit fit;                     /* Default: stretch */
    bool antialias;
    const char *name, *mask;
    const char *convention; /* "timm" or "transformers" */
    double crop_share;      /* their crop_pct, which needs a convention. Default: 1 */
} mr_dataset_resize_options;
MR_API mr_dataset *mr_dataset_resize_ex(const mr_dataset_resize_options *options);
#define mr_dataset_resize(...) MR_CALL(mr_dataset_resize, .dataset = __VA_ARGS__)

/* Keeps the middle of each image, or a random part. An image that is too small is an error. */
typedef struct mr_dataset_crop_options {
    size_t struct_size;
    mr_dataset *dataset;
    int height, width;
    bool random; /* mr_dataset_preprocessing then remembers the middle */
    const char *name, *mask;
    uint64_t seed;
} mr_dataset_crop_options;
MR_API mr_dataset *mr_dataset_crop_ex(const mr_dataset_crop_options *options);
#define mr_dataset_crop(...) MR_CALL(mr_dataset_crop, .dataset = __VA_ARGS__)
#define mr_dataset_random_crop(...) mr_dataset_crop(__VA_ARGS__, .random = true)

/* Gives float32 `value * scale + offset`. */
typedef struct mr_dataset_rescale_options {
    size_t struct_size;
    mr_dataset *dataset;
    double scale; /* Default: 1 */
    double offset;
    const char *name;
} mr_dataset_rescale_options;
MR_API mr_dataset *mr_dataset_rescale_ex(const mr_dataset_rescale_options *options);
#define mr_dataset_rescale(...) MR_CALL(mr_dataset_rescale, .dataset = __VA_ARGS__)

/* Gives float32 `(value - mean) / deviation` along the last axis, or applies a convention of
 * keras.applications to values from 0 to 255. */
typedef struct mr_dataset_normalize_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_numbers mean, deviation; /* one number, or one for each position of the last axis. Default: 0 and 1 */
    const char *convention;     /* instead of those: "tf", "caffe" or "torch" */
    const char *name;
} mr_dataset_normalize_options;
MR_API mr_dataset *mr_dataset_normalize_ex(const mr_dataset_normalize_options *options);
#define mr_dataset_normalize(...) MR_CALL(mr_dataset_normalize, .dataset = __VA_ARGS__)

/* Mirrors half of the images, along each axis that is chosen. Default: left to right. */
typedef struct mr_dataset_random_flip_options {
    size_t struct_size;
    mr_dataset *dataset;
    bool horizontal, vertical;
    const char *name, *mask;
    uint64_t seed;
} mr_dataset_random_flip_options;
MR_API mr_dataset *mr_dataset_random_flip_ex(const mr_dataset_random_flip_options *options);
#define mr_dataset_random_flip(...) MR_CALL(mr_dataset_random_flip, .dataset = __VA_ARGS__)

/* Resizes a random part of each image. mr_dataset_preprocessing remembers a resize with MR_FIT_CROP. */
typedef struct mr_dataset_random_resized_crop_options {
    size_t struct_size;
    mr_dataset *dataset;
    int height, width;              /* Default: the image's own */
    double least_area;              /* as a share of the image. Default: 0.08 */
    double most_stretch;            /* of the result's proportions, either way. Default: 4/3 */
    mr_interpolation interpolation; /* Default: bilinear */
    bool antialias;
    const char *name, *mask;
    uint64_t seed;
} mr_dataset_random_resized_crop_options;
MR_API mr_dataset *mr_dataset_random_resized_crop_ex(const mr_dataset_random_resized_crop_options *options);
#define mr_dataset_random_resized_crop(...) MR_CALL(mr_dataset_random_resized_crop, .dataset = __VA_ARGS__)

/* Rotates, shifts, zooms and shears about the centre, in one bilinear pass to float32. Each amount is drawn
 * evenly between minus and plus its option. */
typedef struct mr_dataset_random_warp_options {
    size_t struct_size;
    mr_dataset *dataset;
    double rotation, shear; /* in degrees */
    double shift, zoom;     /* as shares of the image's size */
    mr_optional fill;       /* the value outside the image. Default: the image's reflection */
    const char *name, *mask;
    uint64_t seed;
} mr_dataset_random_warp_options;
MR_API mr_dataset *mr_dataset_random_warp_ex(const mr_dataset_random_warp_options *options);
#define mr_dataset_random_warp(...) MR_CALL(mr_dataset_random_warp, .dataset = __VA_ARGS__)

/* Changes colours, to float32 between 0 and `white`. Amounts are drawn as above, and alpha is left alone. */
typedef struct mr_dataset_random_color_options {
    size_t struct_size;
    mr_dataset *dataset;
    double brightness;           /* added, as a share of white */
    double contrast, saturation; /* the factor's distance from 1 */
    double hue;                  /* as a share of the colour circle, up to 0.5 */
    double white;                /* Default: 255, as it is before a rescale */
    const char *name;
    uint64_t seed;
} mr_dataset_random_color_options;
MR_API mr_dataset *mr_dataset_random_color_ex(const mr_dataset_random_color_options *options);
#define mr_dataset_random_color(...) MR_CALL(mr_dataset_random_color, .dataset = __VA_ARGS__)

/* RandAugment, with torchvision's operations and magnitudes: each image gets a few of 14 operations, which
 * work on 256 levels from 0 to `white`. A uint8 image stays so, and any other becomes float32. Masks take
 * only the shears, shifts and rotations, after which the outside is 0. */
typedef struct mr_dataset_rand_augment_options {
    size_t struct_size;
    mr_dataset *dataset;
    int operations;        /* for each image. Default: 2 */
    mr_optional magnitude; /* from 0 to 30. Default: 9 */
    /* Default: 255, or 1 if the first images are floats that go no higher. Values far outside are an error.
     */
    double white;
    const char *name, *mask;
    uint64_t seed;
} mr_dataset_rand_augment_options;
MR_API mr_dataset *mr_dataset_rand_augment_ex(const mr_dataset_rand_augment_options *options);
#define mr_dataset_rand_augment(...) MR_CALL(mr_dataset_rand_augment, .dataset = __VA_ARGS__)

/* Covers a random rectangle of some images, up to 3.3 times as long as it is wide. Labels stay as they are.
 */
typedef struct mr_dataset_random_erase_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_optional probability;      /* Default: 0.5 */
    double least_area, most_area; /* as shares of the image. Default: 0.02 and 0.33 */
    mr_optional fill;             /* Default: the image's mean colour, which suits any scaling */
    const char *name;
    uint64_t seed;
} mr_dataset_random_erase_options;
MR_API mr_dataset *mr_dataset_random_erase_ex(const mr_dataset_random_erase_options *options);
#define mr_dataset_random_erase(...) MR_CALL(mr_dataset_random_erase, .dataset = __VA_ARGS__)

/* MixUp and CutMix, which come after batching. Each example is blended with the one before it in the batch,
 * or gets a rectangle of it, and becomes float32. The share that it keeps is drawn from Beta(alpha, alpha).
 * With both alphas, each example gets one of the two.
 *
 * The label "y" and any "weight" are blended by that share. A class number becomes a float32 row with the
 * shares of two classes, and the number moves to "mix_class". An estimator scores that row as two examples,
 * under any loss, so no later stage may change it. Masks, and other inputs or labels, are errors. */
typedef struct mr_dataset_random_mix_options {
    size_t struct_size;
    mr_dataset *dataset;
    double mixup, cutmix; /* the alphas, such as 0.2 and 1. At least one is needed */
    /* For labels without names. Default: an epoch's labels are read now, and are classes if they are whole
     * numbers from 0 to 65,535. */
    int classes;
    const char *name;
    uint64_t seed;
} mr_dataset_random_mix_options;
MR_API mr_dataset *mr_dataset_random_mix_ex(const mr_dataset_random_mix_options *options);
#define mr_dataset_random_mix(...) MR_CALL(mr_dataset_random_mix, .dataset = __VA_ARGS__)

/* Writes the first 64 images "x" side by side as a PNG file, with their values stretched to be visible.
 * It replaces no input and no other kind of file, and refuses a place where it would become an example. */
MR_API mr_status mr_dataset_preview(mr_dataset *dataset, const char *path);

#endif
