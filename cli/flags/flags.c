/* The table of flags, and the reading of the command line by it. */
#include "flags/flags.h"

#include "flags/values.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_MESSAGE = 4096
};

#define FIELD(name) offsetof(flags, name)

static const struct flag {
    const char *name;
    const char *value; /* how help shows it; NULL if there is none. For a choice, its names from 1 on */
    value_reader *read;
    size_t field;
    command_set commands;
    const char *help;
} table[] = {
    {"data", "SOURCE", read_text, FIELD(data), FOR_RUNNING,
     "A folder, image, list, table, text, JSON Lines, HDF5, NumPy, IDX or TFRecord file"},
    {"masks", "FOLDER", read_text, FIELD(masks), FOR_SCORING | FOR_DATA,
     "A mask for each image, named after it, with a class for each pixel"},
    {"output", "OUT", read_text, FIELD(output), FOR_EXPORT,
     "OUT.keras for Keras 3, OUT.h5 for Keras 2, OUT.weights.h5, OUT.onnx,\nor DIR/ for a pretrained model's "
     "library"},
    {"output", "OUT.h5", read_text, FIELD(output), FOR_DATA, "Write the examples as x, y and classes"},
    {"like", "MODEL", read_text, FIELD(like), FOR_DATA, "Prepare the examples as that model's were"},
    {"preview", "OUT.png", read_text, FIELD(preview), FOR_DATA,
     "Write the first 64 images as a contact sheet"},
    {"output", "OUT.{h5,csv}", read_text, FIELD(output), FOR_PREDICT,
     "Write the predictions instead of printing them;\nor as DIR/, a PNG mask for each image"},
    {"top-k", "N", read_positive, FIELD(top_classes), FOR_PREDICT, "Give the N likeliest classes (1)"},
    {"save", "OUT.{keras,h5,onnx}", read_text, FIELD(save), FOR_TRAIN,
     "Write the trained model, with its optimizer's state;\nor as DIR/, for a pretrained model's library"},
    {"save-dtype", "float32|bfloat16|float16", read_chosen_text, FIELD(save_dtype), FOR_TRAIN | FOR_EXPORT,
     "Of a folder's weights (float32 for those that have changed)"},
    {"save-adapter", NULL, read_switch, FIELD(save_adapter), FOR_TRAIN | FOR_EXPORT,
     "Write LoRA's adapters there for PEFT, and not the merged model"},
    {"history", "OUT.csv", read_text, FIELD(history), FOR_TRAIN, "Write a row for each epoch and evaluation"},
    {"weights", "FILE", read_text, FIELD(weights), FOR_RUNNING, "Take the weights from this Keras file"},
    {"follow", NULL, read_switch, FIELD(follow), FOR_EVALUATE,
     "Evaluate each new checkpoint until the job ends"},

    {"max-steps", "N", read_positive, FIELD(max_steps), FOR_TRAIN,
     "Updates in all, counting those of earlier runs"},
    {"steps", "N", read_positive, FIELD(steps), FOR_TRAIN, "More updates"},
    {"epochs", "N", read_positive, FIELD(epochs), FOR_TRAIN | FOR_DATA,
     "Passes over the data, in all (1, if nothing else limits it)"},
    {"steps-per-epoch", "N", read_positive, FIELD(steps_per_epoch), FOR_TRAIN, "Count epochs in updates"},
    {"round", "N", read_positive, FIELD(round), FOR_TRAIN,
     "A higher number than the last restarts the input,\nthe epochs and early stopping"},
    {"accumulate", "N", read_positive, FIELD(accumulate), FOR_TRAIN,
     "Batches in an update, on each replica (1)"},
    {"accumulation", "mean|sum|running_mean", read_choice, FIELD(accumulation), FOR_LEARNING,
     "How their gradients are combined (mean)"},
    {"iterations-per-loop", "N", read_positive, FIELD(iterations_per_loop), FOR_TRAIN,
     "Updates between returns to the host (automatic)"},
    {"device", "NAME,...", read_text, FIELD(device), FOR_RUNNING | FOR_GENERATE,
     "From `millrace devices`, or auto or auto:N (cpu). Several are replicas,\nunless there are stages; "
     "cpu:0,cpu:1 divides the threads"},
    {"stages", "N|LAYER,...", read_list, FIELD(stages), FOR_RUNNING,
     "Cut the model into N balanced stages, or before each of these layers"},
    {"device-mapping", "N,N", read_indices, FIELD(device_mapping), FOR_RUNNING,
     "Each stage's place in the list of devices, from 0 (in order, evenly)"},
    {"schedule", "interleaved|grouped|sequential", read_choice, FIELD(schedule), FOR_RUNNING,
     "The order in which stages take their batches (interleaved)"},
    {"recompute", NULL, read_switch, FIELD(recompute), FOR_LEARNING,
     "Save memory by computing the forward pass twice"},
    {"precision", "float32|mixed_bfloat16|mixed_float16", read_chosen_text, FIELD(precision), FOR_RUNNING,
     "What the layers compute in (the model's)"},
    {"matmul-precision", "float32|tf32", read_chosen_text, FIELD(matmul_precision), FOR_RUNNING,
     "Whether an NVIDIA GPU may use TF32 for float32 products (float32)"},
    {"optimizer-state", "float32|bfloat16|float16", read_chosen_text, FIELD(optimizer_state), FOR_LEARNING,
     "What the optimizer stores its moments in (float32)"},
    {"executable-cache", "DIR", read_text, FIELD(executable_cache), FOR_RUNNING | FOR_GENERATE,
     "Where a GPU's compiled kernels are kept, or off ($MILLRACE_CACHE, ~/.cache/millrace)"},
    {"profile", NULL, read_switch, FIELD(profile), FOR_TRAIN,
     "Print the time of each layer and stage, and of waiting for input"},

    {"model-dir", "DIR", read_text, FIELD(model_dir), FOR_TRAIN,
     "Keep checkpoints and summaries here, and resume from them"},
    {"save-checkpoints-steps", "N", read_positive, FIELD(save_checkpoints_steps), FOR_TRAIN,
     "Take a checkpoint this often"},
    {"save-checkpoints-seconds", "N", read_number, FIELD(save_checkpoints_seconds), FOR_TRAIN,
     "Or this often (300)"},
    {"keep", "N", read_positive, FIELD(keep), FOR_TRAIN, "Checkpoints to keep (5)"},
    {"warm-start", "MODEL", read_text, FIELD(warm_start), FOR_TRAIN,
     "Start from those of its weights that fit"},
    {"warm-start-layers", "PATTERN", read_text, FIELD(warm_start_layers), FOR_TRAIN,
     "Take only these layers' (*)"},

    {"validation-data", "SOURCE", read_text, FIELD(validation_data), FOR_TRAIN,
     "Evaluate on this while training, and keep the best model"},
    {"validation-masks", "FOLDER", read_text, FIELD(validation_masks), FOR_TRAIN, "The masks of its images"},
    {"validation-split", "F", read_share, FIELD(validation_split), FOR_TRAIN | FOR_DATA,
     "Or hold out this share of the examples"},
    {"stratify", NULL, read_switch, FIELD(stratify), FOR_TRAIN | FOR_DATA,
     "Hold out that share of each class"},
    {"evaluate-every", "N", read_positive, FIELD(evaluate_every), FOR_TRAIN,
     "Updates between evaluations (an epoch's)"},
    {"early-stopping", "N", read_positive, FIELD(early_stopping), FOR_TRAIN,
     "Stop after N evaluations without improvement"},
    {"reduce-on-plateau", "N", read_positive, FIELD(reduce_on_plateau), FOR_TRAIN,
     "Divide the learning rate by 10 after N of them"},
    {"monitor", "NAME", read_text, FIELD(monitor), FOR_TRAIN, "The score that has to improve (loss)"},
    {"monitor-mode", "min|max", read_choice, FIELD(monitor_mode), FOR_TRAIN,
     "Whether lower or higher is better (by the kind of score)"},

    {"optimizer", "NAME", read_text, FIELD(optimizer), FOR_LEARNING,
     "Such as sgd, rmsprop, adam or adamw (the model's)"},
    {"learning-rate", "F", read_number, FIELD(learning_rate), FOR_LEARNING,
     "Replaces the optimizer's rate or schedule"},
    {"lazy", NULL, read_switch, FIELD(lazy), FOR_LEARNING,
     "Update only the rows of embeddings that were looked up"},
    {"loss", "NAME", read_text, FIELD(loss), FOR_SCORING,
     "Such as sparse_categorical_crossentropy or mse (the model's)"},
    {"from-logits", NULL, read_switch, FIELD(from_logits), FOR_SCORING,
     "That loss gets outputs without a softmax or sigmoid"},
    {"metrics", "A,B", read_list, FIELD(metrics), FOR_SCORING, "Such as accuracy, auc or mae (the model's)"},
    {"class-weights", "F,F|balanced", read_list, FIELD(class_weights), FOR_TRAIN,
     "Multiply each class's loss; balanced makes up for rare classes"},
    {"new-head", NULL, read_switch, FIELD(new_head), FOR_LEARNING,
     "Replace the last layer by one for the data's classes, and use a fresh Adam"},
    {"freeze", "PATTERN,...", read_list, FIELD(freeze), FOR_LEARNING,
     "Leave these layers untrained; '*' is all but a new head"},
    {"unfreeze", "PATTERN,...", read_list, FIELD(unfreeze), FOR_LEARNING,
     "Train these, even if they were frozen"},

    {"lora", "RANK", read_positive, FIELD(lora), FOR_LEARNING,
     "Train only adapters of this rank, and any new head"},
    {"lora-alpha", "F", read_number, FIELD(lora_alpha), FOR_LEARNING,
     "They count alpha / RANK times (twice the rank)"},
    {"lora-layers", "PATTERN", read_text, FIELD(lora_layers), FOR_LEARNING,
     "The layers that get them (all dense and attention layers)"},

    {"prompt", "TEXT", read_text, FIELD(prompt), FOR_GENERATE, "The text to continue"},
    {"chat", NULL, read_switch, FIELD(chat), FOR_GENERATE, "Take the prompt for a user's message, and reply"},
    {"system", "TEXT", read_text, FIELD(system), FOR_GENERATE, "The same, after this system message"},
    {"max-new-tokens", "N", read_positive, FIELD(max_new_tokens), FOR_GENERATE,
     "The most to add (the model's, or 256)"},
    {"temperature", "F", read_number, FIELD(temperature), FOR_GENERATE,
     "0 always takes the likeliest token (the model's, or 0)"},
    {"top-k", "N", read_number, FIELD(top_k), FOR_GENERATE,
     "Draw among this many of the likeliest; 0 is all (the model's, or 50)"},
    {"top-p", "F", read_number, FIELD(top_p), FOR_GENERATE,
     "And among the fewest whose chances add up to this (the model's, or 1)"},
    {"repetition-penalty", "F", read_number, FIELD(repetition_penalty), FOR_GENERATE,
     "Above 1, makes tokens that have occurred less likely (the model's, or 1)"},
    {"stop", "A,B", read_list, FIELD(stop), FOR_GENERATE,
     "End the text before any of these strings or special tokens"},

    {"iterations-per-loop", "N,N", read_settings, FIELD(loop_lengths), FOR_BENCH,
     "Updates between returns to the host, to try (1,10,100)"},
    {"accumulate", "N,N", read_settings, FIELD(accumulations), FOR_BENCH, "Batches in an update, to try (1)"},
    {"batch-size", "N,N", read_settings, FIELD(batch_sizes), FOR_BENCH, "Examples in a batch, to try (32)"},
    {"repeats", "N", read_positive, FIELD(repeats), FOR_BENCH, "Timings of each combination (5)"},
    {"seconds", "F", read_number, FIELD(seconds), FOR_BENCH, "The least that a timing lasts (0.2)"},
    {"plot", "OUT.svg", read_text, FIELD(plot), FOR_BENCH, "Draw the speeds"},

    {"batch-size", "N", read_positive, FIELD(batch_size), FOR_READING & ~FOR_BENCH,
     "Examples in a batch (32; for pretrained text models 16, or 4 if they generate)"},
    {"drop-remainder", NULL, read_switch, FIELD(drop_remainder), FOR_READING,
     "Leave out an epoch's last batch if it is short"},
    {"shuffle", NULL, read_yes, FIELD(shuffle), FOR_READING, "Give each epoch a new order (training does)"},
    {"no-shuffle", NULL, read_no, FIELD(shuffle), FOR_READING, "Keep the source's order"},
    {"seed", "N", read_seed, FIELD(seed), FOR_READING | FOR_GENERATE, "Of everything random (0)"},
    {"skip-bad", NULL, read_switch, FIELD(skip_bad), FOR_READING, "Warn of an unreadable example and go on"},
    {"prefetch", "N", read_positive, FIELD(prefetch), FOR_READING,
     "Batches that other threads prepare ahead, within 1 GiB (by their size)"},
    {"augment", "A,B", read_list, FIELD(augment), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "Of flip, flip-vertical, crop, rotate, shift, zoom, shear,\nbrightness, contrast, saturation, "
     "hue,\nrandaugment, erase, mixup and cutmix"},

    {"image-size", "HxW", read_image_size, FIELD(image_size), FOR_READING,
     "Resize images (to the model's size)"},
    {"fit", "stretch|crop|pad", read_choice, FIELD(fit), FOR_READING,
     "How an image of other proportions gets that size (stretch)"},
    {"interpolation", "bilinear|nearest|bicubic|lanczos3|area|hamming", read_choice, FIELD(interpolation),
     FOR_READING, "How pixels are blended (bilinear)"},
    {"antialias", NULL, read_yes, FIELD(antialias), FOR_READING, "Smooth an image that shrinks"},
    {"no-antialias", NULL, read_no, FIELD(antialias), FOR_RUNNING, "Do not smooth, even if the model did"},
    {"channels", "N", read_positive, FIELD(channels), FOR_READING, "1, 3 or 4 (the model's, or 3)"},
    {"rescale", "F", read_number, FIELD(rescale), FOR_READING, "Multiply values by this, such as 1/255"},
    {"offset", "F", read_number, FIELD(offset), FOR_READING, "Add this afterwards"},
    {"preprocess", "tf|caffe|torch", read_chosen_text, FIELD(preprocess), FOR_READING,
     "Scale values as keras.applications does"},

    {"new-preprocessing", NULL, read_switch, FIELD(new_preprocessing), FOR_RUNNING,
     "Forget the model's columns, scaling and vocabulary"},
    {"class-names", "A,B", read_list, FIELD(class_names), FOR_RUNNING,
     "The class that each output stands for, or a file that lists them (the model's)"},

    {"encoding", "NAME", read_text, FIELD(encoding), FOR_READING,
     "Of text without a byte order mark, such as windows-1252 (UTF-8)"},
    {"features", "A,B", read_list, FIELD(features), FOR_READING,
     "A table's columns to learn from (all others)"},
    {"ignore", "A,B", read_list, FIELD(ignore), FOR_READING, "Its columns not to learn from"},
    {"id", "NAME", read_text, FIELD(id), FOR_READING, "One more, which predictions carry"},
    {"text", "NAME", read_text, FIELD(text), FOR_READING, "A table's column of sentences (text)"},
    {"text-pair", "NAME", read_text, FIELD(text_pair), FOR_READING,
     "A second one, for a pretrained model (text_pair, sentence2 and the like)"},
    {"label", "NAME,...", read_text, FIELD(label), FOR_READING,
     "A table's column of labels, or several of numbers (label, class, category or target)"},
    {"no-header", NULL, read_switch, FIELD(no_header), FOR_READING,
     "Its columns have no names, and are called 1, 2 and so on"},
    {"encode", NULL, read_switch, FIELD(encode), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "Standardize its numbers and encode its words and dates, as for a built-in model"},
    {"categories", "A,B", read_list, FIELD(categories), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "Columns that are categories, though they look like numbers or dates"},
    {"embed", "A,B", read_list, FIELD(embed), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "Columns of categories that become ids for embeddings"},
    {"hash", "A,B", read_list, FIELD(hash), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "Or that are hashed into 256 places"},
    {"date-order", "dmy|mdy|ymd", read_chosen_text, FIELD(date_order), FOR_READING,
     "How to read 01/02/24 (as the other dates show)"},
    {"window", "N", read_positive, FIELD(window), FOR_READING,
     "Take a table as a series, and predict from this many rows"},
    {"horizon", "N", read_positive, FIELD(horizon), FOR_READING, "The rows that each window predicts (1)"},
    {"stride", "N", read_positive, FIELD(stride), FOR_READING, "The rows from one window to the next (1)"},
    {"series", "NAME,...", read_text, FIELD(series), FOR_READING,
     "The columns that tell several series apart"},
    {"sequence-length", "N", read_positive, FIELD(sequence_length), FOR_READING,
     "Tokens in a sentence (the model's, or the longest up to 256)"},
    {"max-tokens", "N", read_positive, FIELD(max_tokens), FOR_TRAIN | FOR_BENCH | FOR_DATA,
     "The size of a learned vocabulary (20000)"},
    {"tokens", "words|characters|bytes|keras", read_chosen_text, FIELD(tokens),
     FOR_TRAIN | FOR_BENCH | FOR_DATA, "What a text is split into (the model's, or words)"},
    {"bucket", NULL, read_switch, FIELD(bucket), FOR_TRAIN | FOR_EVALUATE | FOR_PREDICT,
     "Batch texts of like lengths, with less padding; predictions keep their order"},
    {"sentence", "TEXT", read_text, FIELD(sentence), FOR_PREDICT,
     "One text, instead of --data; `--data -` reads one from each line of input"},

    {"threads", "N", read_positive, FIELD(threads), FOR_ALL,
     "For computing and input together (the usable cores)"},
    {"json", NULL, read_switch, FIELD(json), FOR_ALL, "Print the result as one JSON object"},
    {"quiet", NULL, read_switch, FIELD(quiet), FOR_ALL, "Log only warnings and errors"},
    {"log-level", "debug|progress|info|warning|error", read_choice, FIELD(log_level), FOR_ALL,
     "The least that is logged (progress)"},
    {"help", NULL, read_switch, FIELD(help), FOR_ALL, "Show this"},
};

#define TABLE_END (table + sizeof table / sizeof *table)

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char message[LONGEST_MESSAGE], printable[LONGEST_MESSAGE];
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mr_printable(printable, sizeof printable, message);
    fprintf(stderr, "millrace: %s; see --help\n", printable);
    return EXIT_USAGE;
}

static size_t common_start(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && (a[length] == b[length] || (a[length] == '-' && b[length] == '_')))
        length++;
    return length;
}

static const struct flag *find_flag(command_set command, const char *name)
{
    const struct flag *nearest = NULL;
    size_t nearest_length = 2;
    bool exists = false;
    for (const struct flag *row = table; row < TABLE_END; row++) {
        bool matches = strcmp(row->name, name) == 0;
        if (matches && row->commands & command)
            return row;
        exists |= matches;
        if (row->commands & command && common_start(row->name, name) > nearest_length) {
            nearest = row;
            nearest_length = common_start(row->name, name);
        }
    }
    if (exists)
        usage_error("this command does not take --%s", name);
    else if (nearest)
        usage_error("there is no flag --%s, but there is --%s", name, nearest->name);
    else
        usage_error("there is no flag --%s", name);
    return NULL;
}

/* Reads `--name`, `--name=value` or `--name value`. Returns the number of words that it took, or 0. */
static int parse_flag(flags *given, command_set command, char *word, char *next_word)
{
    if (word[1] != '-') {
        usage_error("a flag starts with two dashes, as in -%s", word);
        return 0;
    }
    char *value = strchr(word, '=');
    if (value)
        *value++ = '\0';
    const struct flag *row = find_flag(command, word + 2);
    if (!row)
        return 0;
    bool takes_next = row->value && !value && next_word && strncmp(next_word, "--", 2) != 0;
    value = takes_next ? next_word : value;
    if (!row->value != !value) {
        usage_error("--%s takes %s", row->name, row->value ? row->value : "no value");
        return 0;
    }
    const char *wanted = row->read(value, row->value, (char *)given + row->field);
    if (wanted)
        usage_error("--%s takes %s, not \"%s\"", row->name, wanted, value);
    return wanted ? 0 : 1 + takes_next;
}

bool flags_parse(flags *given, command_set command, int count, char **words)
{
    *given = (flags){.command = command};
    bool flags_have_ended = false;
    for (int i = 0, taken; i < count; i += taken) {
        taken = 1;
        if (flags_have_ended || words[i][0] != '-') {
            if (given->argument) {
                usage_error("\"%s\" is one argument too many after \"%s\"", words[i], given->argument);
                return false;
            }
            given->argument = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            flags_have_ended = true;
        } else if (strcmp(words[i], "-h") == 0) {
            given->help = true;
        } else {
            taken = parse_flag(given, command, words[i], i + 1 < count ? words[i + 1] : NULL);
            if (!taken)
                return false;
        }
    }
    return true;
}

void flags_free(flags *given)
{
    for (const struct flag *row = table; row < TABLE_END; row++) {
        if (row->read != read_list)
            continue;
        const char ***list = (const char ***)((char *)given + row->field);
        free(*list);
        *list = NULL;
    }
}

void flags_print_help(command_set command)
{
    enum {
        HELP_COLUMN = 32
    };
    for (const struct flag *row = table; row < TABLE_END; row++) {
        if (!(row->commands & command))
            continue;
        int column = printf("  --%s %s", row->name, row->value ? row->value : "");
        if (column >= HELP_COLUMN) {
            putchar('\n');
            column = 0;
        }
        for (const char *line = row->help; *line; line += *line == '\n', column = 0) {
            int length = (int)strcspn(line, "\n");
            printf("%*s%.*s\n", HELP_COLUMN - column, "", length, line);
            line += length;
        }
    }
}
