/* Applies merges with a heap of candidates over a linked list, in n log n time. */
#include "data/tokenizers/models/merging.h"

/* An absorbed symbol has the id -1. The first's `previous` and the last's `next` are outside the run. */
typedef struct symbol {
    int32_t id, previous, next;
    int32_t merged; /* what it and the next would become; -1 if nothing */
} symbol;

typedef struct candidate {
    uint64_t order; /* the rank, then the place */
    int32_t merged;
} candidate;

typedef struct merging {
    const pair_table *merges;
    symbol *symbols;
    int32_t count;
    candidate *heap;
    size_t waiting;
} merging;

static void push(merging *self, candidate added)
{
    size_t place = self->waiting++;
    for (; place && self->heap[(place - 1) / 2].order > added.order; place = (place - 1) / 2)
        self->heap[place] = self->heap[(place - 1) / 2];
    self->heap[place] = added;
}

static candidate pop(merging *self)
{
    candidate *heap = self->heap, best = heap[0], last = heap[--self->waiting];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < self->waiting; place = child) {
        /* Past the end lies `last`, which ends the loop. */
        child += heap[child + 1].order < heap[child].order;
        if (last.order <= heap[child].order)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return best;
}

static inline void consider(merging *self, int32_t place)
{
    symbol *left = &self->symbols[place];
    const pair_entry *merge = left->next < self->count
                                  ? pair_table_find(self->merges, left->id, self->symbols[left->next].id)
                                  : NULL;
    left->merged = merge ? merge->id : -1;
    if (merge)
        push(self, (candidate){(uint64_t)merge->number << 32 | (uint32_t)place, merge->id});
}

static void merge_at(merging *self, int32_t place)
{
    symbol *left = &self->symbols[place], *right = &self->symbols[left->next];
    left->id = left->merged;
    left->next = right->next;
    right->id = right->merged = -1;
    if (left->next < self->count)
        self->symbols[left->next].previous = place;
    if (left->previous >= 0)
        consider(self, left->previous);
    consider(self, place);
}

bool merge_symbols(const pair_table *merges, token_output *out, size_t start)
{
    size_t count = out->ids.count - start;
    if (count < 2)
        return true;
    if (count > INT32_MAX)
        return UNSUPPORTED(out->memory, "a word has more than %d characters", INT32_MAX);
    /* A merge takes one candidate and adds at most two. */
    symbol *symbols = token_output_room(out, count * (sizeof(symbol) + 2 * sizeof(candidate)));
    if (!symbols)
        return false;
    merging self = {merges, symbols, (int32_t)count, (candidate *)(symbols + count), 0};
    for (int32_t i = 0; i < self.count; i++)
        symbols[i] = (symbol){out->ids.items[start + i], i - 1, i + 1, -1};
    for (int32_t i = 0; i + 1 < self.count; i++)
        consider(&self, i);
    while (self.waiting) {
        candidate best = pop(&self);
        int32_t place = (int32_t)(best.order & UINT32_MAX);
        if (symbols[place].merged == best.merged)
            merge_at(&self, place);
    }
    out->ids.count = start;
    for (int32_t i = 0; i < self.count; i = symbols[i].next)
        out->ids.items[out->ids.count++] = symbols[i].id;
    return true;
}
