/* Making raw examples ready for a model: the remembered transforms, with options and defaults applied. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/assembly/augment.h"
#include "data/assembly/replay.h"
#include "data/columns/encode.h"
#include "data/images/geometry.h"
#include "data/preprocessing/compare.h"
#include "data/transforms/tokenize.h"

#include <millrace/iterator.h>
#include <millrace/preprocessing.h>
#include <millrace/tables.h>

typedef struct plan {
    const mr_dataset_prepare_options *options;
    json_t *transforms;
    json_t *done;             /* the transforms that a prepared file has been through */
    const json_t *incidental; /* only fits new examples to the model, and is not remembered */
    bool has_failed;
} plan;

/* The first entry for a transform. A new one goes where the usual order puts it. */
static json_t *need_transform(plan *self, const char *transform)
{
    static const char *const usual_order[] = {"table",  "encode_columns", "window",  "decode_image",
                                              "resize", "crop",           "rescale", "normalize"};
    json_t *entry = remembered_find(self->transforms, transform);
    if (entry)
        return entry;
    size_t place = 0;
    for (size_t rank = 0; rank < COUNT_OF(usual_order) && !text_equal(usual_order[rank], transform); rank++)
        for (size_t i = place; i < json_array_size(self->transforms); i++)
            place = remembered_is(json_array_get(self->transforms, i), usual_order[rank]) ? i + 1 : place;
    entry = json_pack("{ss}", "stage", transform);
    self->has_failed |= json_array_insert_new(self->transforms, place, entry) != 0;
    return self->has_failed ? NULL : entry;
}

static void set(plan *self, const char *transform, const char *key, json_t *value)
{
    self->has_failed |= json_object_set_new(need_transform(self, transform), key, value) != 0;
}

static int known_size(mr_shape shape, int axis)
{
    return axis < shape.rank && shape.dims[axis] > 0 && shape.dims[axis] <= INT32_MAX ? (int)shape.dims[axis]
                                                                                      : 0;
}

static void plan_size(plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    int height = options->height;
    int width = options->width;
    bool is_remembered =
        remembered_find(self->transforms, "resize") || remembered_find(self->transforms, "crop");
    if (!height && !width && !is_remembered && known_size(options->input_shape, 0) &&
        known_size(options->input_shape, 1) && options->input_shape.rank <= 3) {
        height = known_size(options->input_shape, 0);
        width = known_size(options->input_shape, 1);
        self->incidental =
            remembered_find(self->transforms, "decode_image") ? need_transform(self, "resize") : NULL;
    }
    if (height || width) {
        set(self, "resize", "height", json_integer(height));
        set(self, "resize", "width", json_integer(width));
    }
    if (!remembered_find(self->transforms, "resize"))
        return;
    if (options->interpolation)
        set(self, "resize", "interpolation", json_string(interpolation_name(options->interpolation)));
    if (options->fit)
        set(self, "resize", "fit", json_string(fit_name(options->fit)));
    if (options->antialias.set)
        set(self, "resize", "antialias", json_boolean(options->antialias.value != 0));
}

/* A model whose input has no axis for channels takes grey images, in its own shape. */
static void plan_images(plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    mr_shape shape = options->input_shape;
    bool is_flat = shape.rank == 1 || shape.rank == 2;
    plan_size(self);
    if (options->channels || !remembered_find(self->transforms, "decode_image"))
        set(self, "decode_image", "channels",
            json_integer(options->channels ? options->channels
                         : is_flat         ? 1
                                           : known_size(shape, 2)));
    if (is_flat && mr_shape_size(shape) > 0 && !remembered_find(self->transforms, "reshape"))
        set(self, "reshape", "shape", json_string(shape_text(shape).text));
}

static void plan_values(plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    if (options->scale.set)
        set(self, "rescale", "scale", json_real(options->scale.value));
    if (options->offset.set)
        set(self, "rescale", "offset", json_real(options->offset.value));
    if (options->convention)
        set(self, "normalize", "convention", json_string(options->convention));
    if (options->length && remembered_find(self->transforms, "tokenize"))
        set(self, "tokenize", "length", json_integer(options->length));
    if (options->length && remembered_find(self->transforms, "subwords"))
        set(self, "subwords", "length", json_integer(options->length));
}

static void plan_windows(plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    if (options->window)
        set(self, "window", "length", json_integer(options->window));
    if ((options->horizon || options->stride) && !remembered_find(self->transforms, "window"))
        dataset_refuse(options->dataset, "a horizon or a stride needs a --window");
    if (options->horizon)
        set(self, "window", "horizon", json_integer(options->horizon));
    if (options->stride)
        set(self, "window", "stride", json_integer(options->stride));
}

/* Named columns are encoded before all else, as was learned, or else as is learned now. */
static mr_dataset *learn_columns(const plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    mr_dataset *data = options->dataset;
    if (!data->is.has_columns && (options->embedded || options->hashed))
        return dataset_refuse(data, "only a table's named columns can be embedded or hashed; give --encode");
    const json_t *learned = remembered_find(self->transforms, "encode_columns");
    if (learned && !(encode_columns_takes(learned, options->embedded, "ids") &&
                     encode_columns_takes(learned, options->hashed, "hashed")))
        return dataset_refuse(data, "the model does not embed or hash those columns; train another for that");
    if (!data->is.has_columns || learned)
        return data;
    return mr_dataset_encode_columns(data, options->embedded, options->hashed);
}

static void plan_padding(plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    if (!options->length && remembered_find(self->transforms, "pad_sequences"))
        return;
    int length = options->length ? options->length : known_size(options->input_shape, 0);
    set(self, "pad_sequences", "length", json_integer(length ? length : options->dataset->is.longest_list));
    set(self, "pad_sequences", "pad_end", json_true());
    set(self, "pad_sequences", "truncate_end", json_true());
}

static source_content content_of(const plan *self)
{
    const mr_dataset_prepare_options *options = self->options;
    source_content holds = options->dataset->is.content;
    bool asks_for_images = options->channels || options->height || options->width;
    if (holds ==
        CONTENT_PIXELS) { /* which keep their channels, if they did in training and nothing asks for others */
        bool stay =
            options->preprocessing && !options->input_shape.rank && !remembered_tokenizes(self->transforms);
        holds = stay ? CONTENT_ARRAYS : CONTENT_IMAGES;
    }
    if (holds == CONTENT_ARRAYS)
        return asks_for_images || remembered_find(self->transforms, "decode_image") ? CONTENT_IMAGES : holds;
    if (holds != CONTENT_BYTES)
        return holds;
    if (remembered_find(self->transforms, "subwords"))
        return CONTENT_TEXT;
    if (asks_for_images || remembered_find(self->transforms, "decode_image") || options->input_shape.rank > 1)
        return CONTENT_IMAGES;
    return CONTENT_TEXT;
}

/* Whether a prepared file has been through a transform. One that cannot be redone must be the same. */
static bool is_done(const plan *self, const json_t *entry)
{
    const char *transform = json_string_at(entry, "stage");
    const json_t *done = transform ? remembered_find(self->done, transform) : NULL;
    for (size_t i = 0; i < json_array_size(self->done); i++)
        if (remembered_are_alike(entry, json_array_get(self->done, i)))
            return true;
    if (done && (remembered_scales(entry) || remembered_is(entry, "encode_columns") ||
                 remembered_is(entry, "window") || remembered_is(entry, "tokenize") ||
                 remembered_is(entry, "subwords")))
        dataset_refuse(self->options->dataset,
                       "this file was prepared with another %s stage than is wanted now; write it again with "
                       "--like MODEL, or give the examples that it came from",
                       transform);
    return done && remembered_is(entry, "decode_image") && !remembered_integer(entry, "channels");
}

/* Another program's file does not say how it was prepared, but bytes have no fractions. */
static void refuse_scaling_twice(const plan *self, const json_t *entry)
{
    const double highest_scaled = 3;
    mr_dataset *source = self->options->dataset;
    bool is_bare_file = source->files.count && source->is.content == CONTENT_ARRAYS && !source->is.prepared;
    if (!is_bare_file || !self->options->preprocessing ||
        !remembered_find(self->transforms, "decode_image") || !remembered_shrinks_bytes(entry))
        return;
    const mr_element *first = mr_dataset_peek(source);
    const mr_array *x = first ? mr_element_find(first, "x") : NULL;
    bool has_fractions = false;
    for (int64_t i = 0; x && dtype_is_float(x->dtype) && i < mr_shape_size(x->shape); i++) {
        double value = array_value(x, i);
        if (fabs(value) > highest_scaled)
            return;
        has_fractions |= value != trunc(value);
    }
    if (has_fractions)
        dataset_refuse(
            source,
            "%s: its values are scaled already, but the model scales images from 0 to 255 itself; give "
            "it such images, or take these as they are with --new-preprocessing",
            source->name);
}

static mr_dataset *follow(const plan *self)
{
    mr_dataset *data = learn_columns(self);
    const char *const *to_augment = self->options->augment;
    if (to_augment && *to_augment && remembered_any_scales(self->done))
        return dataset_refuse(data,
                              "this file holds scaled values, but augmentation comes before scaling; write "
                              "it without scaling, or give the images that it came from");
    for (size_t i = 0; i < json_array_size(self->transforms); i++) {
        const json_t *entry = json_array_get(self->transforms, i);
        if (remembered_scales(entry) || remembered_is(entry, "reshape")) {
            data = augment_by_names(data, to_augment);
            to_augment = NULL;
        }
        if (remembered_scales(entry) && self->options->dataset->is.is_partly_prepared)
            return dataset_refuse(
                data, "this joins files that were prepared differently; prepare each before joining them");
        if (is_done(self, entry))
            continue;
        refuse_scaling_twice(self, entry);
        if (self->options->skip_bad && remembered_is(entry, "window"))
            data = mr_dataset_skip_bad(data);
        data = remembered_replay(data, entry);
        if (data && entry == self->incidental) {
            data->is_incidental = true;
            data->remembered = NULL;
        }
    }
    return augment_by_names(data, to_augment);
}

static bool check_options(const mr_dataset_prepare_options *options)
{
    if ((options->interpolation && !interpolation_name(options->interpolation)) ||
        (options->fit && !fit_name(options->fit)))
        dataset_refuse(options->dataset, "a resize has an unknown interpolation or fit");
    if ((options->scale.set && (options->scale.value == 0 || !isfinite(options->scale.value))) ||
        (options->offset.set && !isfinite(options->offset.value)))
        dataset_refuse(options->dataset, "a rescale needs a finite offset, and a finite scale that is not 0");
    if (options->input_shape.rank < 0 || options->input_shape.rank > MR_MAX_RANK)
        dataset_refuse(options->dataset, "an input_shape cannot have %d axes", options->input_shape.rank);
    for (int axis = 0; object_ready(options->dataset) && axis < options->input_shape.rank; axis++)
        if (options->input_shape.dims[axis] < MR_UNKNOWN || options->input_shape.dims[axis] > INT32_MAX)
            dataset_refuse(options->dataset, "an input_shape cannot be %s",
                           shape_text(options->input_shape).text);
    if (options->length < 0 || options->max_tokens < 0 || options->embedding_rows < 0)
        dataset_refuse(options->dataset, "a length, max_tokens or embedding_rows cannot be negative");
    return object_ready(options->dataset);
}

mr_dataset *mr_dataset_prepare_ex(const mr_dataset_prepare_options *options)
{
    mr_dataset_prepare_options given;
    if (!OPTIONS_READ(&given, options) || !check_options(&given))
        return NULL;
    plan self = {.options = &given,
                 .transforms = remembered_parse(dataset_error(given.dataset), given.preprocessing)};
    if (!self.transforms)
        return NULL;
    self.done = remembered_parse(dataset_error(given.dataset), given.dataset->is.prepared);
    source_content holds = content_of(&self);
    bool has_words = remembered_tokenizes(self.transforms);
    if (holds == CONTENT_IMAGES ? has_words
                                : holds == CONTENT_TEXT && remembered_find(self.transforms, "decode_image"))
        dataset_refuse(given.dataset, "the data holds %s, but the model was trained on %s",
                       has_words ? "images" : "text", has_words ? "text" : "images");
    if (holds == CONTENT_IMAGES)
        plan_images(&self);
    plan_windows(&self);
    if (given.dataset->is.longest_list && !given.dataset->is.is_batched && !dataset_has_maps(given.dataset))
        plan_padding(&self);
    plan_values(&self);
    tokenize_check_rules(given.dataset, self.transforms, given.tokens);
    if (self.has_failed)
        error_set(dataset_error(given.dataset), MR_OUT_OF_MEMORY,
                  "out of memory for the steps of preprocessing");
    mr_dataset *data = follow(&self);
    json_decref(self.transforms);
    json_decref(self.done);
    return holds == CONTENT_TEXT && !has_words ? tokenize_learning(data, &given) : dataset_finish(data);
}
