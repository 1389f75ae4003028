/* Measures the three passes over a typed table on one core: opening it, learning its encoding, and an epoch.
 *
 * Usage: tables FILE */
#include <millrace/millrace.h>

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

static void report(const char *pass, off_t bytes, clock_t *start)
{
    printf("%-9s %.0f MB/s\n", pass, (double)bytes / 1e6 * CLOCKS_PER_SEC / (double)(clock() - *start));
    *start = clock();
}

int main(int argc, char **argv)
{
    struct stat file;
    if (argc != 2 || stat(argv[1], &file) != 0)
        return fputs("usage: tables FILE\n", stderr), 2;
    mr_context *mr = mr_context_new(.threads = 1);
    clock_t start = clock();
    mr_dataset *data = mr_dataset_open(mr, argv[1], .columns = true);
    report("opening", file.st_size, &start);
    data = mr_dataset_encode_columns(data);
    report("learning", file.st_size, &start);
    mr_iterator *batches = mr_iterator_new(mr_dataset_batch(data, 32));
    while (mr_iterator_next(batches))
        continue;
    report("an epoch", file.st_size, &start);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak      %ld MiB\n", usage.ru_maxrss / 1024);
    return mr_context_finish(mr);
}
