/* Writing a Keras file: what the files of this folder share. */
#ifndef FORMATS_KERAS_WRITE_WRITER_H
#define FORMATS_KERAS_WRITE_WRITER_H

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/storage/hdf5/hdf5.h"
#include "formats/keras/formulas.h"
#include "formats/keras/layout.h"

/* A layer that the target Keras lacks, and the layers that stand for it, in the order of their calls. */
typedef struct replacement {
    mr_layer *original;
    const bool *is_masked; /* for each operand: whether any call has a mask for it */
    mr_layer *copy;        /* takes over the weights; may be NULL */
    const struct rewrite *rewrite;
    LIST(mr_layer *) steps;
} replacement;

typedef struct keras_writer {
    mr_context *mr;
    arena memory;
    const char *path;
    keras_generation generation;
    mr_model *model;   /* the caller's, which has the training setup and the optimizer's state */
    mr_model *written; /* the same, or an equal one of layers that the target has */
    keras_part whole;  /* of `written` */
    LIST(replacement *) replacements;
    bool reserves_concatenate; /* see keras_concatenates_masks */
    bool has_masks;
    formula_cache formulas; /* of the calls of `written` */
    name_list warnings;     /* given so far */
} keras_writer;

/* Whether a layer follows one of layer_conventions otherwise than the target does. */
#define KERAS_DIFFERS(writer, layer, convention) \
    ((layer)->conventions->convention != keras_conventions((writer)->generation)->convention)

/* model.c */

/* Says that the file will not behave quite as the model does, once for each `difference`. */
void keras_warn(keras_writer *writer, const mr_layer *layer, const char *difference);

/* Fails because only the other generation can hold a layer. Returns false. */
bool keras_refuse(const keras_writer *writer, const mr_layer *layer, const char *reason);

/* Returns `json`, and sets an error if it is NULL and none is pending. */
json_t *keras_built(const keras_writer *writer, json_t *json);

/* An object as the target stores it. Takes over `config`. */
json_t *keras_object(const keras_writer *writer, const char *module, const char *class_name, json_t *config);

/* translate.c */

/* The model itself if the target has all its layers, and there are no masks. Fails if the target has nothing
 * equal to a layer. */
mr_model *keras_translate(keras_writer *writer, mr_model *model);

/* Calls the target's equal of the layer of a model's call. */
mr_symbol *keras_connect(keras_writer *writer, const mr_model *model, const layer_call *call,
                         mr_symbol *const *operands, size_t count, const call_mask *masks);

/* Whether layers stand in for its activation. */
bool keras_splits_activation(const keras_writer *writer, const mr_layer *layer);

/* Keras 2's name for an activation; NULL if it has none. */
const char *keras2_activation(const char *name);

/* masks.c */

/* Whether any call has a mask, or chooses one, also in a nested model. */
bool keras_has_masks(const mr_model *model);

/* Makes calls that give in the target what a model's call gives here, its mask included, or fails. `inputs`
 * has the new symbol for each of the call's. */
mr_symbol *keras_connect_with_masks(keras_writer *writer, const mr_model *model, const layer_call *call,
                                    mr_symbol **inputs);

/* mask_operators.c */

/* If so, Keras 3 adds operators on loading whose names are those that Concatenate layers get by default. */
bool keras_concatenates_masks(const mr_model *model);

/* How many Identity layers must follow a model's call of this index. */
size_t keras_identities_after(const keras_writer *writer, const mr_model *model, size_t index);

/* layer.c */

/* A name as the target allows it. */
const char *keras_name(keras_writer *writer, const char *name);

/* One of a model's layers that is not itself a model, without its calls. `inputs` has the first one's shapes.
 */
typedef LIST(mr_shape) shape_list;
json_t *keras_write_layer(keras_writer *writer, const mr_layer *layer, shape_list inputs);

/* operator.c */

/* The type of a symbol's values in Keras, where it follows from an input's or an operation's. */
mr_dtype keras_dtype_of(const mr_symbol *symbol);

/* An Operation layer without its calls, and one of those. */
json_t *keras_write_operator(keras_writer *writer, const mr_layer *layer);
json_t *keras_operator_call(keras_writer *writer, const layer_call *call);

/* graph.c */

/* An input, as the arguments of a call refer to it. */
json_t *keras_tensor(keras_writer *writer, const mr_symbol *symbol);

json_t *keras_write_model(keras_writer *writer);

/* training.c */

/* JSON's null if the model is not compiled, or with something that cannot be written. */
json_t *keras_write_training(keras_writer *writer);

/* weights.c */

bool keras_write_weights(keras_writer *writer, hdf5_file *file);
bool keras_write_optimizer_state(keras_writer *writer, hdf5_file *file);

#endif
