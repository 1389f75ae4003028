/* Segmentation: images, with a mask that gives each pixel's class. docs/segmentation.md has the details. */
#ifndef MILLRACE_MASKS_H
#define MILLRACE_MASKS_H

#include <millrace/dataset.h>

/* The images in one folder, with their masks from another: an encoded "x", the classes as an integer HxW "y",
 * and a bool HxW "weights/counted_pixels" that is false where a pixel is ignored. The image stages move all
 * three. Files pair by name, as 1.jpg does with 1.png or 1_mask.png, and one without a partner is an error.
 *
 * A mask's value or palette index is its class. If the folder has only 0 and 255, they are two classes, and
 * otherwise 255 is ignored. Values that lie far apart, such as 0, 100 and 200, are numbered in order, and so
 * are the colours of RGB masks. Finding them reads every mask once, and mr_dataset_preprocessing remembers
 * them. NULL on failure. */
typedef struct mr_dataset_masks_options {
    size_t struct_size;
    mr_context *context;
    const char *images, *masks;
    const char *preprocessing;      /* a model's: the values mean what they meant in its training */
    const char *const *class_names; /* one for each class. Default: the remembered ones, or the values */
    int64_t classes; /* of a model that remembers no masks. Default: as many as the names, or as are found */
} mr_dataset_masks_options;
MR_API mr_dataset *mr_dataset_masks_ex(const mr_dataset_masks_options *options);
#define mr_dataset_masks(...) MR_CALL(mr_dataset_masks, .context = __VA_ARGS__)

#endif
