/* What importers and exporters need of Bidirectional and TimeDistributed. */
#ifndef CORE_LAYERS_RECURRENT_WRAPPERS_H
#define CORE_LAYERS_RECURRENT_WRAPPERS_H

#include "core/model/layer.h"

/* A layer like a recurrent one, which reads the other way. */
mr_layer *layer_going_backward(mr_layer *forward);

/* Makes a TimeDistributed work as Keras 3's does, if that changes anything; and tells whether a layer is one
 * that does. */
void layer_take_steps_apart(mr_layer *layer);
bool layer_takes_steps_apart(const mr_layer *layer);

#endif
