/* Comparing the preprocessing that a model was trained with to a dataset's. */
#ifndef DATA_PREPROCESSING_COMPARE_H
#define DATA_PREPROCESSING_COMPARE_H

#include "data/preprocessing/remember.h"

#define NEW_PREPROCESSING_ADVICE "to change it on purpose, give --new-preprocessing or .new_preprocessing"

/* Fails if the dataset gives an example other columns, word ids or scaling than `trained`, which may be NULL.
 */
bool preprocessing_check(const char *trained, mr_dataset *dataset);

/* Fails if a table lacks the column that the model's labels came from, and has no others. */
bool preprocessing_check_label(const char *trained, mr_dataset *dataset);

/* As the first, for two datasets that are to become one. */
bool preprocessing_check_parts(mr_dataset *first, mr_dataset *second);

/* What a model remembers after training on a dataset that passed that check: the dataset's transforms, and
 * those of its own that arrays say nothing about. It may be NULL. */
const char *preprocessing_merged(arena *memory, const char *trained, mr_dataset *dataset);

/* The preprocessing for a model whose examples have this shape, without sizes that were another model's. */
const char *preprocessing_fitted(arena *memory, const char *trained, mr_shape example);

bool preprocessing_has_columns(mr_dataset *dataset);
bool preprocessing_scales(mr_dataset *dataset);

/* By its first element. False for a stream, from which nothing may be taken. */
bool dataset_gives_whole_numbers(mr_dataset *dataset);

/* Whether a transform, or any in a list, rescales or normalizes. */
bool remembered_scales(const json_t *entry);
bool remembered_any_scales(const json_t *transforms);

/* Whether any in a list turns text into ids, with a vocabulary of words or a pretrained tokenizer. */
bool remembered_tokenizes(const json_t *transforms);

/* Whether two transforms do the same, as far as numbers that were typed can agree. */
bool remembered_are_alike(const json_t *first, const json_t *second);

/* Whether a factor, a transform, or any transform of a dataset brings values of 0 to 255 down to about 1. */
bool scale_is_for_bytes(double scale);
bool remembered_shrinks_bytes(const json_t *entry);
bool preprocessing_shrinks_bytes(mr_dataset *dataset);

#endif
