/* Setting a Normalization layer's statistics from a dataset. */
#include "core/base/text/text.h"
#include "core/model/model.h"
#include "data/engine/dataset.h"

#include <millrace/iterator.h>
#include <millrace/layers/normalization.h>

#include <math.h>

/* Of the values less the first of them, so that a large mean costs the variance no digits. */
typedef struct sums {
    double count, first, total, squares;
} sums;

typedef struct adaptation {
    const mr_normalization_adapt_options *options;
    arena memory;
    mr_shape shape; /* of a batch, with 1 for each axis that has no statistics of its own */
    unsigned kept_axes;
    sums *places;
} adaptation;

static mr_shape batch_shape(const adaptation *self, const mr_array *array)
{
    return self->options->dataset->is.is_batched ? array->shape : shape_with_first(1, array->shape);
}

static mr_shape kept_shape(const adaptation *self, mr_shape whole)
{
    for (int axis = 0; axis < whole.rank; axis++)
        whole.dims[axis] = self->kept_axes >> axis & 1 ? whole.dims[axis] : 1;
    return whole;
}

/* Calling the layer checks its axes, and makes its weights or checks theirs against the data. */
static bool meet_first(adaptation *self, mr_shape whole)
{
    mr_layer *layer = self->options->layer;
    if (!mr_call(layer, mr_input(layer->base.context, shape_without_first(whole))))
        return false;
    mr_shape axes = ((const mr_normalization_options *)layer->options)->axis;
    for (int i = 0; i < axes.rank; i++)
        self->kept_axes |= 1U << (axes.dims[i] + (axes.dims[i] < 0 ? whole.rank : 0));
    self->shape = kept_shape(self, whole);
    self->places = arena_allocate(&self->memory, (size_t)mr_shape_size(self->shape), sizeof *self->places);
    return self->places;
}

static void sums_add(sums *self, double value)
{
    self->first = self->count ? self->first : value;
    double step = value - self->first;
    *self = (sums){self->count + 1, self->first, self->total + step, self->squares + step * step};
}

/* Takes the values from `*next` on, which span the axes from `axis`. Stops at one that is not finite. */
static bool add_values(adaptation *self, const mr_shape *whole, int axis, int64_t place, const double **next)
{
    int64_t kept = self->shape.dims[axis];
    for (int64_t i = 0; i < whole->dims[axis]; i++) {
        int64_t inner = place * kept + (kept > 1 ? i : 0);
        if (axis + 1 < whole->rank ? !add_values(self, whole, axis + 1, inner, next) : !isfinite(**next))
            return false;
        if (axis + 1 == whole->rank)
            sums_add(&self->places[inner], *(*next)++);
    }
    return true;
}

static bool add_element(adaptation *self, const mr_element *element)
{
    const char *name = self->options->name;
    const mr_array *array = mr_element_find(element, name);
    if (!self->options->dataset->is.is_batched && array->shape.rank == MR_MAX_RANK)
        return FAIL(self->memory.error, MR_BAD_DATA, "\"%s\" has too many axes for a layer", name);
    mr_shape whole = batch_shape(self, array);
    if (!mr_shape_size(whole))
        return true;
    if (!self->places && !meet_first(self, whole))
        return false;
    if (!shape_equal(kept_shape(self, whole), self->shape))
        return FAIL(
            self->memory.error, MR_BAD_DATA,
            "%s: \"%s\" is %s, unlike earlier examples on the layer's axes; give all the same size there",
            mr_element_origin(element, 0), name, shape_text(shape_without_first(whole)).text);
    const double *values = array->data, *next = values;
    return add_values(self, &whole, 0, 0, &next) ||
           FAIL(self->memory.error, MR_BAD_DATA,
                "%s: \"%s\" holds %g, which has no place in a mean; fill it in, or leave the example out",
                mr_element_origin(element, (next - values) / (mr_shape_size(whole) / whole.dims[0])), name,
                *next);
}

static bool read_dataset(adaptation *self)
{
    const mr_normalization_adapt_options *options = self->options;
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(options->dataset, MR_FLOAT64, options->name),
                                            .epochs = options->steps ? 0 : 1);
    for (int64_t step = 0; !options->steps || step < options->steps; step++) {
        const mr_element *element = mr_iterator_next(iterator);
        if (!element || !add_element(self, element))
            break;
    }
    if (!self->places)
        return FAIL(self->memory.error, MR_BAD_DATA, "the dataset is empty; check its source and filters");
    return !self->memory.error->code;
}

static double mean_of(const sums *self)
{
    return self->first + self->total / self->count;
}

static double variance_of(const sums *self)
{
    return fmax(self->squares - self->total * self->total / self->count, 0) / self->count;
}

static void store_statistics(const adaptation *self)
{
    weight *const *weights = self->options->layer->weights.items;
    int64_t count = mr_shape_size(self->shape);
    for (const sums *place = self->places; place < self->places + count; place++)
        if (!isfinite((float)mean_of(place)) || !isfinite((float)variance_of(place)) ||
            !isfinite(place->squares))
            error_set(self->memory.error, MR_BAD_DATA,
                      "the mean or the variance of \"%s\" is too large for float32; rescale it first",
                      self->options->name);
    float *means = self->memory.error->code ? NULL : weight_storage(weights[0]);
    float *variances = means ? weight_storage(weights[1]) : NULL;
    if (!variances)
        return;
    for (int64_t i = 0; i < count; i++) {
        means[i] = (float)mean_of(&self->places[i]);
        variances[i] = (float)variance_of(&self->places[i]);
    }
    weights[0]->is_adapted = weights[1]->is_adapted = true;
}

static const char *find_mistake(const mr_normalization_adapt_options *options)
{
    const mr_layer *layer = options->layer;
    if (!text_equal(layer->type->class_name, "Normalization"))
        return "the layer is of another kind";
    if (((const mr_normalization_options *)layer->options)->mean.count)
        return "the layer was given its mean and variance; leave them out";
    if (!options->dataset || options->dataset->base.context != layer->base.context)
        return "the dataset is NULL, or belongs to another context";
    if (options->steps < 0)
        return "steps cannot be negative";
    if (!options->steps &&
        (mr_dataset_epoch_size(options->dataset) == MR_FOREVER || dataset_live_source(options->dataset)))
        return "the dataset may never end; say how many elements to read with .steps";
    return NULL;
}

mr_status mr_normalization_adapt_ex(const mr_normalization_adapt_options *given)
{
    mr_normalization_adapt_options options = {0};
    if (!OPTIONS_READ(&options, given))
        return object_status(options.layer);
    options.name = options.name ? options.name : "x";
    adaptation self = {&options, .memory.error = options.layer->base.memory.error};
    const char *mistake = find_mistake(&options);
    if (mistake)
        error_set(self.memory.error, MR_INVALID_ARGUMENT, "%s", mistake);
    mr_scope *scope = mr_scope_begin(options.layer->base.context);
    if (scope && read_dataset(&self))
        store_statistics(&self);
    mr_scope_end(scope);
    arena_free(&self.memory);
    if (self.memory.error->code)
        error_prefix(self.memory.error, "adapting a Normalization");
    return object_status(options.layer);
}
