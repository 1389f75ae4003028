/* Giving every rank the model of rank 0, which alone reads the model directory and runs hooks. */
#include "estimator/estimator.h"

#include "core/context/context.h"
#include "estimator/steps/weights.h"

#define SENDER "the model of rank 0"

static bool adopt_checkpoint(mr_estimator *estimator, const void *bytes, size_t size)
{
    checkpoint opened;
    steps_discard(&estimator->steps);
    bool adopted = checkpoint_open_bytes(&opened, estimator->base.memory.error, SENDER, bytes, size, false) &&
                   checkpoint_restore(&opened, estimator->model) &&
                   checkpoint_read_record(&opened, &estimator->record);
    checkpoint_close(&opened);
    if (json_is_null(estimator->record.facts))
        record_clear(&estimator->record);
    return adopted;
}

static bool share_checkpoint(mr_estimator *estimator, arena *scratch)
{
    mr_context *mr = estimator->base.context;
    size_t size = 0;
    void *own = NULL;
    piece_list pieces;
    if (ranks_is_first(mr) &&
        checkpoint_encode_for_peers(scratch, estimator->model, &estimator->record, SENDER, &pieces)) {
        checkpoint_seal(pieces);
        own = pieces_join(&mr->error, pieces, &size);
    }
    const void *bytes = ranks_share(mr, MEET_TO_LOAD, own, &size, scratch);
    bool shared = bytes && (own || adopt_checkpoint(estimator, bytes, size));
    memory_free(own);
    return shared;
}

/* What restoring a checkpoint leaves as it is: whether each weight is trained, and how they came to be. */
static bool share_settings(mr_estimator *estimator, arena *scratch)
{
    mr_context *mr = estimator->base.context;
    const mr_model *model = estimator->model;
    size_t count = model->weights.count;
    uint8_t *settings = arena_allocate(scratch, count + 1, 1);
    for (size_t i = 0; settings && i <= count; i++)
        settings[i] = i < count ? model->weights.items[i].weight->layer->trainable : estimator->weights;
    if (!ranks_meet(mr, MEET_TO_LOAD, (rank_note){0}) || !settings ||
        !ranks_broadcast(mr, settings, count + 1))
        return false;
    for (size_t i = 0; i < count; i++)
        model->weights.items[i].weight->layer->trainable = settings[i];
    estimator->weights = settings[count];
    return true;
}

bool estimator_share(mr_estimator *estimator)
{
    if (ranks_place(estimator->base.context).count == 1 || estimator->is_trial)
        return true;
    arena scratch = {.error = estimator->base.memory.error};
    bool shared = share_checkpoint(estimator, &scratch) && share_settings(estimator, &scratch);
    arena_free(&scratch);
    return shared;
}

bool estimator_conclude(mr_estimator *estimator)
{
    return ranks_meet(estimator->base.context, MEET_FOR_OUTCOME, (rank_note){0});
}
