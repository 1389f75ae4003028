/* Giving each call in the target Keras the masks that it has here. read/masks.c says what Keras does with
 * them. */
#include "formats/keras/write/writer.h"

#include "core/layers/operation/operation.h"
#include "core/layers/recurrent/wrappers.h"
#include "core/layers/registry.h"

/* One call of a model, on its way into the written one. */
typedef struct translated_call {
    keras_writer *writer;
    const mr_model *model;
    const layer_call *call;
    mr_symbol **operands; /* the new symbols, as are those of the masks */
    call_mask *masks;
    size_t count;
} translated_call;

static bool has_mask_operand(const layer_call *call)
{
    if (call->layer->type->keras.attends)
        return layer_flag(call->layer, "has_attention_mask");
    return call->layer->type->keras.takes_mask_as_input && call->operand_count > 1;
}

bool keras_has_masks(const mr_model *model)
{
    for (size_t i = 0; i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        if (layer_holds(call->layer, layer_makes_mask) || call->input_count > call->operand_count ||
            has_mask_operand(call) || (call->layer->nested && keras_has_masks(call->layer->nested)))
            return true;
    }
    return false;
}

static bool uses_mask(const mr_layer *layer)
{
    return layer->type->is_recurrent || layer->type->keras.reads_mask;
}

static bool is_output(const translated_call *self)
{
    for (size_t i = 0; i < self->model->outputs.count; i++)
        if (self->model->outputs.items[i]->call == self->call)
            return true;
    return false;
}

/* Whether a prediction may depend on the mask of the call's output. */
static bool is_mask_needed(const translated_call *self)
{
    const mr_model *model = self->model;
    for (size_t i = model->calls.count; model->calls.items[--i] != self->call;)
        if (layer_holds(model->calls.items[i]->layer, uses_mask))
            return true;
    return model != self->writer->model;
}

static formula mask_of(const translated_call *self, size_t operand)
{
    return formula_of_operand(&self->writer->formulas, self->operands[operand], self->masks[operand]);
}

static bool has_masks(const translated_call *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (mask_of(self, i).hash)
            return true;
    return false;
}

static mr_symbol *without_mask(keras_writer *writer, mr_symbol *x)
{
    return x && symbol_type_of(x)->has_mask ? mr_call(mr_operation(writer->mr, "linear"), x) : x;
}

/* Only Keras 3 takes a mask of numbers for one of truth values. */
static mr_symbol *as_truth(keras_writer *writer, mr_symbol *mask)
{
    if (!mask || writer->generation == KERAS3 || keras_dtype_of(mask) == MR_BOOL)
        return mask;
    return mr_call(mr_operation(writer->mr, "cast", .dtype = "bool"), mask);
}

static mr_symbol *with_mask(keras_writer *writer, mr_symbol *x, mr_symbol *mask)
{
    mr_layer *layer = mr_time_distributed(writer->mr, mr_activation(writer->mr, "linear"));
    mask = as_truth(writer, mask);
    return mask ? layer_connect_masked(layer, &x, 1, (mr_optional){0}, &(call_mask){MASK_VALUES, mask})
                : NULL;
}

/* A mask's values, from the input of the layer that made it. */
static mr_symbol *compute_mask(keras_writer *writer, call_mask origin)
{
    if (origin.source == MASK_VALUES)
        return origin.symbol;
    mr_context *mr = writer->mr;
    const layer_call *maker = origin.symbol->call;
    padding_rule padding = layer_padding(maker->layer);
    bool are_ids = padding.kind == PADS_IDS;
    json_t *operands =
        json_pack("[no]", are_ids ? json_integer((json_int_t)padding.value) : json_real(padding.value));
    const char *spelled =
        keras_built(writer, operands) ? operands_from_json(&writer->memory, operands) : NULL;
    json_decref(operands);
    mr_symbol *differs = mr_call(mr_operation(mr, "not_equal", spelled), maker->inputs[0]);
    return are_ids ? differs : mr_call(mr_operation(mr, "any", .axes = MR_SHAPE(-1)), differs);
}

static mr_symbol *values_of_mask(const translated_call *self, size_t operand)
{
    keras_writer *writer = self->writer;
    call_mask origin = mask_of(self, operand).origin;
    if (origin.symbol)
        return compute_mask(writer, origin);
    if (writer->generation == KERAS2) {
        keras_refuse(writer, self->call->layer, "Keras 2 has no way to hand it its mask");
        return NULL;
    }
    /* Keras 3's Multiply gives zeros at the padding. */
    mr_context *mr = writer->mr;
    mr_symbol *x =
        self->masks[operand].source == MASK_BORROWED ? self->masks[operand].symbol : self->operands[operand];
    mr_symbol *zeros = mr_call(mr_subtract(mr), x, x);
    mr_symbol *ones = mr_call(mr_rescaling(mr, 1, 1), zeros);
    return mr_call(mr_operation(mr, "any", .axes = MR_SHAPE(-1)), mr_call(mr_multiply(mr), ones, ones));
}

/* Whether another call, or the model's caller, may read the mask that travels with an operand. */
static bool is_shared(const translated_call *self, mr_symbol *operand)
{
    const layer_call *source = keras_same_object(operand)->call;
    bool shared = !source->input_count;
    for (size_t i = 0; !shared && i < self->model->outputs.count; i++)
        shared = keras_same_object(self->model->outputs.items[i])->call == source;
    for (size_t i = 0; !shared && i < self->model->calls.count; i++) {
        const layer_call *other = self->model->calls.items[i];
        for (size_t j = 0; other != self->call && j < other->operand_count; j++)
            shared |= other->masks[j].source != MASK_NONE &&
                      keras_same_object(other->inputs[j])->call == source &&
                      !keras_returns_its_input(other->layer);
    }
    return shared;
}

static bool takes_mask_argument(const layer_type *type)
{
    const char *const *parameters = keras_parameters(type);
    return parameters && text_is_among("mask", parameters) && !type->keras.takes_mask_as_input;
}

/* Leaves only masks that travel with their operands, or that the target takes as an argument. */
static bool translate_operand(const translated_call *self, size_t i)
{
    keras_writer *writer = self->writer;
    const mr_layer *layer = self->call->layer;
    call_mask *mask = &self->masks[i];
    mr_symbol **operand = &self->operands[i];
    bool is_given = mask->source == MASK_VALUES || mask->source == MASK_BORROWED;
    bool takes_argument = i == 0 && takes_mask_argument(layer->type);
    bool needs_argument =
        writer->generation == KERAS3 && takes_argument && self->count > 1 && mask->source == MASK_OWN;
    if (!mask_of(self, i).hash || keras_is_redundant_cast(self->call)) {
        *operand = without_mask(writer, *operand);
        *mask = (call_mask){.symbol = is_given || writer->generation == KERAS2 ? NULL : mask->symbol};
    } else if (takes_argument && (is_given || needs_argument)) {
        *mask = (call_mask){MASK_VALUES, values_of_mask(self, i)};
        if (!layer->conventions->mask_weighs_mean || !layer->type->takes_any_mask)
            mask->symbol = as_truth(writer, mask->symbol);
    } else if (is_given) {
        *operand = with_mask(writer, *operand, values_of_mask(self, i));
        *mask = (call_mask){0};
    } else if (writer->generation == KERAS2) {
        mask->symbol = NULL;
    } else if (layer->type->keras.attends && is_shared(self, self->call->inputs[i])) {
        *operand = mr_call(mr_rescaling(writer->mr, 1), *operand); /* a copy, whose mask Keras 3 may delete */
    }
    return object_ready(writer->mr);
}

static bool merges_alike(const translated_call *self)
{
    const mr_layer *layer = self->call->layer;
    bool alike = layer->type->keras.merges != MERGE_UNPADDED;
    for (size_t i = 1; i < self->count; i++)
        alike &= mask_of(self, i).hash == mask_of(self, 0).hash;
    if (layer->type->keras.merges != MERGE_ALONG_AXIS)
        return alike;
    int axis = keras_axis_of(layer);
    return alike || (axis != -1 && axis != symbol_type_of(self->operands[0])->shape.rank - 1);
}

/* Whether the target would pass the operands' masks on otherwise, although the values need none. */
static bool propagates_otherwise(const translated_call *self)
{
    const keras_writer *writer = self->writer;
    const mr_layer *layer = self->call->layer;
    if (self->masks[0].source == MASK_UNUSED)
        return writer->generation == KERAS2;
    if (keras_splits_activation(writer, layer))
        return writer->generation == KERAS2;
    if (layer->type->keras.merges)
        return KERAS_DIFFERS(writer, layer, intersects_masks) && !merges_alike(self);
    return KERAS_DIFFERS(writer, layer, preprocessing_ends_mask) && layer->type->keras.may_end_mask &&
           (layer->conventions->preprocessing_ends_mask || !layer->type->keras.can_keep_mask);
}

static void lose_mask(const translated_call *self, const char *reason)
{
    if (is_mask_needed(self))
        keras_refuse(self->writer, self->call->layer, reason);
    else
        keras_warn(self->writer, self->call->layer,
                   "this Keras gives its output another mask, so losses on padded data will differ");
}

/* Calls the layer without masks, and then gives its output the one that it has here. */
static mr_symbol *connect_around(const translated_call *self)
{
    keras_writer *writer = self->writer;
    const layer_call *call = self->call;
    mr_symbol *here =
        layer_connect_masked(call->layer, self->operands, self->count, call->training, self->masks);
    if (!here)
        return NULL;
    formula wanted = formula_of_mask(&writer->formulas, here);
    for (size_t i = 0; i < self->count; i++)
        self->operands[i] = without_mask(writer, self->operands[i]);
    mr_symbol *result = keras_connect(writer, self->model, call, self->operands, self->count, NULL);
    if (!result || !wanted.hash || wanted.is_all)
        return result;
    if (wanted.origin.symbol && call->output_count == 1 && !(self->model == writer->model && is_output(self)))
        return with_mask(writer, result, compute_mask(writer, wanted.origin));
    lose_mask(self, "this Keras would give its output another mask");
    return result;
}

static void check_attention(const translated_call *self)
{
    const double *dropout = layer_option(self->call->layer, "dropout", OPTION_NUMBER);
    if (*dropout == 0 && !layer_flag(self->call->layer, "return_attention_scores"))
        return;
    if (mask_of(self, 0).hash)
        keras_refuse(
            self->writer, self->call->layer,
            "with dropout or returned scores, the two generations give padded queries other results");
    else if (has_mask_operand(self->call) || has_masks(self))
        keras_warn(self->writer, self->call->layer,
                   "a query that may attend to nothing gets another result in this Keras");
}

static void check_steps(const translated_call *self)
{
    const mr_layer *layer = self->call->layer;
    bool is_for_keras3 = self->writer->generation == KERAS3;
    if (layer_takes_steps_apart(layer) != is_for_keras3 && layer_holds(layer, layer_makes_mask))
        lose_mask(self, "only Keras 2 passes on a mask that is made inside it");
    formula mask = mask_of(self, 0);
    int rank = mask.origin.source == MASK_VALUES ? symbol_type_of(mask.origin.symbol)->shape.rank
                                                 : symbol_type_of(self->operands[0])->shape.rank - 1;
    if (is_for_keras3 && mask.hash && rank > 2 && rank >= self->call->outputs[0].shape.rank)
        lose_mask(self, "only Keras 2 reduces its mask to one value for each step");
}

/* Fails, or warns, where no masks make the target give the layer's values. */
static bool check_values(const translated_call *self)
{
    keras_writer *writer = self->writer;
    const mr_layer *layer = self->call->layer;
    if (layer->type->applies_to_steps)
        check_steps(self);
    if (layer->type->keras.attends && KERAS_DIFFERS(writer, layer, adds_mask_to_scores))
        check_attention(self);
    if (writer->generation == KERAS2 && !layer->conventions->merges_padded_values &&
        layer->type->keras.merges == MERGE_UNPADDED && has_masks(self))
        keras_refuse(writer, layer, "only Keras 3 leaves an input out of the merge where it is padded");
    if (!layer->type->keras.attends && KERAS_DIFFERS(writer, layer, adds_mask_to_scores) &&
        has_mask_operand(self->call))
        keras_warn(writer, layer, "a row whose mask allows nothing gets another result in this Keras");
    return object_ready(writer->mr);
}

/* Keras's Softmax broadcasts a mask from the last axis on, so it cannot have one that travels. */
static mr_symbol *connect_softmax(const translated_call *self)
{
    keras_writer *writer = self->writer;
    const mr_layer *layer = self->call->layer;
    int axis = keras_axis_of(layer);
    if (axis == -1 || axis == symbol_type_of(self->operands[0])->shape.rank - 1) {
        json_t *config = json_pack("{ss ss}", "name", layer->name, "activation", "softmax");
        return mr_call(layer_like(layer, layer_type_find("Activation"), config), self->operands[0]);
    }
    mr_symbol *mask = values_of_mask(self, 0);
    mr_symbol *column = mr_call(mr_operation(writer->mr, "expand_dims", .axes = MR_SHAPE(-1)), mask);
    mr_symbol *result =
        keras_connect(writer, self->model, self->call, MR_SYMBOLS(self->operands[0], column), 2, NULL);
    return self->model == writer->model && is_output(self) ? result : with_mask(writer, result, mask);
}

mr_symbol *keras_connect_with_masks(keras_writer *writer, const mr_model *model, const layer_call *call,
                                    mr_symbol **inputs)
{
    size_t count = call->operand_count;
    translated_call self = {
        writer, model, call, inputs, arena_copy(&writer->memory, call->masks, count, sizeof *call->masks),
        count};
    if (!self.masks)
        return NULL;
    for (size_t i = 0, next = count; i < count; i++)
        if (self.masks[i].symbol)
            self.masks[i].symbol = inputs[next++];
    if (!check_values(&self))
        return NULL;
    if (has_masks(&self) && propagates_otherwise(&self))
        return connect_around(&self);
    for (size_t i = 0; i < count; i++)
        if (!translate_operand(&self, i))
            return NULL;
    if (call->layer->type->keras.takes_mask_as_input && count == 1 && has_masks(&self))
        return connect_softmax(&self);
    return keras_connect(writer, model, call, inputs, count, self.masks);
}
