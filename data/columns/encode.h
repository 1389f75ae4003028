/* The transform that turns named columns into a model's inputs. */
#ifndef DATA_COLUMNS_ENCODE_H
#define DATA_COLUMNS_ENCODE_H

#include "data/preprocessing/remember.h"

/* `learned` is a list of what encoders.h describes, and `name` is that of the features' array. */
mr_dataset *encode_columns_new(mr_dataset *input, const char *name, json_t *learned);

/* From its remembered entry. It warns of a column whose first values are mostly unlike those of training. */
mr_dataset *encode_columns_again(mr_dataset *input, const json_t *entry);

/* Whether such an entry takes all these columns "as" that. */
bool encode_columns_takes(const json_t *entry, const char *const *names, const char *encoding_name);

/* The names of the columns that such an entry, which may be NULL, does not read. The list ends with NULL. */
const char *const *encode_columns_unused(arena *memory, const json_t *entry);

/* Says in the log how each column is taken. */
void encode_columns_announce(const mr_dataset *dataset);

#endif
