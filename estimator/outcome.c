/* A call's outcome: the weights that its hooks left in the model at the end, such as the best ones.
 *
 * A new round starts from them, whereas the same round goes on from the last update, so that it equals a run
 * that never ended. Both hold with and without a model directory, since the record has the outcome. */
#include "estimator/estimator.h"

#include "estimator/state/flat_weights.h"

#define OUTCOME "outcome"

static const void *stored_outcome(const mr_estimator *estimator)
{
    const named_bytes *outcome = record_find(&estimator->record, OUTCOME);
    return outcome && outcome->size == flat_weights_bytes(estimator->model) ? outcome->bytes : NULL;
}

bool outcome_exists(const mr_estimator *estimator)
{
    return stored_outcome(estimator) != NULL;
}

void outcome_forget(mr_estimator *estimator)
{
    memory_free(estimator->last_weights);
    estimator->last_weights = NULL;
}

void *outcome_copy_weights(mr_estimator *estimator)
{
    estimator->last_weights_size = flat_weights_bytes(estimator->model);
    void *row = memory_resize(estimator->base.memory.error, NULL, estimator->last_weights_size + 1, 1);
    if (row)
        flat_weights_get(estimator->model, row);
    return row;
}

bool outcome_note(mr_estimator *estimator, void *last_weights)
{
    estimator->last_weights = last_weights;
    if (estimator->last_weights_size != flat_weights_bytes(estimator->model)) {
        outcome_forget(estimator);
        return false;
    }
    const void *known = stored_outcome(estimator);
    if (flat_weights_equal(estimator->model, known ? known : last_weights)) {
        if (flat_weights_equal(estimator->model, last_weights))
            outcome_forget(estimator);
        return false;
    }
    return record_adopt(&estimator->record, OUTCOME, outcome_copy_weights(estimator),
                        flat_weights_bytes(estimator->model));
}

void outcome_show(mr_estimator *estimator, bool shows)
{
    flat_weights_put(estimator->model, shows ? stored_outcome(estimator) : estimator->last_weights);
}

void outcome_choose(mr_estimator *estimator, bool is_new_round)
{
    const void *outcome = stored_outcome(estimator);
    if (outcome && is_new_round && estimator->weights == WEIGHTS_LOADED)
        outcome_show(estimator, true);
    /* Weights that the program has set since are its own choice. */
    if (outcome && !is_new_round && estimator->last_weights && flat_weights_equal(estimator->model, outcome))
        outcome_show(estimator, false);
    outcome_forget(estimator);
}
