/* Agreeing with a dataset on what the classes are. A class is its name. */
#include "estimator/agreement/agreement.h"

#include "core/base/text/text.h"
#include "core/training/training.h"
#include "data/engine/classes.h"
#include "data/preprocessing/compare.h"

#include <string.h>

#define NO_CLASSIFIER INT64_MAX
#define NAME_THEM "say which class each output stands for, with --class-names or mr_model_set_class_names"

enum {
    SORTED_AS_NUMBERS = 10 /* up to so many classes, text and numbers have one order */
};

/* The values that the only output gives for an example; MR_UNKNOWN if they are no plain row. */
static int64_t output_width(const mr_model *model)
{
    mr_shape shape =
        model->outputs.count == 1 ? mr_symbol_describe(model->outputs.items[0]).shape : (mr_shape){0};
    return shape.rank == 2 ? shape.dims[1] : MR_UNKNOWN;
}

/* How many classes the model can tell apart. */
static int64_t class_capacity(const mr_model *model)
{
    output_kind kind = training_output_kind(model, 0);
    int64_t width = output_width(model);
    if (kind == OUTPUT_UNKNOWN || kind == OUTPUT_QUANTITY || width == MR_UNKNOWN)
        return NO_CLASSIFIER;
    return width == 1 ? 2 : width;
}

/* A map may turn the labels into something else. */
static bool check_not_quantity(const mr_model *model, const mr_dataset *dataset)
{
    const traits *is = &dataset->is;
    bool takes_ranks = training_output_kind(model, 0) == OUTPUT_QUANTITY && output_width(model) == 1 &&
                       is->class_count > 2 && !is->has_renamed_labels && !dataset_has_maps(dataset);
    return !takes_ranks ||
           FAIL(dataset_error(dataset), MR_BAD_DATA,
                "the labels are names of %d classes, such as \"%s\", but the model predicts a quantity; give "
                "numbers in a list or a table, or give the model a new head",
                is->class_count, is->class_names[is->class_count - 1]);
}

/* How a list of names stands to the numbers that they spell. */
typedef struct numbered_names {
    bool are_numbers;
    bool fit;      /* each is the number of an output */
    bool ascend;   /* their order is that of their numbers */
    bool in_place; /* each is its own place in the list */
} numbered_names;

static numbered_names read_numbers(const char *const *names, int64_t capacity)
{
    numbered_names found = {true, true, true, true};
    for (int64_t i = 0, number, last = INT64_MIN; names[i]; i++, last = number) {
        if (!class_is_number(names[i], &number))
            return (numbered_names){0};
        found.fit &= number >= 0 && number < capacity;
        found.ascend &= number > last;
        found.in_place &= number == i;
    }
    return found;
}

/* "0", "1" and so on. */
static const char **count_up(arena *memory, int64_t capacity)
{
    const char **names = arena_allocate(memory, (size_t)capacity + 1, sizeof *names);
    for (int64_t i = 0; names && i < capacity; i++)
        names[i] = arena_format(memory, "%" PRId64, i);
    return memory->error->code ? NULL : names;
}

static bool is_trained(const mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        if (!weight_is_given(model->weights.items[i].weight) && !model->weights.items[i].weight->is_adapter)
            return false;
    return true;
}

/* For a model from elsewhere. Keras numbers a folder's classes in the order of their names as text, but the
 * model may as well have been trained on numbers. */
static const char *const *classes_of_stranger(const mr_model *model, const traits *is, arena *memory)
{
    int64_t capacity = class_capacity(model);
    numbered_names theirs = read_numbers(is->class_names, capacity);
    if (theirs.fit && capacity <= SORTED_AS_NUMBERS)
        return count_up(memory, capacity);
    if (theirs.are_numbers && !(theirs.ascend && (theirs.in_place || is->class_count == capacity)))
        error_set(
            memory->error, MR_BAD_DATA,
            "the data's classes are named by numbers, and the model does not tell whether it has them in "
            "the order of numbers (1, 2, 10) or of text (1, 10, 2); " NAME_THEM);
    else if (!theirs.in_place && is->class_count < capacity)
        mr_log(model->base.context, MR_LOG_WARNING,
               "the data's %d classes are taken for the first of the model's %" PRId64
               ", whose names it does not know; if they are not, " NAME_THEM,
               is->class_count, capacity);
    return NULL;
}

static const char *const *classes_of_unnamed(const mr_model *model, const traits *is, arena *memory)
{
    int64_t capacity = class_capacity(model);
    if (capacity == NO_CLASSIFIER)
        return NULL;
    if (!model->signature.has_numbered_classes)
        return is_trained(model) ? classes_of_stranger(model, is, memory) : NULL;
    if (!read_numbers(is->class_names, capacity).are_numbers)
        error_set(
            memory->error, MR_BAD_DATA,
            "the model was trained on classes that are numbers, but the data's have names, from \"%s\" to "
            "\"%s\"; " NAME_THEM,
            is->class_names[0], is->class_names[is->class_count - 1]);
    return count_up(memory, capacity);
}

/* Arrays hold classes' places as a rule, but a number that was typed may have been meant as a name. */
static void doubt_places(const mr_model *model, mr_dataset *dataset)
{
    const char *const *ours = model->signature.class_names;
    int64_t number;
    for (const char *const *name = ours; *name; name++)
        if (class_is_number(*name, &number))
            return;
    bool is_typed = dataset->is.content == CONTENT_IMAGES || preprocessing_has_columns(dataset);
    if (is_typed && class_capacity(model) != NO_CLASSIFIER)
        mr_log(
            model->base.context, MR_LOG_WARNING,
            "the data's labels are numbers, so they count as places among the model's classes: 0 is \"%s\"",
            ours[0]);
}

const char *const *classes_for(const mr_model *model, mr_dataset *dataset, arena *memory)
{
    const char *const *ours = model->signature.class_names;
    const char *const *theirs = dataset->is.class_names;
    if (theirs && !check_not_quantity(model, dataset))
        return NULL;
    if (!ours)
        return theirs ? classes_of_unnamed(model, &dataset->is, memory) : NULL;
    if (!theirs)
        doubt_places(model, dataset);
    return text_lists_equal(ours, theirs) ? NULL : ours;
}

/* Known classes keep their outputs. A new one takes a spare output, or else that of a class that has gone. */
static void add_classes(mr_model *model, name_list strangers, const bool *is_present, arena *memory)
{
    int64_t capacity = class_capacity(model);
    int64_t known = (int64_t)text_count(model->signature.class_names);
    const char **names = arena_allocate(memory, (size_t)known + strangers.count + 1, sizeof *names);
    if (!names)
        return;
    memcpy(names, model->signature.class_names, (size_t)known * sizeof *names);
    for (int64_t i = 0, gone = 0, count = known; i < (int64_t)strangers.count; i++) {
        while (gone < known && is_present[gone])
            gone++;
        bool has_spare = gone == known || (capacity != NO_CLASSIFIER && count < capacity);
        if (i == 0)
            mr_log(model->base.context, MR_LOG_WARNING,
                   "the data has %zu new classes; \"%s\" takes %s%s%s, and the known ones keep theirs",
                   strangers.count, strangers.items[0], has_spare ? "a spare output" : "the output of \"",
                   has_spare ? "" : names[gone], has_spare ? "" : "\"");
        names[has_spare ? count++ : gone++] = strangers.items[i];
    }
    mr_model_set_class_names(model, names);
}

static void take_classes(mr_model *model, const traits *is)
{
    mr_context *mr = model->base.context;
    if (model->signature.class_names || model->signature.has_numbered_classes)
        mr_log(mr, MR_LOG_WARNING,
               "the model was trained on other classes; its outputs now stand for this data's");
    mr_log(mr, MR_LOG_INFO, "the data has %d classes, from \"%s\" to \"%s\"", is->class_count,
           is->class_names[0], is->class_names[is->class_count - 1]);
    mr_model_set_class_names(model, is->class_names);
}

static void merge_classes(mr_model *model, const traits *is, arena *memory)
{
    int64_t known = (int64_t)text_count(model->signature.class_names);
    int64_t capacity = class_capacity(model);
    bool *is_present = arena_allocate(memory, (size_t)known, sizeof *is_present);
    class_list ours;
    name_list strangers = {0};
    if (!is_present || !class_list_open(&ours, memory, model->signature.class_names))
        return;
    for (int i = 0; i < is->class_count; i++) {
        int64_t place = class_list_find(&ours, is->class_names[i]);
        if (place >= 0)
            is_present[place] = true;
        else if (!LIST_PUSH(memory, &strangers, is->class_names[i]))
            return;
    }
    if (strangers.count && is->class_count > capacity && known <= capacity)
        error_set(memory->error, MR_BAD_DATA,
                  "the data has %d classes, but the model has outputs for %" PRId64
                  " and does not know \"%s\"; correct that label, or give the model a new head",
                  is->class_count, capacity, strangers.items[0]);
    else if (strangers.count == (size_t)is->class_count || (known > capacity && is->class_count <= capacity))
        take_classes(model, is);
    else if (strangers.count)
        add_classes(model, strangers, is_present, memory);
}

/* Each output keeps its number, as the data spells it. */
static void name_numbers(mr_model *model, const traits *is, arena *memory)
{
    const char **names = count_up(memory, class_capacity(model));
    for (int64_t i = 0, number; names && i < is->class_count; i++)
        if (class_is_number(is->class_names[i], &number))
            names[number] = is->class_names[i];
    mr_model_set_class_names(model, names);
}

bool classes_adopt(mr_model *model, const mr_dataset *dataset, arena *memory)
{
    signature *own = &model->signature;
    const traits *is = &dataset->is;
    int64_t capacity = class_capacity(model);
    if (!is->class_names) {
        own->has_numbered_classes = !own->class_names && capacity != NO_CLASSIFIER;
        return true;
    }
    if (text_lists_equal(own->class_names, is->class_names) || !check_not_quantity(model, dataset))
        return object_ready(model);
    bool is_numbered = own->has_numbered_classes || (is_trained(model) && capacity <= SORTED_AS_NUMBERS);
    if (own->class_names)
        merge_classes(model, is, memory);
    else if (is_numbered && capacity != NO_CLASSIFIER && read_numbers(is->class_names, capacity).fit)
        name_numbers(model, is, memory);
    else
        take_classes(model, is);
    return object_ready(model);
}
