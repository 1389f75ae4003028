/* Trading time for memory: the backward pass computes the forward pass again, a segment at a time.
 *
 * Only what passes from one segment to another is kept. The segments are those that make the peak of memory
 * least: a segment's own values, plus all that is kept before it. */
#include "core/compile/segments.h"

#include "core/base/integers.h"
#include "core/compile/passes.h"
#include "core/compile/rewrite.h"

enum {
    MOST_BORDERS = 1024, /* that are considered, since the search is quadratic */
    SUMMARY_SHARE = 16,  /* a result this much smaller than its input is cheaper to keep than to take again */
};

/* What is known of a tensor of the forward pass. */
typedef struct usage {
    size_t last_forward_reader;
    bool is_saved;    /* the backward pass reads it */
    int64_t released; /* the sizes of the tensors that it is the last forward reader of */
} usage;

/* A place where a segment may start. Sizes count values. */
typedef struct border {
    size_t id;
    int64_t crossing;     /* of what later forward tensors read from before it */
    int64_t saved_before; /* of what the backward pass reads from before it */
    int64_t peak;         /* the least from here on */
    size_t next;          /* the border that gives that */
} border;

typedef struct segmenter {
    arena *scratch;
    mr_tensor *const *tensors;
    size_t count, backward_start;
    const bool *needed;
    usage *usages;
    LIST(border) borders;
} segmenter;

static bool is_computed(const segmenter *self, size_t id)
{
    return self->needed[id] && self->tensors[id]->input_count;
}

static void survey(segmenter *self)
{
    for (size_t id = 0; id < self->count; id++)
        for (size_t i = 0; self->needed[id] && i < self->tensors[id]->input_count; i++) {
            usage *source = &self->usages[self->tensors[id]->inputs[i]->base->id];
            source->is_saved |= id >= self->backward_start;
            source->last_forward_reader = id < self->backward_start ? id : source->last_forward_reader;
        }
    for (size_t id = 0; id < self->backward_start; id++)
        if (is_computed(self, id) && self->usages[id].last_forward_reader)
            self->usages[self->usages[id].last_forward_reader].released += tensor_size(self->tensors[id]);
}

/* Takes the narrowest place of each stretch of the forward pass, and its two ends. */
static bool list_borders(segmenter *self)
{
    size_t stretch = self->backward_start / MOST_BORDERS + 1;
    border here = {0};
    for (; here.id < self->backward_start; here.id++) {
        border *last = self->borders.count > 1 ? &self->borders.items[self->borders.count - 1] : NULL;
        if (last && last->id / stretch == here.id / stretch)
            *last = here.crossing < last->crossing ? here : *last;
        else if (!LIST_PUSH(self->scratch, &self->borders, here))
            return false;
        const usage *known = &self->usages[here.id];
        int64_t size = is_computed(self, here.id) ? tensor_size(self->tensors[here.id]) : 0;
        here.crossing += (known->last_forward_reader ? size : 0) - known->released;
        here.saved_before += known->is_saved ? size : 0;
    }
    return LIST_PUSH(self->scratch, &self->borders, here);
}

static void choose_borders(segmenter *self)
{
    border *all = self->borders.items;
    for (size_t start = self->borders.count - 1; start-- > 0;) {
        all[start].peak = INT64_MAX;
        for (size_t end = start + 1; end < self->borders.count; end++) {
            int64_t own = all[end].saved_before - all[start].saved_before;
            int64_t peak = larger(own, all[end].crossing + all[end].peak);
            if (peak <= all[start].peak) {
                all[start].peak = peak;
                all[start].next = end;
            }
        }
    }
}

/* Whether a tensor of the segment that ends at `end` is computed again. */
static bool is_dropped(const segmenter *self, size_t id, size_t end)
{
    const mr_tensor *x = self->tensors[id];
    return is_computed(self, id) && !x->destination && self->usages[id].last_forward_reader < end &&
           tensor_size(x) * SUMMARY_SHARE > tensor_size(tensor_node(x)->inputs[0]);
}

typedef struct segment {
    size_t start, end;
    bool is_repeated;
} segment;

/* By id: the segment of each tensor that is dropped; NULL for the others. */
static segment **find_homes(const segmenter *self, recomputation which)
{
    segment **homes = arena_allocate(self->scratch, self->count, sizeof *homes);
    const border *all = self->borders.items;
    for (const border *start = all; homes && start->id < self->backward_start; start = &all[start->next]) {
        segment span = {.start = start->id, .end = all[start->next].id};
        if (span.end == self->backward_start && which == RECOMPUTE_EARLIER)
            break;
        segment *home = arena_copy(self->scratch, &span, 1, sizeof span);
        if (!home)
            return NULL;
        for (size_t id = span.start; id < span.end; id++)
            homes[id] = is_dropped(self, id, span.end) ? home : NULL;
    }
    return homes;
}

/* The compiler leaves out what the backward pass turns out not to read. */
static bool repeat(const segmenter *self, segment *const *homes, segment *span, graph_copy *copy)
{
    if (!span || span->is_repeated)
        return true;
    span->is_repeated = true;
    size_t first_copy = copy->into->tensors.count;
    for (size_t id = span->start; id < span->end; id++)
        if (homes[id] && copy->copies[id]->id < first_copy &&
            !tensor_copy(copy, tensor_node(self->tensors[id])))
            return false;
    return true;
}

static bool rebuild(const segmenter *self, segment *const *homes, graph *g, size_t *backward_start)
{
    graph_copy copy = {g, arena_allocate(self->scratch, self->count, sizeof(mr_tensor *))};
    g->tensors.items = NULL;
    g->tensors.count = g->tensors.capacity = 0;
    for (size_t id = 0; copy.copies && id < self->count; id++) {
        const mr_tensor *x = self->tensors[id];
        for (size_t i = 0; id >= self->backward_start && self->needed[id] && i < x->input_count; i++)
            if (!repeat(self, homes, homes[x->inputs[i]->base->id], &copy))
                return false;
        if (is_computed(self, id) && !tensor_copy_assigned(&copy, x))
            return false;
        *backward_start = id < self->backward_start ? g->tensors.count : *backward_start;
    }
    return copy.copies;
}

static bool divide_and_rebuild(graph *g, size_t *backward_start, recomputation which, arena *scratch)
{
    segmenter self = {scratch,
                      g->tensors.items,
                      g->tensors.count,
                      *backward_start,
                      graph_find_needed(g, scratch),
                      .usages = arena_allocate(scratch, g->tensors.count, sizeof(usage))};
    if (!self.needed || !self.usages)
        return false;
    survey(&self);
    if (!list_borders(&self))
        return false;
    choose_borders(&self);
    segment **homes = find_homes(&self, which);
    return homes && rebuild(&self, homes, g, backward_start);
}

bool recompute_segments(graph *g, size_t *backward_start, recomputation which)
{
    arena scratch = {.error = g->memory.error};
    const mr_tensor *last_forward = g->tensors.items[*backward_start - 1];
    bool done = recompute_cheap_tensors(g, &scratch);
    *backward_start = last_forward->id + 1;
    done = done && (which == RECOMPUTE_CHEAP || divide_and_rebuild(g, backward_start, which, &scratch));
    arena_free(&scratch);
    return done;
}
