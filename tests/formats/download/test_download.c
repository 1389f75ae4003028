/* A model that is asked for by name arrives whole and checked, in the cache that Python shares. */
#include "tests/formats/download/server.h"
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/storage/file.h"
#include "formats/hub/download/download.h"
#include "formats/hub/download/names.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COMMIT "0123456789abcdef0123456789abcdef01234567"
#define LATER_COMMIT "fedcba9876543210fedcba9876543210fedcba98"
#define CACHE "home/hub/models--mill--stone/"
#define SNAPSHOT CACHE "snapshots/" COMMIT "/"
#define WEIGHTS "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"
#define WEIGHTS_HASH "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1" /* from FIPS 180 */
#define CONFIGURATION_HASH "9e26dfeeb6e641a33dae4961196235bdb965b21b" /* from git hash-object */

enum {
    CONFIGURATION_FILE,
    WEIGHTS_FILE,
    TOKENIZER_CONFIGURATION_FILE,
    FIRST_FREE_FILE = 6,
};

typedef struct scene {
    fixture *test;
    hub_server hub, store;
    hub_snapshot found;
} scene;

/* No setting of the user's may reach a test: it could name a real hub, a real cache or a real token. */
static int scene_setup(void **state)
{
    fixture_setup(state);
    scene *self = calloc(1, sizeof *self);
    self->test = *state;
    self->hub = (hub_server){COMMIT, .files = {{"config.json", .contents = "{}"},
                                               {"model.safetensors", .contents = WEIGHTS},
                                               {"tokenizer_config.json", .contents = "{\"cased\": 1}"},
                                               {"tokenizer.json", .contents = "{\"ids\": 1}"},
                                               {"vocab.txt", .contents = "mill"},
                                               {"pytorch_model.bin", .contents = "pickle"}}};
    server_start(&self->hub);
    clearenv();
    setenv("HOME", self->test->folder, 1);
    setenv("HF_HOME", scratch_path(self->test, "home"), 1);
    setenv("HF_ENDPOINT", arena_format(&self->test->memory, "%s/", self->hub.address), 1);
    *state = self;
    return 0;
}

static int scene_teardown(void **state)
{
    scene *self = *state;
    server_stop(&self->hub);
    server_stop(&self->store);
    *state = self->test;
    free(self);
    return fixture_teardown(state);
}

#define HUB_TEST(function) cmocka_unit_test_setup_teardown(function, scene_setup, scene_teardown)

static bool fetch(scene *self, const char *model)
{
    self->hub.log[0] = '\0';
    return hub_fetch(self->test->mr, &self->test->memory, model, NULL, NULL, &self->found);
}

static void assert_fetches(scene *self, const char *model)
{
    bool is_found = fetch(self, model);
    assert_ok(self->test->mr);
    assert_true(is_found);
}

#define assert_fails(self, model, ...) \
    (assert_false(fetch(self, model)), assert_error((self)->test->mr, __VA_ARGS__))

static const char *contents_of(scene *self, const char *name)
{
    char *bytes = file_read(&(error_state){0}, scratch_path(self->test, name), 1000, &(size_t){0});
    const char *copy = bytes ? arena_string(&self->test->memory, bytes) : "(missing)";
    memory_free(bytes);
    return copy;
}

static const char *link_of(scene *self, const char *name)
{
    char *target = arena_allocate(&self->test->memory, 256, 1);
    assert_true(readlink(scratch_path(self->test, name), target, 255) > 0);
    return target;
}

static void write_text(scene *self, const char *name, const char *contents)
{
    scratch_file(self->test, name, contents, strlen(contents));
}

static void forget_cache(scene *self)
{
    remove_folder(scratch_path(self->test, "home"));
}

static void a_mistyped_path_is_no_name(void **state)
{
    fixture *test = *state;
    const char *before = getcwd(arena_allocate(&test->memory, 4096, 1), 4096);
    scratch_file(test, "runs/first", "", 0);
    assert_int_equal(chdir(test->folder), 0);
    for (const char *const *name = MR_NAMES("timm/resnet18.a1_in1k", "a/b@v1.0", "a/b@refs/pr/3"); *name;
         name++)
        assert_true(hub_is_name(*name));
    for (const char *const *path =
             MR_NAMES("", "model", "runs/second", "./a", "../a", "/a", "/a/b", "~/a", "a/", "a/b/", "a/b/c",
                      "a/b.keras", "a/b.H5", "a/model.safetensors", "a/b@", "a/b@../c", "a--b/c", "a/b c",
                      "a/..", "https://a/b");
         *path; path++)
        if (hub_is_name(*path))
            fail_msg("%s", *path);
    assert_int_equal(chdir(before), 0);
}

static void no_accepted_file_name_climbs(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 1};
    for (int trial = 0; trial < 5000; trial++) {
        char name[8] = "";
        for (uint64_t i = random_below(&draws, sizeof name); i-- > 0;)
            name[i] = "a../"[random_below(&draws, 4)];
        const char *whole = arena_format(&test->memory, "/%s/", name);
        assert_false(name_is_of_file(name) && (strstr(whole, "/../") || strstr(whole, "//")));
    }
}

static void the_needed_files_arrive_in_the_standard_layout(void **state)
{
    scene *self = *state;
    self->hub.files[FIRST_FREE_FILE] = (served_file){
        "modules.json",
        .contents = "[{\"path\": \"\"}, {\"path\": \"1_Pooling\"}, {\"path\": \"2_Normalize\"}]"};
    self->hub.files[FIRST_FREE_FILE + 1] = (served_file){"1_Pooling/config.json", .contents = "{}"};
    assert_fetches(self, "mill/stone");
    assert_string_equal(self->found.name, "mill/stone");
    assert_string_equal(self->found.revision, COMMIT);
    assert_string_equal(self->found.folder, scratch_path(self->test, CACHE "snapshots/" COMMIT));
    assert_string_equal(contents_of(self, CACHE "refs/main"), COMMIT);
    assert_string_equal(contents_of(self, SNAPSHOT "model.safetensors"), WEIGHTS);
    assert_string_equal(link_of(self, SNAPSHOT "model.safetensors"), "../../blobs/" WEIGHTS_HASH);
    assert_string_equal(link_of(self, SNAPSHOT "1_Pooling/config.json"),
                        "../../../blobs/" CONFIGURATION_HASH);
    assert_string_equal(contents_of(self, CACHE ".no_exist/" COMMIT "/added_tokens.json"), "");
    assert_string_equal(contents_of(self, "home/hub/.locks/models--mill--stone/" WEIGHTS_HASH ".lock"), "");
    assert_null(strstr(self->hub.log, "vocab.txt"));
    assert_null(strstr(self->hub.log, "pytorch_model.bin"));

    assert_fetches(self, "mill/stone");
    assert_string_equal(
        self->hub.log,
        "HEAD /mill/stone/resolve/main/config.json from 0 \nHEAD /bytes/config.json from 0 \n");
    assert_fetches(self, "mill/stone@" COMMIT);
    assert_string_equal(self->hub.log, "");
}

static void variables_choose_the_cache(void **state)
{
    scene *self = *state;
    const char *const settings[][3] = {{"UNUSED", "1", ".cache/huggingface/hub/models"},
                                       {"XDG_CACHE_HOME", "~/x", "x/huggingface/hub/models"},
                                       {"HF_HOME", "~/y", "y/hub/models"},
                                       {"HF_HUB_CACHE", "~/z", "z/models"}};
    unsetenv("HF_HOME");
    setenv("HF_HUB_OFFLINE", "Yes", 1);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        setenv(settings[i][0], settings[i][1], 1);
        assert_fails(self, "mill/stone", scratch_path(self->test, settings[i][2]), "HF_HUB_OFFLINE");
        assert_string_equal(self->hub.log, "");
    }
}

static void shards_and_plain_vocabularies_are_fetched(void **state)
{
    scene *self = *state;
    self->hub.files[WEIGHTS_FILE].name = "first.safetensors";
    self->hub.files[TOKENIZER_CONFIGURATION_FILE + 1] =
        (served_file){"second.safetensors", .contents = "more"};
    self->hub.files[FIRST_FREE_FILE] = (served_file){
        "model.safetensors.index.json", .contents = "{\"weight_map\": {\"a\": \"first.safetensors\", \"b\": "
                                                    "\"second.safetensors\", \"c\": \"first.safetensors\"}}"};
    assert_fetches(self, "mill/stone@refs/pr/3");
    assert_contains(self->hub.log, "/resolve/refs%2Fpr%2F3/config.json");
    assert_string_equal(contents_of(self, CACHE "refs/refs/pr/3"), COMMIT);
    assert_string_equal(contents_of(self, SNAPSHOT "second.safetensors"), "more");
    assert_string_equal(contents_of(self, SNAPSHOT "vocab.txt"), "mill");
    assert_int_equal(self->hub.files[WEIGHTS_FILE].reads, 1);
    unlink(scratch_path(self->test, SNAPSHOT "second.safetensors"));
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_fails(self, "mill/stone@refs/pr/3", "lacks second.safetensors");
}

static bool refuse_architecture(const char *folder, void *user_data)
{
    fixture *test = user_data;
    assert_true(file_exists(arena_format(&test->memory, "%s/tokenizer.json", folder)));
    mr_error_raise(test->mr, "no such architecture");
    return false;
}

static void a_refused_model_costs_no_weights(void **state)
{
    scene *self = *state;
    assert_false(hub_fetch(self->test->mr, &self->test->memory, "mill/stone", refuse_architecture, self->test,
                           &self->found));
    assert_error(self->test->mr, "no such architecture");
    assert_null(strstr(self->hub.log, "safetensors"));
    self->hub.files[WEIGHTS_FILE].name = "other";
    assert_fails(self, "mill/stone", "pickled", "save_pretrained");
}

static void interrupted_transfers_continue(void **state)
{
    scene *self = *state;
    served_file *weights = &self->hub.files[WEIGHTS_FILE];
    *weights = (served_file){weights->name, WEIGHTS, .mishaps = {MISHAP_CUT, MISHAP_BUSY, MISHAP_STALL}};
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5", 1);
    assert_fetches(self, "mill/stone");
    assert_string_equal(contents_of(self, SNAPSHOT "model.safetensors"), WEIGHTS);
    assert_contains(self->hub.log, "GET /bytes/model.safetensors from 18",
                    "GET /bytes/model.safetensors from 36");
    assert_contains(text_string(&self->test->log), "HTTP 503", "nothing arrived", "trying again");
}

static void a_later_run_continues_whatever_was_left(void **state)
{
    scene *self = *state;
    const struct {
        const char *left;
        bool ignores_ranges;
        int reads;
    } cases[] = {{"abcdbc", false, 1},
                 {"abcdbc", true, 1},
                 {"damage", false, 2},
                 {WEIGHTS, false, 0},
                 {WEIGHTS "more", false, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        forget_cache(self);
        write_text(self, CACHE "blobs/" WEIGHTS_HASH ".incomplete", cases[i].left);
        self->hub.ignores_ranges = cases[i].ignores_ranges;
        self->hub.files[WEIGHTS_FILE].reads = 0;
        assert_fetches(self, "mill/stone");
        assert_string_equal(contents_of(self, SNAPSHOT "model.safetensors"), WEIGHTS);
        assert_int_equal(self->hub.files[WEIGHTS_FILE].reads, cases[i].reads);
    }
}

static void wrong_bytes_never_enter_the_cache(void **state)
{
    scene *self = *state;
    for (int i = CONFIGURATION_FILE; i <= WEIGHTS_FILE; i++) {
        served_file *file = &self->hub.files[i];
        *file = (served_file){file->name, file->contents,
                              .mishaps = {MISHAP_DAMAGE, MISHAP_EXCESS, MISHAP_DAMAGE}};
        assert_fails(self, "mill/stone", file->name, "another hash");
        assert_string_equal(contents_of(self, arena_format(&self->test->memory, SNAPSHOT "%s", file->name)),
                            "(missing)");
    }
    assert_fetches(self, "mill/stone");
}

static void refusals_say_what_to_do(void **state)
{
    scene *self = *state;
    assert_fails(self, "mill/pond", "mill/pond", "404", "check the model's name");
    const char *const replies[][2] = {
        {"401 No", "set HF_TOKEN"},
        {"403 No\r\nX-Error-Message: gated", "accept its terms"},
        {"404 No", "no such model"},
        {"429 No\r\nRetry-After: 0", "run again"},
        {"200 OK", "no commit"},
        {"302 Found\r\nLocation: /again", "redirects more than"},
        {"302 Found\r\nLocation: unknown://127.0.0.1/", "not https"},
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        self->hub.reply = replies[i][0];
        assert_fails(self, "mill/stone", replies[i][1]);
    }
    assert_false(file_exists(scratch_path(self->test, "home")));
}

static void the_token_stays_with_the_endpoint(void **state)
{
    scene *self = *state;
    self->store.files[0] = self->hub.files[WEIGHTS_FILE];
    server_start(&self->store);
    self->hub.store = self->store.address;
    write_text(self, "home/token", "stored\n");
    assert_fetches(self, "mill/stone");
    assert_contains(self->hub.log, "main/config.json from 0 Bearer stored\n",
                    "GET /bytes/config.json from 0 Bearer stored\n");
    assert_string_equal(self->store.log, "GET /bytes/model.safetensors from 0 \n");
    setenv("HF_TOKEN", "given", 1);
    assert_fetches(self, "mill/stone");
    assert_contains(self->hub.log, "Bearer given\n");
    setenv("HF_TOKEN", "two\r\nlines", 1);
    assert_fails(self, "mill/pond", "HF_TOKEN", "one word");
}

static void names_from_the_server_stay_in_the_cache(void **state)
{
    scene *self = *state;
    self->hub.commit = "../../../outside";
    assert_fails(self, "mill/stone", "no commit");
    self->hub.commit = COMMIT;
    assert_fails(self, "mill/stone@" LATER_COMMIT, "another commit");
    self->hub.files[WEIGHTS_FILE].etag = "../../../outside";
    assert_fails(self, "mill/stone", "no SHA-1 or SHA-256");
    self->hub.files[WEIGHTS_FILE] = (served_file){
        "model.safetensors.index.json", .contents = "{\"weight_map\": {\"a\": \"../outside.safetensors\"}}"};
    assert_fails(self, "mill/stone", "../outside.safetensors", "inside the model's folder");
    forget_cache(self);
    self->hub.files[FIRST_FREE_FILE] =
        (served_file){"modules.json", .contents = "[{\"path\": \"a/../../outside\"}]"};
    assert_fails(self, "mill/stone", "modules.json", "inside the model's folder");
    assert_null(strstr(self->hub.log, "outside"));
}

/* A port that is taken, but on which nothing listens. */
static int point_at_closed_port(scene *self)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(holder, (struct sockaddr *)&place, sizeof place), 0);
    assert_int_equal(getsockname(holder, (struct sockaddr *)&place, &(socklen_t){sizeof place}), 0);
    setenv("HF_ENDPOINT", arena_format(&self->test->memory, "http://127.0.0.1:%d", ntohs(place.sin_port)), 1);
    return holder;
}

static void without_the_hub_the_last_whole_snapshot_is_used(void **state)
{
    scene *self = *state;
    assert_fetches(self, "mill/stone");
    self->hub.commit = LATER_COMMIT;
    self->hub.files[WEIGHTS_FILE] =
        (served_file){"model.safetensors", "newer", .mishaps = {MISHAP_DAMAGE, MISHAP_DAMAGE}};
    assert_fails(self, "mill/stone", "another hash");
    assert_int_equal(self->hub.files[CONFIGURATION_FILE].reads, 1);
    int holder = point_at_closed_port(self);
    assert_fetches(self, "mill/stone");
    assert_string_equal(self->found.revision, COMMIT);
    assert_contains(text_string(&self->test->log), "using the copy in the cache");
    assert_fails(self, "mill/stone@" LATER_COMMIT, "check the network");
    close(holder);
}

static void pythons_snapshots_work_offline_if_they_are_whole(void **state)
{
    scene *self = *state;
    setenv("HF_HUB_OFFLINE", "1", 1);
    write_text(self, CACHE "refs/main", COMMIT);
    write_text(self, SNAPSHOT "config.json", "{}");
    assert_fails(self, "mill/stone", "lacks the weights", "HF_HUB_OFFLINE");
    write_text(self, SNAPSHOT "model.safetensors", WEIGHTS);
    write_text(self, SNAPSHOT "tokenizer.json", "{}");
    assert_fails(self, "mill/stone", "lacks tokenizer_config.json");
    write_text(self, CACHE ".no_exist/" COMMIT "/tokenizer_config.json", "");
    assert_fetches(self, "mill/stone");
    assert_contains(text_string(&self->test->log), "does not tell", "modules.json");

    write_text(self, CACHE "trees/" COMMIT ".json",
               "{\"format_version\": 1, \"files\": {\"added_tokens.json\": {}}}");
    assert_fails(self, "mill/stone", "lacks added_tokens.json");
    write_text(self, SNAPSHOT "added_tokens.json", "{}");
    unsetenv("HF_HUB_OFFLINE");
    assert_fetches(self, "mill/stone@" COMMIT);
    assert_string_equal(self->hub.log, "");
}

static void *fetch_apart(void *is_found)
{
    mr_context *mr = mr_context_new(.log_level = MR_LOG_ERROR);
    arena memory = {.error = &(error_state){0}};
    *(bool *)is_found = hub_fetch(mr, &memory, "mill/stone", NULL, NULL, &(hub_snapshot){0});
    arena_free(&memory);
    mr_context_finish(mr);
    return NULL;
}

/* A lock belongs to its open file, so threads contend as processes do. */
static void fetches_at_once_share_one_download(void **state)
{
    scene *self = *state;
    self->hub.files[WEIGHTS_FILE].mishaps[0] = MISHAP_CUT;
    pthread_t threads[3];
    bool is_found[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, fetch_apart, &is_found[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert_true(is_found[0] && is_found[1] && is_found[2]);
    assert_int_equal(self->hub.files[WEIGHTS_FILE].reads, 2);
    assert_string_equal(contents_of(self, SNAPSHOT "model.safetensors"), WEIGHTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_mistyped_path_is_no_name),
        TEST(no_accepted_file_name_climbs),
        HUB_TEST(the_needed_files_arrive_in_the_standard_layout),
        HUB_TEST(variables_choose_the_cache),
        HUB_TEST(shards_and_plain_vocabularies_are_fetched),
        HUB_TEST(a_refused_model_costs_no_weights),
        HUB_TEST(interrupted_transfers_continue),
        HUB_TEST(a_later_run_continues_whatever_was_left),
        HUB_TEST(wrong_bytes_never_enter_the_cache),
        HUB_TEST(refusals_say_what_to_do),
        HUB_TEST(the_token_stays_with_the_endpoint),
        HUB_TEST(names_from_the_server_stay_in_the_cache),
        HUB_TEST(without_the_hub_the_last_whole_snapshot_is_used),
        HUB_TEST(pythons_snapshots_work_offline_if_they_are_whole),
        HUB_TEST(fetches_at_once_share_one_download),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
