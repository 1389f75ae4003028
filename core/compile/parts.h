/* Chooses how many parts and groups a chain has, from shapes alone. */
#ifndef CORE_COMPILE_PARTS_H
#define CORE_COMPILE_PARTS_H

#include "core/program/cut.h"

bool is_worth_a_chain(cutting whole);

/* Where groups are not affordable, all threads can still take one part after another. Then what a product
 * widens is never stored whole. */
bool is_worth_taking_in_turns(cutting whole);

instruction_block choose_parts(cutting whole);

#endif
