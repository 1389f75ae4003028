/* Chooses how many parts and groups a chain has, from shapes alone. */
#ifndef CORE_COMPILE_PARTS_H
#define CORE_COMPILE_PARTS_H

#include "core/program/cut.h"

bool is_worth_a_chain(cutting whole);
instruction_block choose_parts(cutting whole);

#endif
