/* Stages for text and other sequences. */
#ifndef MILLRACE_SEQUENCES_H
#define MILLRACE_SEQUENCES_H

#include <millrace/dataset.h>

/* Turns a sentence into int64 token ids as Keras's TextVectorization does by default: lower case, no
 * punctuation, split at white space; 0 is padding and 1 an unknown word. Without a vocabulary, it reads an
 * epoch now to learn one, so split off the validation examples first and prepare them with
 * mr_dataset_preprocessing of the result. */
typedef struct mr_dataset_tokenize_options {
    size_t struct_size;
    mr_dataset *dataset;
    int length;                    /* cut or pad at the end to this many. Default: as they come */
    int max_tokens;                /* of a learned vocabulary, counting 0 and 1. Default: no limit */
    const char *const *vocabulary; /* the words, from id 2 on */
    const char *name;              /* Default: "x" */
} mr_dataset_tokenize_options;
MR_API mr_dataset *mr_dataset_tokenize_ex(const mr_dataset_tokenize_options *options);
#define mr_dataset_tokenize(...) MR_CALL(mr_dataset_tokenize, .dataset = __VA_ARGS__)

/* The number of token ids, counting 0 and 1, which is what an Embedding needs. 0 if nothing is tokenized. */
MR_API int mr_dataset_vocabulary_size(const mr_dataset *dataset);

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
