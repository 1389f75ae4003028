/* An expression that a product runs on each part of its result, while that is in the cache. */
#ifndef DEVICES_CPU_TILING_EXPRESSIONS_EPILOGUE_H
#define DEVICES_CPU_TILING_EXPRESSIONS_EPILOGUE_H

#include "devices/cpu/tiling/plan.h"

enum {
    EPILOGUE_SUMMED_ROWS = 32, /* a reduction's parts must start at multiples of this */
    MOST_EPILOGUE_FETCHES = 4,
};

/* For the expression of a BLOCK_EPILOGUE. Unless the plan then is_epilogue, it runs on its own. */
bool plan_epilogue(plan *owner, const operand *result);

/* Of a product. NULL if it has none. */
static inline const plan *epilogue_of(const plan *owner)
{
    return owner->followers ? owner + 1 : NULL;
}

/* `result` is where the product has left these rows and columns. */
void epilogue_run(const work *at, matrix result, range rows, range columns);

/* Lists the other operands of such a part. */
void epilogue_fetch(const work *at, range rows, range columns, lookahead *ahead);

#endif
