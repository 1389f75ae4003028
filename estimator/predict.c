/* Prediction: on arrays, and as a stream of examples. */
#include "estimator/predictions.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "core/context/context.h"
#include "data/iterator/passes.h"
#include "estimator/agreement/agreement.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/queue.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A layer that is random even in inference, such as dropout with training=True, draws anew for each call. */
static uint64_t next_key(mr_estimator *estimator)
{
    return random_mix(random_mix(estimator->base.context->seed, RANDOM_FOR_INFERENCE),
                      ++estimator->predictions);
}

/* Turns a prediction of int32 into float32 in place. Returns the place of the first value that cannot be, or
 * else `count`. */
static size_t convert_integers(error_state *error, const char *name, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int32_t whole;
        memcpy(&whole, &values[i], sizeof whole);
        values[i] = (float)whole;
        if (whole == NO_INTEGER)
            error_set(error, MR_BAD_DATA,
                      "the prediction \"%s\" is beyond int32, or no number; compute it in floats", name);
        else if ((double)values[i] != whole)
            error_set(error, MR_BAD_DATA,
                      "the prediction \"%s\" is %" PRId32 ", which float32 cannot hold; predict smaller "
                      "integers, or cast it to float32 to have it rounded",
                      name, whole);
        if (error->code)
            return i;
    }
    return count;
}

static bool convert_result(error_state *error, const step_program *step, float *result)
{
    for (size_t i = 0; i < step->columns.count; i++) {
        const column *output = &step->columns.items[i];
        size_t done = output->is_integer
                          ? convert_integers(error, output->name, result + output->offset, output->size)
                          : output->size;
        if (done < output->size) {
            error_prefix(error, "row %zu", done / (output->size / (size_t)step->feed.examples));
            return false;
        }
    }
    return true;
}

/* Returns the outputs, in the arena, followed by an array without a name. */
static const mr_array *predict_batch(mr_estimator *estimator, const batch *inputs, arena *memory)
{
    step_runner *steps = &estimator->steps;
    const step_program *step =
        steps_prepare(steps, MR_PREDICT, (mr_numbers){0}) ? steps_program(steps, MR_PREDICT, inputs) : NULL;
    if (!step)
        return NULL;
    float *result = arena_allocate(memory, step->result_size, sizeof *result);
    mr_array *outputs = arena_allocate(memory, step->columns.count + 1, sizeof *outputs);
    if (!result || !outputs)
        return NULL;
    for (size_t i = 0; i < step->columns.count; i++) {
        const column *output = &step->columns.items[i];
        outputs[i] = (mr_array){arena_string(memory, output->name), MR_FLOAT32, output->shape,
                                result + output->offset};
    }
    bool queued =
        object_ready(estimator) &&
        steps_run(steps, step, inputs, 0, (step_controls){.random_key = next_key(estimator)}, result);
    return steps_wait(steps) && queued && convert_result(memory->error, step, result) ? outputs : NULL;
}

const mr_array *mr_predict_arrays(mr_estimator *estimator, const mr_array *inputs, size_t count)
{
    if (!object_ready(estimator))
        return NULL;
    arena previous = estimator->call_memory; /* the inputs may be the last call's outputs */
    estimator->call_memory = (arena){.error = previous.error};
    batch given;
    bool ready = batch_of_arrays(&estimator->call_memory, estimator->model, inputs, count, &given) &&
                 (estimator->weights != WEIGHTS_UNSET || estimator_load(estimator, MR_PREDICT, &given));
    const mr_array *outputs = ready ? predict_batch(estimator, &given, &estimator->call_memory) : NULL;
    arena_free(&previous);
    return outputs;
}

static void destroy_predictions(void *handle)
{
    stream_forget(&((mr_predictions *)handle)->batches);
}

static void note_string(text *note, const char *string)
{
    text_append_bytes(note, string, strlen(string) + 1);
}

/* The number of outputs, whether the first is a probability, the type, shape and name of each, and where each
 * example came from, with its id if it has one. */
static void write_note(text *note, const step_program *step, const mr_element *element)
{
    text_append_bytes(note, &step->columns.count, sizeof step->columns.count);
    text_append_bytes(note, &step->columns.items->is_probability, sizeof(bool));
    for (size_t i = 0; i < step->columns.count; i++) {
        mr_shape shape = shape_without_first(step->columns.items[i].shape);
        text_append_bytes(note, &step->columns.items[i].is_integer, sizeof(bool));
        text_append_bytes(note, &shape, sizeof shape);
        note_string(note, step->columns.items[i].name);
    }
    for (int64_t row = 0; row < step->feed.examples; row++) {
        const char *id = mr_element_id(element, row);
        note_string(note, mr_element_origin(element, row));
        text_append_bytes(note, &(bool){id != NULL}, sizeof(bool));
        note_string(note, id ? id : "");
    }
}

static bool open_report(mr_predictions *stream, batch_report *report)
{
    const char *note = report_note(report);
    size_t count;
    memcpy(&count, note, sizeof count);
    note += sizeof count;
    stream->kind = *note++ ? OUTPUT_PROBABILITY : training_output_kind(stream->estimator->model, 0);
    mr_array *rows = arena_allocate(&stream->batches.memory, count, sizeof *rows);
    bool *are_integers = rows ? arena_allocate(&stream->batches.memory, count, sizeof(bool)) : NULL;
    if (!are_integers)
        return false;
    for (size_t i = 0; i < count; i++) {
        are_integers[i] = *note++;
        memcpy(&rows[i].shape, note, sizeof rows[i].shape);
        rows[i].name = note + sizeof rows[i].shape;
        note = rows[i].name + strlen(rows[i].name) + 1;
    }
    stream->report = report;
    stream->are_integers = are_integers;
    stream->rows = rows;
    stream->next_origin = note;
    stream->next_row = 0;
    stream->started = true;
    stream->current = (mr_prediction){.output_count = count, .outputs = rows};
    return true;
}

static mr_predictions *open_predictions(const mr_predict_options *options)
{
    mr_estimator *estimator = options->estimator;
    mr_context *mr = estimator->base.context;
    if (options->top_k < 0) {
        error_set(&mr->error, MR_INVALID_ARGUMENT, "top_k cannot be negative");
        return NULL;
    }
    mr_dataset *dataset = input_open(mr, MR_PREDICT, options->input_fn, options->user_data, options->dataset);
    const char *const *unused;
    dataset = estimator_load_for(estimator, MR_PREDICT, dataset) ? agreement_adapt(estimator->model, dataset)
                                                                 : NULL;
    if (!agreement_reach(estimator->model, dataset, MR_PREDICT, NULL, &unused))
        return NULL;
    input_will_rewind(estimator, dataset);
    mr_iterator *iterator = iterator_for_prediction(dataset);
    mr_predictions *stream = object_new(mr, sizeof *stream, destroy_predictions);
    if (!stream || !object_hold(stream, estimator) || !object_hold(stream, iterator))
        return NULL;
    stream->estimator = estimator;
    stream->dataset = dataset;
    stream->top_k = options->top_k;
    stream->batches = stream_start(&estimator->steps, iterator, MR_PREDICT);
    stream->batches.write_note = write_note;
    stream->batches.random_key = next_key(estimator);
    return stream;
}

mr_predictions *mr_predict_ex(const mr_predict_options *given)
{
    mr_predict_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_predictions *stream = open_predictions(&options);
    return estimator_conclude(options.estimator) ? stream : NULL;
}

/* Runs as many batches at a time as keep every replica and stage busy. */
static bool next_batch(mr_predictions *stream)
{
    batch_stream *batches = &stream->batches;
    step_runner *steps = &stream->estimator->steps;
    stream->report = NULL;
    while (stream->next_report == batches->reports.count) {
        if (stream->has_ended && !stream->started)
            input_is_empty(stream->base.context);
        if (stream->has_ended)
            return false;
        stream_forget(batches);
        stream->next_report = 0;
        steps_prepare(steps, MR_PREDICT, (mr_numbers){0});
        bool goes_on =
            stream_run(batches, batches->own.period * (1 + 4 * (int64_t)steps->placed.stage_count));
        if (!object_ready(stream)) {
            stream_forget(batches);
            return false;
        }
        stream->has_ended = !goes_on;
    }
    return open_report(stream, batches->reports.items[stream->next_report++]);
}

/* A single score stands for the second of two classes. Where it divides them depends on its kind. */
static void rank_two(mr_ranked_class *ranking, output_kind kind, float value)
{
    bool has_sign = output_kind_is_signed(kind);
    bool is_second = value > (has_sign ? 0 : 0.5F);
    for (int rank = 0; rank < 2; rank++) {
        bool index = is_second != rank;
        float own = index ? value : has_sign ? -value : 1 - value;
        ranking[rank] = (mr_ranked_class){index, .score = kind == OUTPUT_LOGIT ? 1 / (1 + expf(-own)) : own};
    }
}

/* The higher score comes first, and of equal ones the earlier class. */
static int compare_ranked(const void *first, const void *second)
{
    const mr_ranked_class *a = first, *b = second;
    return a->score != b->score ? (a->score > b->score ? -1 : 1)
                                : (a->index > b->index) - (a->index < b->index);
}

static void order_best(mr_ranked_class *ranking, const float *values, int64_t count, size_t wanted)
{
    int64_t best = 0;
    for (int64_t i = 0; i < count; i++) {
        best = values[i] > values[best] ? i : best;
        if (wanted > 1)
            ranking[i] = (mr_ranked_class){i, .score = values[i]};
    }
    if (wanted > 1)
        qsort(ranking, (size_t)count, sizeof *ranking, compare_ranked);
    else
        ranking[0] = (mr_ranked_class){best, .score = values[best]};
}

static void rank_many(const mr_predictions *stream, const float *values, int64_t count, size_t wanted)
{
    mr_ranked_class *ranking = stream->ranking.items;
    order_best(ranking, values, count, wanted);
    if (stream->kind != OUTPUT_LOGIT)
        return;
    bool stand_alone = training_loss_is_binary(stream->estimator->model, 0);
    double highest = ranking[0].score;
    double total = 0;
    for (int64_t i = 0; !stand_alone && i < count; i++)
        total += exp(values[i] - highest);
    for (mr_ranked_class *one = ranking; one < ranking + wanted; one++)
        one->score =
            (float)(stand_alone ? 1 / (1 + exp(-(double)one->score)) : exp(one->score - highest) / total);
}

static bool stands_for_classes(const mr_predictions *stream)
{
    const char *const *names = stream->estimator->model->signature.class_names;
    mr_shape shape = stream->current.outputs[0].shape;
    int64_t count = mr_shape_size(shape);
    if (stream->estimator->model->signature.pretrained && stream->kind == OUTPUT_UNKNOWN) /* an embedding */
        return false;
    if (stream->estimator->model->signature.target_scales.count) /* quantities, each in its own units */
        return false;
    return count == 1 ? stream->kind != OUTPUT_UNKNOWN && text_count(names) == 2
                      : count > 1 && shape.dims[shape.rank - 1] == count;
}

size_t predictions_top_count(const mr_predictions *stream)
{
    int64_t classes = larger(mr_shape_size(stream->current.outputs[0].shape), 2);
    return (size_t)smaller(stream->top_k, classes);
}

static bool choose_classes(mr_predictions *stream)
{
    mr_prediction *prediction = &stream->current;
    const char *const *names = stream->estimator->model->signature.class_names;
    const float *values = prediction->outputs[0].data;
    int64_t count = mr_shape_size(prediction->outputs[0].shape);
    bool has_class = stream->has_classes;
    for (int64_t i = 0; has_class && i < count; i++)
        has_class = !isnan(values[i]);
    size_t wanted = stream->top_k ? predictions_top_count(stream) : 1;
    if (!arena_reserve(&stream->base.memory, &stream->ranking.items, &stream->ranking.capacity,
                       wanted > 1 ? (size_t)count + 1 : 2, sizeof(mr_ranked_class)))
        return false;
    mr_ranked_class *ranking = stream->ranking.items;
    ranking[0] = (mr_ranked_class){.index = -1};
    if (has_class && count == 1)
        rank_two(ranking, stream->kind, *values);
    else if (has_class)
        rank_many(stream, values, count, wanted);
    int64_t known = (int64_t)text_count(names);
    for (size_t i = 0; has_class && i < wanted; i++)
        ranking[i].name = ranking[i].index < known ? names[ranking[i].index] : NULL;
    prediction->class_index = ranking[0].index;
    prediction->class_name = ranking[0].name;
    prediction->score = ranking[0].score;
    prediction->top_count = has_class && stream->top_k ? wanted : 0;
    prediction->top = prediction->top_count ? ranking : NULL;
    return true;
}

static const char *take_string(const char **note)
{
    const char *string = *note;
    *note += strlen(string) + 1;
    return string;
}

static bool take_row(mr_predictions *stream)
{
    error_state *error = stream->base.memory.error;
    float *output = stream->report->result;
    for (size_t i = 0; i < stream->current.output_count; i++) {
        size_t size = (size_t)mr_shape_size(stream->rows[i].shape);
        float *values = output + (size_t)stream->next_row * size;
        if (stream->are_integers[i])
            convert_integers(error, stream->rows[i].name, values, size);
        stream->rows[i].data = values;
        output += (size_t)stream->report->examples * size;
    }
    stream->next_row++;
    stream->current.origin = take_string(&stream->next_origin);
    bool has_id = *stream->next_origin++;
    const char *id = take_string(&stream->next_origin);
    stream->current.id = has_id ? id : NULL;
    error_prefix(error, "%s", stream->current.origin);
    return !error->code;
}

const mr_prediction *mr_predictions_next(mr_predictions *predictions)
{
    mr_predictions *stream = predictions;
    if (!object_ready(stream))
        return NULL;
    if ((!stream->report || stream->next_row == stream->report->examples) && !next_batch(stream))
        return NULL;
    if (!take_row(stream))
        return NULL;
    stream->has_classes = stands_for_classes(stream);
    if (stream->top_k && !stream->has_classes)
        error_set(stream->base.memory.error, MR_INVALID_ARGUMENT,
                  "the model's output \"%s\" is %s, which is no row of classes to rank; leave out --top-k or "
                  ".top_k",
                  stream->rows[0].name, shape_text(stream->rows[0].shape).text);
    return object_ready(stream) && choose_classes(stream) ? &stream->current : NULL;
}
