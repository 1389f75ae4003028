/* Reading a Keras file: what the files of this folder share. */
#ifndef FORMATS_KERAS_READ_READER_H
#define FORMATS_KERAS_READ_READER_H

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/options/component.h"
#include "core/storage/hdf5/hdf5.h"
#include "formats/keras/layout.h"

typedef struct shared_layer {
    json_int_t id;
    keras_part part;
} shared_layer;

typedef struct keras_reader {
    mr_context *mr;
    arena memory;
    const char *path;
    keras_generation generation;
    long minor_version;    /* of Keras; -1 if the file gives no version, as one written by hand does not */
    bool keeps_every_mask; /* Millrace 1.0 wrote the archive, with no thought of the masks that Keras 3 loses
                            */
    text unsupported; /* all that was found so far; while there is any, layers are made but not connected */
    LIST(shared_layer) shared;
    bool warned_of_precision;
} keras_reader;

/* container.c */

/* What a file holds. Any of the pointers may be NULL. */
typedef struct keras_contents {
    json_t *model, *training;
    hdf5_file *weights;
    void *unpacked; /* the bytes of `weights`, if an archive has them compressed */
} keras_contents;

/* Sets the reader's generation if there is a model. Close the contents even after a failure. */
bool keras_open(keras_reader *reader, keras_source source, bool with_model, keras_contents *contents);
void keras_close(keras_contents *contents);

/* json.c */

/* Parses what Python writes, which may hold NaN and Infinity. */
json_t *keras_parse(arena *memory, const char *source, const char *what);

/* A member of an object, with any tuple unwrapped; the same if it is a string. NULL if there is none. */
const json_t *keras_get(const json_t *members, const char *key);

/* An object's class without the package under which a program registered it; "" if it has none. */
const char *keras_class_name(const json_t *members);

/* call.c */

/* One output of one call of a layer, by the file's names and numbers. */
typedef struct keras_reference {
    const char *layer;
    size_t call, output;
} keras_reference;

typedef LIST(keras_reference) keras_references;

typedef struct keras_arguments {
    keras_references mentioned; /* every tensor, in the order in which Keras follows them */
    keras_references tensors;   /* the operands of our layer */
    keras_references masks;     /* those given for the first operands; `layer` is NULL where there is none */
    bool has_mask_by_place;     /* and not by keyword */
    bool has_null_mask;         /* mask=None */
    mr_optional training;
    bool has_constant;                           /* an argument that is not a tensor */
    const char *constant_key;                    /* of the last of those */
    const json_t *first, *positional, *keywords; /* Keras 2 has no positional argument but the first */
} keras_arguments;

/* Reads an entry of `inbound_nodes`, of either generation; or a model's `input_layers` or `output_layers`. */
bool keras_read_arguments(arena *memory, const json_t *stored, keras_arguments *arguments);

/* What a call gives a parameter, by its place or its name; NULL for nothing, or null. */
const json_t *keras_argument(const keras_arguments *arguments, size_t position, const char *key);

/* Adds the tensors in a value to the list. Returns how many there were. */
size_t keras_add_tensors(arena *memory, const json_t *value, keras_arguments *arguments);

/* Adds the masks in a value to the list. Returns false if it holds a constant. */
bool keras_add_masks(arena *memory, const json_t *value, keras_arguments *arguments);

/* An object's keys in the order in which Keras flattens a dictionary. */
bool keras_sorted_keys(arena *memory, const json_t *members, name_list *keys);

/* layer.c */

/* Notes something about a layer that Millrace cannot do. */
void keras_unsupported(keras_reader *reader, const char *layer_name, const char *format, ...) PRINTF_LIKE(3);

/* Returns `layer`, after turning an error about its options into one more such note. */
mr_layer *keras_checked(keras_reader *reader, const char *name, mr_layer *layer);

/* Makes the layer of an entry of `layers`. It is left NULL, without an error, if it is unsupported. */
bool keras_read_layer(keras_reader *reader, const json_t *entry, int depth, keras_part *part);

/* If an entry's activation is a layer, as in Dense(8, activation=LeakyReLU()), takes it out of the entry and
 * returns it, to be called next. An output's name passes to it. */
mr_layer *keras_split_activation(keras_reader *reader, const json_t *entry, bool is_output);

/* operator.c */

/* Whether an entry of `layers` is an operation on tensors, and not a layer. */
bool keras_is_operator(const keras_reader *reader, const json_t *entry);

/* Puts a call's tensors in the order of our layer's inputs, and returns the options that the call gives that
 * layer: JSON's null, or NULL, if they cannot be had. */
json_t *keras_match_operator(keras_reader *reader, const json_t *entry, keras_arguments *arguments);

/* parameters.c */

/* The same for any other entry, and it finds the masks. It notes each argument that is not supported. */
json_t *keras_match_layer(keras_reader *reader, const json_t *entry, const char *name,
                          keras_arguments *arguments);

/* origin.c: a program's own class or function may have the name of one of Keras's. */

/* Whether an object says that it comes from elsewhere than Keras. */
bool keras_is_foreign(const json_t *stored);

/* The built-in kind of layer that an entry is; else NULL. */
const layer_type *keras_layer_type(const keras_reader *reader, const json_t *entry);

/* Notes each activation, regularizer and constraint of a built-in layer that is the program's own. */
void keras_check_origins(keras_reader *reader, const char *name, const json_t *config);

/* A copy of a loss, a metric, an optimizer or a schedule. If it is the program's own, its name gets the
 * package OWN_PREFIX, so that it selects only what a C program registers. */
json_t *keras_component(const keras_reader *reader, const component_family *family, const json_t *stored);

/* entries.c */

bool keras_is_model(const json_t *entry);
bool keras_is_sequential(const json_t *entry);

/* The entries of a model's layers as they are stored; and a new list of them, after the input layer that an
 * older Sequential leaves out (NULL if memory ran out). */
const json_t *keras_listed_layers(const json_t *model);
json_t *keras_complete_layers(arena *memory, const json_t *model);

/* graph.c */

/* Makes a model and lists its parts, without inputs and operators. NULL, without an error, if anything so far
 * is unsupported. */
mr_model *keras_read_model(keras_reader *reader, const json_t *entry, int depth, keras_part *whole);

/* training.c */

bool keras_read_training(keras_reader *reader, const json_t *stored, mr_model *model);

/* State that does not fit the model is dropped with a warning. */
bool keras_read_optimizer_state(keras_reader *reader, hdf5_file *file, const keras_part *whole,
                                mr_model *model);

/* weights.c */

bool keras_read_weights(keras_reader *reader, hdf5_file *file, const keras_part *whole,
                        keras_matching matching);

/* The paths of the datasets that a group lists in `weight_names`, or else holds as vars/0, vars/1... */
bool keras_listed_paths(arena *memory, hdf5_file *file, const char *group, name_list *paths);

/* Whether a file has weights in any of Keras's layouts. */
bool keras_has_weights(arena *memory, hdf5_file *file);

#endif
