/* Joins the instructions that take a gradient back through a depthwise convolution and what precedes it. */
#ifndef DEVICES_CPU_TILING_EXPRESSIONS_DEPTHWISE_GRADIENTS_H
#define DEVICES_CPU_TILING_EXPRESSIONS_DEPTHWISE_GRADIENTS_H

#include "devices/cpu/tiling/plan.h"

/* Rewrites the plans of a chain wherever they have that form. */
void join_depthwise_gradients(plan *first, const plan *end);

#endif
