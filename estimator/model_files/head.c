/* Giving a model the head that a dataset's labels call for. */
#include "core/applications/new_head.h"
#include "core/base/text/text.h"
#include "data/engine/classes.h"
#include "formats/hub/hub.h"

#include <math.h>
#include <millrace/applications.h>
#include <millrace/iterator.h>
#include <millrace/pretrained.h>

enum {
    MOST_CLASSES = 1 << 20
};

typedef struct label_survey {
    name_list classes; /* by name, which may be a number */
    int64_t outputs;   /* that they need */
    bool are_rows;     /* of several values each */
    bool has_fractions;
    const char *stray; /* the first label that is whole but no class, with its example */
} label_survey;

static void note_label(arena *memory, const mr_element *example, bool *is_seen, label_survey *found)
{
    const mr_array *y = mr_element_find(example, "y");
    found->are_rows = mr_shape_size(y->shape) != 1;
    float label = found->are_rows ? 0 : *(const float *)y->data;
    if (found->are_rows) {
        found->outputs = mr_shape_size(y->shape);
    } else if (label != floorf(label)) {
        found->has_fractions = true;
    } else if (label < 0 || label >= MOST_CLASSES) {
        if (!found->stray)
            found->stray = arena_format(memory, "%s: the label %g", mr_element_origin(example, 0), label);
    } else if (!is_seen[(int)label]) {
        is_seen[(int)label] = true;
        found->outputs = (int64_t)label < found->outputs ? found->outputs : (int64_t)label + 1;
        (void)LIST_PUSH(memory, &found->classes, arena_format(memory, "%d", (int)label));
    }
}

static bool survey_labels(arena *memory, mr_dataset *dataset, label_survey *found)
{
    *found = (label_survey){.outputs = mr_dataset_class_count(dataset)};
    for (int64_t i = 0; i < found->outputs; i++)
        (void)LIST_PUSH(memory, &found->classes, mr_dataset_class_names(dataset)[i]);
    if (found->outputs)
        return !memory->error->code;
    const mr_element *first = mr_dataset_peek(dataset);
    if (!first || !mr_element_find(first, "y"))
        return FAIL(
            memory->error, MR_BAD_DATA,
            "the data has no labels to make a head for; put each class's files in a folder of its own, or "
            "name the column of labels");
    bool *is_seen = arena_allocate(memory, MOST_CLASSES, sizeof *is_seen);
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(dataset, MR_FLOAT32, "y"), .epochs = 1);
    for (const mr_element *example;
         !found->are_rows && !found->has_fractions && (example = mr_iterator_next(iterator));)
        note_label(memory, example, is_seen, found);
    mr_scope_end(scope);
    return !memory->error->code;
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

/* Numbers are places among the outputs, unless they count up from the start and stop short: 7 and 281 are two
 * of ImageNet's classes, but 0 to 9 are ten others. */
static bool are_places(name_list classes, int64_t outputs)
{
    int64_t end = 0;
    for (size_t i = 0; i < classes.count; i++) {
        int64_t number;
        if (!class_is_number(classes.items[i], &number) || number < 0 || number >= outputs)
            return false;
        end = number < end ? end : number + 1;
    }
    return end == outputs || end > 2 * (int64_t)classes.count || (end == 1 && outputs == 2);
}

static bool has_suitable_head(arena *memory, mr_model *model, const label_survey *found, bool is_quantity)
{
    mr_shape output = mr_symbol_describe(model->outputs.items[0]).shape;
    if (!text_is_among(mr_model_task(model), MR_NAMES("image-classification", "text-classification")))
        return false;
    if (found->are_rows)
        return output.dims[1] == found->outputs;
    if (output.dims[1] == 1) /* a score, such as a reranker's, which labels of 0 and 1 suit too */
        return is_quantity || (are_places(found->classes, 2) && !found->stray);
    return !is_quantity &&
           (knows_names(memory, model, found->classes) || are_places(found->classes, output.dims[1]));
}

static mr_model *fit_head(arena *memory, const mr_model_fit_head_options *options)
{
    mr_model *model = options->model;
    label_survey found;
    if (!model->signature.pretrained)
        error_set(memory->error, MR_INVALID_ARGUMENT,
                  "only a pretrained model can fit its head; call mr_model_new_head");
    if (!options->dataset)
        error_set(memory->error, MR_INVALID_ARGUMENT, "a head is fitted to a dataset, and that is NULL");
    if (memory->error->code || !survey_labels(memory, options->dataset, &found))
        return NULL;
    bool is_quantity = !found.are_rows && (options->is_quantity || found.has_fractions);
    if (!options->is_new && has_suitable_head(memory, model, &found, is_quantity))
        return model;
    if (found.stray && !is_quantity)
        error_set(memory->error, MR_BAD_DATA,
                  "%s is not a class, which is a whole number from 0 to %d; for a quantity, give --loss mse "
                  "or .is_quantity",
                  found.stray, MOST_CLASSES - 1);
    return mr_model_new_head(model, is_quantity ? 1 : found.outputs < 2 ? 2 : (int)found.outputs);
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
