/* millrace generate: continues a prompt, and prints the text as it comes. */
#include "commands.h"
#include "job.h"
#include "json.h"
#include "signals.h"
#include "terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool print_piece(const char *piece, size_t length, void *user_data)
{
    (void)user_data;
    if (isatty(STDOUT_FILENO))
        print_lines(piece, length);
    else
        fwrite(piece, 1, length, stdout);
    return fflush(stdout) == 0;
}

static void print_as_json(mr_context *mr, const mr_generation *result)
{
    static const char *const ends[] = {[MR_END_TOKEN] = "end_token",
                                       [MR_END_STOP_STRING] = "stop",
                                       [MR_END_MAX_NEW_TOKENS] = "max_new_tokens",
                                       [MR_END_POSITIONS] = "positions",
                                       [MR_END_INTERRUPTED] = "interrupted"};
    json_t *ids = json_array();
    for (size_t i = 0; i < result->token_count; i++)
        ids = json_with_item(ids, json_integer(result->tokens[i]));
    print_json(mr, json_pack("{ss% so sI ss sf sf}", "text", result->text, result->length, "token_ids", ids,
                             "prompt_tokens", (json_int_t)result->prompt_token_count, "stop_reason",
                             ends[result->end], "prompt_seconds", result->prompt_seconds, "token_seconds",
                             result->token_seconds));
}

static void end_text(mr_context *mr, const mr_generation *result)
{
    putchar('\n');
    fflush(stdout);
    if (result->end == MR_END_MAX_NEW_TOKENS || result->end == MR_END_POSITIONS)
        mr_log(mr, MR_LOG_INFO, "the text ends after %zu tokens, %s", result->token_count,
               result->end == MR_END_POSITIONS ? "as the model takes no more"
                                               : "which --max-new-tokens can raise");
}

int command_generate(mr_context *mr, const flags *given)
{
    if (!given->prompt)
        return usage_error("generate needs --prompt TEXT");
    mr_model *model = mr_model_load(mr, given->argument, .skip_optimizer_state = true);
    mr_estimator *estimator =
        mr_estimator_new(model, .device = given->device, .executable_cache = given->executable_cache);
    stop_on_signals(estimator);
    const mr_generation *result =
        mr_generate(estimator, given->prompt, given->max_new_tokens, given->temperature, given->top_k,
                    given->top_p, given->repetition_penalty, .stop = given->stop, .chat = given->chat,
                    .system = given->system, .on_text = given->json ? NULL : print_piece);
    stop_on_signals(NULL);
    if (!result)
        return EXIT_FAILURE;
    if (given->json)
        print_as_json(mr, result);
    else
        end_text(mr, result);
    return signal_status();
}
