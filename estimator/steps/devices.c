/* What a runner does to all of its devices at once. */
#include "estimator/steps/steps.h"

bool steps_upload(step_runner *runner, bool training)
{
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        if (!state_upload(&each->state, each->loop, runner->model, training))
            return false;
    return true;
}

bool steps_download(step_runner *runner)
{
    bool was_ahead = steps_are_ahead(runner);
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        if (!state_download(&each->state, each->loop, runner->model))
            return false;
    if (was_ahead)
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

bool steps_are_frozen(const step_runner *runner)
{
    size_t weights = 0;
    size_t trainable = 0;
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++) {
        weights += each->state.weights_size;
        trainable += each->state.trainable_size;
    }
    return weights && !trainable;
}

bool steps_wait(step_runner *runner)
{
    bool finished = true;
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        finished &= loop_wait(each->loop);
    return finished;
}

void steps_trim(step_runner *runner)
{
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        loop_trim(each->loop);
}

loop_counts steps_count(const step_runner *runner)
{
    loop_counts all = {0};
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++) {
        loop_counts one = loop_count(each->loop);
        all.waits += one.waits;
        all.kernels_built += one.kernels_built;
        all.has_cache |= one.has_cache;
    }
    return all;
}
