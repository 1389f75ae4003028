/* Where a model's signature meets a dataset. */
#include "estimator/agreement/agreement.h"

#include "core/base/text/text.h"
#include "data/columns/encode.h"
#include "data/preprocessing/compare.h"
#include "data/transforms/tokenize.h"

static bool check_preprocessing(const mr_model *model, mr_dataset *dataset)
{
    if (model->signature.has_unscaled_input && preprocessing_scales(dataset))
        return FAIL(dataset_error(dataset), MR_BAD_DATA,
                    "this data is scaled, but the model was trained on whole numbers as they were; leave out "
                    "--rescale and --preprocess, or those stages; " NEW_PREPROCESSING_ADVICE);
    return preprocessing_check(model->signature.preprocessing, dataset);
}

static bool adopt_preprocessing(mr_model *model, mr_dataset *dataset, arena *memory)
{
    signature *own = &model->signature;
    bool is_unscaled =
        own->has_unscaled_input || (!signature_run(model).identity && !dataset_calls_program(dataset) &&
                                    !preprocessing_scales(dataset) && dataset_gives_whole_numbers(dataset));
    const char *merged = preprocessing_merged(memory, own->preprocessing, dataset);
    if (merged && !text_equal(merged, own->preprocessing)) {
        doubt_scaling(model, dataset);
        encode_columns_announce(dataset);
        mr_model_set_preprocessing(model, merged);
    }
    own->has_unscaled_input = is_unscaled;
    return object_ready(model);
}

mr_dataset *agreement_adapt(const mr_model *model, mr_dataset *dataset)
{
    return tokenize_follow_model(dataset, model->signature.preprocessing);
}

bool agreement_reach(mr_model *model, mr_dataset *dataset, mr_mode mode, arena *memory,
                     const char *const **classes)
{
    *classes = NULL;
    if (!object_ready(dataset) || !check_preprocessing(model, dataset))
        return false;
    if (mode != MR_PREDICT && !preprocessing_check_label(model->signature.preprocessing, dataset))
        return false;
    if (mode == MR_TRAIN &&
        !(classes_adopt(model, dataset, memory) && adopt_preprocessing(model, dataset, memory)))
        return false;
    if (mode != MR_TRAIN && !model->signature.preprocessing)
        doubt_scaling(model, dataset);
    doubt_padding(model, dataset);
    if (mode != MR_PREDICT)
        *classes = classes_for(model, dataset, memory);
    return object_ready(model);
}
