/* The gradients of the sparse tables, on their way from an update's batches to SPACE_ROWS. */
#include "estimator/replicas/sparse_gradients.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "core/context/ranks.h"
#include "estimator/sparse/row_sums.h"

#include <string.h>

enum {
    MOST_QUEUED_BYTES = 16 << 20
};

typedef struct sparse_table {
    int device;      /* the first that keeps it */
    int64_t offered; /* the rows that the batches so far had room for */
    row_sums sums;
} sparse_table;

typedef struct queued_result {
    sparse_batch batch;
    float *values;
} queued_result;

struct sparse_gradients {
    arena memory;
    sparse_request request;
    LIST(sparse_table) tables; /* device by device */
    row_block *blocks;         /* by table, in SPACE_ROWS */

    arena queue_memory;
    LIST(queued_result) queue;
    size_t queued_bytes;
};

/* What a rank sends of a table, before its indices and values. */
typedef struct sent_table {
    int64_t offered, count;
} sent_table;

static bool list_tables(sparse_gradients *self, int device)
{
    const state_layout *layout = &self->request.devices[device].state.layout;
    for (size_t i = 0; i < layout->tables.count; i++) {
        const weight_group *group = layout->tables.items[i];
        int64_t rows = self->request.model->weights.items[group->members.items[0]].weight->shape.dims[0];
        if (!LIST_PUSH(&self->memory, &self->tables,
                       (sparse_table){device, .sums = {rows, .width = group->size / (size_t)rows}}))
            return false;
    }
    return true;
}

sparse_gradients *sparse_gradients_new(sparse_request request)
{
    error_state *error = request.model->base.memory.error;
    sparse_gradients *self = memory_allocate(error, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (sparse_gradients){.memory = {.error = error}, request, .queue_memory = {.error = error}};
    bool listed = true;
    for (int device = 0; listed && device < (request.is_staged ? request.device_count : 1); device++)
        listed = list_tables(self, device);
    self->blocks = listed ? arena_allocate(&self->memory, self->tables.count, sizeof *self->blocks) : NULL;
    if (self->blocks)
        return self;
    sparse_gradients_free(self);
    return NULL;
}

void sparse_gradients_free(sparse_gradients *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->tables.count; i++)
        row_sums_free(&self->tables.items[i].sums);
    arena_free(&self->queue_memory);
    arena_free(&self->memory);
    memory_free(self);
}

bool sparse_gradients_exist(const sparse_gradients *self)
{
    return self->tables.count;
}

static bool is_on(const sparse_gradients *self, size_t table, int device)
{
    return !self->request.is_staged || self->tables.items[table].device == device;
}

const row_block *sparse_gradients_blocks(const sparse_gradients *self, int device)
{
    size_t first = 0;
    while (first < self->tables.count && !is_on(self, first, device))
        first++;
    return self->blocks + first;
}

uint64_t sparse_gradients_hash(const sparse_gradients *self)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < self->tables.count; i++)
        hash = random_mix(hash, (uint64_t)self->blocks[i].count);
    return hash;
}

static bool reserve_rows(step_device *target, size_t values)
{
    device_buffer *buffer = &target->state.buffers[SPACE_ROWS];
    return loop_reserve(target->loop, buffer, values * sizeof(float)) &&
           loop_bind(target->loop, SPACE_ROWS, buffer);
}

bool sparse_gradients_expect(sparse_gradients *self, const row_block *blocks)
{
    memcpy(self->blocks, blocks, self->tables.count * sizeof *blocks);
    return reserve_rows(self->request.devices, row_block_end(blocks[self->tables.count - 1]));
}

float *sparse_gradients_queue(sparse_gradients *self, sparse_batch next)
{
    arena *memory = &self->queue_memory;
    size_t size = row_block_end(next.blocks[self->tables.count - 1]);
    next.blocks = arena_copy(memory, next.blocks, self->tables.count, sizeof *next.blocks);
    float *values = next.blocks ? arena_allocate(memory, size, sizeof *values) : NULL;
    self->queued_bytes += size * sizeof *values;
    return values && LIST_PUSH(memory, &self->queue, (queued_result){next, values}) ? values : NULL;
}

bool sparse_gradients_are_due(const sparse_gradients *self)
{
    return self->queued_bytes >= MOST_QUEUED_BYTES;
}

static void empty_queue(sparse_gradients *self)
{
    arena_free(&self->queue_memory);
    memset(&self->queue, 0, sizeof self->queue);
    self->queued_bytes = 0;
}

static bool add_result(sparse_gradients *self, const queued_result *result)
{
    memcpy(result->batch.scores, result->values, result->batch.score_count * sizeof(float));
    for (size_t i = 0; i < self->tables.count; i++) {
        sparse_table *table = &self->tables.items[i];
        row_block block = result->batch.blocks[i];
        table->offered += block.count;
        if (!row_sums_add(self->memory.error, &table->sums, (const int32_t *)(result->values + block.indices),
                          result->values + block.values, (size_t)block.count, result->batch.factor))
            return false;
    }
    return true;
}

bool sparse_gradients_collect(sparse_gradients *self)
{
    bool added = true;
    for (size_t i = 0; added && i < self->queue.count; i++)
        added = add_result(self, &self->queue.items[i]);
    empty_queue(self);
    return added;
}

void sparse_gradients_abandon(sparse_gradients *self)
{
    empty_queue(self);
    for (size_t i = 0; i < self->tables.count; i++) {
        self->tables.items[i].offered = 0;
        row_sums_clear(&self->tables.items[i].sums);
    }
}

static void write_message(const sparse_gradients *self, text *message)
{
    for (size_t i = 0; i < self->tables.count; i++) {
        const row_sums *sums = &self->tables.items[i].sums;
        sent_table head = {self->tables.items[i].offered, (int64_t)sums->count};
        text_append_bytes(message, &head, sizeof head);
        if (!sums->count)
            continue;
        text_append_bytes(message, sums->indices, sums->count * sizeof *sums->indices);
        text_append_bytes(message, sums->values, sums->count * sums->width * sizeof *sums->values);
    }
}

/* Returns the end of what it has read, or NULL. */
static const char *add_sent_table(error_state *error, sparse_table *table, const char *message)
{
    sent_table head;
    memcpy(&head, message, sizeof head);
    const int32_t *indices = (const int32_t *)(message + sizeof head);
    const float *values = (const float *)(indices + head.count);
    table->offered += head.offered;
    return row_sums_add(error, &table->sums, indices, values, (size_t)head.count, 1)
               ? (const char *)(values + (size_t)head.count * table->sums.width)
               : NULL;
}

static bool exchange(sparse_gradients *self)
{
    arena scratch = {.error = self->memory.error};
    text own = {.memory = &scratch};
    write_message(self, &own);
    sparse_gradients_abandon(self);
    size_t size = own.length;
    const char *all = ranks_gather(self->request.model->base.context, 0, own.bytes, &size, &scratch);
    const char *next = all;
    for (size_t i = 0; next && next < all + size; i++)
        next = add_sent_table(scratch.error, &self->tables.items[i % self->tables.count], next);
    arena_free(&scratch);
    return next;
}

/* The number of rows is rounded up, so that few programs serve all updates. It must depend on this update
 * alone, since the order of a sum follows from it. */
static bool place_blocks(sparse_gradients *self)
{
    size_t end = 0;
    for (size_t i = 0; i < self->tables.count; i++) {
        sparse_table *table = &self->tables.items[i];
        int64_t count = 1;
        while (count < table->offered)
            count *= 2;
        end = i && table[-1].device == table->device ? end : 0;
        self->blocks[i] =
            row_block_place(&end, smaller(count, table->sums.table_rows), (int64_t)table->sums.width);
        table->offered = 0;
        if (!row_sums_finish(self->memory.error, &table->sums, (size_t)self->blocks[i].count))
            return false;
    }
    return true;
}

static bool write_blocks(const sparse_gradients *self, int device)
{
    step_device *target = &self->request.devices[device];
    size_t count = target->state.layout.tables.count;
    const row_block *blocks = sparse_gradients_blocks(self, device);
    const device_buffer *buffer = &target->state.buffers[SPACE_ROWS];
    bool written = !count || reserve_rows(target, row_block_end(blocks[count - 1]));
    for (const row_block *block = blocks; written && block < blocks + count; block++) {
        const row_sums *sums = &self->tables.items[block - self->blocks].sums;
        size_t size = (size_t)block->count * sizeof(float);
        written =
            loop_write(target->loop, buffer, block->indices * sizeof(float), sums->indices, size) &&
            loop_write(target->loop, buffer, block->values * sizeof(float), sums->values, size * sums->width);
    }
    return written;
}

bool sparse_gradients_store(sparse_gradients *self)
{
    bool is_alone = ranks_place(self->request.model->base.context).count == 1;
    bool written = (is_alone ? !self->memory.error->code : exchange(self)) && place_blocks(self);
    for (int device = 0; written && device < self->request.device_count; device++)
        written = write_blocks(self, device);
    return written;
}
