/* Computes large, cheap tensors twice instead of keeping them.
 *
 * Batch normalization's gradient keeps its input anyway. Its output and the activation after it are a few
 * operations away from that, so the backward pass gets twins of them, which live only for a moment. Where
 * a kernel has had one stored, an expression after it still gets its own, since it reads the input anyway. */
#include "core/compile/passes.h"
#include "core/compile/rewrite.h"
#include "core/graph/scalars.h"
#include "core/graph/table.h"

enum {
    LEAST_SIZE = 1 << 17,
    HUGE_SIZE = 1 << 22, /* its memory is worth even a costly operation, such as a transformer's GELU */
    MOST_OPERATIONS = 8,
    SOON = 3, /* kernels: a tensor that is read again after no more than these is kept */
};

typedef struct history {
    size_t last_reader; /* an id; 0 if nothing that is needed reads the tensor */
    mr_tensor *newest;  /* the tensor, or its latest twin */
    int64_t last_used;  /* how many kernels had come before */
    bool is_stored;     /* a kernel has read the newest */
} history;

typedef struct rewriter {
    graph *graph;
    history *histories;
    tensor_order order;
    arena *scratch;
    size_t reader;
    int64_t kernels;
} rewriter;

static bool is_needed(const rewriter *self, const mr_tensor *x)
{
    return x->base == x && (x->destination || self->histories[x->id].last_reader);
}

static bool is_large(const mr_tensor *x)
{
    return x->input_count && tensor_size(x) >= LEAST_SIZE;
}

/* Whether x is there for the current reader anyway: it is small, or another reader is still to come. */
static bool is_at_hand(const rewriter *self, const mr_tensor *x)
{
    return !is_large(x) || self->histories[x->id].last_reader >= self->reader;
}

/* The operations that a twin of x would take. Reading a second large tensor costs more than it saves, so
 * that must follow from the first too, as the sigmoid in a SiLU does. */
static int cost(const rewriter *self, const mr_tensor *x, const mr_tensor **source, int depth)
{
    if (x->op != OP_MAP || (scalar_row_of(x->scalar)->is_costly && tensor_size(x) < HUGE_SIZE) ||
        depth > MOST_OPERATIONS)
        return MOST_OPERATIONS + 1;
    int total = 1;
    for (size_t i = 0; i < x->input_count && total <= MOST_OPERATIONS; i++) {
        const mr_tensor *base = x->inputs[i]->base;
        if (!is_at_hand(self, base) || (is_large(base) && *source && *source != base))
            total += cost(self, base, source, depth + 1);
        else if (is_large(base))
            *source = base;
    }
    return total;
}

static mr_tensor *add_twin(rewriter *self, mr_tensor *x);

static mr_tensor *newest_version(rewriter *self, mr_tensor *x)
{
    history *known = &self->histories[x->id];
    const mr_tensor *source = NULL;
    bool by_kernel = !tensor_is_kind(self->graph->tensors.items[self->reader], KIND_EXPRESSION);
    bool spares_reading = known->is_stored && !by_kernel && known->newest != x && x->precision == MR_FLOAT32;
    if (is_large(x) && (spares_reading || self->kernels - known->last_used > SOON) &&
        cost(self, x, &source, 0) <= MOST_OPERATIONS) {
        known->newest = add_twin(self, x);
        known->is_stored = false;
    }
    known->is_stored |= by_kernel;
    known->last_used = self->kernels;
    return known->newest;
}

/* A twin has its original's id until all are numbered again. */
static mr_tensor *add_twin(rewriter *self, mr_tensor *x)
{
    mr_tensor *twin = arena_copy(&self->graph->memory, x, 1, sizeof *x);
    mr_tensor **inputs = arena_allocate(&self->graph->memory, x->input_count, sizeof *inputs);
    if (!twin || !inputs)
        return NULL;
    twin->base = twin;
    twin->inputs = inputs;
    twin->destination = NULL;
    twin->twin_of = x;
    for (size_t i = 0; i < x->input_count; i++) {
        mr_tensor *base = self->graph->tensors.items[x->inputs[i]->base->id];
        inputs[i] = tensor_rebased(x->inputs[i], is_at_hand(self, base) ? newest_version(self, base)
                                                                        : add_twin(self, base));
        if (!inputs[i])
            return NULL;
    }
    return LIST_PUSH(self->scratch, &self->order, twin) ? twin : NULL;
}

static bool rewrite(rewriter *self, mr_tensor *x)
{
    self->reader = x->id;
    for (size_t i = 0; is_needed(self, x) && i < x->input_count; i++) {
        mr_tensor *input = tensor_rebased(x->inputs[i], newest_version(self, x->inputs[i]->base));
        if (!input)
            return false;
        x->inputs[i] = input;
    }
    self->kernels += is_needed(self, x) && (tensor_is_kind(x, KIND_KERNEL) || tensor_is_kind(x, KIND_LOOP));
    self->histories[x->id].newest = x;
    self->histories[x->id].last_used = self->kernels;
    return LIST_PUSH(self->scratch, &self->order, x);
}

bool recompute_cheap_tensors(graph *g, arena *scratch)
{
    rewriter self = {g, arena_allocate(scratch, g->tensors.count, sizeof(history)), .scratch = scratch};
    if (!self.histories)
        return false;
    for (size_t id = g->tensors.count; id-- > 0;) {
        const mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; is_needed(&self, x) && i < x->input_count; i++) {
            size_t *last = &self.histories[x->inputs[i]->base->id].last_reader;
            *last = *last ? *last : id;
        }
    }
    for (size_t id = 0; id < g->tensors.count; id++)
        if (!rewrite(&self, g->tensors.items[id]))
            return false;
    return graph_reorder(g, 0, &self.order);
}
