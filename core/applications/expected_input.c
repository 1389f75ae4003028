/* Recognising the architectures of keras.applications, for the input that their weights expect. */
#include "core/base/text/text.h"
#include "core/model/model.h"

#include <millrace/applications.h>

#include <fnmatch.h>

typedef struct family {
    const char *layers[2]; /* shell patterns for names, early enough to survive most cuts */
    const char *convention;
    bool scales_itself; /* its first layers usually apply the convention, and then it takes raw input */
} family;

/* The first that matches counts. */
static const family families[] = {
    {{"conv1_conv", "conv2_block1_preact_bn"}, "tf", false}, /* ResNet V2 */
    {{"conv1_conv", "conv2_block1_add"}, "caffe", false},    /* ResNet */
    {{"bn_conv1", "res2a_branch2a"}, "caffe", false},        /* ResNet50 of older versions */
    {{"conv1?conv", "conv2_block1_concat"}, "torch", false}, /* DenseNet */
    {{"block1_conv1_bn", "block2_sepconv1"}, "tf", false},   /* Xception */
    {{"block1_conv2", "block2_conv2"}, "caffe", false},      /* VGG */
    {{"conv_dw_1", "conv_pw_1"}, "tf", false},               /* MobileNet */
    {{"bn_Conv1", "expanded_conv_depthwise"}, "tf", false},  /* MobileNetV2 */
    {{"[Cc]onv", "expanded_conv?depthwise"}, "tf", true},    /* MobileNetV3 */
    {{"mixed0", "mixed1"}, "tf", false},                     /* InceptionV3 */
    {{"mixed_5b", "block35_1_conv"}, "tf", false},           /* InceptionResNetV2 */
    {{"stem_conv1", "stem_bn1"}, "tf", false},               /* NASNet */
    {{"stem_conv", "block1a_project_conv"}, NULL, true},     /* EfficientNet, whose sizes differ */
    {{"convnext_*_stem", "convnext_*_stage_0_block_0_*"}, "torch", true},
};

static bool has_layer(const mr_model *model, const char *pattern)
{
    for (size_t i = 0; i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        if (fnmatch(pattern, layer->name, 0) == 0 || (layer->nested && has_layer(layer->nested, pattern)))
            return true;
    }
    return false;
}

static bool keeps_range(const char *class_name)
{
    for (const char *const *pattern =
             MR_NAMES("InputLayer", "Identity", "ZeroPadding2D", "*Dropout*", "Random*", "Resizing", "*Crop*",
                      "UpSampling2D", "Concatenate");
         *pattern; pattern++)
        if (fnmatch(*pattern, class_name, 0) == 0)
            return true;
    return false;
}

/* The class of the first layer that changes the values' range, or NULL. */
static const char *first_to_compute(const mr_model *model)
{
    for (size_t i = 0; i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        const char *class_name = layer->nested ? first_to_compute(layer->nested) : layer_class_name(layer);
        if (class_name && !keeps_range(class_name))
            return class_name;
    }
    return NULL;
}

const char *mr_model_input_convention(const mr_model *model)
{
    for (const family *row = families; model && row < families + COUNT_OF(families); row++) {
        if (!has_layer(model, row->layers[0]) || !has_layer(model, row->layers[1]))
            continue;
        if (text_equal(first_to_compute(model), "Conv2D"))
            return row->convention;
        return row->scales_itself ? "raw" : NULL;
    }
    return NULL;
}
