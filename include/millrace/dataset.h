/* Datasets: recipes for a sequence of elements, and the stages that order, combine and batch them.
 *
 * A dataset never changes: a stage returns a new one, which keeps its input alive. Each returns NULL on
 * failure and accepts that NULL. Stages compose in any order. Where a stage has a `name`, it is that of the
 * array to work on. Where it has a `seed`, the default derives from the context's; two stages of one kind
 * that are given the same seed draw the same numbers. */
#ifndef MILLRACE_DATASET_H
#define MILLRACE_DATASET_H

#include <millrace/context.h>
#include <millrace/element.h>

typedef struct mr_dataset mr_dataset;

#define MR_FOREVER (-2) /* as a count or a size: without end */

/* The number of elements in all, and in one epoch (rounded up, where batches span epochs). MR_FOREVER if
 * they never end; MR_UNKNOWN for a stream, after a stage that drops examples, and on failure. */
MR_API int64_t mr_dataset_size(const mr_dataset *dataset);
MR_API int64_t mr_dataset_epoch_size(const mr_dataset *dataset);

/* That of its last batch stage; 0 if it has none. */
MR_API int64_t mr_dataset_batch_size(const mr_dataset *dataset);

/* The names that the labels "y" stand for, ending with NULL. 0 and NULL if the labels are not names. */
MR_API int mr_dataset_class_count(const mr_dataset *dataset);
MR_API const char *const *mr_dataset_class_names(const mr_dataset *dataset);

/* The first element, to learn names, types and shapes from. It lasts as long as the dataset.
 * NULL on failure, and with no error if the dataset is empty. */
MR_API const mr_element *mr_dataset_peek(mr_dataset *dataset);

/* These run on any thread, several at once and in any order, and must not use the context. They run ahead
 * of the elements returned, so their data must last until the iterator is freed. */
typedef void mr_map_fn(mr_element *element, void *user_data);
typedef bool mr_filter_fn(mr_element *element, void *user_data);

/* Changes each element with mr_element_set. After the last batch stage, it runs on the caller's thread. */
typedef struct mr_dataset_map_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_map_fn *map;
    void *user_data;
    uint64_t seed; /* of mr_element_random */
} mr_dataset_map_options;
MR_API mr_dataset *mr_dataset_map_ex(const mr_dataset_map_options *options);
#define mr_dataset_map(...) MR_CALL(mr_dataset_map, .dataset = __VA_ARGS__)

/* Keeps the elements for which `keep` returns true. */
typedef struct mr_dataset_filter_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_filter_fn *keep;
    void *user_data;
    uint64_t seed; /* of mr_element_random */
} mr_dataset_filter_options;
MR_API mr_dataset *mr_dataset_filter_ex(const mr_dataset_filter_options *options);
#define mr_dataset_filter(...) MR_CALL(mr_dataset_filter, .dataset = __VA_ARGS__)

/* Leaves out the examples that fail in any earlier stage, with a warning each, and counts them. */
MR_API mr_dataset *mr_dataset_skip_bad(mr_dataset *dataset);

/* Gives an array another name. A NULL `new_name` removes the array. */
MR_API mr_dataset *mr_dataset_rename(mr_dataset *dataset, const char *name, const char *new_name);

/* Converts an array's numbers. Floats lose their fractions, and values out of range are clamped. */
typedef struct mr_dataset_cast_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_dtype dtype;
    const char *name; /* Default: "x" */
} mr_dataset_cast_options;
MR_API mr_dataset *mr_dataset_cast_ex(const mr_dataset_cast_options *options);
#define mr_dataset_cast(...) MR_CALL(mr_dataset_cast, .dataset = __VA_ARGS__)

/* Gives an array another shape with as many values. */
typedef struct mr_dataset_reshape_options {
    size_t struct_size;
    mr_dataset *dataset;
    mr_shape shape;
    const char *name; /* Default: "x" */
} mr_dataset_reshape_options;
MR_API mr_dataset *mr_dataset_reshape_ex(const mr_dataset_reshape_options *options);
#define mr_dataset_reshape(...) MR_CALL(mr_dataset_reshape, .dataset = __VA_ARGS__)

/* Turns class numbers into float32 rows of 0 with a single 1, along a new last axis. */
typedef struct mr_dataset_one_hot_options {
    size_t struct_size;
    mr_dataset *dataset;
    int classes;      /* Default: the number of class names */
    const char *name; /* Default: "y" */
} mr_dataset_one_hot_options;
MR_API mr_dataset *mr_dataset_one_hot_ex(const mr_dataset_one_hot_options *options);
#define mr_dataset_one_hot(...) MR_CALL(mr_dataset_one_hot, .dataset = __VA_ARGS__)

/* Gives each epoch a new order. Over files and arrays it permutes the whole epoch and holds no examples,
 * wherever it is written. A stream goes through a buffer. */
typedef struct mr_dataset_shuffle_options {
    size_t struct_size;
    mr_dataset *dataset;
    int64_t buffer_size; /* for a stream. Default: 10,000 elements, or as many as fit in 128 MiB */
    uint64_t seed;
} mr_dataset_shuffle_options;
MR_API mr_dataset *mr_dataset_shuffle_ex(const mr_dataset_shuffle_options *options);
#define mr_dataset_shuffle(...) MR_CALL(mr_dataset_shuffle, .dataset = __VA_ARGS__)

/* Runs `count` epochs, or MR_FOREVER, each with its own order and random draws. A later take, skip, zip,
 * concatenate or interleave sees them as one long epoch. */
MR_API mr_dataset *mr_dataset_repeat(mr_dataset *dataset, int64_t count);

/* The first `count` elements, and all but those. */
MR_API mr_dataset *mr_dataset_take(mr_dataset *dataset, int64_t count);
MR_API mr_dataset *mr_dataset_skip(mr_dataset *dataset, int64_t count);

/* Of each epoch, every `count`th element from the one at `index`. Dropped examples keep their turn, so that
 * no shard has to read another's. */
MR_API mr_dataset *mr_dataset_shard(mr_dataset *dataset, int64_t count, int64_t index);

/* One side of a division into training and validation examples. The side depends only on the example's own
 * name (a file's relative path, a table row's contents, an array row's number), so adding examples moves
 * none, and the share is met on average.
 *
 * `stratify` reads the labels "y" now, and holds out of each class the number that is nearest to its share,
 * but neither none nor all; a class of one example is for training. Equal rows of a class stay together,
 * which may miss that number by half of them. Otherwise, adding an example moves at most one other, of its
 * own class. */
typedef struct mr_dataset_split_options {
    size_t struct_size;
    mr_dataset *dataset;
    double validation_share; /* between 0 and 1 */
    bool validation;         /* which side. Default: training */
    uint64_t seed;           /* Default: a constant, whatever the context's seed */
    bool stratify;           /* by class. Quantities are an error */
    bool by_time; /* hold out the last examples of each series. Default: for a table that `is_series` */
} mr_dataset_split_options;
MR_API mr_dataset *mr_dataset_split_ex(const mr_dataset_split_options *options);
#define mr_dataset_split(...) MR_CALL(mr_dataset_split, .dataset = __VA_ARGS__)

/* Joins the arrays of two datasets, element by element. Their names must differ. It is an error if the
 * lengths differ, unless one is endless; if the files of two folders do not pair up by name; and if a stage
 * has moved examples away from their labels. So shuffle, filter, split, skip_bad and augment after the zip.
 */
typedef struct mr_dataset_zip_options {
    size_t struct_size;
    mr_dataset *first, *second;
    bool shortest;    /* end when either does */
    bool by_position; /* pair whatever comes at the same place, wherever it is from */
} mr_dataset_zip_options;
MR_API mr_dataset *mr_dataset_zip_ex(const mr_dataset_zip_options *options);
MR_API mr_dataset *mr_dataset_zip(mr_dataset *first, mr_dataset *second); /* with the defaults */
#define mr_dataset_zip(...) MR_CALL(mr_dataset_zip, .first = __VA_ARGS__)

/* One dataset after the other. If their class names differ, the classes are all of them, sorted. A label
 * without a name is the class that its number names, or that place if no name is a number. */
MR_API mr_dataset *mr_dataset_concatenate(mr_dataset *first, mr_dataset *second);

/* Takes elements from each dataset in turn until all have ended. Classes merge as they do above. */
typedef struct mr_dataset_interleave_options {
    size_t struct_size;
    mr_context *context;
    mr_dataset *const *datasets; /* ends with NULL: MR_DATASETS(first, second) */
    int64_t block_length;        /* elements in a turn. Default: 1 */
} mr_dataset_interleave_options;
MR_API mr_dataset *mr_dataset_interleave_ex(const mr_dataset_interleave_options *options);
#define mr_dataset_interleave(...) MR_CALL(mr_dataset_interleave, .context = __VA_ARGS__)
#define MR_DATASETS(...) ((mr_dataset *const[]){__VA_ARGS__, NULL})

/* Reads the dataset to its end now and keeps its elements, to serve every epoch from them. Put random stages
 * after it. A file is made again when a stage before it changes, a source is rewritten, or a program with
 * callbacks there is rebuilt. What a callback reads by itself, Millrace cannot see. */
typedef struct mr_dataset_cache_options {
    size_t struct_size;
    mr_dataset *dataset;
    const char *path; /* Default: in memory */
} mr_dataset_cache_options;
MR_API mr_dataset *mr_dataset_cache_ex(const mr_dataset_cache_options *options);
#define mr_dataset_cache(...) MR_CALL(mr_dataset_cache, .dataset = __VA_ARGS__)

/* Stacks elements along a new first axis. Batches span epochs only if the repeat comes before them. */
typedef struct mr_dataset_batch_options {
    size_t struct_size;
    mr_dataset *dataset;
    int64_t batch_size;
    bool drop_remainder; /* leave out a last batch that is short */
    bool padded;         /* fill each axis at its end to the batch's largest size, instead of failing */
    double pad_value;
} mr_dataset_batch_options;
MR_API mr_dataset *mr_dataset_batch_ex(const mr_dataset_batch_options *options);
#define mr_dataset_batch(...) MR_CALL(mr_dataset_batch, .dataset = __VA_ARGS__)

/* Sets how many batches the context's other threads prepare ahead, within 1 GiB. Without this stage a depth
 * is chosen from the batches' size. It never changes the elements. */
MR_API mr_dataset *mr_dataset_prefetch(mr_dataset *dataset, int depth);

#endif
