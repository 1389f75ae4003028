/* The command line: every flag's value. A new flag is a field here and a row in flags.c. */
#ifndef CLI_FLAGS_FLAGS_H
#define CLI_FLAGS_FLAGS_H

#include <millrace/millrace.h>

#include <stdio.h>

enum {
    EXIT_USAGE = 2
};

/* Which commands take a flag. */
typedef enum command_set {
    FOR_TRAIN = 1 << 0,
    FOR_EVALUATE = 1 << 1,
    FOR_PREDICT = 1 << 2,
    FOR_EXPORT = 1 << 3,
    FOR_INSPECT = 1 << 4,
    FOR_DATA = 1 << 5,
    FOR_BENCH = 1 << 6,
    FOR_DEVICES = 1 << 7,
    FOR_GENERATE = 1 << 8,
    FOR_RUNNING = FOR_TRAIN | FOR_EVALUATE | FOR_PREDICT | FOR_BENCH, /* a model on data */
    FOR_LEARNING = FOR_TRAIN | FOR_BENCH,
    FOR_SCORING = FOR_LEARNING | FOR_EVALUATE,
    FOR_READING = FOR_RUNNING | FOR_DATA,
    FOR_ALL = 0x1ff,
} command_set;

typedef struct image_size {
    int height, width;
} image_size;

enum {
    MOST_SETTINGS = 64
};

typedef struct setting_list {
    size_t count;
    double values[MOST_SETTINGS];
} setting_list;

/* A flag that was not given is zero. Lists end with NULL. */
typedef struct flags {
    command_set command;
    const char *argument; /* the MODEL or SOURCE */
    const char *data, *output, *preview, *like;
    const char *masks, *validation_masks;

    const char *save, *history, *weights;
    const char *save_dtype;
    bool save_adapter, follow;

    int64_t max_steps, steps, steps_per_epoch, round;
    int64_t accumulate, iterations_per_loop;
    int accumulation; /* mr_accumulation, plus 1 */
    const char *device, *executable_cache, *precision, *matmul_precision, *optimizer_state;
    const char **stages;
    setting_list device_mapping;
    int schedule; /* mr_stage_schedule, plus 1 */
    bool recompute, profile;

    const char *model_dir, *warm_start, *warm_start_layers;
    int64_t save_checkpoints_steps, keep;
    mr_optional save_checkpoints_seconds;

    const char *validation_data, *monitor;
    int monitor_mode; /* 1 for min, 2 for max */
    int64_t evaluate_every, early_stopping, reduce_on_plateau;

    const char *optimizer, *loss;
    const char **metrics, **class_weights, **freeze, **unfreeze;
    mr_optional learning_rate;
    bool lazy, from_logits, new_head;
    int64_t lora;
    mr_optional lora_alpha;
    const char *lora_layers;

    const char *prompt, *system;
    const char **stop;
    int64_t max_new_tokens;
    mr_optional temperature, top_k, top_p, repetition_penalty;
    bool chat;

    setting_list loop_lengths, accumulations, batch_sizes;
    int64_t repeats;
    mr_optional seconds;
    const char *plot;

    int64_t batch_size, epochs, prefetch;
    bool drop_remainder, skip_bad, stratify;
    mr_optional shuffle, validation_split;
    const char **augment;

    image_size image_size;
    int fit, interpolation; /* mr_fit and mr_interpolation */
    int64_t channels;
    mr_optional antialias, rescale, offset;
    const char *preprocess;

    bool new_preprocessing;
    const char **class_names;
    bool class_names_may_repeat; /* they are from a file, for predict */
    int64_t top_classes;

    const char **features, **ignore, **categories, **embed, **hash;
    const char *id, *date_order, *series;
    bool no_header, encode;
    int64_t window, horizon, stride;
    const char *encoding, *text, *text_pair, *label;
    int64_t sequence_length, max_tokens;
    const char *tokens, *sentence;
    bool bucket;

    uint64_t seed;
    int64_t threads;
    int log_level; /* mr_log_level */
    bool json, quiet, help;
} flags;

/* Reads the words after a command's name, and may change them. After wrong usage it has said what is wrong.
 * Call flags_free either way. */
bool flags_parse(flags *given, command_set command, int count, char **words);
void flags_free(flags *given);

void flags_print_help(command_set command);

/* Says what is wrong with the command line, and returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
