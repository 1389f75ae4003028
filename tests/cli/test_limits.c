/* Files that pass a limit are refused before they cost much, and damaged ones never crash the command. */
#include "tests/cli/command.h"

#include "core/base/random.h"
#include "core/storage/tfrecord.h"
#include "core/storage/zip.h"
#include "tests/data/samples.h"

#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define KERAS_CASES "tests/formats/keras_cases/"
#define DATA_CASES "tests/cli/data_cases/"

enum {
    MIB = 1 << 20,
    MOST_SECONDS = 60, /* of processor time, after which the system ends the command */
    MOST_MIB = 256,
};

static command_result run_capped(fixture *test, const char *command, const char *path, const char *flag)
{
    pid_t child = program_start(test, "cli/millrace", MR_NAMES(command, path, flag));
    prlimit(child, RLIMIT_CPU, &(struct rlimit){MOST_SECONDS, MOST_SECONDS}, NULL);
    return program_finish(test, child);
}

static void check_refused(fixture *test, const char *command, const char *path, const char *cause)
{
    command_result result = run_capped(test, command, path, NULL);
    assert_contains(result.errors, strrchr(path, '/') + 1, cause);
    assert_int_equal(result.status, 1);
    if (!IS_SANITIZED)
        assert_in_range(result.peak_bytes / MIB, 0, MOST_MIB);
}

static const char *repeated(fixture *test, const char *start, const char *part, size_t count)
{
    text whole = {.memory = &test->memory};
    text_append(&whole, "%s", start);
    for (size_t i = 0; i < count; i++)
        text_append_bytes(&whole, part, strlen(part));
    return text_string(&whole);
}

/* The zeros take no room on the disk. */
static const char *with_zeros(const char *path, off_t size)
{
    assert_int_equal(truncate(path, size), 0);
    return path;
}

static text read_whole(fixture *test, const char *path)
{
    size_t size;
    char *bytes = file_read(&test->error, path, MIB, &size);
    assert_non_null(bytes);
    text copy = {.memory = &test->memory};
    text_append_bytes(&copy, bytes, size);
    memory_free(bytes);
    return copy;
}

static void images_of_too_many_pixels_are_refused(void **state)
{
    static const uint8_t bmp[58] = {
        'B', 'M', 58, [10] = 54, [14] = 40, [19] = 0x50, [23] = 0x50, [26] = 1, [28] = 24};
    static const char gif[] =
        "GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2\2\x44\1\0;";
    check_refused(*state, "data", scratch_file(*state, "wide.bmp", bmp, sizeof bmp), "pixels");
    check_refused(*state, "data", scratch_file(*state, "wide.gif", gif, sizeof gif), "pixels");

    text png = read_whole(*state, scratch_image(*state, "wide.png", 1, 1, 0));
    png.bytes[18] = png.bytes[22] = 0x50; /* 20,481 each way */
    uint32_t checksum = __builtin_bswap32((uint32_t)crc32(0, (const Bytef *)png.bytes + 12, 17));
    memcpy(png.bytes + 29, &checksum, sizeof checksum);
    check_refused(*state, "data", scratch_file(*state, "wide.png", png.bytes, png.length), "pixels");
    check_refused(*state, "data", with_zeros(scratch_image(*state, "long.png", 1, 1, 0), 3LL << 30), "2 GiB");
}

static const char *scratch_npy(fixture *test, const char *name, const char *shape)
{
    char header[128] = "\x93NUMPY\1\0\x76";
    memset(header + 10, ' ', sizeof header - 10);
    const char *fields =
        arena_format(&test->memory, "{'descr': '|u1', 'fortran_order': False, 'shape': (%s), }", shape);
    memcpy(header + 10, fields, strlen(fields)); /* NOLINT(bugprone-not-null-terminated-result) */
    header[127] = '\n';
    return scratch_file(test, name, header, sizeof header);
}

/* The array has no storage, so the file is small. */
static const char *scratch_hdf5(fixture *test, const char *name, hsize_t rows, hsize_t columns)
{
    hid_t file = H5Fcreate(scratch_path(test, name), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Screate_simple(2, (hsize_t[]){rows, columns}, NULL);
    H5Dclose(H5Dcreate2(file, "x", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Sclose(space);
    assert_true(H5Fclose(file) >= 0);
    return scratch_path(test, name);
}

static void arrays_and_records_that_are_too_large_are_refused(void **state)
{
    check_refused(*state, "data",
                  with_zeros(scratch_npy(*state, "row.npy", "1, 2147483648"), (2LL << 30) + 128), "1 GiB");
    check_refused(*state, "data", scratch_npy(*state, "all.npy", "4294967296, 4294967296"), "1 GiB");
    check_refused(*state, "data", scratch_hdf5(*state, "row.h5", 1, 1 << 29), "1 GiB");
    check_refused(*state, "data", scratch_hdf5(*state, "all.h5", 1LL << 30, 1 << 20), "limit");
    static const uint8_t idx[16] = {0, 0, 8, 3, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 0};
    check_refused(*state, "data",
                  with_zeros(scratch_file(*state, "images-idx3-ubyte", idx, 16), (4LL << 30) + 16), "pixels");
    uint8_t record[TFRECORD_HEADER_BYTES] = {[3] = 0x80};
    tfrecord_append_checksum(NULL, record, TFRECORD_LENGTH_BYTES);
    check_refused(*state, "data",
                  with_zeros(scratch_file(*state, "a.tfrecord", record, sizeof record), 3LL << 30), "1 GiB");
}

static void lines_that_are_too_long_are_refused(void **state)
{
    const char *path = scratch_text(*state, "long.csv", "text,label\nshort,1\n");
    const char *letters = repeated(*state, "", "a", MIB);
    FILE *file =
        fopen(path, "a"); /* in pieces, since the command's peak of memory starts at this program's */
    assert_non_null(file);
    for (int i = 0; i < 65; i++)
        fputs(letters, file);
    assert_int_equal(fclose(file), 0);
    check_refused(*state, "data", path, "64 MiB");
    check_refused(*state, "data",
                  scratch_text(*state, "wide.csv", repeated(*state, "a,label\n1", ",1", MIB + 1)), "fields");
}

static const char *scratch_archive(fixture *test, const char *name, const char *config)
{
    const char *path = scratch_path(test, name);
    const char *weights = scratch_path(test, "small.weights.h5");
    mr_model_save(mr_sequential(mr_input(test->mr, MR_SHAPE(1)), mr_dense(test->mr, 1)), weights);
    text stored = read_whole(test, weights);
    const zip_content members[] = {{"config.json", config, strlen(config)},
                                   {"model.weights.h5", stored.bytes, stored.length}};
    assert_true(zip_save(&test->error, path, members, 2));
    return path;
}

#define SEQUENTIAL "{\"class_name\": \"Sequential\", \"config\": {\"name\": \"chain\", \"layers\": ["
#define INPUT(size) \
    "{\"class_name\": \"InputLayer\", \"config\": {\"name\": \"x\", \"batch_shape\": [null, " size "]}},"
#define DENSE(units) "{\"class_name\": \"Dense\", \"config\": {\"name\": \"dense\", \"units\": " units "}}"

static void models_that_are_too_deep_or_too_large_are_refused(void **state)
{
    fixture *test = *state;
    check_refused(test, "inspect", scratch_archive(test, "brackets.keras", repeated(test, "", "[", 100000)),
                  "depth");
    const char *nested = repeated(test, "", SEQUENTIAL INPUT("1"), 34);
    nested = repeated(test, repeated(test, nested, DENSE("1"), 1), "]}}", 34);
    check_refused(test, "inspect", scratch_archive(test, "nested.keras", nested), "32 deep");
    check_refused(
        test, "inspect",
        scratch_archive(test, "vast.keras", SEQUENTIAL INPUT("2000000000") DENSE("2000000000") "]}}"),
        "2^40");
    /* Within the limit, but 4 GB of weights that the file does not hold. */
    check_refused(test, "inspect",
                  scratch_archive(test, "hollow.keras", SEQUENTIAL INPUT("32000") DENSE("32000") "]}}"),
                  "the file has 1x1");
    check_refused(test, "inspect", with_zeros(scratch_text(test, "long.json", SEQUENTIAL), 300 * MIB),
                  "limit");
}

static void an_archive_that_claims_too_much_is_not_unpacked(void **state)
{
    fixture *test = *state;
    text archive = read_whole(test, scratch_archive(test, "bomb.keras", "{}"));
    char *entry = memmem(archive.bytes, archive.length, "PK\1\2", 4);
    archive.bytes[8] = entry[10] = 8;     /* deflated, */
    archive.bytes[25] = entry[27] = 0x7f; /* from 2 GiB */
    check_refused(test, "inspect", scratch_file(test, "bomb.keras", archive.bytes, archive.length),
                  "cannot hold");
}

static void damage(text *file, random_stream *draws)
{
    if (random_uniform(draws) < 0.2)
        file->length = (size_t)(random_uniform(draws) * (double)file->length);
    for (int i = 0; file->length && i < 3; i++) {
        double place = random_uniform(draws); /* squared, since structure gathers at the start */
        file->bytes[(size_t)(place * place * (double)file->length)] = (char)random_bits(draws);
    }
}

static void damaged_files_are_read_or_refused_and_never_crash_the_command(void **state)
{
    static const char *const samples[][3] = {
        {"inspect", KERAS_CASES "adadelta_log_cosh_k2h5/model.h5"},
        {"inspect", KERAS_CASES "adadelta_log_cosh_k3zip/model.keras"},
        {"data", DATA_CASES "hdf5-chunked/data.h5"},
        {"data", DATA_CASES "npz-compressed/data.npz"},
        {"data", DATA_CASES "tfrecord-gzip/data.tfrecord", "--image-size=4x4"},
        {"data", DATA_CASES "channels-1/images/a/palette.png"},
        {"data", DATA_CASES "channels-1/images/b/colour.jpg"},
        {"data", DATA_CASES "gif/images/a/interlaced.gif"},
    };
    fixture *test = *state;
    random_stream draws = {.key = 7};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *path = source_path(test, samples[i][1]);
        assert_string_equal(run_capped(test, samples[i][0], path, samples[i][2]).errors, "");
        for (int round = 0; round < (getenv("MILLRACE_EXHAUSTIVE") ? 300 : 5); round++) {
            text file = read_whole(test, path);
            damage(&file, &draws);
            command_result result = run_capped(
                test, samples[i][0], scratch_file(test, strrchr(path, '/') + 1, file.bytes, file.length),
                samples[i][2]);
            if (result.status != 0 && (result.status != 1 || !strstr(result.errors, "error: ") ||
                                       strstr(result.errors, "Sanitizer")))
                fail_msg("%s, round %d: status %d: %s", path, round, result.status, result.errors);
        }
    }
}

int main(void)
{
    unsetenv("MALLOC_PERTURB_"); /* which would touch memory that the command only reserves */
    const struct CMUnitTest tests[] = {
        TEST(images_of_too_many_pixels_are_refused),
        TEST(arrays_and_records_that_are_too_large_are_refused),
        TEST(lines_that_are_too_long_are_refused),
        TEST(models_that_are_too_deep_or_too_large_are_refused),
        TEST(an_archive_that_claims_too_much_is_not_unpacked),
        TEST(damaged_files_are_read_or_refused_and_never_crash_the_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
