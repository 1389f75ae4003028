/* Where Keras keeps weights and optimizer state, and in which order. Reading and writing both follow it. */
#ifndef FORMATS_KERAS_LAYOUT_H
#define FORMATS_KERAS_LAYOUT_H

#include "core/base/text/text.h"
#include "core/model/description/conventions.h"
#include "core/training/optimizers/optimizer.h"
#include "formats/keras/keras.h"

typedef enum keras_generation {
    KERAS2 = ONLY_KERAS2,
    KERAS3 = ONLY_KERAS3,
} keras_generation;

static inline const layer_conventions *keras_conventions(keras_generation generation)
{
    return generation == KERAS2 ? &keras2_conventions : &default_conventions;
}

/* The parameters of a kind of layer's call; NULL if it takes only its inputs and `training`. */
static inline const char *const *keras_parameters(const layer_type *type)
{
    static const char *const recurrent[] = {"sequences", "initial_state", "mask", "training", NULL};
    return type->is_recurrent && !type->keras.parameters ? recurrent : type->keras.parameters;
}

/* A layer as a file lists it. Weights are matched by position, so the file's order counts, not ours. */
typedef struct keras_part {
    mr_layer *layer; /* NULL for the outermost model */
    const char *name, *class_name;
    LIST(struct keras_part) parts; /* a model's layers, or the layers that a layer applies */
} keras_part;

/* The parts of a model, in the order that Keras would give them. */
bool keras_parts_of(arena *memory, const mr_model *model, keras_part *whole);

/* Lists the layers that a part's layer applies, which exist once it has been called. */
bool keras_add_children(arena *memory, keras_part *part);

typedef LIST(weight *) weight_list;

/* A part's weights as an .h5 file lists them: the trainable ones, then the rest. */
bool keras_listed_weights(arena *memory, const keras_part *part, weight_list *weights);

/* The weights that an optimizer has slots for. */
bool keras_trainable_weights(arena *memory, const keras_part *part, weight_list *weights);

/* In a .keras archive, weight i of a group is the dataset PATH/vars/i. */
typedef struct keras_group {
    const char *path;
    const char *private_path; /* where some versions have it instead; may be NULL */
    const keras_part *part;
    weight_list weights;
} keras_group;
typedef LIST(keras_group) keras_groups;

/* How a version of Keras spells the paths of groups. */
typedef struct keras_spelling {
    const char *layers, *separator;
} keras_spelling;
#define KERAS_USUAL_SPELLING ((keras_spelling){"layers", "/"})

/* Appends the groups of a part at `path` ("" for the outermost), and of all the parts inside it. */
bool keras_add_groups(arena *memory, const keras_part *part, const char *path, keras_spelling spelling,
                      keras_groups *groups);

/* The model must have an optimizer that is known. */
static inline const keras_optimizer_traits *keras_optimizer_of(const mr_model *model)
{
    return &((const optimizer_type *)model->training->optimizer.type)->keras;
}

/* An optimizer's arrays: its count of updates, perhaps its learning rate, then slots of each kind for each
 * trainable weight. */
typedef struct keras_state_layout {
    bool has_learning_rate;
    bool has_momentum_product; /* before the slots in Keras 2, after them in Keras 3 */
    size_t slot_count;
    size_t alternating; /* the first so many kinds take turns weight by weight; the rest come in blocks */
    size_t weight_count;
} keras_state_layout;

keras_state_layout keras_state_layout_of(const mr_model *model, keras_generation generation,
                                         size_t weight_count);

/* The position of a slot among the arrays that follow the scalars. */
size_t keras_slot_position(const keras_state_layout *layout, size_t weight_index, size_t slot);

/* Sets each weight's mark to its index in the model, which leads to its slots. */
void keras_number_weights(const mr_model *model);

/* Puts a file's path before the pending error, unless it is there. Returns whether none is pending. */
bool keras_prefix_error(error_state *error, const char *path);

#endif
