/* Chooses how many parts and groups a chain has, from shapes alone. */
#include "core/compile/parts.h"

#include "core/base/integers.h"

enum {
    LEAST_PART = 1 << 15, /* values of the largest tensor, to repay starting each kernel */
    USUAL_PART = 1 << 16, /* of which a few fit in the second-level cache */
    LEAST_GROUPS = 16,    /* with fewer, threads would wait long for each other at the end */
    MOST_GROUPS = 64,
    MOST_PARTS = 1 << 12,
    LEAST_TURN = 1 << 22,  /* values of the largest tensor */
    LEAST_TURN_ROWS = 256, /* to repay reading what is shared */
};

/* Each part reads what is shared and each group has its own sums, so neither may outweigh what is cut. */
static instruction_block parts_for_threads(cutting whole)
{
    int64_t fixed = larger(whole.shared, whole.summed);
    int64_t wanted_parts = smaller(MOST_PARTS, whole.largest / larger(USUAL_PART, 4 * fixed));
    int64_t wanted_groups = smaller(wanted_parts, whole.largest / larger(1, 8 * whole.summed));
    int64_t groups = 1;
    for (int64_t next = 2; next <= smaller(MOST_GROUPS, whole.largest / larger(LEAST_PART, fixed)); next++)
        if (whole.pieces % next == 0 && (groups < LEAST_GROUPS || next <= wanted_groups))
            groups = next;
    int64_t turns = larger(1, wanted_parts / groups);
    while (whole.pieces / groups % turns)
        turns--;
    return (instruction_block){BLOCK_CHAIN, .turns = groups * turns, .groups = groups};
}

static instruction_block parts_in_turn(cutting whole)
{
    int64_t turns = larger(1, smaller(whole.largest / LEAST_TURN, whole.pieces / LEAST_TURN_ROWS));
    while (whole.pieces % turns)
        turns--;
    return (instruction_block){BLOCK_CHAIN, .turns = turns, .groups = 1};
}

bool is_worth_a_chain(cutting whole)
{
    return parts_for_threads(whole).groups >= LEAST_GROUPS;
}

bool is_worth_taking_in_turns(cutting whole)
{
    return whole.widens && !is_worth_a_chain(whole) && parts_in_turn(whole).turns > 1;
}

instruction_block choose_parts(cutting whole)
{
    return (is_worth_taking_in_turns(whole) ? parts_in_turn : parts_for_threads)(whole);
}
