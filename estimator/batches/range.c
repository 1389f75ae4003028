/* Warning when a pretrained network is fed values in another range than it was trained on. */
#include "estimator/batches/range.h"

#include "core/base/array.h"
#include "core/base/text/text.h"

#include <math.h>

enum {
    CHUNK = 256
};

static const struct {
    const char *name;
    float lowest, highest;
    const char *remedy;
} conventions[] = {
    {"tf", -1, 1, "use --preprocess tf, or that convention of mr_dataset_normalize"},
    {"torch", -2.12F, 2.64F, "use --preprocess torch, or that convention of mr_dataset_normalize"},
    {"caffe", -124, 152, "use --preprocess caffe, or that convention of mr_dataset_normalize"},
    {"raw", 0, 255, "do not rescale them"},
};

static void find_range(const mr_array *images, float *least, float *most)
{
    size_t count = (size_t)mr_shape_size(images->shape);
    for (size_t first = 0; first < count; first += CHUNK) {
        float values[CHUNK];
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        dtype_convert(values, MR_FLOAT32, (const char *)images->data + first * dtype_size(images->dtype),
                      images->dtype, size);
        for (size_t i = 0; i < size; i++) {
            *least = values[i] < *least ? values[i] : *least;
            *most = values[i] > *most ? values[i] : *most;
        }
    }
}

void check_input_range(mr_context *mr, const char *convention, const mr_array *images)
{
    float least = INFINITY, most = -INFINITY;
    find_range(images, &least, &most);
    for (size_t i = 0; i < COUNT_OF(conventions); i++) {
        float lowest = conventions[i].lowest;
        float highest = conventions[i].highest;
        float slack = 0.15F * (highest - lowest); /* some ways of resizing overshoot */
        bool is_wider = least < lowest - slack || most > highest + slack;
        bool is_narrower = most - least < (highest - lowest) / 20 || (least >= 0 && most <= 1);
        if (text_equal(convention, conventions[i].name) && most > least && (is_wider || is_narrower))
            mr_log(mr, MR_LOG_WARNING,
                   "Keras's weights for this architecture expect inputs from %.3g to %.3g, but the first "
                   "batch runs "
                   "from %.3g to %.3g; if these are such weights, %s",
                   lowest, highest, least, most, conventions[i].remedy);
    }
}
