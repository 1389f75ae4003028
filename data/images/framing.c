/* The sizes and offsets with which timm and transformers resize an image and keep its middle. */
#include "data/images/framing.h"

#include "core/base/integers.h"
#include "core/base/text/text.h"

#define LEAST_SHARE 0.1
#define MOST_SHARE 10.0

static const char timm[] = "timm", transformers[] = "transformers";

bool framing_check(mr_dataset_resize_options *options)
{
    options->crop_share = options->crop_share != 0 ? options->crop_share : 1;
    if (text_equal(options->convention, timm))
        options->convention = timm;
    else if (text_equal(options->convention, transformers))
        options->convention = transformers;
    else
        dataset_refuse(options->dataset, "a resize's convention must be timm or transformers, not \"%s\"",
                       options->convention);
    if (!(options->crop_share >= LEAST_SHARE && options->crop_share <= MOST_SHARE))
        dataset_refuse(options->dataset, "a resize's crop_share must be from %g to %g", LEAST_SHARE,
                       MOST_SHARE);
    return object_ready(options->dataset);
}

/* As Python's round does, it takes a half to the even number. */
static int64_t rounded(double value)
{
    return (int64_t)nearbyint(value);
}

static box resized(const mr_dataset_resize_options *options, const int64_t *dims)
{
    int64_t height = (int64_t)fmax(options->height / options->crop_share, 1);
    int64_t width = (int64_t)fmax(options->width / options->crop_share, 1);
    if (options->fit == MR_FIT_STRETCH)
        return (box){.height = height, .width = width};
    if (options->fit == MR_FIT_CROP && height == width) {
        int64_t shorter = smaller(dims[0], dims[1]);
        return (box){.height = height * dims[0] / shorter, .width = width * dims[1] / shorter};
    }
    double down = (double)dims[0] / (double)height;
    double across = (double)dims[1] / (double)width;
    double ratio = options->fit == MR_FIT_CROP ? fmin(down, across) : fmax(down, across);
    return (box){.height = rounded(fmax((double)dims[0] / ratio, 1)),
                 .width = rounded(fmax((double)dims[1] / ratio, 1))};
}

/* The libraries differ only in the side that loses an odd pixel. */
static int64_t start_of(const mr_dataset_resize_options *options, int64_t content, int64_t kept)
{
    bool rounds = content > kept && options->convention == timm;
    return rounds ? rounded((double)(kept - content) / 2) : (kept - content) / 2;
}

box framing_content(const mr_dataset_resize_options *options, const int64_t *dims)
{
    box content = resized(options, dims);
    content.top = start_of(options, content.height, options->height);
    content.left = start_of(options, content.width, options->width);
    return content;
}
