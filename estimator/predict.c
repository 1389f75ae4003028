/* Prediction: on arrays, and as a stream of examples. */
#include "estimator/predictions.h"

#include "core/base/random.h"
#include "core/context/context.h"
#include "data/iterator/passes.h"
#include "estimator/agreement/agreement.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/queue.h"

#include <inttypes.h>
#include <math.h>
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
 * example came from. */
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
    for (int64_t row = 0; row < step->feed.examples; row++)
        note_string(note, mr_element_origin(element, row));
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
    mr_dataset *dataset = input_open(mr, MR_PREDICT, options->input_fn, options->user_data, options->dataset);
    const char *const *unused;
    if (!estimator_load_for(estimator, MR_PREDICT, dataset) ||
        !agreement_reach(estimator->model, dataset, MR_PREDICT, NULL, &unused))
        return NULL;
    input_will_rewind(estimator, dataset);
    mr_iterator *iterator = iterator_for_prediction(dataset);
    mr_predictions *stream = object_new(mr, sizeof *stream, destroy_predictions);
    if (!stream || !object_hold(stream, estimator) || !object_hold(stream, iterator))
        return NULL;
    stream->estimator = estimator;
    stream->dataset = dataset;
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
static void choose_of_two(mr_prediction *prediction, output_kind kind, float value)
{
    bool has_sign = kind == OUTPUT_LOGIT || kind == OUTPUT_MARGIN;
    prediction->class_index = value > (has_sign ? 0 : 0.5F);
    prediction->score = kind == OUTPUT_LOGIT    ? 1 / (1 + expf(-fabsf(value)))
                        : kind == OUTPUT_MARGIN ? fabsf(value)
                                                : fmaxf(value, 1 - value);
}

static void choose_of_many(mr_prediction *prediction, const mr_model *model, output_kind kind, int64_t count)
{
    const float *values = prediction->outputs[0].data;
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    prediction->class_index = best;
    prediction->score = values[best];
    if (kind != OUTPUT_LOGIT)
        return;
    bool stand_alone = training_loss_is_binary(model, 0);
    double odds = stand_alone ? 1 + exp(-(double)values[best]) : 0;
    for (int64_t i = 0; !stand_alone && i < count; i++)
        odds += exp((double)values[i] - values[best]);
    prediction->score = (float)(1 / odds);
}

static bool stands_for_classes(const mr_predictions *stream)
{
    const char *const *names = stream->estimator->model->signature.class_names;
    mr_shape shape = stream->current.outputs[0].shape;
    int64_t count = mr_shape_size(shape);
    if (stream->estimator->model->signature.pretrained && stream->kind == OUTPUT_UNKNOWN) /* an embedding */
        return false;
    return count == 1 ? stream->kind != OUTPUT_UNKNOWN && text_count(names) == 2
                      : count > 1 && shape.dims[shape.rank - 1] == count;
}

static void choose_class(mr_predictions *stream)
{
    mr_prediction *prediction = &stream->current;
    const mr_model *model = stream->estimator->model;
    const float *values = prediction->outputs[0].data;
    int64_t count = mr_shape_size(prediction->outputs[0].shape);
    bool has_class = stream->has_classes;
    for (int64_t i = 0; has_class && i < count; i++)
        has_class = !isnan(values[i]);
    prediction->class_index = -1;
    prediction->score = 0;
    if (has_class && count == 1)
        choose_of_two(prediction, stream->kind, *values);
    else if (has_class)
        choose_of_many(prediction, model, stream->kind, count);
    bool has_name = has_class && prediction->class_index < (int64_t)text_count(model->signature.class_names);
    prediction->class_name = has_name ? model->signature.class_names[prediction->class_index] : NULL;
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
    stream->current.origin = stream->next_origin;
    stream->next_origin += strlen(stream->next_origin) + 1;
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
    choose_class(stream);
    return &stream->current;
}
