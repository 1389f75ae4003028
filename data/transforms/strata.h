/* Correcting a split by lot, so that each class has its share on each side. */
#ifndef DATA_TRANSFORMS_STRATA_H
#define DATA_TRANSFORMS_STRATA_H

#include "data/engine/dataset.h"

/* An example is held out if its lot, a number in [0, 1) that follows from its name, is below the share. */
typedef struct lottery {
    uint64_t key;
    double share;
} lottery;

double lottery_lot(lottery draw, origin example);

/* The few examples that go to the other side than their lot says. */
typedef LIST(uint64_t) crossing_list;

/* Reads the labels of one epoch. A bad example stays where its lot puts it. */
bool strata_find_crossings(arena *memory, const mr_dataset *input, lottery draw, crossing_list *found);

bool strata_crosses(const crossing_list *crossings, origin example);

#endif
