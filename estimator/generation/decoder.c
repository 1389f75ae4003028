/* Running a language model over one growing text. */
#include "estimator/generation/decoder.h"

#include "core/base/integers.h"
#include "core/base/threads/clock.h"
#include "estimator/generation/text_graph.h"

#include <inttypes.h>

enum {
    LEAST_STEPS = 4, /* of a program that takes several */
    MOST_STEPS_AT_ONCE = 256,
    LEAST_CAPACITY = 128,
};

typedef struct text_program {
    text_layout layout;
    device_program compiled;
} text_program;

typedef struct cache {
    device_buffer buffer;
    size_t row_bytes;
} cache;

struct decoder {
    object base;
    step_runner *runner;
    device_loop *loop;

    arena program_memory;
    uint64_t key; /* of all that the programs depend on */
    LIST(text_program *) programs;

    arena text_memory;
    LIST(cache) caches;
    int64_t length;
};

static int64_t doubled_until(int64_t size, int64_t needed)
{
    while (size < needed)
        size *= 2;
    return size;
}

/* Programs */

static void discard_programs(decoder *self)
{
    for (size_t i = 0; i < self->programs.count; i++)
        loop_discard(self->loop, &self->programs.items[i]->compiled);
    arena_free(&self->program_memory);
    self->programs.items = NULL;
    self->programs.count = self->programs.capacity = 0;
}

static const text_program *compile(decoder *self, int64_t steps, int64_t capacity)
{
    step_runner *runner = self->runner;
    text_program *made = arena_allocate(&self->program_memory, 1, sizeof *made);
    if (!made)
        return NULL;
    double start = clock_seconds();
    made->layout = (text_layout){.steps = steps, .capacity = capacity};
    graph g = loop_graph(self->loop);
    g.memory.error = runner->error;
    graph_setup setup = steps_setup(runner, MR_PREDICT);
    bool compiled = text_graph_build(&setup, &g, &self->program_memory, &made->layout);
    made->compiled.feed_size = text_feed_size(steps);
    made->compiled.result_size = (size_t)made->layout.vocabulary * sizeof(float);
    compiled = compiled && loop_compile(self->loop, &g, &made->compiled);
    arena_free(&g.memory);
    if (!team_check(runner->team) || !compiled || !LIST_PUSH(&self->program_memory, &self->programs, made)) {
        loop_discard(self->loop, &made->compiled);
        return NULL;
    }
    mr_log(runner->model->base.context, MR_LOG_DEBUG,
           "a program for %" PRId64 " of %" PRId64 " tokens has %zu instructions, and took %.3f s to compile",
           steps, capacity, made->compiled.source.instructions.count, clock_seconds() - start);
    return made;
}

/* The choice depends on nothing but these numbers, so neither do the logits' last bits. */
static const text_program *program_for(decoder *self, int64_t count, int64_t length)
{
    uint64_t key = steps_key(self->runner, MR_PREDICT);
    if (key != self->key)
        discard_programs(self);
    self->key = key;
    int64_t steps = count == 1 ? 1 : doubled_until(LEAST_STEPS, count);
    int64_t capacity = doubled_until(LEAST_CAPACITY, length);
    for (size_t i = 0; i < self->programs.count; i++) {
        const text_program *known = self->programs.items[i];
        if (known->layout.steps == steps && known->layout.capacity == capacity)
            return known;
    }
    return compile(self, steps, capacity);
}

/* Caches */

static bool grow_cache(decoder *self, cache *grown, int64_t capacity)
{
    size_t size = (size_t)capacity * grown->row_bytes;
    if (grown->buffer.size >= size)
        return true;
    char *rows = memory_allocate(self->runner->error, size, 1);
    bool moved = rows && loop_fetch(self->loop, &grown->buffer, 0, rows, grown->buffer.size) &&
                 loop_reserve(self->loop, &grown->buffer, size) &&
                 loop_write(self->loop, &grown->buffer, 0, rows, size);
    moved &= loop_wait(self->loop);
    memory_free(rows);
    return moved;
}

static bool bind_caches(decoder *self, const text_layout *layout)
{
    for (size_t i = 0; i < layout->cache_count; i++) {
        cache empty = {.row_bytes = (size_t)layout->widths[i] * sizeof(float)};
        if (i == self->caches.count && !LIST_PUSH(&self->text_memory, &self->caches, empty))
            return false;
        cache *next = &self->caches.items[i];
        if (!grow_cache(self, next, layout->capacity) ||
            !loop_bind(self->loop, layout->first_space + (space)i, &next->buffer))
            return false;
    }
    return true;
}

/* Running */

static bool run(decoder *self, const int32_t *tokens, int64_t count, float *logits)
{
    const text_program *chosen = program_for(self, count, self->length + count);
    void *feed =
        chosen && bind_caches(self, &chosen->layout) ? loop_next_feed(self->loop, &chosen->compiled) : NULL;
    if (feed)
        text_feed_fill(feed, chosen->layout.steps, tokens, count, self->length);
    bool has_run = feed && loop_run(self->loop, &chosen->compiled, logits);
    has_run &= loop_wait(self->loop);
    self->length += count;
    return team_check(self->runner->team) && has_run;
}

static void destroy_decoder(void *handle)
{
    discard_programs(handle);
    decoder_forget(handle);
}

decoder *decoder_new(step_runner *runner)
{
    decoder *self = object_new(runner->model->base.context, sizeof *self, destroy_decoder);
    if (self)
        *self =
            (decoder){self->base, runner, runner->devices->loop, .program_memory = {.error = runner->error},
                      .text_memory = {.error = runner->error}};
    return self;
}

int32_t decoder_vocabulary(decoder *self, int64_t length)
{
    const text_program *chosen = program_for(self, 1, length);
    return chosen ? chosen->layout.vocabulary : 0;
}

size_t decoder_read(decoder *self, const int32_t *tokens, size_t count, float *logits)
{
    int64_t taken = count == 1 ? 1 : smaller((int64_t)count - 1, MOST_STEPS_AT_ONCE);
    return run(self, tokens, taken, logits) ? (size_t)taken : 0;
}

void decoder_forget(decoder *self)
{
    for (size_t i = 0; i < self->caches.count; i++)
        loop_release(self->loop, &self->caches.items[i].buffer);
    arena_free(&self->text_memory);
    self->caches.items = NULL;
    self->caches.count = self->caches.capacity = 0;
    self->length = 0;
}
