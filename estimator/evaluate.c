/* Evaluation: the loss and metrics over a dataset. */
#include "estimator/estimator.h"

#include "estimator/summaries/summaries.h"
#include "estimator/training/progress.h"

#include <inttypes.h>

enum {
    BATCHES_PER_WAIT = 64
};

/* Queues up to `most` batches, waits, and adds up their results. Returns how many there were. */
static int64_t evaluate_some(mr_estimator *estimator, mr_iterator *iterator, int64_t most, scoreboard *board)
{
    arena scratch = {.error = board->memory.error};
    struct {
        float *result;
        int64_t examples;
    } queued[BATCHES_PER_WAIT];
    int64_t count = 0;
    for (const mr_element *element; count < most && (element = mr_iterator_next(iterator)); count++) {
        batch next = batch_of(element);
        const step_program *step = steps_program(&estimator->steps, MR_EVALUATE, &next);
        float *result = step && scoreboard_expect(board, step)
                            ? arena_allocate(&scratch, step->device.result_size, sizeof *result)
                            : NULL;
        if (!result || !steps_run(&estimator->steps, step, &next, (step_controls){0}, result))
            break;
        queued[count].result = result;
        queued[count].examples = step->examples;
    }
    steps_wait(&estimator->steps);
    for (int64_t i = 0; object_ready(estimator) && i < count; i++)
        scoreboard_add(board, queued[i].result, queued[i].examples);
    arena_free(&scratch);
    return count;
}

bool evaluate_dataset(mr_estimator *estimator, mr_dataset *dataset, int64_t batches, scoreboard *board)
{
    mr_context *mr = estimator->base.context;
    mr_scope *scope = mr_scope_begin(mr);
    mr_iterator *iterator = input_iterate(estimator->model, dataset, batches ? 0 : 1);
    scoreboard_reset(board);
    for (int64_t left = batches ? batches : INT64_MAX; left > 0 && object_ready(mr); left -= BATCHES_PER_WAIT)
        if (evaluate_some(estimator, iterator, left < BATCHES_PER_WAIT ? left : BATCHES_PER_WAIT, board) <
            BATCHES_PER_WAIT)
            break;
    mr_scope_end(scope);
    return object_ready(mr) && (board->examples || input_is_empty(mr));
}

static void log_scores(mr_context *mr, const mr_scores *scores)
{
    arena scratch = {.error = &mr->error};
    text line = {.memory = &scratch};
    scores_print(scores, &line);
    mr_log(mr, MR_LOG_INFO, "evaluated %" PRId64 " examples at step %" PRId64 ": %s", scores->examples,
           scores->global_step, text_string(&line));
    arena_free(&scratch);
}

const mr_scores *mr_evaluate_ex(const mr_evaluate_options *given)
{
    mr_evaluate_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_estimator *estimator = options.estimator;
    mr_context *mr = estimator->base.context;
    if (options.batches < 0)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "batches is %" PRId64 "; it must be positive",
                  options.batches);
    scoreboard *board = &estimator->evaluation_scores;
    scoreboard_free(board);
    mr_scope *scope = mr_scope_begin(mr);
    mr_dataset *dataset = input_open(mr, MR_EVALUATE, options.input_fn, options.user_data, options.dataset);
    if (estimator_load_for(estimator, MR_EVALUATE, dataset) &&
        steps_prepare(&estimator->steps, MR_EVALUATE, (mr_numbers){0}) &&
        evaluate_dataset(estimator, dataset, options.batches, board))
        log_scores(mr, scoreboard_finish(board, progress_step(&estimator->record)));
    bool is_of_checkpoint = estimator->checkpoint_step != NO_CHECKPOINT && !estimator->is_training &&
                            estimator->weights != WEIGHTS_STRAYED;
    if (object_ready(mr) && is_of_checkpoint)
        summaries_add_evaluation(mr, estimator->options.model_dir, &board->scores);
    mr_scope_end(scope);
    return object_ready(mr) ? &board->scores : NULL;
}
