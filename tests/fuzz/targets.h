/* The fuzz targets. Each hands one input to a parser, and aborts if the answer breaks a promise. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "core/base/memory.h"

#include <millrace/millrace.h>

typedef struct fuzz_input {
    const uint8_t *bytes;
    size_t size;
    const char *folder; /* for files; the same for every input */
    mr_context *mr;
    arena *memory;
} fuzz_input;

typedef struct fuzz_target {
    const char *name; /* also that of its folder in seeds/ */
    /* Whether the parser accepted the input. */
    bool (*run)(const fuzz_input *input);
    bool is_json;
} fuzz_target;

extern const fuzz_target fuzz_targets[]; /* ends with one that has no name */

bool fuzz_run(const fuzz_target *target, const char *folder, const uint8_t *bytes, size_t size);

#define REQUIRE(condition) fuzz_require((condition), #condition, __FILE__, __LINE__)
void fuzz_require(bool holds, const char *condition, const char *file, int line);

/* Whether no error is pending. One that is must have a message, and is cleared. */
bool fuzz_succeeded(const fuzz_input *input);

/* Writes a file in the input's folder, and returns its path. */
const char *fuzz_file(const fuzz_input *input, const char *name, const void *bytes, size_t size);

/* The input with a NUL after it. */
const char *fuzz_text(const fuzz_input *input);

/* Reads the next few elements, and returns a hash of all their values. */
uint64_t fuzz_read(mr_iterator *iterator);

/* catalog.c */
bool fuzz_catalog(const fuzz_input *input);

/* files.c */
bool fuzz_bmp(const fuzz_input *input);
bool fuzz_image(const fuzz_input *input);
bool fuzz_exif(const fuzz_input *input);
bool fuzz_idx(const fuzz_input *input);
bool fuzz_npy(const fuzz_input *input);
bool fuzz_tfrecord(const fuzz_input *input);
bool fuzz_columns(const fuzz_input *input);
bool fuzz_table(const fuzz_input *input);
bool fuzz_list(const fuzz_input *input);

/* records.c */
bool fuzz_cursor(const fuzz_input *input);
bool fuzz_program_cache(const fuzz_input *input);
bool fuzz_preprocessing(const fuzz_input *input);

/* Each in a file of its name */
bool fuzz_json_lines(const fuzz_input *input);
bool fuzz_pretrained(const fuzz_input *input);
bool fuzz_safetensors(const fuzz_input *input);
bool fuzz_tokenizer(const fuzz_input *input);

/* models.c */
bool fuzz_description(const fuzz_input *input);
bool fuzz_keras(const fuzz_input *input);

#endif
