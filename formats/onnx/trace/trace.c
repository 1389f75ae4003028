/* Lowering a model once for each probe, with sizes that it accepts, and matching the graphs. */
#include "formats/onnx/trace/trace.h"

#include "core/base/text/text.h"
#include "core/loops/body.h"

#include <string.h>

enum {
    MOST_OPEN_SIZES = 12, /* every way to split them in two may be tried */
};

/* How the open sizes of the inputs, other than the batch's, are chosen. */
typedef struct choice {
    int granule;
    bool is_aligned;             /* they are multiples of the granule */
    int groups[MOST_OPEN_SIZES]; /* those of one group are equal */
} choice;

typedef struct probe {
    lowering pass; /* first, so that a model_fn's request finds the rest */
    mr_model *model;
    const choice *chosen;
    int index;
    size_t open_count;
    bool differs_from_another;
    named_tensors inputs, outputs;
    LIST(mr_dtype) input_types;
    tensor_order needed;
} probe;

/* Primes keep products apart, and the remainders tell a size that was rounded up from one rounded down. */
static int64_t open_size(const probe *self, size_t which)
{
    static const int64_t primes[MOST_OPEN_SIZES + 1] = {3, 13, 5, 11, 7, 19, 2, 17, 23, 43, 47, 53, 59};
    int64_t granule = self->chosen->granule;
    const int64_t remainders[PROBES] = {granule - 1, 1, 0, 22 % granule};
    int place = (self->index + 3 * self->chosen->groups[which]) % (int)COUNT_OF(primes);
    return granule * primes[place] + (self->chosen->is_aligned ? 0 : remainders[self->index]);
}

static mr_tensor *add_input(probe *self, mr_array wanted)
{
    static const int64_t batches[PROBES] = {29, 31, 37, 41};
    graph *g = self->pass.graph;
    wanted.shape.dims[0] = batches[self->index];
    for (int axis = 1; axis < wanted.shape.rank; axis++) {
        if (wanted.shape.dims[axis] != MR_UNKNOWN)
            continue;
        if (self->open_count == MOST_OPEN_SIZES) {
            error_set(g->memory.error, MR_UNSUPPORTED, "the inputs leave more than %d sizes open",
                      MOST_OPEN_SIZES);
            return NULL;
        }
        wanted.shape.dims[axis] = open_size(self, self->open_count++);
    }
    mr_tensor *x = graph_variable(g, SPACE_FEED, 0, wanted.shape);
    if (!dtype_is_float(wanted.dtype) && wanted.dtype != MR_BOOL) {
        mr_tensor *integers = graph_typed_variable(g, SPACE_FEED, 0, wanted.shape, MR_INT32);
        x = graph_integer_variable(x, integers) ? integers : NULL;
    }
    return x && LIST_PUSH(&g->memory, &self->inputs, (named_tensor){wanted.name, x}) &&
                   LIST_PUSH(&g->memory, &self->input_types, wanted.dtype)
               ? x
               : NULL;
}

static mr_tensor *find_feature(lowering *pass, const char *group, const char *name)
{
    probe *self = (probe *)pass;
    if (!text_equal(group, "inputs")) {
        error_set(pass->graph->memory.error, MR_UNSUPPORTED, "it reads the label \"%s\" in MR_PREDICT mode",
                  name);
        return NULL;
    }
    for (size_t i = 0; i < self->inputs.count; i++)
        if (text_equal(self->inputs.items[i].name, name))
            return self->inputs.items[i].tensor;
    for (size_t i = 0; i < self->model->features.count; i++)
        if (text_equal(self->model->features.items[i].name, name))
            return add_input(self, self->model->features.items[i]);
    error_set(pass->graph->memory.error, MR_UNSUPPORTED,
              "the shape of its feature \"%s\" is not known yet; train or predict before exporting", name);
    return NULL;
}

static bool lower_function(probe *self)
{
    masked_list unused;
    self->pass.find_array = find_feature;
    if (!lowering_call(&self->pass, self->model->function, false, NULL, 0, &unused))
        return false;
    self->outputs = self->pass.predictions;
    return self->outputs.count || FAIL(self->pass.graph->memory.error, MR_UNSUPPORTED,
                                       "the model_fn predicts nothing; call mr_add_prediction");
}

static bool lower_layers(probe *self)
{
    mr_model *model = self->model;
    arena *memory = &self->pass.graph->memory;
    masked *inputs = arena_allocate(memory, model->inputs.count, sizeof *inputs);
    for (size_t i = 0; inputs && i < model->inputs.count; i++) {
        mr_array declared = mr_symbol_describe(model->inputs.items[i]);
        if (!(inputs[i].tensor = tensor_declared(add_input(self, declared), declared.dtype)))
            return false;
    }
    masked_list outputs;
    if (!inputs || !model_lower(model, &self->pass, false, inputs, &outputs))
        return false;
    for (size_t i = 0; i < outputs.count; i++)
        if (!LIST_PUSH(memory, &self->outputs,
                       (named_tensor){model->output_names.items[i], outputs.items[i].tensor}))
            return false;
    return true;
}

/* Lists the tensors from `first` on that some of them need. */
static bool list_needed(graph *g, size_t first, const tensor_order *ends, tensor_order *needed)
{
    bool *is_needed =
        graph_expand(g, first) ? arena_allocate(&g->memory, g->tensors.count, sizeof *is_needed) : NULL;
    if (!is_needed)
        return false;
    for (size_t i = 0; i < ends->count; i++)
        is_needed[original_of(ends->items[i])->id] = true;
    for (size_t id = g->tensors.count; id-- > first;) {
        const mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; is_needed[id] && x->op != OP_RANDOM && i < x->input_count; i++)
            is_needed[original_of(x->inputs[i])->id] = true;
    }
    for (size_t id = first; id < g->tensors.count; id++)
        if (is_needed[id] && !LIST_PUSH(&g->memory, needed, g->tensors.items[id]))
            return false;
    return true;
}

/* No host stands before the runtime to check what it is given. */
static bool check_index_types(const graph *g)
{
    for (size_t i = 0; i < g->index_checks.count; i++) {
        index_check check = g->index_checks.items[i];
        if (check.limit > MOST_FLOAT_COUNT && mr_tensor_dtype(check.values) != MR_INT32)
            return FAIL(
                g->memory.error, MR_UNSUPPORTED,
                "a table has %lld rows, which a float input cannot tell apart; declare the input int32",
                (long long)check.limit);
    }
    return true;
}

static bool list_for_outputs(probe *self)
{
    graph *g = self->pass.graph;
    tensor_order ends = {0};
    for (size_t i = 0; i < self->outputs.count; i++)
        (void)LIST_PUSH(&g->memory, &ends, self->outputs.items[i].tensor);
    return check_index_types(g) && list_needed(g, 0, &ends, &self->needed);
}

static bool has_onnx_operator(const abilities *self, const mr_tensor *composite)
{
    (void)self;
    return composite->op == OP_CONVOLUTION || composite->op == OP_CONVOLUTION_INPUT_GRADIENT ||
           composite->op == OP_MAX_POOL;
}

static const abilities onnx_abilities = {.claims = has_onnx_operator};

static bool are_alike(const mr_tensor *a, const mr_tensor *b)
{
    if (a->op != b->op || a->shape.rank != b->shape.rank || a->input_count != b->input_count)
        return false;
    if (a->op == OP_SCAN)
        return a->output_count == b->output_count && a->scan.body->reverse == b->scan.body->reverse &&
               a->scan.body->state_count == b->scan.body->state_count &&
               a->scan.body->sequence_count == b->scan.body->sequence_count;
    return a->op == OP_MAP         ? a->scalar == b->scalar
           : a->op == OP_REDUCE    ? a->reduce.axes == b->reduce.axes
           : a->op == OP_TRANSPOSE ? memcmp(a->order, b->order, sizeof a->order) == 0
                                   : true;
}

/* If they differ, `odd` is the first tensor that does, or NULL. */
static bool lists_match(const tensor_order *a, const tensor_order *b, const mr_tensor **odd)
{
    size_t alike = 0;
    while (alike < a->count && alike < b->count && are_alike(a->items[alike], b->items[alike]))
        alike++;
    const tensor_order *longer = a->count > b->count ? a : b;
    *odd = alike < longer->count ? longer->items[alike] : NULL;
    return !*odd;
}

static bool graphs_match(probe *first, const probe *other)
{
    const mr_tensor *odd;
    if (lists_match(&first->needed, &other->needed, &odd) && first->inputs.count == other->inputs.count &&
        first->outputs.count == other->outputs.count)
        return true;
    first->differs_from_another = true;
    return FAIL(first->pass.graph->memory.error, MR_INVALID_ARGUMENT,
                "layer \"%s\" does other work for other sizes", trace_layer_name(first->model, odd));
}

/* Sets one probe's tensors in a list that the first probe makes. */
static bool note_probe(arena *memory, traced_list *list, int index, const tensor_order *tensors)
{
    for (size_t i = 0; i < tensors->count; i++) {
        if (!index && !LIST_PUSH(memory, list, (traced){0}))
            return false;
        list->items[i].in[index] = original_of(tensors->items[i]);
    }
    return true;
}

typedef struct written_step {
    tensor_order arguments, results, needed;
} written_step;

static bool write_step(const mr_tensor *scan, const bool *wanted, written_step *step)
{
    const scan_body *body = scan->scan.body;
    graph *g = scan->graph;
    size_t first = g->tensors.count;
    mr_tensor **arguments = arena_copy(&g->memory, scan->inputs, scan->input_count, sizeof *arguments);
    for (size_t i = 0; arguments && i < body->state_count + body->sequence_count; i++) {
        arguments[i] = tensor_replay(g, body->arguments.items[i], NULL);
        (void)LIST_PUSH(&g->memory, &step->arguments, arguments[i]);
    }
    mr_tensor **copies = body_write(body, g, arguments, NULL);
    for (size_t i = 0; copies && i < body->results.count; i++)
        if (wanted[i])
            (void)LIST_PUSH(&g->memory, &step->results, copies[body->results.items[i]->id]);
    return list_needed(g, first + step->arguments.count, &step->results, &step->needed);
}

bool trace_step(const mr_model *model, traced scan, const bool *wanted, traced_step *step)
{
    arena *memory = &scan.in[0]->graph->memory;
    written_step written[PROBES] = {0};
    for (int p = 0; p < PROBES; p++) {
        const mr_tensor *odd;
        if (!write_step(scan.in[p], wanted, &written[p]))
            return false;
        if (!lists_match(&written[0].needed, &written[p].needed, &odd))
            return FAIL(memory->error, MR_UNSUPPORTED,
                        "layer \"%s\" does other work for other sizes; give the inputs fixed sizes",
                        trace_layer_name(model, odd));
        if (!note_probe(memory, &step->arguments, p, &written[p].arguments) ||
            !note_probe(memory, &step->results, p, &written[p].results) ||
            !note_probe(memory, &step->tensors, p, &written[p].needed))
            return false;
    }
    return true;
}

const char *trace_layer_name(const mr_model *model, const mr_tensor *x)
{
    return (x && x->origin ? model->calls.items[x->origin - 1]->layer : model->layers.items[0])->name;
}

void trace_free(trace *made)
{
    for (int i = 0; i < PROBES; i++)
        arena_free(&made->graphs[i].memory);
    *made = (trace){0};
}

/* Sizes that the model refuses leave MR_INVALID_ARGUMENT, which the next try clears. */
static bool try_choice(trace *made, mr_model *model, const choice *chosen, probe *probes)
{
    error_state *error = model->base.memory.error;
    trace_free(made);
    if (error->code == MR_INVALID_ARGUMENT)
        error_clear(error);
    bool works = !error->code;
    for (int i = 0; works && i < PROBES; i++) {
        graph *g = &made->graphs[i];
        g->memory.error = error;
        probes[i] = (probe){lowering_probe(g, MR_PREDICT), model, chosen, .index = i};
        probes[i].pass.omits_adapters = true;
        g->abilities = &onnx_abilities;
        g->is_sketch = false;
        works = (model->function ? lower_function : lower_layers)(&probes[i]) &&
                list_for_outputs(&probes[i]) && graphs_match(&probes[0], &probes[i]);
    }
    return works;
}

/* Splits each group by the bits of `subset`, and numbers the groups afresh. */
static void split_groups(choice *chosen, size_t count, unsigned subset)
{
    int numbers[2 * MOST_OPEN_SIZES] = {0};
    int used = 0;
    for (size_t i = 0; i < count; i++) {
        int *number = &numbers[2 * chosen->groups[i] + (int)(subset >> i & 1)];
        *number = *number ? *number : ++used;
        chosen->groups[i] = *number - 1;
    }
}

/* Sizes stay equal only where the model needs them so, as for tokens and their mask. */
static bool separate_sizes(trace *made, mr_model *model, choice *chosen, probe *probes)
{
    size_t count = probes[0].open_count;
    choice apart = *chosen;
    for (size_t i = 0; i < count; i++)
        apart.groups[i] = (int)i;
    if (count < 2 || try_choice(made, model, &apart, probes))
        return true;
    for (unsigned subset = 1; subset < 1U << (count - 1); subset++) {
        choice halves = {chosen->granule, .is_aligned = chosen->is_aligned};
        split_groups(&halves, count, subset);
        if (try_choice(made, model, &halves, probes))
            split_groups(chosen, count, subset);
    }
    return try_choice(made, model, chosen, probes);
}

/* As in Keras, a layer that computes in float16 gives float16. */
static mr_dtype output_type(const mr_model *model, size_t index, const mr_tensor *output)
{
    while (!output->is_cast && output->op == OP_RESHAPE)
        output = output->inputs[0];
    if (output->is_cast || model->function)
        return output->cast_to;
    const precision_policy *policy = model->outputs.items[index]->call->layer->policy;
    return policy && policy->compute == MR_FLOAT16 ? MR_FLOAT16 : MR_FLOAT32;
}

static bool collect(trace *made, const probe *probes)
{
    arena *memory = &made->graphs[0].memory;
    const probe *first = &probes[0];
    made->first_pass = first->pass;
    for (size_t i = 0; i < first->inputs.count; i++) {
        traced_end input = {first->inputs.items[i].name, .dtype = first->input_types.items[i]};
        for (int p = 0; p < PROBES; p++)
            input.tensor.in[p] = probes[p].inputs.items[i].tensor;
        (void)LIST_PUSH(memory, &made->inputs, input);
    }
    for (size_t i = 0; i < first->outputs.count; i++) {
        named_tensor named = first->outputs.items[i];
        traced_end output = {named.name, .dtype = output_type(first->model, i, named.tensor)};
        for (int p = 0; p < PROBES; p++)
            output.tensor.in[p] = original_of(probes[p].outputs.items[i].tensor);
        (void)LIST_PUSH(memory, &made->outputs, output);
    }
    for (int p = 0; p < PROBES; p++)
        if (!note_probe(memory, &made->tensors, p, &probes[p].needed))
            return false;
    return !memory->error->code;
}

bool trace_model(trace *made, mr_model *model)
{
    /* Any sizes; those that a U-Net can halve six times; and small ones, whose attention scores fit a tensor.
     */
    static const choice choices[] = {{.granule = 64}, {64, .is_aligned = true}, {.granule = 8}};
    *made = (trace){0};
    probe probes[PROBES] = {0};
    error_state *error = model->base.memory.error;
    error_state first_refusal = {0};
    bool varies = false; /* and then small sizes would only hide that */
    for (size_t i = 0; i < COUNT_OF(choices) && (choices[i].granule > 8 || !varies); i++) {
        choice chosen = choices[i];
        if (try_choice(made, model, &chosen, probes) && separate_sizes(made, model, &chosen, probes))
            return collect(made, probes);
        first_refusal = i ? first_refusal : *error;
        varies |= probes[0].differs_from_another;
    }
    if (error->code != MR_INVALID_ARGUMENT)
        return false;
    error_clear(error);
    return FAIL(error, MR_UNSUPPORTED, "%s; %s", first_refusal.message,
                probes[0].open_count
                    ? "the export tries several numbers for each open size, so give the inputs fixed sizes"
                    : "an export must work on any number of examples");
}
