/* Where a model's signature meets a dataset. */
#include "estimator/agreement/agreement.h"

#include "core/base/text/text.h"
#include "data/preprocessing/compare.h"

static bool adopt_preprocessing(mr_model *model, mr_dataset *dataset, arena *memory)
{
    const char *merged = preprocessing_merged(memory, model->signature.preprocessing, dataset);
    if (merged && !text_equal(merged, model->signature.preprocessing)) {
        doubt_scaling(model, dataset);
        mr_model_set_preprocessing(model, merged);
    }
    return object_ready(model);
}

bool agreement_reach(mr_model *model, mr_dataset *dataset, mr_mode mode, arena *memory,
                     const char *const **classes)
{
    *classes = NULL;
    if (!object_ready(dataset) || !preprocessing_check(model->signature.preprocessing, dataset))
        return false;
    if (mode == MR_TRAIN &&
        !(classes_adopt(model, dataset, memory) && adopt_preprocessing(model, dataset, memory)))
        return false;
    if (mode != MR_TRAIN && !model->signature.preprocessing)
        doubt_scaling(model, dataset);
    if (mode != MR_PREDICT)
        *classes = classes_for(model, dataset, memory);
    return object_ready(model);
}
