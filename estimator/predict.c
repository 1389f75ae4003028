/* Prediction: on arrays, and as a stream of examples. */
#include "estimator/predictions.h"

/* Returns the outputs, in the arena, followed by an array without a name. */
static const mr_array *predict_batch(mr_estimator *estimator, const batch *inputs, arena *memory)
{
    step_runner *steps = &estimator->steps;
    const step_program *step =
        steps_prepare(steps, MR_PREDICT, (mr_numbers){0}) ? steps_program(steps, MR_PREDICT, inputs) : NULL;
    if (!step)
        return NULL;
    float *result = arena_allocate(memory, step->device.result_size, sizeof *result);
    mr_array *outputs = arena_allocate(memory, step->columns.count + 1, sizeof *outputs);
    if (!result || !outputs)
        return NULL;
    for (size_t i = 0; i < step->columns.count; i++) {
        const column *output = &step->columns.items[i];
        outputs[i] = (mr_array){arena_string(memory, output->name), MR_FLOAT32, output->shape,
                                result + output->offset};
    }
    bool queued = object_ready(estimator) && steps_run(steps, step, inputs, (step_controls){0}, result);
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
    arena_free(&((mr_predictions *)handle)->batch_memory);
}

mr_predictions *mr_predict_ex(const mr_predict_options *given)
{
    mr_predict_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_estimator *estimator = options.estimator;
    mr_context *mr = estimator->base.context;
    mr_dataset *dataset = input_open(mr, MR_PREDICT, options.input_fn, options.user_data, options.dataset);
    if (!estimator_load_for(estimator, MR_PREDICT, dataset))
        return NULL;
    mr_iterator *iterator = mr_iterator_new(dataset, .epochs = 1);
    mr_predictions *stream = object_new(mr, sizeof *stream, destroy_predictions);
    if (!stream || !object_hold(stream, estimator) || !object_hold(stream, iterator))
        return NULL;
    stream->estimator = estimator;
    stream->iterator = iterator;
    stream->batch_memory.error = &mr->error;
    return stream;
}

static bool next_batch(mr_predictions *stream)
{
    arena_free(&stream->batch_memory);
    stream->outputs = NULL;
    stream->element = mr_iterator_next(stream->iterator);
    if (!stream->element && !stream->started)
        input_is_empty(stream->base.context);
    if (!stream->element)
        return false;
    stream->started = true;
    batch inputs = batch_of(stream->element);
    const mr_array *outputs = predict_batch(stream->estimator, &inputs, &stream->batch_memory);
    size_t count = 0;
    while (outputs && outputs[count].name)
        count++;
    stream->rows = outputs ? arena_copy(&stream->batch_memory, outputs, count, sizeof *outputs) : NULL;
    if (!stream->rows)
        return false;
    stream->outputs = outputs;
    stream->next_row = 0;
    stream->current = (mr_prediction){.output_count = count, .outputs = stream->rows};
    return true;
}

static void choose_class(mr_prediction *prediction, const char *const *names)
{
    const float *scores = prediction->outputs[0].data;
    mr_shape shape = prediction->outputs[0].shape;
    int64_t count = mr_shape_size(shape);
    int64_t known = 0;
    while (names && names[known])
        known++;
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
    if ((!stream->outputs || stream->next_row == stream->outputs[0].shape.dims[0]) && !next_batch(stream))
        return NULL;
    int64_t row = stream->next_row++;
    for (size_t i = 0; i < stream->current.output_count; i++) {
        stream->rows[i].shape = shape_without_first(stream->outputs[i].shape);
        stream->rows[i].data =
            (const float *)stream->outputs[i].data + row * mr_shape_size(stream->rows[i].shape);
    }
    stream->current.origin = mr_element_origin(stream->element, row);
    choose_class(&stream->current, stream->estimator->model->class_names);
    return &stream->current;
}
