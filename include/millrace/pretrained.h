/* Pretrained models of transformers, timm and sentence-transformers. mr_model_load opens them, and
 * mr_model_save writes them back: see docs/pretrained.md. */
#ifndef MILLRACE_PRETRAINED_H
#define MILLRACE_PRETRAINED_H

#include <millrace/dataset.h>
#include <millrace/model.h>

/* What a pretrained model does, by the hub's name for it: "image-classification", "image-feature-extraction",
 * "text-classification", "feature-extraction" or "text-generation". NULL, without an error, for any other
 * model. */
MR_API const char *mr_model_task(mr_model *model);

/* "owner/name@commit", which mr_model_load takes, for a model that was fetched by name or trained from such a
 * one. It lasts as long as the model. NULL, without an error, for any other. */
MR_API const char *mr_model_origin(mr_model *model);

/* A pretrained model with a head for a dataset's labels: the model itself if its classes cover the data's,
 * and else mr_model_new_head's result. Labels with fractions are a quantity, which gets one output; a head
 * that has only one takes labels of 0 and 1 as a logit, and is compiled for that. It reads labels that are
 * numbers through, so give it the source. Fails without labels. Any other model needs `is_new`, and
 * gets a softmax over the classes, compiled with Adam. */
typedef struct mr_model_fit_head_options {
    size_t struct_size;
    mr_model *model;
    mr_dataset *dataset;
    bool is_quantity; /* even if the labels are whole numbers */
    bool is_new;      /* even if the model's own head would do */
} mr_model_fit_head_options;
MR_API mr_model *mr_model_fit_head_ex(const mr_model_fit_head_options *options);
#define mr_model_fit_head(...) MR_CALL(mr_model_fit_head, .model = __VA_ARGS__)

#endif
