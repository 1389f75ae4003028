/* What each mask is computed from, so that two which must be equal are known to be. */
#ifndef FORMATS_KERAS_FORMULAS_H
#define FORMATS_KERAS_FORMULAS_H

#include "core/model/model.h"

typedef struct formula {
    uint64_t hash;    /* 0 for no mask */
    bool is_spread;   /* repeated along a further last axis */
    bool is_all;      /* no position is padding */
    call_mask origin; /* a mask's simplest source: the output of the layer that made it, or given values */
} formula;

/* Uses the marks of the calls that it is asked about. Ask in their order, to keep its recursion shallow. */
typedef struct formula_cache {
    arena *memory;
    LIST(struct call_formulas) calls;
} formula_cache;

formula formula_of_values(formula_cache *cache, const mr_symbol *symbol);
formula formula_of_mask(formula_cache *cache, mr_symbol *symbol);

/* The mask that an operand has in a call, whether or not the layer is shown it. */
formula formula_of_operand(formula_cache *cache, mr_symbol *operand, call_mask mask);

/* The output of a layer that makes a mask, among the calls so far, that has these values for a mask. */
mr_symbol *formula_source(const formula_cache *cache, formula values);

bool keras_is_operation(const mr_layer *layer);

/* The value of a layer's whole-number option `axis`, which it must have. */
int keras_axis_of(const mr_layer *layer);

/* Whether a call casts a layer's output to the type that it has. In Keras the result then keeps the mask. */
bool keras_is_redundant_cast(const layer_call *call);

/* When Keras predicts, such a layer's output is the same Python object as its input, with the same mask. The
 * second finds the first symbol that is that object. */
bool keras_returns_its_input(const mr_layer *layer);
mr_symbol *keras_same_object(mr_symbol *symbol);

#endif
