/* Scoring a batch: weighing each output's losses into one number, and tallying its metrics. */
#include "core/base/text/text.h"
#include "core/training/setup.h"

static bool has_reduction(const component *loss, const char *reduction)
{
    return loss->type && text_equal(((const loss_options *)loss->options)->given.reduction, reduction);
}

typedef struct summed_loss {
    mr_tensor *values, *total;
    mr_tensor *count; /* NULL if every value counts once */
} summed_loss;

/* The losses of the difference alone. To the rest, the labels' own size matters. */
static bool takes_scales(const char *loss)
{
    return text_is_among(loss,
                         MR_NAMES(MR_MEAN_SQUARED_ERROR, MR_MEAN_ABSOLUTE_ERROR, MR_HUBER, MR_LOG_COSH));
}

static masked measure_loss(const mr_model *model, size_t index, const scored_output *output)
{
    mr_numbers scales = model->signature.target_scales;
    mr_tensor *labels = output->labels;
    masked prediction = output->prediction;
    if (scales.count && takes_scales(mr_model_loss(model, index))) {
        if (!labels_fit(LABELS_DENSE, &labels, &prediction.tensor))
            return (masked){0};
        mr_tensor *units = op_rounded_constant(labels, MR_SHAPE((int64_t)scales.count), scales.values);
        labels = mr_op_divide(labels, units);
        prediction.tensor = mr_op_divide(prediction.tensor, units);
    }
    return loss_apply(&model->training->outputs[index].loss, labels, prediction);
}

static summed_loss sum_plain_loss(const mr_model *model, size_t index, const scored_output *output)
{
    const component *loss = &model->training->outputs[index].loss;
    masked losses = measure_loss(model, index, output);
    mr_tensor *weights = weights_combine(output->weights, losses.mask, losses.tensor);
    summed_loss sum = {losses.tensor, weighted_sum(losses.tensor, weights), NULL};
    if (weights && has_reduction(loss, "mean_with_sample_weight"))
        sum.count = mr_op_sum(weights, MR_ALL_AXES);
    else if (losses.mask)
        sum.count = weighted_count(losses.tensor, losses.mask);
    return sum;
}

/* The weights of a mixed example's parts add up to its own, while a mask counts each part in full. */
static summed_loss sum_loss(const mr_model *model, size_t index, const scored_output *output)
{
    const component *loss = &model->training->outputs[index].loss;
    if (!output->parts)
        return sum_plain_loss(model, index, output);
    summed_loss sum = sum_plain_loss(model, index, &output->parts[0]);
    summed_loss other = sum_plain_loss(model, index, &output->parts[1]);
    sum.total = mr_op_add(sum.total, other.total);
    if (sum.count)
        sum.count = mr_op_affine(mr_op_add(sum.count, other.count),
                                 has_reduction(loss, "mean_with_sample_weight") ? 1 : 0.5, 0);
    return sum;
}

/* It shares no operation with the mean, so it need not wait for the total. A vocabulary's logits can then be
 * taken forward and back a few rows at a time. */
static void mean_gradient(mr_tensor *mean, mr_tensor *const *upstream, mr_tensor **gradients)
{
    gradients[1] = op_divide_or_zero(*upstream, mean->inputs[2]);
    gradients[2] = mr_op_negative(mr_op_multiply(gradients[1], mean));
}

static mr_tensor *mean_of(mr_tensor *total, mr_tensor *count)
{
    return op_with_gradient(mean_gradient, TENSORS(op_divide_or_zero(total, count), total, count));
}

static mr_tensor *reduce_loss(const component *loss, const scored_output *output, summed_loss sum)
{
    mr_tensor *prediction = output->prediction.tensor;
    if (has_reduction(loss, "sum") && prediction->shape.rank == 1 && output->labels->shape.rank == 1)
        return tensor_fail(prediction,
                           "Keras averages an output that has no axis but the batch, even under the "
                           "reduction \"sum\"; give it a last axis of 1, or another reduction");
    if (output->share)
        return mr_op_multiply(sum.total, output->share);
    if (has_reduction(loss, "sum"))
        return sum.total;
    return sum.count ? mean_of(sum.total, sum.count)
                     : mr_op_affine(sum.total, 1 / (double)tensor_size(sum.values), 0);
}

mr_tensor *training_count(const mr_model *model, size_t index, const scored_output *output)
{
    const component *loss = &model->training->outputs[index].loss;
    if (!loss->type)
        return mr_op_scalar(output->prediction.tensor, 0);
    summed_loss sum = sum_loss(model, index, output);
    return sum.count ? sum.count : weighted_count(sum.values, NULL);
}

output_kind training_output_kind(const mr_model *model, size_t output)
{
    const component *loss =
        model->training && output < model->outputs.count ? &model->training->outputs[output].loss : NULL;
    if (!loss || !loss->type)
        return OUTPUT_UNKNOWN;
    bool from_logits = ((const loss_options *)loss->options)->given.from_logits;
    return from_logits ? OUTPUT_LOGIT : ((const loss_type *)loss->type)->takes;
}

bool training_output_is_signed(const mr_model *model, size_t output)
{
    return output_kind_is_signed(training_output_kind(model, output));
}

bool training_loss_is_binary(const mr_model *model, size_t output)
{
    const char *name = mr_model_loss(model, output);
    return text_equal(name, MR_BINARY_CROSSENTROPY) || text_equal(name, MR_BINARY_FOCAL_CROSSENTROPY);
}

bool training_sums_loss(const mr_model *model, size_t output)
{
    return has_reduction(&model->training->outputs[output].loss, "sum");
}

static bool has_open_size(mr_shape shape)
{
    for (int axis = 1; axis < shape.rank; axis++)
        if (shape.dims[axis] == MR_UNKNOWN)
            return true;
    return false;
}

mr_optional training_ignored_class(const mr_model *model, size_t output)
{
    const component *loss = &model->training->outputs[output].loss;
    return loss->type ? ((const loss_options *)loss->options)->given.ignore_class : (mr_optional){0};
}

bool training_counts_vary(const mr_model *model)
{
    for (size_t i = 0; model->training && i < model->outputs.count; i++) {
        const component *loss = &model->training->outputs[i].loss;
        const symbol_type *type = symbol_type_of(model->outputs.items[i]);
        if (loss->type &&
            (type->has_mask || has_open_size(type->shape) || has_reduction(loss, "sum") ||
             has_reduction(loss, "mean_with_sample_weight") || training_ignored_class(model, i).set))
            return true;
    }
    return false;
}

/* What is being scored, and where its tallies go. */
typedef struct scoring {
    const mr_model *model;
    const scored_output *outputs;
    arena *memory;
    tally_list *tallies;
    json_t *names; /* that are taken, as for name_take */
} scoring;

/* Keras's name for a result: after its output's if there are several, and made unique. */
static const char *result_name(const scoring *pass, size_t output, const char *name, bool weighted)
{
    const char *prefix = pass->model->outputs.count > 1
                             ? arena_format(pass->memory, "%s_", pass->model->output_names.items[output])
                             : "";
    const char *stem = prefix ? arena_format(pass->memory, "%s%s", prefix, name) : NULL;
    if (stem && weighted && json_object_get(pass->names, stem))
        stem = arena_format(pass->memory, "%sweighted_%s", prefix, name);
    return stem ? name_take(pass->memory, pass->names, stem) : NULL;
}

static bool record(const scoring *pass, size_t output, const char *name, bool weighted, tally share)
{
    error_prefix(pass->memory->error, "output \"%s\": %s", pass->model->output_names.items[output], name);
    if (pass->memory->error->code)
        return false;
    share.name = result_name(pass, output, name, weighted);
    return share.name && LIST_PUSH(pass->memory, pass->tallies, share);
}

static bool is_language_model(const mr_model *model, summed_loss sum)
{
    return model->outputs.count == 1 &&
           model->outputs.items[0]->call->layer->conventions->reports_perplexity && sum.count &&
           sum.values->shape.rank == 2 &&
           text_equal(mr_model_loss(model, 0), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
}

static bool record_perplexity(const scoring *pass, size_t output, summed_loss sum)
{
    tally perplexity = tally_of_perplexity(sum.total, sum.count);
    perplexity.gives_loss = pass->model->training->outputs[output].loss_weight == 1;
    return record(pass, output, "perplexity", false, perplexity);
}

static mr_tensor *score_losses(const scoring *pass)
{
    mr_tensor *total = NULL;
    for (size_t i = 0; i < pass->model->outputs.count; i++) {
        const compiled_output *compiled = &pass->model->training->outputs[i];
        if (!compiled->loss.type)
            continue;
        const char *name = mr_model_loss(pass->model, i);
        summed_loss sum = sum_loss(pass->model, i, &pass->outputs[i]);
        mr_tensor *loss = sum.total ? reduce_loss(&compiled->loss, &pass->outputs[i], sum) : NULL;
        if (!loss) {
            error_prefix(pass->memory->error, "output \"%s\": %s", pass->model->output_names.items[i], name);
            return NULL;
        }
        if (is_language_model(pass->model, sum) && !record_perplexity(pass, i, sum))
            return NULL;
        mr_tensor *examples = mr_op_scalar(loss, (double)tensor_dim(pass->outputs[i].prediction.tensor, 0));
        if (pass->model->outputs.count > 1) {
            tally share = tally_of_mean(NULL, loss, examples);
            share.goal = GOAL_LOWER;
            if (!record(pass, i, "loss", false, share))
                return NULL;
        }
        loss = mr_op_affine(loss, compiled->loss_weight, 0);
        total = total ? mr_op_add(total, loss) : loss;
    }
    return total ? total : mr_op_scalar(pass->outputs[0].prediction.tensor, 0);
}

static tally tally_metric(const scoring *pass, size_t index, const compiled_metric *metric)
{
    const scored_output *output = &pass->outputs[index];
    const layer_conventions *conventions = pass->model->outputs.items[index]->call->layer->conventions;
    mr_tensor *weights = metric->weighted ? output->weights : output->counted;
    if (metric->part.family == &loss_family) {
        masked losses = loss_apply(&metric->part, output->labels, output->prediction);
        return tally_of_mean(NULL, losses.tensor, weights_combine(weights, losses.mask, losses.tensor));
    }
    const metric_type *type = (const metric_type *)metric->part.type;
    metric_batch batch = {metric->part.options, output->labels, output->prediction.tensor, NULL,
                          training_output_is_signed(pass->model, index)};
    if (!labels_fit(type->labels, &batch.labels, &batch.predictions))
        return (tally){0};
    mr_tensor *mask = type->ignores_mask && !conventions->masks_every_metric ? NULL : output->prediction.mask;
    batch.weights = weights_combine(weights, mask, batch.predictions);
    return type->count(batch);
}

static score_goal goal_of(const component *metric)
{
    if (metric->family == &loss_family)
        return ((const loss_options *)metric->options)->registration ? GOAL_UNKNOWN : GOAL_LOWER;
    return ((const metric_type *)metric->type)->goal;
}

static bool score_metrics(const scoring *pass, bool weighted)
{
    for (size_t i = 0; i < pass->model->outputs.count; i++) {
        const compiled_output *compiled = &pass->model->training->outputs[i];
        for (size_t m = 0; m < compiled->metrics.count; m++) {
            const compiled_metric *metric = &compiled->metrics.items[m];
            if (!metric->part.type || metric->weighted != weighted)
                continue;
            tally share = tally_metric(pass, i, metric);
            share.goal = goal_of(&metric->part);
            share.metric = &metric->part;
            if (!record(pass, i, metric->name, weighted, share))
                return false;
        }
    }
    return true;
}

mr_tensor *training_score(const mr_model *model, const scored_output *outputs, tally_list *tallies)
{
    if (!object_ready(model) || !outputs[0].prediction.tensor)
        return NULL;
    scoring pass = {model, outputs, &outputs[0].prediction.tensor->graph->memory, tallies, json_object()};
    mr_tensor *total = score_losses(&pass);
    bool scored = total && score_metrics(&pass, false) && score_metrics(&pass, true);
    json_decref(pass.names);
    return scored ? total : NULL;
}
