/* Shows how processor time and memory grow at ten times the files, rows, layers and steps.
 * Usage: growth EMPTY_FOLDER */
#include <millrace/millrace.h>

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *path_of(const char *name, int size)
{
    static char path[64];
    snprintf(path, sizeof path, "%d-%s", size, name);
    return path;
}

static bool write_files(int count)
{
    static const unsigned char one_pixel[58] = {
        'B', 'M', 58, [10] = 54, [14] = 40, [18] = 1, [22] = 1, [26] = 1, [28] = 24};
    mkdir(path_of("images", count), 0777);
    for (int i = 0; i < count; i++) {
        char path[128];
        int folder_length = snprintf(path, sizeof path, "%s/%d", path_of("images", count), i % 10);
        mkdir(path, 0777);
        snprintf(path + folder_length, sizeof path - (size_t)folder_length, "/%d.bmp", i);
        FILE *file = fopen(path, "wb");
        if (!file || fwrite(one_pixel, sizeof one_pixel, 1, file) != 1 || fclose(file) != 0)
            return false;
    }
    return true;
}

static bool write_rows(int count)
{
    FILE *file = fopen(path_of("table.csv", count), "w");
    if (!file)
        return false;
    fputs("a,b,c,label\n", file);
    for (int i = 0; i < count; i++)
        fprintf(file, "%d.25,%.4f,%d,%d\n", i % 7, 1.0 / (i % 999 + 1), i % 3, i % 10);
    return fclose(file) == 0;
}

static mr_model *compiled(mr_context *mr, mr_symbol *input, mr_symbol *features)
{
    mr_symbol *scores = mr_call(mr_dense(mr, 10, "softmax"), mr_call(mr_flatten(mr), features));
    mr_model *model = mr_functional(MR_SYMBOLS(input), MR_SYMBOLS(scores));
    mr_model_compile(model, mr_adam(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

static void train_an_epoch(mr_context *mr, mr_dataset *data, mr_shape shape, const char *model_dir)
{
    mr_symbol *input = mr_input(mr, shape);
    mr_train(mr_estimator_new(compiled(mr, input, input), model_dir),
             .dataset = mr_dataset_batch(mr_dataset_shuffle(data), 32));
}

static void on_files(mr_context *mr, int count)
{
    mr_dataset *images = mr_dataset_decode_image(mr_dataset_image_folder(mr, path_of("images", count)));
    train_an_epoch(mr, images, MR_SHAPE(1, 1, 3), path_of("files", count));
}

static void on_rows(mr_context *mr, int count)
{
    mr_dataset *rows = mr_dataset_table(mr, path_of("table.csv", count));
    train_an_epoch(mr, rows, MR_SHAPE(3), path_of("rows", count));
}

static mr_dataset *zeros(mr_context *mr, const mr_input_request *request)
{
    (void)request;
    static const float values[1024 * 8];
    mr_array x = {.shape = MR_SHAPE(1024, 8), .data = values};
    return mr_dataset_batch(mr_dataset_arrays(mr, x, {.shape = MR_SHAPE(1024), .data = values}), 8);
}

/* Builds, trains, resumes, lists, saves and loads a residual network. */
static void on_layers(mr_context *mr, int count)
{
    mr_symbol *input = mr_input(mr, MR_SHAPE(8));
    mr_symbol *x = input;
    for (int i = 0; i < count; i += 3)
        x = mr_call(mr_add(mr), x, mr_call(mr_batch_normalization(mr), mr_call(mr_dense(mr, 8, "relu"), x)));
    mr_model *model = compiled(mr, input, x);
    for (int run = 0; run < 2; run++)
        mr_train(mr_estimator_new(model, path_of("layers", count)), zeros, .steps = 2);
    for (size_t i = 0; mr_model_layer(model, i) && mr_model_weight(model, i).data; i++)
        continue;
    mr_model_save(model, "model.onnx");
    for (const char *const *path = MR_NAMES("model.keras", "model.h5"); *path; path++) {
        mr_model_save(model, *path);
        mr_model_load(mr, *path);
    }
}

static void on_steps(mr_context *mr, int count)
{
    mr_symbol *input = mr_input(mr, MR_SHAPE(8));
    mr_estimator *estimator =
        mr_estimator_new(compiled(mr, input, input), path_of("steps", count), .save_checkpoints_steps = 1000);
    mr_train_and_evaluate(estimator, zeros, .max_steps = count, .steps_per_epoch = 128,
                          .hooks = MR_HOOKS(mr_csv_history(mr, path_of("history.csv", count))));
}

static const struct job {
    const char *unit;
    int usual;
    void (*run)(mr_context *mr, int count);
    bool (*prepare)(int count);
} jobs[] = {
    {"files", 20000, on_files, write_files},
    {"rows", 500000, on_rows, write_rows},
    {"layers", 600, on_layers, NULL},
    {"steps", 100000, on_steps, NULL},
};

/* In a process of its own, so that the peak of memory is this job's. */
static bool measure(const struct job *job, int count)
{
    if (job->prepare && !job->prepare(count))
        return perror("cannot write the data"), false;
    pid_t child = fork();
    if (child == 0) {
        mr_context *mr = mr_context_new(.threads = 1, .log_level = MR_LOG_WARNING);
        job->run(mr, count);
        _exit(mr_context_finish(mr));
    }
    int status;
    struct rusage used;
    if (child < 0 || wait4(child, &status, 0, &used) != child || status != 0)
        return false;
    double seconds = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                     1e-6 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
    printf("%9d %-6s %7.2f s %6ld MiB\n", count, job->unit, seconds, used.ru_maxrss / 1024);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) != 0)
        return fputs("usage: growth EMPTY_FOLDER\n", stderr), 2;
    for (const struct job *job = jobs; job < jobs + sizeof jobs / sizeof *jobs; job++)
        if (!measure(job, job->usual) || !measure(job, 10 * job->usual))
            return 1;
    return 0;
}
