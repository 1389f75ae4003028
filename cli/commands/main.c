/* The millrace command: it picks a command, reads its flags, and gives it a context. */
#include "commands/commands.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name;
    const char *argument; /* NULL if there is none */
    command_set bit;
    command_fn *run;
    const char *help;
} commands[] = {
    {"train", "MODEL", FOR_TRAIN, command_train, "Train a model, or resume its training"},
    {"evaluate", "MODEL", FOR_EVALUATE, command_evaluate, "Report a model's loss and metrics"},
    {"predict", "MODEL", FOR_PREDICT, command_predict, "Print or write a model's predictions"},
    {"generate", "MODEL", FOR_GENERATE, command_generate, "Continue a prompt with a language model"},
    {"export", "MODEL", FOR_EXPORT, command_export, "Write a model for Keras, as ONNX, or as a folder"},
    {"inspect", "MODEL", FOR_INSPECT, command_inspect,
     "List a model's layers, shapes, parameters, inputs and outputs"},
    {"data", "SOURCE", FOR_DATA, command_data,
     "Run the input pipeline alone: count, time, write or preview the examples"},
    {"bench", "MODEL", FOR_BENCH, command_bench, "Time training under several settings, and recommend one"},
    {"devices", NULL, FOR_DEVICES, command_devices, "List the devices, and the kernels that they use"},
};

#define COMMANDS_END (commands + sizeof commands / sizeof *commands)

static void print_overview(FILE *stream)
{
    fputs("Usage: millrace COMMAND [ARGUMENT] [FLAGS]\n\n", stream);
    for (const struct command *row = commands; row < COMMANDS_END; row++)
        fprintf(stream, "  %-8s %-6s  %s\n", row->name, row->argument ? row->argument : "", row->help);
    fputs("\nMODEL is a Keras file, a checkpoint, a model directory, a pretrained model's folder or\n"
          "its OWNER/NAME on the hub, or a built-in one: mlp, gru, unet, convnet, mobilenet_v2\n"
          "or resnet50.\n"
          "millrace COMMAND --help lists a command's flags, and millrace --version gives the version.\n",
          stream);
}

static void print_help(const struct command *command)
{
    printf("Usage: millrace %s%s%s%s [FLAGS]\n%s.\n\n", command->name, command->argument ? " " : "",
           command->argument ? command->argument : "", command->bit & FOR_RUNNING ? " --data SOURCE" : "",
           command->help);
    flags_print_help(command->bit);
}

/* One name alone would tell no classes apart, so it is a file's. Published lists have some names twice, which
 * does no harm where no label is matched to them. */
static flags with_class_file(mr_context *mr, const struct command *command, flags given)
{
    if (given.class_names && !given.class_names[1]) {
        given.class_names = (const char **)mr_class_names_read(mr, given.class_names[0]);
        given.class_names_may_repeat = command->bit == FOR_PREDICT;
    }
    return given;
}

static int run(const struct command *command, const flags *given)
{
    if (given->help) {
        print_help(command);
        return EXIT_SUCCESS;
    }
    if (!command->argument != !given->argument)
        return usage_error("%s takes %s%s", command->name, command->argument ? "a " : "no argument",
                           command->argument ? command->argument : "");
    if (given->data && given->sentence)
        return usage_error("give --data or --sentence, not both");
    if (command->bit & FOR_RUNNING && !given->data && !given->sentence)
        return usage_error("%s needs --data SOURCE", command->name);
    bool is_quiet = given->quiet || command->bit == FOR_EVALUATE; /* whose log would only repeat its result */
    mr_log_level level = given->log_level ? (mr_log_level)given->log_level : is_quiet ? MR_LOG_WARNING : 0;
    mr_context *mr = mr_context_new(.threads = (int)given->threads, .seed = given->seed, .log_level = level,
                                    .check_files = true);
    flags complete = with_class_file(mr, command, *given);
    int status = command->run(mr, &complete);
    int failure = mr_context_finish(mr);
    return status ? status : failure;
}

static int dispatch(int count, char **words)
{
    const char *name = words[0];
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        printf("millrace %s\n", mr_version());
        return EXIT_SUCCESS;
    }
    bool wants_help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (wants_help && count == 1) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    name = wants_help ? words[1] : name;
    for (const struct command *row = commands; row < COMMANDS_END; row++) {
        if (strcmp(row->name, name) != 0)
            continue;
        flags given = {.help = true};
        int status =
            wants_help || flags_parse(&given, row->bit, count - 1, words + 1) ? run(row, &given) : EXIT_USAGE;
        flags_free(&given);
        return status;
    }
    return usage_error("there is no command \"%s\"", name);
}

int main(int count, char **words)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (mr_rank() > 0 && !freopen("/dev/null", "w", stdout))
        return EXIT_FAILURE;
    int status = dispatch(count - 1, words + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fprintf(stderr, "millrace: cannot write the result: %s\n", strerror(errno));
    return status ? status : EXIT_FAILURE;
}
