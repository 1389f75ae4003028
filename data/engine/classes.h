/* Gives a source's labels the numbers that its reader's classes call for. */
#ifndef DATA_ENGINE_CLASSES_H
#define DATA_ENGINE_CLASSES_H

#include "data/engine/dataset.h"

/* Called after every step with the step's reader. Does nothing where the numbers agree already. */
bool classes_renumber(const reader *source, mr_element *element);

#endif
