/* How operations are cut into the parts of a chain. Of P parts, part p of a tensor is always the p-th of P
 * equal stretches of its base, so all the operations of a chain agree on it. */
#ifndef CORE_PROGRAM_CUT_H
#define CORE_PROGRAM_CUT_H

#include "core/program/emit.h"

typedef struct cutting {
    int64_t pieces;  /* the number of parts must divide this; 1 if the operation cannot be cut */
    int64_t largest; /* of the tensors that are cut */
    int64_t shared;  /* the largest tensor that every part reads whole */
    int64_t summed;  /* the largest that every part adds to */
    bool widens; /* a product's result is many times the size of its input, as a vocabulary's logits are */
} cutting;

cutting cutting_of(const expression *next);

/* Whether an operand of a member is cut. */
bool is_cut(const expression *next, const mr_tensor *member, size_t index);

#endif
