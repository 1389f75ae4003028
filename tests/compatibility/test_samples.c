/* What each release stored opens whole, and its interrupted runs go on as if they had never stopped. */
#include "tests/compatibility/jobs.h"
#include "tests/support/support.h"

#include "core/storage/file.h"
#include "core/training/training.h"
#include "estimator/agreement/agreement.h"

#include <glob.h>
#include <hdf5.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

typedef void sample_check(fixture *test, const release_job *job, const char *sample);

static void check_each_sample(fixture *test, sample_check *check)
{
    glob_t formats;
    assert_int_equal(glob(source_path(test, "tests/compatibility/format-*"), 0, NULL, &formats), 0);
    for (size_t i = 0; i < formats.gl_pathc; i++)
        for (const release_job *job = release_jobs; job->name; job++)
            check(test, job, arena_format(&test->memory, "%s/%s", formats.gl_pathv[i], job->name));
    globfree(&formats);
}

static const char *copy_folder(fixture *test, const char *folder)
{
    remove_folder(scratch_path(test, "copy"));
    glob_t files;
    assert_int_equal(glob(arena_format(&test->memory, "%s/{*.*,*/*}", folder), GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        size_t size;
        void *bytes = file_read(&test->error, files.gl_pathv[i], 1 << 20, &size);
        assert_non_null(bytes);
        scratch_file(test, arena_format(&test->memory, "copy%s", files.gl_pathv[i] + strlen(folder)), bytes,
                     size);
        memory_free(bytes);
    }
    globfree(&files);
    return scratch_path(test, "copy");
}

static size_t count_lines(fixture *test, const char *folder, const char *name)
{
    size_t size, lines = 0;
    char *bytes = file_read(&test->error, arena_format(&test->memory, "%s/%s", folder, name), 1 << 20, &size);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        lines += bytes[i] == '\n';
    memory_free(bytes);
    return lines;
}

/* The sample's steps may have run on other vector instructions, and so agree only within rounding. */
static void check_resumes(fixture *test, const release_job *job, const char *sample)
{
    const char *inputs = source_path(test, "tests/compatibility/inputs");
    const char *fresh = scratch_path(test, job->name);
    const char *copy = copy_folder(test, sample);
    mr_model *unbroken = job->model(test->mr);
    mr_model *resumed = job->model(test->mr);
    remove_folder(fresh);
    release_job_train(job, test->mr, unbroken, inputs, fresh, false);
    const mr_train_result *result = release_job_train(job, test->mr, resumed, inputs, copy, false);
    assert_ok(test->mr);
    assert_int_equal(result->resumed_from, SAMPLE_STEP);
    assert_int_equal(result->global_step, LAST_STEP);
    assert_true(mr_model_loss_scale(resumed) == mr_model_loss_scale(unbroken));
    assert_int_equal(count_lines(test, copy, "history.csv"), count_lines(test, fresh, "history.csv"));
    mr_array expected;
    for (size_t i = 0; (expected = mr_model_weight(unbroken, i)).data; i++)
        assert_close(mr_model_weight(resumed, i).data, expected.data, (size_t)mr_shape_size(expected.shape),
                     2e-3);
}

static void an_interrupted_run_of_each_release_resumes(void **state)
{
    check_each_sample(*state, check_resumes);
}

/* Reads a checkpoint with HDF5 alone, as docs/checkpoints.md describes it. */
static void assert_stored(fixture *test, hid_t file, const char *path, mr_shape shape, const float *values)
{
    size_t bytes = (size_t)mr_shape_size(shape) * sizeof *values;
    hid_t array = H5Dopen2(file, path, H5P_DEFAULT);
    assert_int_equal(H5Dget_storage_size(array), bytes);
    void *stored = arena_allocate(&test->memory, bytes, 1);
    assert_true(H5Dread(array, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored) >= 0);
    assert_non_null(values);
    assert_memory_equal(values, stored, bytes);
    H5Dclose(array);
}

static void assert_has_state(fixture *test, mr_model *model, const char *checkpoint)
{
    hid_t file = H5Fopen(checkpoint, H5F_ACC_RDONLY, H5P_DEFAULT);
    optimizer_info optimizer = training_optimizer_info(model);
    assert_true(model->weights.count > 0 && optimizer.slot_count > 0);
    assert_int_equal(model->iterations, SAMPLE_STEP);
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        mr_shape shape = entry->weight->shape;
        assert_stored(test, file, arena_format(&test->memory, "weights/%s", entry->path), shape,
                      entry->weight->values);
        for (int slot = 0; weight_is_trainable(entry->weight) && slot < optimizer.slot_count; slot++)
            assert_stored(
                test, file,
                arena_format(&test->memory, "optimizer/%s/%s", optimizer.slot_names[slot], entry->path),
                shape, entry->slots[slot]);
    }
    H5Fclose(file);
}

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

static const char *last_class(const char *const *names)
{
    return names && names[0] ? names[1] : "";
}

static void check_opens(fixture *test, const release_job *job, const char *sample)
{
    mr_input_request request = {MR_EVALUATE,
                                .user_data = (void *)source_path(test, "tests/compatibility/inputs")};
    mr_dataset *data = job->input_fn(test->mr, &request);
    mr_model *built = job->model(test->mr);
    const char *checkpoint = arena_format(&test->memory, "%s/ckpt-%d.h5", sample, SAMPLE_STEP);
    const char *const *paths = MR_NAMES(sample, checkpoint, arena_format(&test->memory, "%s.keras", sample),
                                        arena_format(&test->memory, "%s.h5", sample));
    for (; job->can_be_loaded && *paths; paths++) {
        mr_model *model = mr_model_load(test->mr, *paths);
        assert_ok(test->mr);
        assert_has_state(test, model, checkpoint);
        assert_string_equal(mr_model_optimizer(model), mr_model_optimizer(built));
        assert_string_equal(last_class(mr_model_class_names(model)),
                            last_class(mr_dataset_class_names(data)));
        assert_string_equal(or_empty(mr_model_preprocessing(model)),
                            or_empty(mr_dataset_preprocessing(agreement_adapt(model, data))));
        assert_non_null(mr_evaluate(mr_estimator_new(model), .dataset = data));
    }
}

static void the_checkpoints_and_saved_models_of_each_release_open_whole(void **state)
{
    check_each_sample(*state, check_opens);
}

static void a_checkpoint_of_a_newer_format_is_refused_and_left_alone(void **state)
{
    fixture *test = *state;
    const char *copy = copy_folder(test, source_path(test, "tests/compatibility/format-1/photos"));
    const char *newest = scratch_path(test, "copy/ckpt-7.h5");
    size_t size;
    char *bytes = file_read(&test->error, newest, 1 << 20, &size);
    assert_non_null(bytes);
    char *format = strstr(bytes, "format 1\n");
    format[strlen("format ")] = '9';
    snprintf(format - 17, 17, "%016llx",
             (unsigned long long)XXH3_64bits(format, size - (size_t)(format - bytes)));
    format[-1] = '\n';
    scratch_file(test, "copy/ckpt-7.h5", bytes, size);
    release_job_train(release_jobs, test->mr, release_jobs->model(test->mr),
                      source_path(test, "tests/compatibility/inputs"), copy, false);
    assert_error(test->mr, "ckpt-7.h5", "format 9", "newer Millrace");
    char *after = file_read(&test->error, newest, size, &size);
    assert_non_null(after);
    assert_memory_equal(after, bytes, size);
    memory_free(after);
    memory_free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_interrupted_run_of_each_release_resumes),
        TEST(the_checkpoints_and_saved_models_of_each_release_open_whole),
        TEST(a_checkpoint_of_a_newer_format_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
