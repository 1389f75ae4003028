/* The model's weights and optimizer on all of a runner's devices. */
#include "estimator/steps/weights.h"

bool steps_upload(step_runner *runner, bool training)
{
    if (runner->pipeline && runner->placed_weights != runner->model->weights.count)
        return FAIL(
            runner->error, MR_INVALID_ARGUMENT,
            "the model got adapters after it was cut into stages; add them before making the estimator");
    bool written = true;
    for (int i = 0; written && i < runner->device_count; i++)
        written = state_upload(&runner->devices[i].state, runner->devices[i].loop, runner->model, training);
    if (!team_check(runner->team) || !written)
        return false;
    if (runner->device_count > 1 && !steps_are_ahead(runner)) /* each may have given the model slots */
        steps_agree(runner);
    return true;
}

bool steps_download(step_runner *runner)
{
    if (!steps_are_ahead(runner))
        return true;
    bool read = true;
    for (int i = 0; read && i < steps_replica_devices(runner); i++)
        read = state_download(&runner->devices[i].state, runner->devices[i].loop, runner->model);
    if (!team_check(runner->team) || !read)
        return false;
    for (int i = 0; i < runner->device_count; i++)
        runner->devices[i].state.is_ahead = false;
    steps_agree(runner);
    return true;
}

bool steps_are_ahead(const step_runner *runner)
{
    return runner->devices->state.is_ahead;
}

bool steps_are_current(const step_runner *runner)
{
    return runner->devices->state.fingerprint == model_fingerprint(runner->model);
}

void steps_agree(step_runner *runner)
{
    uint64_t fingerprint = model_fingerprint(runner->model);
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        each->state.fingerprint = fingerprint;
}

void steps_discard(step_runner *runner)
{
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        state_discard(&each->state);
}

bool steps_train_in_place(const step_runner *runner)
{
    for (int i = 0; i < runner->device_count; i++)
        if (runner->devices[i].state.trains_in_place)
            return true;
    return false;
}

void steps_spare_model(step_runner *runner)
{
    for (int i = 0; i < runner->device_count; i++)
        runner->devices[i].state.may_overwrite = false;
}

bool steps_are_frozen(const step_runner *runner)
{
    for (int i = 0; i < runner->device_count; i++)
        if (runner->devices[i].state.layout.has_trainable)
            return false;
    return runner->model->weights.count;
}
