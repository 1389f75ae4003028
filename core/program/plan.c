/* The static memory plan: replays the program against a best-fit allocator. */
#include "core/program/plan.h"

#include <stdlib.h>
#include <string.h>

typedef struct gap {
    int64_t start, end;
} gap;

/* The free stretches below `top`, in order and never touching. */
typedef struct heap {
    gap *gaps;
    size_t count;
    int64_t top;
} heap;

static void remove_gap(heap *free_space, size_t index)
{
    free_space->count--;
    gap *gaps = free_space->gaps;
    memmove(&gaps[index], &gaps[index + 1], (free_space->count - index) * sizeof *gaps);
}

static int64_t take(heap *free_space, int64_t size)
{
    gap *best = NULL;
    for (gap *at = free_space->gaps; at < free_space->gaps + free_space->count; at++)
        if (at->end - at->start >= size && (!best || at->end - at->start < best->end - best->start))
            best = at;
    if (!best) {
        bool top_is_free =
            free_space->count && free_space->gaps[free_space->count - 1].end == free_space->top;
        int64_t start = top_is_free ? free_space->gaps[--free_space->count].start : free_space->top;
        free_space->top = start + size;
        return start;
    }
    int64_t start = best->start;
    best->start += size;
    if (best->start == best->end)
        remove_gap(free_space, (size_t)(best - free_space->gaps));
    return start;
}

static void give_back(heap *free_space, gap freed)
{
    gap *gaps = free_space->gaps;
    size_t index = free_space->count;
    while (index > 0 && gaps[index - 1].start > freed.start)
        index--;
    if (index < free_space->count && gaps[index].start == freed.end) {
        freed.end = gaps[index].end;
        remove_gap(free_space, index);
    }
    if (index > 0 && gaps[index - 1].end == freed.start) {
        gaps[index - 1].end = freed.end;
        return;
    }
    memmove(&gaps[index + 1], &gaps[index], (free_space->count++ - index) * sizeof *gaps);
    gaps[index] = freed;
}

static int compare_ends(const void *a, const void *b)
{
    const buffer *left = *(buffer *const *)a;
    const buffer *right = *(buffer *const *)b;
    return (left->last > right->last) - (left->last < right->last);
}

int64_t plan_memory(error_state *error, buffer *buffers, size_t count)
{
    arena scratch = {.error = error};
    heap free_space = {.gaps = arena_allocate(&scratch, count + 1, sizeof(gap))};
    buffer **by_end = arena_allocate(&scratch, count, sizeof *by_end);
    bool *replaced = arena_allocate(&scratch, count, sizeof *replaced);
    if (!free_space.gaps || !by_end || !replaced) {
        arena_free(&scratch);
        return -1;
    }
    for (size_t i = 0; i < count; i++)
        by_end[i] = &buffers[i];
    qsort(by_end, count, sizeof *by_end, compare_ends);

    buffer **ending = by_end;
    for (size_t i = 0; i < count; i++) {
        buffer *next = &buffers[i];
        for (; (*ending)->last < next->first; ending++)
            if (!replaced[*ending - buffers])
                give_back(&free_space, (gap){(*ending)->offset, (*ending)->offset + (*ending)->size});
        if (next->replaces == NO_BUFFER) {
            next->offset = take(&free_space, next->size);
        } else {
            next->offset = buffers[next->replaces].offset;
            replaced[next->replaces] = true;
        }
    }
    arena_free(&scratch);
    return free_space.top;
}
