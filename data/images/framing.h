/* The sizes and offsets with which timm and transformers resize an image and keep its middle. */
#ifndef DATA_IMAGES_FRAMING_H
#define DATA_IMAGES_FRAMING_H

#include "data/images/lazy_image.h"

/* For a resize that has a convention. Fills in its share and makes its name last, or refuses the dataset. */
bool framing_check(mr_dataset_resize_options *options);

/* Where the whole of an image with these `dims` lies in the result, which it may reach beyond. */
box framing_content(const mr_dataset_resize_options *options, const int64_t *dims);

#endif
