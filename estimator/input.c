/* Opening the user's input. */
#include "estimator/estimator.h"

#include "data/iterator/passes.h"
#include "data/transforms/labeled.h"

mr_dataset *input_open(mr_context *mr, mr_mode mode, mr_input_fn *input_fn, void *user_data,
                       mr_dataset *dataset)
{
    return input_open_for(mr, &(mr_input_request){.mode = mode, .user_data = user_data}, input_fn, dataset);
}

mr_dataset *input_open_for(mr_context *mr, const mr_input_request *request, mr_input_fn *input_fn,
                           mr_dataset *dataset)
{
    if (!input_fn == !dataset)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "give either an input_fn or a dataset");
    if (!object_ready(mr))
        return NULL;
    if (input_fn)
        dataset = input_fn(mr, request);
    if (!dataset)
        error_set(&mr->error, MR_CALLBACK_ERROR, "the input_fn returned no dataset");
    else if (((const object *)dataset)->context != mr)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "the dataset belongs to another context");
    if (object_ready(mr) && request->mode == MR_PREDICT)
        dataset = dataset_with_unlabeled(dataset);
    if (object_ready(mr) && mr_dataset_size(dataset) == 0)
        input_is_empty(mr);
    return object_ready(mr) ? dataset : NULL;
}

bool input_is_empty(mr_context *mr)
{
    return FAIL(
        &mr->error, MR_BAD_DATA,
        "the dataset is empty; check its source and filters, and that dropping the remainder leaves a batch");
}

void input_keep(mr_estimator *estimator, mr_iterator *iterator)
{
    mr_iterator *old = estimator->live_input;
    estimator->live_input = iterator && object_hold(estimator, iterator) ? iterator : NULL;
    if (old)
        object_let_go(estimator, old);
}

void input_will_rewind(mr_estimator *estimator, const mr_dataset *dataset)
{
    const mr_iterator *kept = estimator->live_input;
    if (kept && !estimator->is_training && iterator_shares_stream(kept, dataset) && !iterator_is_live(kept))
        input_keep(estimator, NULL);
}

bool input_peek(mr_context *mr, mr_dataset *dataset, batch *first)
{
    const mr_element *element = mr_dataset_peek(dataset);
    *first = batch_of(element);
    return element || input_is_empty(mr);
}
