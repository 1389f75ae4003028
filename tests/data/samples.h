/* Small datasets whose elements say which they are, and ways to read them back. */
#ifndef TESTS_DATA_SAMPLES_H
#define TESTS_DATA_SAMPLES_H

#include "tests/support/support.h"

/* Scalar int64 "x" from `first` to `first + count - 1`: by index, and as a stream of unknown size. */
mr_dataset *numbers(fixture *test, mr_context *mr, int64_t first, int64_t count);
mr_dataset *streamed_numbers(fixture *test, mr_context *mr, int64_t first, int64_t count);

/* Callbacks for those: keeps what `*(int *)divisor` does not divide, and fails on what it does. */
bool is_not_multiple(mr_element *element, void *divisor);
void fail_on_multiple(mr_element *element, void *divisor);

/* Every value of one array, as "1 2 3", or as "[1 2] [3]" where it has axes, for the remaining elements. */
const char *iterator_text(fixture *test, mr_iterator *iterator, const char *name);
const char *dataset_text(fixture *test, mr_dataset *dataset, const char *name);
const char *array_text(fixture *test, const mr_array *array);

#define assert_yields(test, dataset, expected) assert_string_equal(dataset_text(test, dataset, "x"), expected)
#define assert_labels(test, dataset, expected) assert_string_equal(dataset_text(test, dataset, "y"), expected)

/* Reading the dataset fails with a message that holds each of the words. */
#define assert_refused(test, dataset, ...) \
    (dataset_text(test, dataset, "x"), assert_error((test)->mr, __VA_ARGS__))

/* Reads the dataset under each value of MILLRACE_ISA. Every array "x" must have the same bytes each time. */
void assert_same_under_each_cap(fixture *test, mr_dataset *dataset);

/* Writes a text in the scratch folder, and a PNG file of one grey level. Each returns the path. */
const char *scratch_text(fixture *test, const char *name, const char *contents);
const char *scratch_image(fixture *test, const char *name, int height, int width, uint8_t level);

#endif
