/* Agreeing with the input on what the classes are, and on how examples are prepared. */
#include "estimator/estimator.h"

#include "data/preprocessing/remember.h"

#include <millrace/compile.h>
#include <millrace/preprocessing.h>

#include <string.h>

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
    bool renumber =
        model->signature.class_names && theirs && !same_names(model->signature.class_names, theirs);
    return mr_iterator_new(dataset, .epochs = epochs,
                           .class_names = renumber ? model->signature.class_names : NULL);
}

/* How many classes the model can tell apart; INT64_MAX if it is no plain classifier. */
static int64_t class_capacity(mr_model *model)
{
    const char *loss = model->outputs.count == 1 ? mr_model_loss(model, 0) : NULL;
    if (!loss || !strstr(loss, "crossentropy"))
        return INT64_MAX;
    mr_shape shape = mr_symbol_describe(mr_model_output(model, 0)).shape;
    int64_t scores = shape.rank == 2 ? shape.dims[1] : MR_UNKNOWN;
    return scores == MR_UNKNOWN ? INT64_MAX : scores == 1 ? 2 : scores;
}

/* Known classes keep their outputs. A new one takes a spare output, or else that of a class that has gone. */
static void add_classes(mr_model *model, const char *const *theirs, name_list strangers, int64_t capacity,
                        arena *memory)
{
    int64_t count = (int64_t)text_count(model->signature.class_names);
    const char **names = arena_allocate(memory, (size_t)count + strangers.count + 1, sizeof *names);
    if (!names)
        return;
    memcpy(names, model->signature.class_names, (size_t)count * sizeof *names);
    for (int64_t i = 0, gone = 0; i < (int64_t)strangers.count; i++) {
        while (gone < count && text_is_among(names[gone], theirs))
            gone++;
        bool has_spare = gone == count || (capacity != INT64_MAX && count < capacity);
        if (i == 0)
            mr_log(model->base.context, MR_LOG_WARNING,
                   "the data has %zu new classes; \"%s\" takes %s%s%s, and the known ones keep theirs",
                   strangers.count, strangers.items[0], has_spare ? "a spare output" : "the output of \"",
                   has_spare ? "" : names[gone], has_spare ? "" : "\"");
        names[has_spare ? count++ : gone] = strangers.items[i];
    }
    mr_model_set_class_names(model, names);
}

static void agree_on_classes(mr_model *model, const char *const *theirs, arena *memory)
{
    mr_context *mr = model->base.context;
    int64_t known = (int64_t)text_count(model->signature.class_names);
    int64_t count = (int64_t)text_count(theirs);
    int64_t capacity = class_capacity(model);
    name_list strangers = {0};
    for (int64_t i = 0; known && i < count; i++)
        if (!text_is_among(theirs[i], model->signature.class_names) &&
            !LIST_PUSH(memory, &strangers, theirs[i]))
            return;
    if (strangers.count && count > capacity && known <= capacity) {
        error_set(&mr->error, MR_BAD_DATA,
                  "the data has %" PRId64 " classes, but the model has outputs for %" PRId64
                  " and does not know \"%s\"; correct that label, or give the model a new head",
                  count, capacity, strangers.items[0]);
    } else if (!model->signature.class_names || (int64_t)strangers.count == count ||
               (known > capacity && count <= capacity)) {
        if (known)
            mr_log(mr, MR_LOG_WARNING,
                   "the model was trained on other classes; its outputs now stand for this data's");
        mr_log(mr, MR_LOG_INFO, "the data has %" PRId64 " classes, from \"%s\" to \"%s\"", count, theirs[0],
               theirs[count - 1]);
        mr_model_set_class_names(model, theirs);
    } else if (strangers.count) {
        add_classes(model, theirs, strangers, capacity, memory);
    }
}

void input_compare_preprocessing(const mr_model *model, mr_dataset *dataset)
{
    const char *difference = preprocessing_difference(
        model->base.memory.error, model->signature.preprocessing, mr_dataset_preprocessing(dataset));
    if (difference)
        mr_log(model->base.context, MR_LOG_WARNING,
               "this data has another %s than the model was trained with, which spoils its results; "
               "prepare the data with the model's own preprocessing",
               difference);
}

bool input_remember(mr_model *model, mr_dataset *dataset)
{
    const char *const *theirs = mr_dataset_class_names(dataset);
    arena memory = {.error = model->base.memory.error};
    if (theirs && !(model->signature.class_names && same_names(model->signature.class_names, theirs)))
        agree_on_classes(model, theirs, &memory);
    arena_free(&memory);
    input_compare_preprocessing(model, dataset);
    const char *preprocessing = mr_dataset_preprocessing(dataset);
    if (preprocessing && !text_equal(preprocessing, model->signature.preprocessing))
        mr_model_set_preprocessing(model, preprocessing);
    return object_ready(model);
}
