/* Prints the megabytes a second at which one thread reads a table's texts and tokenizes them for a model. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    struct stat table;
    if (argc != 3 || stat(argv[2], &table) != 0)
        return fputs("usage: tokenize MODEL TABLE.csv\n", stderr), 2;
    mr_context *mr = mr_context_new(.threads = 1);
    const char *preprocessing = mr_model_preprocessing(mr_model_load(mr, argv[1]));
    mr_dataset *texts = mr_dataset_open(mr, argv[2], .preprocessing = preprocessing);
    mr_iterator *batches = mr_iterator_new(mr_dataset_batch(mr_dataset_prepare(texts, preprocessing), 32));
    double start = now();
    while (mr_iterator_next(batches))
        continue;
    if (!mr_error_code(mr))
        printf("%.2f\n", (double)table.st_size / 1e6 / (now() - start));
    return mr_context_finish(mr);
}
