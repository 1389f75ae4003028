/* Opening the user's input, and agreeing with it on what the classes are. */
#include "estimator/estimator.h"

#include <millrace/preprocessing.h>

#include <string.h>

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
    else if (object_ready(mr) && mr_dataset_size(dataset) == 0)
        input_is_empty(mr);
    return object_ready(mr) ? dataset : NULL;
}

bool input_is_empty(mr_context *mr)
{
    return FAIL(
        &mr->error, MR_BAD_DATA,
        "the dataset is empty; check its source and filters, and that dropping the remainder leaves a batch");
}

bool input_peek(mr_context *mr, mr_dataset *dataset, batch *first)
{
    const mr_element *element = mr_dataset_peek(dataset);
    *first = batch_of(element);
    return element || input_is_empty(mr);
}

static bool same_names(const char *const *a, const char *const *b)
{
    for (; *a && *b; a++, b++)
        if (strcmp(*a, *b) != 0)
            return false;
    return !*a && !*b;
}

mr_iterator *input_iterate(const mr_model *model, mr_dataset *dataset, int64_t epochs)
{
    const char *const *theirs = mr_dataset_class_names(dataset);
    bool renumber = model->class_names && theirs && !same_names(model->class_names, theirs);
    return mr_iterator_new(dataset, .epochs = epochs, .class_names = renumber ? model->class_names : NULL);
}

/* The first of `names` that is not among `known`, or NULL. */
static const char *first_stranger(const char *const *names, const char *const *known)
{
    if (same_names(names, known))
        return NULL;
    for (; *names; names++) {
        const char *const *match = known;
        while (*match && strcmp(*match, *names) != 0)
            match++;
        if (!*match)
            return *names;
    }
    return NULL;
}

bool input_remember(mr_model *model, mr_dataset *dataset)
{
    const char *const *theirs = mr_dataset_class_names(dataset);
    const char *stranger = theirs && model->class_names ? first_stranger(theirs, model->class_names) : NULL;
    if (stranger)
        mr_log(
            model->base.context, MR_LOG_WARNING,
            "the model was trained on other classes, without \"%s\"; its outputs now stand for this data's",
            stranger);
    if (theirs && (stranger || !model->class_names)) {
        int count = mr_dataset_class_count(dataset);
        mr_log(model->base.context, MR_LOG_INFO, "the data has %d classes, from \"%s\" to \"%s\"", count,
               theirs[0], theirs[count - 1]);
        mr_model_set_class_names(model, theirs);
    }
    const char *preprocessing = mr_dataset_preprocessing(dataset);
    if (preprocessing)
        mr_model_set_preprocessing(model, preprocessing);
    return object_ready(model);
}
