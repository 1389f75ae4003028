/* Prediction: on arrays, and as a stream of examples. */
#include "estimator/predictions.h"

#include <string.h>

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
    bool queued = object_ready(estimator) && steps_run(steps, step, inputs, 0, 0, result);
    return steps_wait(steps) && queued ? outputs : NULL;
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

/* The number of outputs, the shape and name of each, and where each example came from. */
static void write_note(text *note, const step_program *step, const mr_element *element)
{
    text_append_bytes(note, &step->columns.count, sizeof step->columns.count);
    for (size_t i = 0; i < step->columns.count; i++) {
        mr_shape shape = shape_without_first(step->columns.items[i].shape);
        text_append_bytes(note, &shape, sizeof shape);
        note_string(note, step->columns.items[i].name);
    }
    for (int64_t row = 0; row < step->examples; row++)
        note_string(note, mr_element_origin(element, row));
}

static bool open_report(mr_predictions *stream, const batch_report *report)
{
    const char *note = report_note(report);
    size_t count;
    memcpy(&count, note, sizeof count);
    note += sizeof count;
    mr_array *rows = arena_allocate(&stream->batches.memory, count, sizeof *rows);
    for (size_t i = 0; rows && i < count; i++) {
        memcpy(&rows[i].shape, note, sizeof rows[i].shape);
        rows[i].name = note + sizeof rows[i].shape;
        note = rows[i].name + strlen(rows[i].name) + 1;
    }
    stream->report = rows ? report : NULL;
    stream->rows = rows;
    stream->next_origin = note;
    stream->next_row = 0;
    stream->started = true;
    stream->current = (mr_prediction){.output_count = count, .outputs = rows};
    return rows;
}

static mr_predictions *open_predictions(const mr_predict_options *options)
{
    mr_estimator *estimator = options->estimator;
    mr_context *mr = estimator->base.context;
    mr_dataset *dataset = input_open(mr, MR_PREDICT, options->input_fn, options->user_data, options->dataset);
    if (!estimator_load_for(estimator, MR_PREDICT, dataset))
        return NULL;
    mr_iterator *iterator = mr_iterator_new(dataset, .epochs = 1);
    mr_predictions *stream = object_new(mr, sizeof *stream, destroy_predictions);
    if (!stream || !object_hold(stream, estimator) || !object_hold(stream, iterator))
        return NULL;
    stream->estimator = estimator;
    stream->batches = stream_start(&estimator->steps, iterator, MR_PREDICT);
    stream->batches.write_note = write_note;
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

static void choose_class(mr_prediction *prediction, const char *const *names)
{
    const float *scores = prediction->outputs[0].data;
    mr_shape shape = prediction->outputs[0].shape;
    int64_t count = mr_shape_size(shape);
    int64_t known = (int64_t)text_count(names);
    int64_t best = -1;
    if (count == 1 && known == 2) {
        best = scores[0] > 0.5F;
        prediction->score = best ? scores[0] : 1 - scores[0];
    } else if (count > 1 && shape.dims[shape.rank - 1] == count) {
        for (int64_t i = 0; i < count; i++)
            best = i == 0 || scores[i] > scores[best] ? i : best;
        prediction->score = scores[best];
    }
    prediction->class_index = best;
    prediction->class_name = best >= 0 && best < known ? names[best] : NULL;
}

const mr_prediction *mr_predictions_next(mr_predictions *predictions)
{
    mr_predictions *stream = predictions;
    if (!object_ready(stream))
        return NULL;
    if ((!stream->report || stream->next_row == stream->report->examples) && !next_batch(stream))
        return NULL;
    const float *output = stream->report->result;
    for (size_t i = 0; i < stream->current.output_count; i++) {
        int64_t size = mr_shape_size(stream->rows[i].shape);
        stream->rows[i].data = output + stream->next_row * size;
        output += stream->report->examples * size;
    }
    stream->next_row++;
    stream->current.origin = stream->next_origin;
    stream->next_origin += strlen(stream->next_origin) + 1;
    choose_class(&stream->current, stream->estimator->model->signature.class_names);
    return &stream->current;
}
