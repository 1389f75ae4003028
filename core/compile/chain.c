/* Gathers operations on large tensors into chains, which take the batch a part at a time.
 *
 * A chain grows until an operation needs a sum over the whole batch, as batch normalization does. Small
 * operations that come in between are moved before the chain or after it. */
#include "core/base/integers.h"
#include "core/compile/join.h"
#include "core/compile/parts.h"

enum {
    SMALL_SHARE = 16, /* an operation is small if the chain's largest tensor is this many times its size */
    MOVED_SHARE = 8,  /* and while it is this many times all the small ones before */
};

/* When a tensor is computed, seen from the chain that is growing. */
typedef enum timing {
    BEFORE,
    WITHIN,
    AFTER, /* or by its end, as a sum over the parts */
} timing;

typedef struct chainer {
    emitter *emitter;
    timing *timings;       /* by tensor id, as is the next */
    size_t *inner_readers; /* in the chain */
    expression_list links, waiting;
    cutting cutting;
    int64_t moved; /* the values of the small operations that have been moved out of it */
    size_t loose;  /* how many of the last links need nothing from the chain */
} chainer;

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static cutting combined(cutting a, cutting b)
{
    return (cutting){common_divisor(a.pieces, b.pieces), larger(a.largest, b.largest),
                     larger(a.shared, b.shared), larger(a.summed, b.summed), a.widens || b.widens};
}

static void set_timing(chainer *self, const expression *next, timing where)
{
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *x = next->members[i];
        for (size_t j = x->input_count; j < x->input_count + x->output_count; j++)
            self->timings[tensor_operand(x, j)->id] = where == WITHIN && !is_cut(next, x, j) ? AFTER : where;
    }
}

/* The earliest that an expression can run. Also tells whether it reads a part that the chain computes. */
static timing earliest(const chainer *self, const expression *next, bool *reads_link)
{
    bool must_wait = false;
    *reads_link = false;
    for (size_t i = 0; i < next->count; i++)
        for (size_t j = 0; j < next->members[i]->input_count; j++) {
            timing input = self->timings[next->members[i]->inputs[j]->base->id];
            must_wait |= input == AFTER || (input == WITHIN && !is_cut(next, next->members[i], j));
            *reads_link |= input == WITHIN;
        }
    return must_wait ? AFTER : *reads_link ? WITHIN : BEFORE;
}

/* What only the chain reads needs no room in the arena. */
static void keep_within_parts(chainer *self)
{
    for (size_t i = 0; i < self->links.count; i++)
        for (size_t j = 0; j < self->links.items[i]->count; j++) {
            const mr_tensor *x = self->links.items[i]->members[j];
            for (size_t k = 0; k < x->input_count; k++) {
                size_t id = x->inputs[k]->base->id;
                placement *place = &self->emitter->placements[id];
                if (self->timings[id] == WITHIN && ++self->inner_readers[id] == place->readers)
                    place->space = SPACE_PART;
            }
        }
}

static bool emit_list(chainer *self, expression_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        set_timing(self, list->items[i], BEFORE);
        if (!emit(self->emitter, list->items[i]))
            return false;
    }
    list->count = 0;
    return true;
}

static bool close_chain(chainer *self)
{
    if (self->links.count > 1) {
        instruction_block cut = choose_parts(self->cutting);
        cut.length = (int32_t)self->links.count;
        keep_within_parts(self);
        if (!emit_begin_block(self->emitter, cut) || !emit_list(self, &self->links) ||
            !emit_end_block(self->emitter))
            return false;
    }
    self->cutting = (cutting){0};
    self->moved = 0;
    return emit_list(self, &self->links) && emit_list(self, &self->waiting);
}

static bool add(chainer *self, expression *next);

/* Closes the chain. Its loose links go into the next one, which is likely to read them. */
static bool start_again(chainer *self)
{
    size_t count = self->loose;
    self->links.count -= count;
    self->loose = 0;
    expression **loose =
        arena_copy(&self->emitter->scratch, self->links.items + self->links.count, count, sizeof *loose);
    bool done = loose && close_chain(self);
    for (size_t i = 0; done && i < count; i++) {
        set_timing(self, loose[i], BEFORE);
        done = add(self, loose[i]);
    }
    return done;
}

/* A chain that only saves memory starts at its product, and takes no more than what needs the product's
 * result. */
static bool may_extend(cutting chain, cutting next)
{
    cutting both = combined(chain, next);
    if (is_worth_a_chain(both))
        return true;
    if (!chain.largest)
        return is_worth_taking_in_turns(next);
    return is_worth_taking_in_turns(chain) && is_worth_taking_in_turns(both) &&
           (next.largest == chain.largest || next.largest <= next.pieces);
}

static int64_t size_of(const expression *next, cutting own)
{
    return larger(own.largest, mr_shape_size(next->shape));
}

/* Without the second limit, a whole backward pass would be small beside a vocabulary's logits. It would get
 * no chains, and all that it computes again would come first. */
static bool is_small_beside(const chainer *self, const expression *next, cutting own)
{
    return size_of(next, own) < self->cutting.largest / SMALL_SHARE &&
           self->moved < self->cutting.largest / MOVED_SHARE;
}

static bool add(chainer *self, expression *next)
{
    arena *scratch = &self->emitter->scratch;
    bool reads_link;
    timing where = earliest(self, next, &reads_link);
    cutting own = cutting_of(next);
    bool is_small = is_small_beside(self, next, own);
    if (where == BEFORE && is_small) {
        self->moved += size_of(next, own);
        return emit(self->emitter, next);
    }
    if (where != AFTER && may_extend(self->cutting, own)) {
        self->cutting = combined(self->cutting, own);
        set_timing(self, next, WITHIN);
        self->loose = where == BEFORE && self->links.count && !own.summed ? self->loose + 1 : 0;
        return LIST_PUSH(scratch, &self->links, next);
    }
    if (!self->links.count)
        return emit(self->emitter, next);
    if (!is_small)
        return start_again(self) && add(self, next);
    set_timing(self, next, AFTER);
    self->moved += size_of(next, own);
    self->loose = reads_link ? 0 : self->loose;
    return LIST_PUSH(scratch, &self->waiting, next);
}

/* A product that a chain takes needs no epilogue, since its result is still in the cache. */
static bool add_joined(chainer *self, const joined *next)
{
    expression *first = next->members[0];
    if (next->block.length == 1)
        return add(self, first);
    cutting own = cutting_of(first);
    if (may_extend(self->cutting, own) || may_extend((cutting){0}, own) || is_small_beside(self, first, own))
        return add(self, first) && add(self, next->members[1]);
    self->loose = 0;
    return close_chain(self) && emit_joined(self->emitter, next);
}

bool emit_in_chains(emitter *e, const graph *g, const expression_list *all)
{
    chainer self = {
        .emitter = e,
        .timings = arena_allocate(&e->scratch, g->tensors.count, sizeof *self.timings),
        .inner_readers = arena_allocate(&e->scratch, g->tensors.count, sizeof *self.inner_readers),
    };
    joiner *blocks = joiner_new(e, g, g->abilities, all);
    if (!self.timings || !self.inner_readers || !blocks)
        return false;
    for (const joined *next; (next = joiner_next(blocks));)
        if (!add_joined(&self, next))
            return false;
    return close_chain(&self);
}
