/* The conventions that every public header shares.
 *
 * Options are named arguments. `mr_f(handle, 3, .name = "a")` is a macro that fills `mr_f_options` and
 * calls `mr_f_ex`, which C++ and other languages call directly after setting `struct_size`. Arguments
 * without a name fill the fields in order. A field left zero takes its default. Strings and lists in
 * options are copied unless their comment says otherwise.
 *
 * Structs that the library hands out by pointer, such as results, may grow. A program does not make its own.
 */
#ifndef MILLRACE_API_H
#define MILLRACE_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define MR_API extern "C" __attribute__((visibility("default")))
#else
#define MR_API __attribute__((visibility("default")))
#endif

/* Calls `function##_ex` with its options struct filled from the remaining arguments. */
#define MR_CALL(function, ...) \
    function##_ex(&(function##_options){.struct_size = sizeof(function##_options), __VA_ARGS__})

/* An option for which zero is a meaningful value. Write `.use_bias = MR_SET(false)`. */
typedef struct mr_optional {
    bool set;
    double value;
} mr_optional;

/* clang-format off */
#define MR_SET(number) {true, (number)}
/* clang-format on */

/* A list of strings that ends with NULL. */
#define MR_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A list of numbers in options: `.mean = MR_NUMBERS(0.5, 0.4)`. */
typedef struct mr_numbers {
    size_t count;
    const double *values;
} mr_numbers;
#define MR_NUMBERS(...) \
    ((mr_numbers){sizeof((double[]){__VA_ARGS__}) / sizeof(double), (const double[]){__VA_ARGS__}})

typedef enum mr_status {
    MR_OK,
    MR_INVALID_ARGUMENT, /* the program asked for something that makes no sense */
    MR_BAD_DATA,         /* a file or an example is damaged, or does not fit the model */
    MR_UNSUPPORTED,      /* the input is sound, but uses a feature or a size that Millrace lacks */
    MR_IO_ERROR,         /* the system refused to read or write */
    MR_OUT_OF_MEMORY,
    MR_NOT_FINITE,   /* training met an infinity or a NaN */
    MR_DEVICE_ERROR, /* a device is missing or has failed */
    MR_CALLBACK_ERROR,
} mr_status;

#endif
