/* The tables of docs/layers.md list exactly what the registries hold. */
#include "tests/support/support.h"

#include "core/layers/activations.h"
#include "core/layers/registry.h"
#include "core/model/options/initializer.h"
#include "core/training/setup.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

typedef LIST(const char *) word_list;

/* A row's words in backquotes, in its first two columns. */
typedef struct row {
    word_list names, spellings;
} row;
typedef LIST(row) row_list;

static void append_file(text *out, const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    for (char line[1024]; fgets(line, sizeof line, file);)
        text_append(out, "%s", line);
    assert_int_equal(fclose(file), 0);
}

static row read_row(fixture *test, const char *line)
{
    row result = {0};
    for (int column = 0; *line != '\n' && column <= 2; line++) {
        column += *line == '|';
        if (*line != '`')
            continue;
        int length = (int)strcspn(++line, "`");
        word_list *words = column == 1 ? &result.names : &result.spellings;
        assert_true(LIST_PUSH(&test->memory, words, arena_format(&test->memory, "%.*s", length, line)));
        line += length;
    }
    return result;
}

/* Those between a heading and the next. */
static row_list read_rows(fixture *test, const char *heading)
{
    text page = {.memory = &test->memory};
    append_file(&page, source_path(test, "docs/layers.md"));
    const char *line = strstr(text_string(&page), arena_format(&test->memory, "\n## %s\n", heading));
    row_list rows = {0};
    while (line && (line = strchr(line + 1, '\n')) && line[1] && line[1] != '#')
        if (strncmp(line, "\n| `", 4) == 0)
            assert_true(LIST_PUSH(&test->memory, &rows, read_row(test, line + 1)));
    return rows;
}

static void assert_lists_exactly(row_list rows, word_list registered)
{
    size_t listed = 0;
    for (size_t i = 0; i < rows.count; i++)
        listed += rows.items[i].names.count;
    for (size_t n = 0; n < registered.count; n++) {
        bool found = false;
        for (size_t i = 0; i < rows.count; i++)
            for (size_t j = 0; j < rows.items[i].names.count; j++)
                found |= text_equal(rows.items[i].names.items[j], registered.items[n]);
        if (!found)
            fail_msg("docs/layers.md lacks %s", registered.items[n]);
    }
    assert_int_equal(listed, registered.count);
}

/* Each row's spelling in C is a macro of the public headers, or a string that finds the row's type. */
static void assert_spellings_work(fixture *test, row_list rows, const component_family *family)
{
    text headers = {.memory = &test->memory};
    glob_t found;
    assert_int_equal(glob(source_path(test, "include/millrace/{,*/}*.h"), GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        append_file(&headers, found.gl_pathv[i]);
    globfree(&found);
    for (const row *entry = rows.items; entry < rows.items + rows.count; entry++) {
        for (size_t i = 0; i < entry->spellings.count; i++) {
            const char *word = entry->spellings.items[i];
            const char *unquoted = arena_format(&test->memory, "%.*s", (int)strlen(word) - 2, word + 1);
            bool works = *word == '"' ? component_type_find(family, unquoted) ==
                                            component_type_find(family, entry->names.items[0])
                                      : strstr(text_string(&headers),
                                               arena_format(&test->memory, "#define %s(", word)) != NULL;
            if (!works)
                fail_msg("%s does not give a %s", word, entry->names.items[0]);
        }
    }
}

static void the_table_of_layers_is_true(void **state)
{
    fixture *test = *state;
    word_list names = {0};
    for (const layer_type *const *type = layer_types; *type; type++)
        assert_true(LIST_PUSH(&test->memory, &names, (*type)->class_name));
    assert_lists_exactly(read_rows(test, "Layers"), names);
    assert_spellings_work(test, read_rows(test, "Layers"), NULL);
}

static void the_table_of_activations_is_true(void **state)
{
    fixture *test = *state;
    word_list names = {0};
    for (const named_activation *entry = activations; entry->name; entry++)
        assert_true(LIST_PUSH(&test->memory, &names, entry->name));
    assert_lists_exactly(read_rows(test, "Activations"), names);
}

static void the_table_of_initializers_is_true(void **state)
{
    fixture *test = *state;
    word_list names = {0};
    for (size_t i = 0; initializer_at(i); i++)
        assert_true(LIST_PUSH(&test->memory, &names, initializer_at(i)));
    assert_lists_exactly(read_rows(test, "Initializers"), names);
}

static void the_tables_of_losses_metrics_optimizers_and_schedules_are_true(void **state)
{
    fixture *test = *state;
    const struct {
        const char *heading;
        const component_family *family;
    } tables[] = {{"Losses", &loss_family},
                  {"Metrics", &metric_family},
                  {"Optimizers", &optimizer_family},
                  {"Schedules", &schedule_family}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        word_list names = {0};
        for (const component_type *const *type = tables[i].family->types; *type; type++)
            assert_true(LIST_PUSH(&test->memory, &names, (*type)->class_name));
        assert_lists_exactly(read_rows(test, tables[i].heading), names);
        assert_spellings_work(test, read_rows(test, tables[i].heading), tables[i].family);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_table_of_layers_is_true),
        TEST(the_table_of_activations_is_true),
        TEST(the_table_of_initializers_is_true),
        TEST(the_tables_of_losses_metrics_optimizers_and_schedules_are_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
