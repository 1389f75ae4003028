/* Measures what it costs to stop and continue in the middle of a shuffle of ten million examples. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum {
    EXAMPLES = 10000000,
    BATCH_SIZE = 32,
    SAVES = 1000000,
};

static void make_example(mr_element *element, int64_t index, void *made)
{
    ++*(int64_t *)made;
    int64_t *x = mr_element_set(element, "x", MR_INT64, (mr_shape){0});
    if (x)
        *x = index;
}

static double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

int main(void)
{
    mr_context *mr = mr_context_new(.threads = 1);
    int64_t made = 0;
    mr_dataset *data = mr_dataset_shuffle(mr_dataset_generate(mr, make_example, EXAMPLES, &made));
    data = mr_dataset_batch(data, BATCH_SIZE);
    mr_iterator *stopped = mr_iterator_new(data);
    double start = processor_seconds();
    while (made < EXAMPLES / 2 && mr_iterator_next(stopped))
        continue;
    printf("reading    %.0f ns an example\n", (processor_seconds() - start) / (double)made * 1e9);

    size_t size = 0;
    const void *cursor = NULL;
    start = processor_seconds();
    for (int i = 0; i < SAVES; i++)
        cursor = mr_iterator_save(stopped, &size);
    printf("saving     %.0f ns for a cursor of %zu bytes\n", (processor_seconds() - start) / SAVES * 1e9,
           size);

    made = 0;
    start = processor_seconds();
    mr_iterator *resumed = mr_iterator_new(data);
    mr_iterator_restore(resumed, cursor, size);
    const mr_array *got = mr_element_at(mr_iterator_next(resumed), 0);
    printf("resuming   %.0f us to the first batch, with %d examples made\n",
           (processor_seconds() - start) * 1e6, (int)made);
    const mr_array *expected = mr_element_at(mr_iterator_next(stopped), 0);
    if (!got || !expected || memcmp(got->data, expected->data, BATCH_SIZE * sizeof(int64_t)) != 0)
        mr_error_raise(mr, "the resumed batch differs");

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak       %.0f MiB\n", (double)usage.ru_maxrss / 1024);
    return mr_context_finish(mr);
}
