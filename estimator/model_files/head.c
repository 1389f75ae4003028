/* Giving a model the head that a dataset's labels call for. */
#include "core/applications/new_head.h"
#include "core/base/text/text.h"
#include "data/engine/classes.h"
#include "estimator/model_files/label_survey.h"
#include "formats/hub/hub.h"

#include <millrace/applications.h>
#include <millrace/compile.h>
#include <millrace/pretrained.h>

#include <inttypes.h>

/* Past so many, whole numbers that hardly repeat are no classes. */
enum {
    MOST_LONE_CLASSES = 100
};

static int64_t output_count(const mr_model *model)
{
    return mr_symbol_describe(model->outputs.items[0]).shape.dims[1];
}

static bool knows_names(arena *memory, const mr_model *model, name_list classes)
{
    class_list known;
    bool knows =
        model->signature.class_names && class_list_open(&known, memory, model->signature.class_names);
    for (size_t i = 0; knows && i < classes.count; i++)
        knows = class_list_find(&known, classes.items[i]) >= 0;
    return knows;
}

/* One more than the largest class, if all are numbers and none is negative; else 0. */
static int64_t end_of_numbers(name_list classes)
{
    int64_t end = 0;
    for (size_t i = 0; i < classes.count; i++) {
        int64_t number;
        if (!class_is_number(classes.items[i], &number) || number < 0 || number == INT64_MAX)
            return 0;
        end = number < end ? end : number + 1;
    }
    return end;
}

/* Labels of 7 and 281 are two of ImageNet's classes. But 0 to 9, which count up and stop short, are ten
 * others, and so are folders that happen to have numbers for names. */
static bool are_places(const label_survey *found, int64_t outputs)
{
    int64_t end = end_of_numbers(found->classes), count = (int64_t)found->classes.count;
    if (!end || end > outputs)
        return false;
    return count == outputs || (!found->are_named && (end == outputs || end > 2 * count || count == 1));
}

static bool has_suitable_head(arena *memory, mr_model *model, const label_survey *found)
{
    int64_t outputs = output_count(model);
    if (!text_is_among(mr_model_task(model), MR_NAMES("image-classification", "text-classification")))
        return false;
    if (found->row_size || found->is_quantity)
        return outputs == (found->is_quantity ? 1 : found->row_size);
    return knows_names(memory, model, found->classes) || are_places(found, outputs == 1 ? 2 : outputs);
}

/* Where the labels are not what the head was compiled for. A single score, such as a reranker's, is the logit
 * of the label 1. */
static mr_model *suit_loss(mr_model *model, const label_survey *found)
{
    if (!object_ready(model))
        return NULL;
    const char *loss =
        found->classes.count && output_count(model) == 1 ? MR_BINARY_CROSSENTROPY : found->row_loss;
    if (text_equal(loss, MR_BINARY_CROSSENTROPY)) {
        mr_model_compile(model, .loss = loss, .metrics = MR_NAMES(NULL), .from_logits = true);
        mr_model_add_metric(model, "binary_accuracy", .name = "accuracy", .threshold = MR_SET(0));
    } else if (text_equal(loss, MR_MEAN_SQUARED_ERROR)) {
        mr_model_compile(model, .loss = loss, .metrics = MR_NAMES("mae"));
    } else if (loss) {
        mr_model_compile(model, .loss = loss, .metrics = MR_NAMES("accuracy"), .from_logits = true);
    }
    return object_ready(model) ? model : NULL;
}

static mr_model *keep_head(mr_model *model, const label_survey *found)
{
    if (found->classes.count && (int64_t)found->classes.count < output_count(model))
        mr_log(model->base.context, MR_LOG_INFO,
               "the model keeps its head, of whose %" PRId64 " classes the data has %zu", output_count(model),
               found->classes.count);
    return model;
}

static mr_model *make_head(arena *memory, mr_model *model, label_survey *found)
{
    if (found->row_size || found->is_quantity)
        return mr_model_new_head(model, found->is_quantity ? 1 : (int)found->row_size);
    int count = (int)found->classes.count;
    if (count < 2)
        error_set(memory->error, MR_BAD_DATA,
                  "all the examples are of one class, so there is nothing to tell apart");
    model = mr_model_new_head(model, count);
    bool counts_from_zero = end_of_numbers(found->classes) == count;
    if (!found->are_named && !counts_from_zero && LIST_PUSH(memory, &found->classes, NULL))
        mr_model_set_class_names(model, found->classes.items);
    return object_ready(model) ? model : NULL;
}

static mr_model *fit_head(arena *memory, const mr_model_fit_head_options *options)
{
    mr_model *model = options->model;
    label_survey found;
    if (!model->signature.pretrained && (!options->is_new || options->is_quantity))
        error_set(memory->error, MR_INVALID_ARGUMENT,
                  "only a pretrained model can fit its head; call mr_model_new_head");
    if (!options->dataset)
        error_set(memory->error, MR_INVALID_ARGUMENT, "a head is fitted to a dataset, and that is NULL");
    else if (options->dataset->base.context != model->base.context)
        error_set(memory->error, MR_INVALID_ARGUMENT, "the dataset belongs to another context");
    if (memory->error->code || !label_survey_take(memory, options->dataset, options->is_quantity, &found))
        return NULL;
    if (!model->signature.pretrained)
        return labels_compile_places(mr_model_new_head(model, labels_count_places(memory->error, &found)),
                                     &found);
    if (labels_hardly_repeat(&found, MOST_LONE_CLASSES)) {
        error_set(memory->error, MR_BAD_DATA,
                  "%" PRId64
                  " examples have %zu different numbers for labels, which is too many for classes; "
                  "for a quantity, give --loss mse or .is_quantity",
                  found.examples, found.classes.count);
        return NULL;
    }
    bool keeps = !options->is_new && has_suitable_head(memory, model, &found);
    return suit_loss(keeps ? keep_head(model, &found) : make_head(memory, model, &found), &found);
}

mr_model *mr_model_fit_head_ex(const mr_model_fit_head_options *given)
{
    mr_model_fit_head_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    arena memory = {.error = options.model->base.memory.error};
    mr_model *model = fit_head(&memory, &options);
    arena_free(&memory);
    return model;
}

mr_model *mr_model_new_head_ex(const mr_model_new_head_options *given)
{
    mr_model_new_head_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    if (options.classes < 1) {
        error_set(options.model->base.memory.error, MR_INVALID_ARGUMENT,
                  "a new head needs .classes, which must be more than 0");
        return NULL;
    }
    return options.model->signature.pretrained ? hub_new_head(options.model, options.classes)
                                               : model_new_head(options.model, options.classes);
}
