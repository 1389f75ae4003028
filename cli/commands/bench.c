/* millrace bench: times training under several settings, and recommends one. */
#include "commands/commands.h"
#include "job.h"

#include <stdlib.h>

typedef struct bench_input {
    flags given;
    job opened;
} bench_input;

static mr_dataset *batches(mr_context *mr, const mr_input_request *request)
{
    bench_input *input = request->user_data;
    if (!request->batch_size)
        return input->opened.batches;
    input->given.batch_size = request->batch_size;
    return source_batches(mr, &input->given, input->opened.source, input->opened.defaults, SOURCE_TRAINING);
}

static mr_numbers numbers_of(const setting_list *list)
{
    return (mr_numbers){list->count, list->values};
}

int command_bench(mr_context *mr, const flags *given)
{
    if (given->repeats == 1)
        return usage_error("--repeats takes 2 or more, so that the noise can be judged");
    if (given->seconds.set && !(given->seconds.value > 0))
        return usage_error("--seconds takes a number above 0");
    bench_input input = {.given = *given};
    input.given.batch_size = (int64_t)given->batch_sizes.values[0];
    input.opened = job_open(mr, &input.given, SOURCE_TRAINING);
    mr_estimator_new_options options = job_estimator_options(&input.opened, given);
    const mr_benchmark_result *result = mr_benchmark(
        mr_estimator_new_ex(&options), batches, &input,
        .iterations_per_loop = numbers_of(&given->loop_lengths),
        .accumulate = numbers_of(&given->accumulations), .batch_size = numbers_of(&given->batch_sizes),
        .repeats = (int)given->repeats, .seconds = given->seconds.value, .plot = given->plot);
    job_close(&input.opened);
    if (!result)
        return EXIT_FAILURE;
    if (given->json)
        printf("%s\n", result->json);
    else
        printf("%s\n%s\n", result->table, result->advice);
    return EXIT_SUCCESS;
}
