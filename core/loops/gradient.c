/* The gradient of a scan: a scan the other way, which takes each step again and pulls the gradients back
 * through it. The forward scan keeps the states and the kernels' results for that, so only expressions run
 * twice. */
#include "core/graph/table.h"
#include "core/loops/body.h"
#include "core/loops/scan.h"

bool scan_saves(const mr_tensor *x)
{
    return tensor_is_kind(x, KIND_KERNEL) && x->output_count == 1 && x->shape.rank < MR_MAX_RANK;
}

/* How the gradient of one of the forward scan's inputs comes out of the backward scan. */
typedef struct outcome {
    mr_tensor *state;     /* its last value is the gradient */
    mr_tensor *kept;      /* for a sequence */
    const mr_tensor *sum; /* or the product or the scatter that gives one step's share, with its factors: */
    mr_tensor *factors[2];
} outcome;

typedef struct reversal {
    mr_tensor *forward;
    const scan_body *body;
    scan loop;
    mr_tensor **arguments; /* for each of the body's, as are the outcomes */
    outcome *outcomes;
} reversal;

/* The step's tensors, by their ids in the body. */
static mr_tensor **take_step_again(reversal *self)
{
    const scan_body *body = self->body;
    graph *g = self->loop.graph;
    mr_tensor **known = arena_allocate(&g->memory, body->tensors.count, sizeof *known);
    if (!known)
        return NULL;
    for (size_t i = body->state_count; i < body->results.count; i++) {
        const mr_tensor *result = body->results.items[i];
        if (result->id < body->state_count || scan_saves(result))
            known[result->id] = scan_input(&self->loop, tensor_output(self->forward, i));
    }
    for (size_t i = 0; i < body->arguments.count; i++) {
        mr_tensor *given = self->forward->inputs[i];
        given = i < body->state_count          ? known[i]
                : body_takes_sequence(body, i) ? scan_input(&self->loop, given)
                                               : given;
        self->arguments[i] = op_identity(given);
    }
    return body_write(body, g, self->arguments, known);
}

/* The gradient of each of the body's results. A state's is a state of the backward scan. */
static mr_tensor **take_upstream(reversal *self, mr_tensor *const *upstream)
{
    const scan_body *body = self->body;
    mr_tensor **seeds = arena_allocate(&self->loop.graph->memory, body->results.count, sizeof *seeds);
    for (size_t i = 0; seeds && i < body->results.count; i++) {
        const mr_tensor *result = body->results.items[i];
        if (i >= body->state_count)
            seeds[i] = scan_input(&self->loop, upstream[i]);
        else if (mr_tensor_dtype(result) != MR_INT32)
            seeds[i] = self->outcomes[i].state = scan_state(
                &self->loop, upstream[i] ? upstream[i] : op_filled(self->forward, 0, result->shape));
    }
    return seeds;
}

/* The same values without the views in between, so that a sequence is known for one and is not kept again. */
static mr_tensor *plain(mr_tensor *x)
{
    bool is_whole = x && tensor_is_contiguous(x) && tensor_size(x) == tensor_size(x->base);
    return is_whole ? mr_op_reshape(x->base, x->shape) : x;
}

/* Adding a whole matrix or table at every step is slow. One product or scatter afterwards does it all. */
static bool sum_afterwards(reversal *self, outcome *way, mr_tensor *share)
{
    const mr_tensor *sum = share->base;
    bool is_product = sum->op == OP_MATMUL && tensor_dim(sum, 0) == 1;
    if ((!is_product && sum->op != OP_SCATTER_ADD) || !tensor_is_contiguous(share) ||
        tensor_size(share) != tensor_size(sum))
        return false;
    way->sum = sum;
    way->factors[0] =
        plain(is_product ? op_transpose(sum->inputs[0], (const int[]){0, 2, 1}) : sum->inputs[0]);
    way->factors[1] = plain(sum->inputs[1]);
    scan_keep(&self->loop, way->factors[0]);
    scan_keep(&self->loop, way->factors[1]);
    return true;
}

static void route(reversal *self, size_t index, mr_tensor *share)
{
    outcome *way = &self->outcomes[index];
    if (index < self->body->state_count) {
        scan_update(&self->loop, way->state,
                    share ? share : op_filled(way->state, 0, mr_tensor_shape(way->state)));
    } else if (share && body_takes_sequence(self->body, index)) {
        way->kept = share;
        scan_keep(&self->loop, share);
    } else if (share && !sum_afterwards(self, way, share)) {
        way->state = scan_state(&self->loop, op_filled(share, 0, share->shape));
        scan_update(&self->loop, way->state, mr_op_add(way->state, share));
    }
}

static bool pull_back(reversal *self, mr_tensor *const *copies, mr_tensor *const *seeds)
{
    const scan_body *body = self->body;
    graph *g = self->loop.graph;
    mr_tensor **results = arena_allocate(&g->memory, body->results.count, sizeof *results);
    mr_tensor **shares = arena_allocate(&g->memory, body->arguments.count, sizeof *shares);
    tensor_order wanted = {0};
    for (size_t i = 0; results && i < body->results.count; i++)
        results[i] = copies[body->results.items[i]->id];
    for (size_t i = 0; i < body->arguments.count; i++)
        if (self->outcomes[i].state || self->forward->inputs[i]->wants_gradient)
            (void)LIST_PUSH(&g->memory, &wanted, self->arguments[i]);
    if (!graph_pull_back(g, (gradient_seeds){results, seeds, body->results.count}, wanted.items, wanted.count,
                         shares))
        return false;
    for (size_t i = 0, next = 0; next < wanted.count; i++)
        if (self->arguments[i] == wanted.items[next])
            route(self, i, shares[next++]);
    return scan_end(&self->loop);
}

static mr_tensor *all_rows(const reversal *self, mr_tensor *factor)
{
    return mr_op_reshape(scan_stacked(&self->loop, factor), MR_SHAPE(MR_UNKNOWN, tensor_dim(factor, -1)));
}

static mr_tensor *gradient_of(const reversal *self, size_t index)
{
    const outcome *way = &self->outcomes[index];
    if (!way->sum)
        return way->state ? scan_final(&self->loop, way->state) : scan_stacked(&self->loop, way->kept);
    mr_tensor *first = all_rows(self, way->factors[0]);
    mr_tensor *second = all_rows(self, way->factors[1]);
    mr_tensor *total = way->sum->op == OP_MATMUL
                           ? mr_op_matmul(op_transpose(first, (const int[]){1, 0}), second)
                           : op_scatter_add(first, second, tensor_dim(way->sum, 0));
    return mr_op_reshape(total, self->forward->inputs[index]->shape);
}

void scan_gradient(mr_tensor *forward, mr_tensor *const *upstream, mr_tensor **gradients)
{
    const scan_body *body = forward->scan.body;
    arena *memory = &forward->graph->memory;
    reversal self = {forward, body, scan_begin(forward->graph, body->steps, !body->reverse),
                     arena_allocate(memory, body->arguments.count, sizeof(mr_tensor *)),
                     arena_allocate(memory, body->arguments.count, sizeof(outcome))};
    mr_tensor **copies = self.arguments && self.outcomes ? take_step_again(&self) : NULL;
    mr_tensor **seeds = copies ? take_upstream(&self, upstream) : NULL;
    if (!seeds || !pull_back(&self, copies, seeds))
        return;
    for (size_t i = 0; i < forward->input_count; i++)
        gradients[i] = gradient_of(&self, i);
}
