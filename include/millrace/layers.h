/* The built-in layers. Their names, options, defaults and numbers are Keras 3's; docs/layers.md lists them.
 *
 * A constructor returns a layer that the context owns, or NULL after an error that names every unusable
 * option. Whether the layer suits its input is found when it is called: see mr_call.
 *
 * Options that several layers share:
 *   name           Default: one made from the class when the layer joins a model, such as "dense_1".
 *   activation     One of Keras's names, such as "relu" or "softmax". Default: "linear".
 *   use_bias       Default: true. Write `.use_bias = MR_SET(false)`.
 *   *_initializer  One of Keras's names. Default: "glorot_uniform" for a kernel, "zeros" for a bias.
 *   *_regularizer  Such as `{.l2 = 1e-4}`. Default: none.
 *   *_constraint   Such as `{"max_norm", 3}`: see mr_constraint. Default: none.
 *   padding        "valid" (the default) or "same".
 *   data_format    "channels_last" (the default) or "channels_first".
 *   axis           Counts the batch as 0, and from the end if it is negative. Default: the last.
 * A pair is {height, width}, and {3} stands for {3, 3}. */
#ifndef MILLRACE_LAYERS_H
#define MILLRACE_LAYERS_H

#include <millrace/layers/activation.h>
#include <millrace/layers/attention.h>
#include <millrace/layers/basic.h>
#include <millrace/layers/convolution.h>
#include <millrace/layers/images.h>
#include <millrace/layers/merging.h>
#include <millrace/layers/normalization.h>
#include <millrace/layers/operation.h>
#include <millrace/layers/pooling.h>
#include <millrace/layers/recurrent.h>
#include <millrace/layers/reshaping.h>
#include <millrace/layers/transformer.h>

#endif
