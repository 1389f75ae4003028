/* Making a built-in network's inputs from a dataset's arrays. */
#include "estimator/built_in/built_in.h"

#include "core/base/integers.h"
#include "core/base/text/text.h"
#include "core/model/model.h"
#include "data/engine/dataset.h"
#include "data/preprocessing/remember.h"

#include <millrace/iterator.h>
#include <millrace/layers.h>
#include <millrace/preprocessing.h>
#include <millrace/sequences.h>
#include <millrace/tables.h>

#include <string.h>

#define INPUTS "inputs/"

enum {
    MEASURED_VALUES = 1 << 23, /* from which an input's mean and variance are taken */
    MOST_IDS = 1 << 22,
};

static bool encodes_columns(const mr_dataset *stage)
{
    return text_equal(stage->kind->name, "encode_columns");
}

bool inputs_are_encoded(const mr_dataset *dataset)
{
    return dataset_holds(dataset, encodes_columns);
}

int inputs_horizon(mr_dataset *dataset)
{
    json_t *stages = remembered_parse(dataset_error(dataset), mr_dataset_preprocessing(dataset));
    int horizon = (int)remembered_integer(remembered_find(stages, "window"), "horizon");
    json_decref(stages);
    return horizon;
}

/* A feature that never varies would be divided by next to nothing on the day that it does. */
static void spare_constants(mr_layer *normalization)
{
    weight *variance = normalization->weights.items[1];
    for (int64_t i = 0; i < mr_shape_size(variance->shape); i++)
        variance->values[i] = variance->values[i] > 0 ? variance->values[i] : 1;
}

static mr_symbol *standardize(const fitting *self, const mr_array *array, mr_symbol *input)
{
    mr_dataset *dataset = self->options->dataset;
    mr_shape shape = example_shape(dataset, array);
    if (!shape.rank)
        dataset = mr_dataset_reshape(dataset, dataset->is.is_batched ? MR_SHAPE(MR_UNKNOWN, 1) : MR_SHAPE(1),
                                     array->name);
    bool is_short = mr_dataset_epoch_size(dataset) != MR_FOREVER &&
                    self->plan.examples <= MEASURED_VALUES / mr_shape_size(shape);
    mr_layer *layer = mr_normalization(self->plan.context);
    mr_normalization_adapt(layer, dataset, array->name,
                           is_short ? 0 : divide_up(MEASURED_VALUES, mr_shape_size(array->shape)));
    if (object_ready(layer))
        spare_constants(layer);
    return mr_call(layer, input);
}

/* Ids that come with no vocabulary have to be read through, on both sides of a split. */
static int count_ids(const fitting *self, const char *name)
{
    mr_dataset *dataset = self->options->source;
    const mr_array *raw = dataset ? mr_element_find(mr_dataset_peek(dataset), name) : NULL;
    dataset = raw && raw->dtype != MR_BYTES ? dataset : self->options->dataset;
    error_state *error = dataset_error(dataset);
    if (mr_dataset_epoch_size(dataset) == MR_FOREVER)
        error_set(error, MR_BAD_DATA, "%s holds ids, which cannot be counted in an epoch without end", name);
    mr_scope *scope = mr_scope_begin(self->plan.context);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(dataset, MR_INT64, name), .epochs = 1);
    int64_t highest = 0;
    for (const mr_element *element; (element = mr_iterator_next(iterator));) {
        const mr_array *ids = mr_element_find(element, name);
        for (const int64_t *id = ids->data, *end = id + mr_shape_size(ids->shape); id < end; id++) {
            highest = larger(highest, *id);
            if (*id < 0 || *id >= MOST_IDS)
                error_set(error, MR_BAD_DATA,
                          "%s: %s holds %" PRId64 ", but whole numbers are taken for ids from 0 to %d; give "
                          "measurements as floats",
                          mr_element_origin(element, 0), name, *id, MOST_IDS - 1);
        }
    }
    mr_scope_end(scope);
    return error->code ? 0 : (int)highest + 1;
}

static const char *input_name(const mr_array *array)
{
    return array->name + (text_equal(array->name, "x") ? 0 : strlen(INPUTS));
}

static network_input describe_input(const fitting *self, const mr_array *array)
{
    mr_dataset *dataset = self->options->dataset;
    int rank = example_shape(dataset, array).rank;
    bool are_ids = !dtype_is_float(array->dtype) && array->dtype != MR_BOOL;
    int categories = mr_dataset_category_count(dataset, input_name(array));
    if (are_ids && categories)
        return (network_input){INPUT_CATEGORY, .id_count = categories};
    if (are_ids && rank == 0 && !text_equal(array->name, "x"))
        return (network_input){INPUT_CATEGORY, .id_count = count_ids(self, array->name)};
    if (are_ids && rank == 1 && mr_dataset_vocabulary_size(dataset))
        return (network_input){INPUT_TOKENS, .id_count = mr_dataset_vocabulary_size(dataset)};
    if (are_ids && rank == 1 && self->network->reads_steps)
        return (network_input){INPUT_TOKENS, .id_count = count_ids(self, array->name)};
    static const input_kind by_rank[] = {INPUT_ROW, INPUT_ROW, INPUT_SERIES, INPUT_IMAGE};
    return (network_input){.kind = rank < (int)COUNT_OF(by_rank) ? by_rank[rank] : INPUT_VOLUME};
}

/* Other arrays pass the columns' stage as they are. */
static bool is_encoded_row(const mr_dataset *dataset, const mr_array *array)
{
    return inputs_are_encoded(dataset) && text_is_among(array->name, MR_NAMES("x", INPUTS "features"));
}

static bool add_input(fitting *self, const mr_array *array)
{
    mr_dataset *dataset = self->options->dataset;
    mr_context *mr = self->plan.context;
    if (array->dtype == MR_BYTES || !mr_shape_size(array->shape))
        return FAIL(dataset_error(dataset), MR_BAD_DATA,
                    "%s holds no numbers; make the examples ready with mr_dataset_prepare", array->name);
    if (text_equal(array->name, INPUTS "text") && dataset->is.is_windowed)
        return FAIL(dataset_error(dataset), MR_BAD_DATA,
                    "no built-in network reads a text at each step of a window; leave that column out, with "
                    "--ignore");
    network_input input = describe_input(self, array);
    mr_shape shape = input.kind == INPUT_TOKENS ? MR_SHAPE(MR_UNKNOWN) : example_shape(dataset, array);
    mr_symbol *entrance = mr_input(mr, shape.rank ? shape : MR_SHAPE(1), input_name(array),
                                   input.id_count ? MR_INT32 : MR_FLOAT32);
    bool is_ready = input.id_count || is_encoded_row(dataset, array);
    input.symbol = is_ready ? entrance : standardize(self, array, entrance);
    return LIST_PUSH(self->plan.memory, &self->entrances, entrance) &&
           LIST_PUSH(self->plan.memory, &self->plan.inputs, input) && object_ready(mr);
}

bool inputs_fit(fitting *self)
{
    mr_dataset *dataset = self->options->dataset;
    const mr_element *first = mr_dataset_peek(dataset);
    for (size_t i = 0; first && i < mr_element_count(first); i++) {
        const mr_array *array = mr_element_at(first, i);
        if (is_input_name(array->name) && !add_input(self, array))
            return false;
    }
    return self->plan.inputs.count ||
           FAIL(dataset_error(dataset), MR_BAD_DATA, "%s: %s", dataset_first_source(dataset)->name,
                first ? "there are no inputs; name an array x, or inputs/NAME"
                      : "there are no examples to train on; check the data and its split");
}
