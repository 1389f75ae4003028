/* What the products of a chain fetch for the instructions after them. */
#include "devices/cpu/fetch_queue.h"

#include <string.h>

static void add_cold_operands(fetch_queue *queue, const job *current)
{
    int64_t length = (int64_t)(current->section->end - current->section->first);
    int64_t turns = current->section->turns;
    int64_t part =
        job_group_at(current, queue->listed / length / turns) * turns + queue->listed / length % turns;
    const program *source = current->compiled->source;
    const instruction *kernel =
        &source->instructions.items[current->section->first + (size_t)(queue->listed % length)];
    for (int i = kernel->first_operand;
         i < kernel->first_operand + kernel->input_count + kernel->output_count; i++) {
        const operand *given = &source->operands.items[i];
        if (!current->compiled->is_cold[i] || queue->ahead.end == queue->items + MOST_AHEAD)
            continue;
        queue->readers[queue->ahead.end - queue->items] = queue->listed;
        *queue->ahead.end++ =
            (stretch){job_address(current, given, NULL, part), .bytes = operand_bytes(given, given->advance)};
    }
}

lookahead *fetch_queue_advance(fetch_queue *queue, const job *current, int64_t now)
{
    int64_t length = (int64_t)(current->section->end - current->section->first);
    lookahead *ahead = &queue->ahead;
    for (; ahead->next < ahead->end && queue->readers[ahead->next - queue->items] <= now; ahead->next++)
        ahead->done = 0;
    size_t count = (size_t)(ahead->end - ahead->next);
    memmove(queue->readers, queue->readers + (ahead->next - queue->items), count * sizeof *queue->readers);
    ahead->next = memmove(queue->items, ahead->next, count * sizeof *queue->items);
    ahead->end = ahead->next + count;
    int64_t last = smaller(now + length, current->section->groups * current->section->turns * length - 1);
    for (queue->listed = larger(queue->listed, now);
         queue->listed < last && ahead->end < queue->items + MOST_AHEAD;) {
        queue->listed++;
        add_cold_operands(queue, current);
    }
    return ahead;
}
