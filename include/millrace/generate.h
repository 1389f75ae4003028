/* Generating text with a causal language model. */
#ifndef MILLRACE_GENERATE_H
#define MILLRACE_GENERATE_H

#include <millrace/estimator.h>

/* Gets the next piece of the text: whole UTF-8 characters, followed by a zero byte that `length` does not
 * count. It lasts until the function returns. Returning false ends the generation, which is no error. */
typedef bool mr_text_fn(const char *piece, size_t length, void *user_data);

/* Options that are left out are as in the model's generation_config.json, and else as given here. */
typedef struct mr_generate_options {
    size_t struct_size;
    mr_estimator *estimator;
    const char *prompt;
    int64_t max_new_tokens; /* Default: 256 */

    /* 0 always takes the likeliest token, which is the default unless `top_k` or `top_p` is set. */
    mr_optional temperature;
    mr_optional top_k;              /* draws among this many of the likeliest; 0 is all. Default: 50 */
    mr_optional top_p;              /* and among the fewest whose chances add up to this. Default: 1 */
    mr_optional repetition_penalty; /* above 1, lowers the chances of tokens that have occurred. Default: 1 */
    mr_optional seed;               /* a whole number below 2^53. Default: the context's */

    /* The text ends before the first of these strings, as it does at the model's end tokens. One that is a
     * special token, such as "<|im_start|>", is another end token. */
    const char *const *stop;
    bool chat;          /* the prompt is a user's message, to be put into the model's chat template */
    const char *system; /* a system message before it. It implies `chat` */

    mr_text_fn *on_text; /* the pieces add up to the result's text */
    void *user_data;
} mr_generate_options;

typedef enum mr_generation_end {
    MR_END_TOKEN,          /* the model ended its text */
    MR_END_STOP_STRING,    /* one of `stop` came */
    MR_END_MAX_NEW_TOKENS, /* the text may go on */
    MR_END_POSITIONS,      /* the prompt and the text are as long as the model allows */
    MR_END_INTERRUPTED,    /* by `on_text` or mr_estimator_stop */
} mr_generation_end;

typedef struct mr_generation {
    const char *text; /* what follows the prompt, without special tokens and the stop string */
    size_t length;    /* in bytes */
    size_t token_count;
    const int32_t *tokens; /* all the new ones, with the end token or those of the stop string */
    size_t prompt_token_count;
    mr_generation_end end;
    double prompt_seconds; /* from the call until the first new token */
    double token_seconds;  /* for all the later ones */
} mr_generation;

/* Continues a prompt, after loading the newest checkpoint if this estimator has not seen it. The same
 * options give the same text. It runs on the estimator's first device, and not in stages. The result lasts
 * until the estimator's next call; NULL on failure. */
MR_API const mr_generation *mr_generate_ex(const mr_generate_options *options);
#define mr_generate(...) MR_CALL(mr_generate, .estimator = __VA_ARGS__)

#endif
