/* What the manual's fragments of C take for granted. */
#ifndef TESTS_DOCS_SETTING_H
#define TESTS_DOCS_SETTING_H

#include <millrace/millrace.h>

#include <stdio.h>

static inline mr_dataset *usual_photos(mr_context *mr, const mr_input_request *request)
{
    mr_dataset *data = mr_dataset_image_folder(mr, request->user_data ? request->user_data : "photos");
    data = mr_dataset_rescale(mr_dataset_decode_image(data), 1.0 / 255);
    return mr_dataset_batch(data, request->batch_size ? request->batch_size : 8);
}

/* It has the layers that the manual names. */
static inline mr_model *usual_model(mr_context *mr)
{
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(64, 64, 3)), mr_rescaling(mr, 0.01),
                      mr_conv2d(mr, 4, {3}, {4}, .name = "conv3"), mr_relu(mr, .name = "block4"),
                      mr_conv2d(mr, 4, {3}, {4}, .name = "conv5"), mr_flatten(mr, .name = "head"),
                      mr_dense(mr, 8, .name = "dense"), mr_dense(mr, 5, "softmax", "predictions"));
    mr_model_compile(model, mr_adam(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

static inline void use(const void *images, const void *labels)
{
    printf("%p %p\n", images, labels);
}

#endif
