/* The built-in kinds of layer. A new one adds a line to this list. */
#include "core/base/text.h"
#include "core/model/layer.h"

#define LAYER_TYPES(X) \
    X(dense_type) \
    X(input_layer_type)

#define DECLARE(type) extern const layer_type type;
#define ADDRESS(type) &(type),

LAYER_TYPES(
    DECLARE) /* NOLINT(readability-redundant-declaration): the input layer is declared elsewhere too */

const layer_type *const layer_types[] = {LAYER_TYPES(ADDRESS) NULL};

const layer_type *layer_type_find(const char *class_name)
{
    const layer_type *const *type = layer_types;
    while (*type && !text_equal((*type)->class_name, class_name))
        type++;
    return *type;
}
