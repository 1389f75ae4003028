/* Cutting a batch's graph into phases: first by stage, then each stage where its backward pass starts. */
#include "estimator/stages/phases.h"

#include "core/base/integers.h"
#include "core/compile/rewrite.h"
#include "core/compile/segments.h"
#include "core/program/program.h"

#include <string.h>

/* What is known of a tensor of the whole graph. */
typedef struct route {
    int phase;          /* that computes it; for a weight, the forward pass of the stage that keeps it */
    int assigned_in;    /* for a variable: 1 + the phase that assigns to it, if any does */
    size_t host_offset; /* its place in the host buffer, if another stage reads it; else 0 */
} route;

typedef struct cutter {
    const phase_request *request;
    phase_plan *plan;
    arena *memory, scratch;
    const bool *needed;
    route *routes;
} cutter;

static int backward_phase(const cutter *self, int stage)
{
    return 2 * (self->request->placed->stage_count - 1) - stage;
}

static int stage_of(const cutter *self, const mr_tensor *x)
{
    return self->plan->phases[self->routes[x->id].phase].stage;
}

static bool is_in(const mr_tensor *x, space where)
{
    return x && x->op == OP_VARIABLE && x->variable.space == where;
}

/* Whether it is a variable that lasts on a device, such as a weight. */
static bool is_kept(const mr_tensor *x)
{
    return is_in(x, SPACE_STATE) || (x && x->op == OP_VARIABLE && x->variable.space >= SPACE_FIRST_FREE);
}

/* Values pass between phases as float32 or int32. */
static size_t bytes_of(int64_t count)
{
    return (size_t)count * sizeof(float);
}

static size_t take_room(size_t *used, const mr_tensor *x)
{
    size_t start = *used;
    *used += bytes_of(round_up(tensor_size(x), BUFFER_ALIGNMENT));
    return start;
}

/* Rows are looked up as early as their table and their indices allow, so that only they travel. */
static bool goes_early(const mr_tensor *x)
{
    return x->op == OP_GATHER ? is_kept(x->inputs[0]->base)
                              : x->dtype == MR_INT32 && x->input_count && !x->outputs;
}

/* Its layer's phase, unless an input comes later, as a term of a sum of gradients can. */
static int phase_for(const cutter *self, const mr_tensor *x, bool follows_a_layer)
{
    if (!x->input_count && !is_kept(x))
        return 0;
    const phase_request *request = self->request;
    bool prepares_input = x->input_count && !follows_a_layer;
    int stage = prepares_input ? 0 : placement_stage(request->placed, x->origin);
    bool is_backward = x->input_count && request->backward_start && x->id >= request->backward_start;
    int latest = is_backward ? backward_phase(self, stage) : goes_early(x) ? 0 : stage;
    for (size_t i = 0; i < x->input_count; i++)
        latest = (int)larger(latest, self->routes[x->inputs[i]->base->id].phase);
    return latest;
}

/* A value for a variable of another stage is passed on to that stage's backward pass, which stores it. */
static bool send_to_keeper(cutter *self, mr_tensor *x)
{
    mr_tensor *variable = x->destination;
    if (!is_kept(variable) || stage_of(self, x) == placement_stage(self->request->placed, variable->origin))
        return true;
    x->destination = NULL;
    x->graph->origin = variable->origin;
    return graph_assign(variable, op_copy(x));
}

static bool find_phases(cutter *self)
{
    graph *g = self->request->whole;
    self->routes = arena_allocate(&self->scratch, 2 * g->tensors.count, sizeof *self->routes);
    bool follows_a_layer = false;
    for (size_t id = 0; self->routes && id < g->tensors.count; id++) {
        mr_tensor *x = g->tensors.items[id];
        follows_a_layer |= x->origin && x->input_count;
        if (x->base != x)
            continue;
        self->routes[id].phase = phase_for(self, x, follows_a_layer);
        if (!send_to_keeper(self, x))
            return false;
        if (x->destination)
            self->routes[x->destination->id].assigned_in = 1 + self->routes[id].phase;
    }
    self->needed = self->routes ? graph_find_needed(g, &self->scratch) : NULL;
    return self->needed;
}

/* Whether a stage can read a tensor where it lies. */
static bool is_within_reach(const cutter *self, const mr_tensor *x, int stage)
{
    if (!x->input_count && !is_kept(x))
        return !is_in(x, SPACE_FEED);
    const int *devices = self->request->placed->devices;
    bool is_steady = !x->input_count && !self->routes[x->id].assigned_in;
    return is_steady ? devices[stage_of(self, x)] == devices[stage] : stage_of(self, x) == stage;
}

static void find_crossings(cutter *self)
{
    const graph *g = self->request->whole;
    for (size_t id = 0; id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; self->needed[id] && i < x->input_count; i++) {
            const mr_tensor *source = x->inputs[i]->base;
            route *way = &self->routes[source->id];
            if (!way->host_offset && !is_in(source, SPACE_FEED) &&
                !is_within_reach(self, source, stage_of(self, x)))
                way->host_offset = take_room(&self->plan->host_size, source);
            int assigned = way->assigned_in - 1;
            self->plan->is_serial |= assigned > way->phase && assigned != self->routes[id].phase;
        }
    }
}

static mr_tensor *buffer_variable(cutter *self, graph *g, int stage, const mr_tensor *like)
{
    size_t start = take_room(&self->plan->buffer_sizes[stage], like);
    return graph_typed_variable(g, SPACE_RESULT, (int64_t)(start / sizeof(float)), like->shape,
                                like->dtype == MR_INT32 ? MR_INT32 : MR_FLOAT32);
}

static bool add_transfer(cutter *self, transfer_list *list, size_t host, const mr_tensor *variable)
{
    return variable &&
           LIST_PUSH(self->memory, list,
                     (transfer){host, bytes_of(variable->variable.offset), bytes_of(tensor_size(variable))});
}

static bool add_input(cutter *self, graph_copy *copy, const mr_tensor *source, phase *reader)
{
    if (copy->copies[source->id] || is_within_reach(self, source, reader->stage))
        return true;
    const route *way = &self->routes[source->id];
    copy->copies[source->id] = buffer_variable(self, copy->into, reader->stage, source);
    return add_transfer(self, &reader->uploads,
                        way->host_offset ? way->host_offset : bytes_of(source->variable.offset),
                        copy->copies[source->id]);
}

static bool add_output(cutter *self, mr_tensor *value, int stage, transfer_list *list, size_t host)
{
    mr_tensor *variable = buffer_variable(self, value->graph, stage, value);
    return graph_assign(variable, value) && add_transfer(self, list, host, variable);
}

static bool copy_into_stage(cutter *self, graph_copy *copy, const mr_tensor *x)
{
    const route *way = &self->routes[x->id];
    phase *writer = &self->plan->phases[way->phase];
    for (size_t i = 0; i < x->input_count; i++)
        if (!add_input(self, copy, x->inputs[i]->base, writer))
            return false;
    bool is_result = is_in(x->destination, SPACE_RESULT);
    mr_tensor *twin = is_result ? tensor_copy(copy, x) : tensor_copy_assigned(copy, x);
    copy->into->origin = x->origin;
    return twin &&
           (!is_result || add_output(self, twin, writer->stage, &writer->results,
                                     bytes_of(x->destination->variable.offset))) &&
           (!way->host_offset || add_output(self, twin, writer->stage, &writer->downloads, way->host_offset));
}

/* Copies the tensors of one phase. Leaves are copied when they are read, unless another stage reads them. */
static bool copy_phase(cutter *self, graph_copy *copy, int index)
{
    const graph *g = self->request->whole;
    for (size_t id = 0; id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        if (self->needed[id] && self->routes[id].phase == index &&
            (x->input_count || self->routes[id].host_offset) && !copy_into_stage(self, copy, x))
            return false;
    }
    return true;
}

/* The variable of the backward graph that gives a value of the forward pass. */
static mr_tensor *keep_for_backward(cutter *self, int stage, mr_tensor *x, graph *backward)
{
    mr_tensor *variable = x->destination;
    if (!is_in(variable, SPACE_RESULT)) {
        x->graph->origin = x->origin;
        variable = buffer_variable(self, x->graph, stage, x);
        if (!graph_assign(variable, x))
            return NULL;
    }
    return graph_typed_variable(backward, SPACE_RESULT, variable->variable.offset, x->shape, variable->dtype);
}

/* Moves the tensors from `backward_start` on to the stage's backward phase. */
static bool cut_off_backward_pass(cutter *self, int stage, size_t backward_start)
{
    graph *g = &self->plan->phases[stage].graph;
    size_t count = g->tensors.count;
    const bool *needed = graph_find_needed(g, &self->scratch);
    bool *is_transient = arena_allocate(&self->scratch, count, sizeof *is_transient);
    graph_copy copy = {&self->plan->phases[backward_phase(self, stage)].graph,
                       arena_allocate(&self->scratch, count, sizeof(mr_tensor *))};
    if (!needed || !is_transient || !copy.copies)
        return false;
    for (size_t id = 0; id < backward_start; id++) {
        const mr_tensor *x = g->tensors.items[id];
        is_transient[id] |= x->input_count > 0;
        if (x->destination) /* the backward pass must see the variable's old value */
            is_transient[x->destination->id] = true;
    }
    for (size_t id = backward_start; id < count; id++) {
        mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; needed[id] && i < x->input_count; i++) {
            mr_tensor *source = x->inputs[i]->base;
            if (is_transient[source->id] && !copy.copies[source->id] &&
                !(copy.copies[source->id] = keep_for_backward(self, stage, source, copy.into)))
                return false;
        }
        if (needed[id] && x->input_count && !tensor_copy_assigned(&copy, x))
            return false;
        x->destination = NULL;
    }
    return true;
}

/* Where the last stage's graph, which is not cut, turns: after the copy of its last forward tensor. */
static size_t find_backward_start(const cutter *self, const graph_copy *copy)
{
    for (size_t id = self->request->backward_start; id-- > 0;)
        if (copy->copies[id] && copy->copies[id]->input_count)
            return copy->copies[id]->id + 1;
    return 0;
}

static bool cut_stage(cutter *self, int stage, mr_tensor **copies)
{
    const phase_request *request = self->request;
    graph *g = &self->plan->phases[stage].graph;
    graph_copy copy = {g, memset(copies, 0, request->whole->tensors.count * sizeof *copies)};
    if (!graph_scalar(g, 0) || !copy_phase(self, &copy, stage)) /* so that no forward pass is empty */
        return false;
    if (!request->backward_start)
        return true;
    if (stage == backward_phase(self, stage)) {
        size_t backward_start = find_backward_start(self, &copy);
        return !request->recomputes || !backward_start ||
               recompute_segments(g, &backward_start, RECOMPUTE_EARLIER);
    }
    size_t backward_start = g->tensors.count;
    return copy_phase(self, &copy, backward_phase(self, stage)) &&
           recompute_segments(g, &backward_start, request->recomputes ? RECOMPUTE_ALL : RECOMPUTE_CHEAP) &&
           cut_off_backward_pass(self, stage, backward_start);
}

bool phases_cut(phase_plan *plan, arena *memory, const phase_request *request)
{
    int stages = request->placed->stage_count;
    cutter self = {request, plan, memory, .scratch = {.error = memory->error}};
    *plan = (phase_plan){request->backward_start ? 2 * stages - 1 : stages, .host_size = request->feed_size};
    for (int i = 0; i < plan->count; i++) {
        phase *next = &plan->phases[i];
        next->stage = i < stages ? i : backward_phase(&self, i);
        next->graph = (graph){.memory = {.error = memory->error}, .abilities = request->whole->abilities};
    }
    mr_tensor **copies = find_phases(&self)
                             ? arena_allocate(&self.scratch, request->whole->tensors.count, sizeof *copies)
                             : NULL;
    bool done = copies;
    if (done)
        find_crossings(&self);
    for (int stage = 0; done && stage < stages; stage++)
        done = cut_stage(&self, stage, copies);
    arena_free(&self.scratch);
    return done;
}

void phases_free_graphs(phase_plan *plan)
{
    for (int i = 0; i < plan->count; i++)
        arena_free(&plan->phases[i].graph.memory);
}
