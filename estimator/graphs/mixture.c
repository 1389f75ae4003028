/* Taking a row of mixed classes apart into two labels and their shares. */
#include "estimator/graphs/mixture.h"

#include "core/base/integers.h"
#include "core/training/losses/labels.h"
#include "data/augmentation/mixed_labels.h"

/* The host cannot check labels that the graph computes, but the row's length bounds them. */
static bool check_classes(const wiring *w, size_t index, const scored_output *output)
{
    mr_tensor *prediction = output->prediction.tensor;
    output_kind kind = training_output_kind(w->model, index);
    int64_t width = prediction->shape.rank > 1 ? tensor_dim(prediction, -1) : 1;
    int64_t classes = tensor_dim(output->labels, -1);
    bool takes_any_number = width == 1 && (kind == OUTPUT_QUANTITY || kind == OUTPUT_UNKNOWN);
    return takes_any_number || classes <= larger(width, 2) ||
           FAIL(prediction->graph->memory.error, MR_BAD_DATA,
                "the mixed labels go up to %" PRId64 ", but the model's classes are 0 to %" PRId64
                "; correct the labels, name the classes (--class-names), or give the model a new head with "
                "more outputs",
                classes - 1, larger(width, 2) - 1);
}

/* A later stage of the pipeline may have changed the rows. */
static bool have_rows_checked(const wiring *w, const mr_tensor *rows)
{
    for (const fed_array *fed = w->arrays.items; fed < w->arrays.items + w->arrays.count; fed++)
        if (fed->floats == rows || fed->integers == rows)
            return LIST_PUSH(&w->step->memory, &w->step->feed.mixtures, fed->index);
    return true;
}

bool mixture_separate(const wiring *w, size_t index, scored_output *output)
{
    mr_tensor *rows = output->labels;
    if (!rows || rows->shape.rank != 2 || batch_find(w->batch, NULL, MIX_CLASS_NAME) < 0)
        return true;
    scored_output *parts = arena_allocate(&rows->graph->memory, MIXED_PARTS, sizeof *parts);
    if (!parts || !check_classes(w, index, output) || !have_rows_checked(w, rows))
        return false;
    mr_tensor *first = mr_op_argmax(rows, -1);
    mr_tensor *rest = mr_op_subtract(rows, mr_op_one_hot(first, tensor_dim(rows, -1)));
    mr_tensor *classes[MIXED_PARTS] = {first, mr_op_argmax(rest, -1)};
    mr_tensor *share = mr_op_max(rows, -1);
    for (int i = 0; i < MIXED_PARTS; i++) {
        parts[i] = *output;
        parts[i].labels =
            wiring_adapt_classes(w->model, index, op_as_float(classes[i]), output->prediction.tensor);
        parts[i].weights = weights_combine(output->weights, i ? mr_op_affine(share, -1, 1) : share, share);
    }
    output->labels = parts->labels;
    output->parts = parts;
    return !rows->graph->memory.error->code;
}
