/* Stages for a table's named columns, and for series: see docs/tables.md.
 *
 * A table that is opened with `.columns` gives an array for each column. "columns/NAME" is a float64, which
 * is NaN if it is missing, or the bytes of a word, which are none if it is. "dates/NAME" is a float64 of
 * seconds since 1970. A program may make such arrays too. */
#ifndef MILLRACE_TABLES_H
#define MILLRACE_TABLES_H

#include <millrace/dataset.h>

/* Turns the columns into one float32 row "x", which is "inputs/features" beside other inputs. Numbers are
 * standardized, and missing ones are filled with the mean and flagged. Words become one-hot rows, with a
 * place for those that are rare or unseen. Dates are split into their parts. Ids and constants are left out.
 *
 * It reads an epoch now to learn all that, so split off the validation examples first, and prepare them with
 * mr_dataset_preprocessing of the result. */
typedef struct mr_dataset_encode_columns_options {
    size_t struct_size;
    mr_dataset *dataset;
    const char *const *embedded; /* these become an int64 "inputs/NAME" each, which is 0 if it is unseen */
    const char *const *hashed;   /* these become one-hot rows by a hash, with no list of categories */
    int hash_buckets;            /* the length of those rows. Default: 256 */
} mr_dataset_encode_columns_options;
MR_API mr_dataset *mr_dataset_encode_columns_ex(const mr_dataset_encode_columns_options *options);
#define mr_dataset_encode_columns(...) MR_CALL(mr_dataset_encode_columns, .dataset = __VA_ARGS__)

/* The name of the encoded column at `index`; NULL past the last. `taken_as`, if not NULL, gets a few words
 * for people on how it is encoded. Both last as long as the dataset. */
MR_API const char *mr_dataset_column(const mr_dataset *dataset, size_t index, const char **taken_as);

/* The number of ids of an embedded column, which is what its Embedding needs. 0 for any other name. */
MR_API int mr_dataset_category_count(const mr_dataset *dataset, const char *column);

/* Gives each run of `length` consecutive examples as one: their inputs, along a new first axis, with the
 * labels of the examples that follow. No window spans two series, or examples that were left out. Training
 * and evaluation leave out those whose labels are missing or past the end; mr_predict does not.
 *
 * It reads an epoch into memory now, and the windows are views of that. Split first, by time. */
typedef struct mr_dataset_window_options {
    size_t struct_size;
    mr_dataset *dataset;
    int length;
    int horizon; /* the examples to predict, whose labels become one float32 row if several. Default: 1 */
    int stride;  /* from the start of a window to that of the next. Default: 1 */
} mr_dataset_window_options;
MR_API mr_dataset *mr_dataset_window_ex(const mr_dataset_window_options *options);
#define mr_dataset_window(...) MR_CALL(mr_dataset_window, .dataset = __VA_ARGS__)

#endif
