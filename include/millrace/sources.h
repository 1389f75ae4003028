/* Sources: the datasets that begin a pipeline. Each returns NULL on failure.
 *
 * Images and sentences come as "x" of type MR_BYTES, to be decoded or tokenized by a later stage. Labels that
 * are names come as their numbers, an int64 "y". Large files are read in pieces. */
#ifndef MILLRACE_SOURCES_H
#define MILLRACE_SOURCES_H

#include <millrace/dataset.h>

/* Opens any of the kinds of file or folder below, which it tells by content, or JSON Lines: on each line an
 * object whose keys are a table's columns; with a "prompt" and a "completion"; or with
 * the "messages" of a chat. With a language model's `preprocessing`, labels are left out, and a text file
 * that is neither JSON Lines nor named .csv or .tsv is plain text. */
typedef struct mr_dataset_open_options {
    size_t struct_size;
    mr_context *context;
    const char *path;
    const char *const *features; /* these three as for mr_dataset_table; the label also for a list */
    const char *text;
    const char *label;
    const char *preprocessing; /* from mr_dataset_preprocessing: supplies the columns that are not given */
    const char *encoding;      /* as for mr_dataset_table; also for a list, and a folder's .txt files */
    const char *text_pair;     /* as for mr_dataset_table. A pretrained encoder also finds the usual pairs,
                                * such as "sentence1" and "sentence2", if no text is named */
    const char *const *ignore; /* the rest as for mr_dataset_table */
    const char *id;
    bool columns;
    const char *const *categories;
    const char *date_order;
    bool no_header;
    const char *series;
    bool is_series;
} mr_dataset_open_options;
MR_API mr_dataset *mr_dataset_open_ex(const mr_dataset_open_options *options);
#define mr_dataset_open(...) MR_CALL(mr_dataset_open, .context = __VA_ARGS__)

/* The images, or the .txt files, in a folder. Each subfolder is a class; with none there are no labels.
 * Model directories are left out. Text is UTF-8, or has a byte order mark; mr_dataset_open takes others. */
MR_API mr_dataset *mr_dataset_image_folder(mr_context *mr, const char *path);
MR_API mr_dataset *mr_dataset_text_folder(mr_context *mr, const char *path);

/* The images that a CSV or TSV file lists as rows of path and label. Paths start at the list's folder. */
MR_API mr_dataset *mr_dataset_image_list(mr_context *mr, const char *path);

/* IDX images as uint8 HxWx1, plain or gzip, with the labels of the file beside them if there is one. */
MR_API mr_dataset *mr_dataset_idx(mr_context *mr, const char *path);

/* The rows of an HDF5, .npz or .npy file's arrays: "x", "y", "weight", and those under "inputs/", "labels/"
 * and "weights/". They keep their types and shapes. */
MR_API mr_dataset *mr_dataset_array_file(mr_context *mr, const char *path);

/* The tf.train.Examples in TFRecord files, plain or gzip. Their features are chosen, and come, as a table's
 * columns do. An encoded image, or a list whose length varies, is "x" and can only be chosen alone. */
typedef struct mr_dataset_tfrecord_options {
    size_t struct_size;
    mr_context *context;
    const char *pattern; /* a path, which may hold * and ? */
    const char *const
        *features; /* Default: "image/encoded", "image" or the only image; else as for a table */
    const char *text;
    const char *label; /* Default: "image/class/label", or as for a table */
    const char *const *ignore;
    bool columns; /* the values of a list are then "columns/NAME[0]" and so on */
} mr_dataset_tfrecord_options;
MR_API mr_dataset *mr_dataset_tfrecord_ex(const mr_dataset_tfrecord_options *options);
MR_API mr_dataset *mr_dataset_tfrecord(mr_context *mr, const char *pattern); /* with the defaults */
#define mr_dataset_tfrecord(...) MR_CALL(mr_dataset_tfrecord, .context = __VA_ARGS__)

/* The rows of a CSV or TSV file. Features become a float32 row "x", or the text becomes "x"; with both they
 * are "inputs/features" and "inputs/text". Labels are int64, float32 or names, and those of several columns,
 * named as "a,b", are a float32 row. A row with a missing value is a bad example. Totals, notes and repeated
 * headers are left out, with a warning.
 *
 * With `columns`, each feature is an array of its own: see tables.h. Values may then be missing, and only
 * mr_predict gets the rows that have no label. */
typedef struct mr_dataset_table_options {
    size_t struct_size;
    mr_context *context;
    const char *path;
    const char *const *features; /* Default, if there is no text: every named column but the label */
    const char *text;            /* Default, if there are no features: "text", "sentence" or "review" */
    const char *label;           /* Default: "label", "class", "category" or "target", if there is one */
    const char *encoding; /* as iconv names it, like "windows-1252"; a byte order mark wins. Default: UTF-8 */
    const char
        *text_pair; /* a second text, for a pretrained model: "inputs/text_pair" beside "inputs/text" */
    const char *const *ignore; /* columns that are not features */
    const char *id;            /* one more, whose text mr_element_id and predictions give */
    bool columns;
    const char *const *categories; /* columns that are words, whatever they look like. It implies `columns` */
    const char *date_order;        /* "dmy", "mdy" or "ymd". Default: what a column's dates show */
    bool no_header;                /* the columns are then called "1", "2" and so on */
    const char *series;            /* the columns that tell series apart, as "a,b". It implies `is_series` */
    /* For mr_dataset_window: the rows come in the order of time, which a split follows, and the labels are
     * features too: the first, unless raw `features` place them. */
    bool is_series;
} mr_dataset_table_options;
MR_API mr_dataset *mr_dataset_table_ex(const mr_dataset_table_options *options);
#define mr_dataset_table(...) MR_CALL(mr_dataset_table, .context = __VA_ARGS__)

/* The rows of arrays in memory, along their first axis. The values are not copied: they must stay as they
 * are for as long as the dataset is read. */
typedef struct mr_dataset_arrays_options {
    size_t struct_size;
    mr_context *context;
    mr_array x, y;          /* each optional; their names are ignored */
    const mr_array *arrays; /* any others, under their own names */
    size_t count;
    const char *const *class_names; /* what the whole numbers in "y" stand for */
} mr_dataset_arrays_options;
MR_API mr_dataset *mr_dataset_arrays_ex(const mr_dataset_arrays_options *options);
#define mr_dataset_arrays(...) MR_CALL(mr_dataset_arrays, .context = __VA_ARGS__)

/* The contents of image files, given by path. */
typedef struct mr_dataset_image_files_options {
    size_t struct_size;
    mr_context *context;
    const char *const *paths;
    int64_t count;
    const int64_t *labels;          /* one for each path. Default: none */
    const char *const *class_names; /* what the labels stand for */
} mr_dataset_image_files_options;
MR_API mr_dataset *mr_dataset_image_files_ex(const mr_dataset_image_files_options *options);
#define mr_dataset_image_files(...) MR_CALL(mr_dataset_image_files, .context = __VA_ARGS__)

/* Sentences or encoded images in memory. They are copied. */
typedef struct mr_dataset_strings_options {
    size_t struct_size;
    mr_context *context;
    const char *const *strings;
    int64_t count;
    const size_t *sizes;            /* in bytes. Default: each string ends with NUL */
    const int64_t *labels;          /* one for each string. Default: none */
    const char *const *class_names; /* what the labels stand for */
} mr_dataset_strings_options;
MR_API mr_dataset *mr_dataset_strings_ex(const mr_dataset_strings_options *options);
#define mr_dataset_strings(...) MR_CALL(mr_dataset_strings, .context = __VA_ARGS__)

/* Elements that a callback makes by index, with mr_element_set. It runs on any thread, several at once and in
 * any order, and must not use the context. */
typedef void mr_generate_fn(mr_element *element, int64_t index, void *user_data);
typedef struct mr_dataset_generate_options {
    size_t struct_size;
    mr_context *context;
    mr_generate_fn *generate;
    int64_t size;
    void *user_data;
    uint64_t seed; /* of mr_element_random */
} mr_dataset_generate_options;
MR_API mr_dataset *mr_dataset_generate_ex(const mr_dataset_generate_options *options);
#define mr_dataset_generate(...) MR_CALL(mr_dataset_generate, .context = __VA_ARGS__)

/* Elements that a callback makes in order, on the iterator's thread, until it returns false. Position 0 asks
 * it to start again, which is how an epoch begins and how a cursor is reached. Training takes only the
 * elements that it uses, and its next call goes on where the last one stopped. */
typedef bool mr_stream_fn(mr_element *element, int64_t position, void *user_data);
typedef struct mr_dataset_stream_options {
    size_t struct_size;
    mr_context *context;
    mr_stream_fn *next;
    void *user_data;
    uint64_t seed; /* of mr_element_random */
    bool live;     /* it cannot start again, so a run that resumes in a new process skips nothing */
} mr_dataset_stream_options;
MR_API mr_dataset *mr_dataset_stream_ex(const mr_dataset_stream_options *options);
#define mr_dataset_stream(...) MR_CALL(mr_dataset_stream, .context = __VA_ARGS__)

#endif
