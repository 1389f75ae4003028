/* Stages for text and other sequences. */
#ifndef MILLRACE_SEQUENCES_H
#define MILLRACE_SEQUENCES_H

#include <millrace/dataset.h>

/* Turns a sentence into int64 token ids, where 0 is padding and 1 an unknown token. Without a vocabulary, it
 * reads an epoch now to learn one, so split off the validation examples first and prepare them with
 * mr_dataset_preprocessing of the result. The `tokens` are:
 *
 *   "words"       in one letter case and normal form, split at spaces and punctuation. Each emoji is a word,
 *                 and so is each character of a script that has no spaces, such as Chinese or Thai.
 *   "characters"  those of the words, and a space between words.
 *   "bytes"       as they are. A byte's id is its value plus 2, so there is no vocabulary.
 *   "keras"       as TextVectorization has them by default: ASCII is lowered and loses its punctuation, and
 *                 is split at white space. */
typedef struct mr_dataset_tokenize_options {
    size_t struct_size;
    mr_dataset *dataset;
    int length;                    /* cut or pad at the end to this many. Default: as they come */
    int max_tokens;                /* of a learned vocabulary, counting 0 and 1. Default: no limit */
    const char *const *vocabulary; /* the words, from id 2 on */
    const char *name;              /* Default: "x" */
    const char *tokens;            /* Default: "words", or "keras" for a given vocabulary */
} mr_dataset_tokenize_options;
MR_API mr_dataset *mr_dataset_tokenize_ex(const mr_dataset_tokenize_options *options);
#define mr_dataset_tokenize(...) MR_CALL(mr_dataset_tokenize, .dataset = __VA_ARGS__)

/* The number of token ids, counting 0 and 1, which is what an Embedding needs. 0 if nothing is tokenized. */
MR_API int mr_dataset_vocabulary_size(const mr_dataset *dataset);

/* Batches sequences of like lengths together, and pads or trims each batch to the shortest of a few lengths
 * that holds it. Zeros at a sequence's end count as padding, so the model must take any length and ignore
 * them, as an Embedding does with `mask_zero`. It sorts 64 batches at a time, and deals those out at random
 * if the input is shuffled. For mr_predict it sorts nothing, so predictions keep their order. */
typedef struct mr_dataset_bucket_options {
    size_t struct_size;
    mr_dataset *dataset;
    int64_t batch_size;
    bool drop_remainder;
    /* The arrays whose first axis is the sequence, of which the first decides. Default: the token ids, or
     * "x" */
    const char *const *names;
} mr_dataset_bucket_options;
MR_API mr_dataset *mr_dataset_bucket_ex(const mr_dataset_bucket_options *options);
#define mr_dataset_bucket(...) MR_CALL(mr_dataset_bucket, .dataset = __VA_ARGS__)

/* A sentence from each line of a text file, or of standard input if the path is "-". There is no header, and
 * a blank line is an example too. */
typedef struct mr_dataset_text_lines_options {
    size_t struct_size;
    mr_context *context;
    const char *path;
    const char *encoding; /* as for mr_dataset_table */
} mr_dataset_text_lines_options;
MR_API mr_dataset *mr_dataset_text_lines_ex(const mr_dataset_text_lines_options *options);
#define mr_dataset_text_lines(...) MR_CALL(mr_dataset_text_lines, .context = __VA_ARGS__)

/* Cuts or pads an array's first axis to `length`: at its start by default, as Keras's pad_sequences does. */
typedef struct mr_dataset_pad_sequences_options {
    size_t struct_size;
    mr_dataset *dataset;
    int length;
    bool pad_end, truncate_end;
    double value;
    const char *name; /* Default: "x" */
} mr_dataset_pad_sequences_options;
MR_API mr_dataset *mr_dataset_pad_sequences_ex(const mr_dataset_pad_sequences_options *options);
#define mr_dataset_pad_sequences(...) MR_CALL(mr_dataset_pad_sequences, .dataset = __VA_ARGS__)

#endif
