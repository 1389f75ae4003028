/* Training a small network on a device: it must tell which quarter of a noisy image is the brightest. */
#include "tests/devices/standalone/checks.h"

#include "core/base/threads/clock.h"
#include "core/composites/composites.h"

#include <string.h>
#include <xxhash.h>

enum {
    SIDE = 8,
    FILTERS = 8,
    CLASSES = 4,
    PIXELS = TRAINING_BATCH * SIDE * SIDE,
    FEATURES = SIDE * SIDE * FILTERS,
};

/* The key of the dropout counts the updates. */
static void build_update(exercise *self)
{
    graph *g = &self->graph;
    mr_tensor *images = graph_variable(g, SPACE_FEED, 0, MR_SHAPE(TRAINING_BATCH, SIDE, SIDE, 1));
    mr_tensor *labels = graph_variable(g, SPACE_FEED, PIXELS, MR_SHAPE(TRAINING_BATCH));
    mr_tensor *key = exercise_input(self, MR_SHAPE(2));
    if (key)
        memset(exercise_values(self, key), 0, 2 * sizeof(float));
    mr_tensor *weights[2];
    weights[0] = exercise_input(self, MR_SHAPE(3, 3, 1, FILTERS));
    weights[1] = exercise_input(self, MR_SHAPE(FEATURES, CLASSES));

    mr_tensor *x = op_convolution(images, weights[0], (window_request){.stride = {1, 1}, .same = true}, 1);
    x = mr_op_reshape(mr_op_relu(x), MR_SHAPE(TRAINING_BATCH, FEATURES));
    mr_tensor *kept = mr_op_less(op_random_uniform(key, mr_tensor_shape(x)), graph_scalar(g, 0.75));
    mr_tensor *logits = mr_op_affine(mr_op_matmul(mr_op_multiply(x, kept), weights[1]), 0.1, 0);
    mr_tensor *right = mr_op_multiply(mr_op_log_softmax(logits, 1), mr_op_one_hot(labels, CLASSES));
    mr_tensor *loss = mr_op_affine(mr_op_sum(right, MR_ALL_AXES), -1.0 / TRAINING_BATCH, 0);

    mr_tensor *gradients[2] = {0};
    graph_gradients(loss, weights, 2, gradients);
    for (int i = 0; i < 2; i++)
        graph_assign(weights[i], mr_op_add(weights[i], mr_op_affine(gradients[i], -0.5, 0)));
    graph_assign(key, mr_op_affine(key, 1, 1));
    graph_assign(graph_variable(g, SPACE_RESULT, 0, MR_SHAPE(1)), loss);
}

static void make_batch(float *feed, random_stream *random)
{
    for (int example = 0; example < TRAINING_BATCH; example++) {
        int label = (int)random_below(random, CLASSES);
        feed[PIXELS + example] = (float)label;
        for (int i = 0; i < SIDE * SIDE; i++) {
            int quarter = 2 * (i >= SIDE * SIDE / 2) + (i % SIDE >= SIDE / 2);
            feed[example * SIDE * SIDE + i] =
                (float)(random_uniform(random) - 0.5) + (float)(quarter == label);
        }
    }
}

static bool run_loops(device_loop *loop, const device_program *compiled, int updates, int loop_length,
                      float *losses)
{
    random_stream random = {.key = 7};
    for (int done = 0; done < updates; done++) {
        float *feed = loop_next_feed(loop, compiled);
        if (!feed)
            return false;
        make_batch(feed, &random);
        if (!loop_run(loop, compiled, &losses[done]) || ((done + 1) % loop_length == 0 && !loop_wait(loop)))
            return false;
    }
    return loop_wait(loop);
}

static bool train(device_loop *loop, exercise *built, const device_program *compiled,
                  const device_buffer *state, int updates, int loop_length, training_report *report)
{
    size_t size = state->size;
    float *losses = arena_allocate(&built->graph.memory, (size_t)updates, sizeof *losses);
    if (!losses || !loop_bind(loop, SPACE_STATE, state) ||
        !loop_write(loop, state, 0, built->state.items, size) || !loop_wait(loop))
        return false;
    double started = clock_seconds();
    int64_t waits_before = loop_count(loop).waits;
    if (!run_loops(loop, compiled, updates, loop_length, losses))
        return false;
    *report = (training_report){losses[0], losses[updates - 1], clock_seconds() - started,
                                .waits = loop_count(loop).waits - waits_before};
    if (!loop_read(loop, state, 0, built->state.items, size) || !loop_wait(loop))
        return false;
    report->weights_hash = XXH3_64bits(built->state.items, size);
    return true;
}

bool training_run(device_loop *loop, int updates, int loop_length, training_report *report)
{
    exercise built = {.graph = loop_graph(loop)};
    build_update(&built);
    device_program compiled = {.feed_size = (PIXELS + TRAINING_BATCH) * sizeof(float),
                               .result_size = sizeof(float)};
    device_buffer state = {0};
    bool trained = loop_compile(loop, &built.graph, &compiled) &&
                   loop_reserve(loop, &state, built.state.count * sizeof(float)) &&
                   train(loop, &built, &compiled, &state, updates, loop_length, report);
    loop_wait(loop);
    loop_release(loop, &state);
    loop_discard(loop, &compiled);
    arena_free(&built.graph.memory);
    return trained;
}
