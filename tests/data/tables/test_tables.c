/* Tables and lists mean the same however they were saved, or say why they cannot be read. */
#include "tests/data/samples.h"

#include "data/tables/number.h"

#include <string.h>

static mr_dataset *table_of(fixture *test, const char *contents)
{
    return mr_dataset_open(test->mr, scratch_text(test, "table.csv", contents));
}

/* For text of at most U+07FF. */
static const char *as_utf16(fixture *test, const char *name, const char *contents, bool is_big)
{
    text out = {.memory = &test->memory};
    text_append_bytes(&out, is_big ? "\xfe\xff" : "\xff\xfe", 2);
    for (const uint8_t *next = (const uint8_t *)contents; *next; next++) {
        unsigned unit = *next;
        if (unit >= 0xc0)
            unit = (unit & 31) << 6 | (*++next & 63);
        text_append_bytes(&out, (uint8_t[]){(uint8_t)(unit >> 8 * is_big), (uint8_t)(unit >> 8 * !is_big)},
                          2);
    }
    return scratch_file(test, name, out.bytes, out.length);
}

static void a_table_reads_the_same_however_it_was_saved(void **state)
{
    fixture *test = *state;
    static const char *const forms[] = {
        "width,höhe,label\n1.5,-1200,café\n2.125,3,tea\n",
        "\xef\xbb\xbfwidth,höhe,label\r\n1.5,-1200,café\r\n2.125,3,tea",
        "width,h\xf6he,label\r1.5,-1200,caf\xe9\r2.125,3,tea\r",
        "WIDTH;HÖHE;Label\n1,5;-1.200;café\n2,125;3;tea\n",
        "sep=;\nwidth;höhe;label\n1,5;-1 200,0;café\n2,125;3;tea\n",
        "width\thöhe\tlabel\n1,5\t−1200\tcafé\n2,125\t+3\ttea\n",
        "width|höhe|label\n15e-1|-1,200.00|café\n2.125|3.|tea\n",
        "\"width\",\"höhe\",\"label\"\n\"1,5\",\"-1200\",\"café\"\n\"2,125\",\"3\",\"tea\"\n",
        "Drinks, by size\n\n width , höhe , label \n\n 1.5 , -1200 , café\xc2\xa0\n,,\n2.125,3,tea,\n \n",
        "Drinks;;;\n;;;\n;label;höhe;width\n0;café;-1200;1,5\n1;tea;3;2,125\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms) + 2; i++) {
        const char *path = i < COUNT_OF(forms) ? scratch_text(test, "table.csv", forms[i])
                                               : as_utf16(test, "table.csv", forms[3], i % 2);
        mr_dataset *table = mr_dataset_open(test->mr, path, .features = MR_NAMES("width", "höhe"));
        assert_ok(test->mr);
        assert_yields(test, table, "[1.5 -1200] [2.125 3]");
        assert_labels(test, table, "0 1");
        assert_string_equal(mr_dataset_class_names(table)[0], "café");
    }
}

static void numbers_show_their_decimal_mark_or_their_doubt(void **state)
{
    (void)state;
    static const struct {
        const char *field;
        double value;
        char decimal, doubtful;
    } cases[] = {
        {"12", 12, 0, 0},
        {"0,125", 0.125, ',', 0},
        {"1234.567", 1234.567, '.', 0},
        {"1,234", 1.234, 0, ','},
        {"1.234.567", 1234567, ',', 0},
        {"12,34,567.5", 1234567.5, '.', 0},
        {"1'234", 1234, 0, 0},
        {"1,234E+03", 1234, ',', 0},
        {"-.5", -0.5, '.', 0},
        {"0.10000000000000000555", 0.1, '.', 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        written_number number = number_parse(cases[i].field);
        assert_true(number.is_number && number.value == cases[i].value);
        assert_int_equal(number.decimal_mark, cases[i].decimal);
        assert_int_equal(number.doubtful_mark, cases[i].doubtful);
    }
    for (const char *const *word =
             MR_NAMES("", "-", "1.2.3", "1 2", "1e", "12%", "nan", "01.02.2024", "0x10");
         *word; word++)
        assert_false(number_parse(*word).is_number);
}

static void what_cannot_be_told_is_refused_with_its_line(void **state)
{
    fixture *test = *state;
    assert_refused(test, mr_dataset_skip_bad(table_of(test, "a;label\n7;x\n1.234;y\n")), "line 3", "1.234",
                   "ambiguous");
    assert_refused(test, table_of(test, "a,label\n\"1,234\",x\n"), "line 2", "1,234", "ambiguous");
    assert_refused(test, table_of(test, "a,label\n1,x\n1,5,y\n"), "line 3", "3 fields");
    assert_refused(test, table_of(test, "a,label\n\nn/a,x\n"), "line 3", "\"n/a\"", "column \"a\"");
    assert_refused(test, table_of(test, "a,label\n1,\n"), "line 2", "no label");
    assert_refused(test, table_of(test, "text,label\n\"open,x\nnext,y\n"), "line 2", "quote");
    assert_refused(test, table_of(test, "text,label\n\"open,x\n\"next\",y\n"), "line 2", "quote");
    assert_refused(test, table_of(test, "1,2,x\n3,4,y\n"), "no header");
    assert_refused(test, table_of(test, "a,label\n"), "no rows");
    assert_refused(test, table_of(test, ""), "empty");
    assert_refused(test, mr_dataset_table(test->mr, scratch_text(test, "t.csv", "a,b\n1,2\n"), .label = "c"),
                   "t.csv", "no column \"c\"", "\"a\", \"b\"");
}

static void labels_are_integers_measurements_or_names(void **state)
{
    fixture *test = *state;
    mr_dataset *whole = table_of(test, "a,target\n1,7\n2,3.0\n");
    assert_labels(test, whole, "7 3");
    assert_int_equal(mr_element_find(mr_dataset_peek(whole), "y")->dtype, MR_INT64);
    assert_labels(test, mr_dataset_skip_bad(table_of(test, "a,target\n1,0.5\n2,NA\n3,2\n")), "0.5 2");
    assert_labels(test, table_of(test, "a,class\n1,b\n2,10\n3,B\n"), "2 0 1");
    assert_labels(test, table_of(test, "a,b\ntrue,FALSE\n"), "none");
}

static void classes_that_look_alike_are_pointed_out(void **state)
{
    fixture *test = *state;
    table_of(test, "a,label\n1,C\n2,C++\n3,1.5x\n4,15x\n");
    assert_null(strstr(text_string(&test->log), "two classes"));
    for (const char *const *twin = MR_NAMES("ROSÉ", "rose\xcc\x81", "rosé.", "\xef\xbd\x92osé"); *twin;
         twin++) {
        test->log.length = 0;
        table_of(test, arena_format(&test->memory, "a,label\n1,rosé\n2,%s\n", *twin));
        assert_contains(text_string(&test->log), "two classes", *twin);
    }
}

static void text_keeps_its_quotes_separators_and_line_breaks(void **state)
{
    fixture *test = *state;
    const char *path =
        scratch_text(test, "t.csv", "n,review,label\r\n1,\"a, \"\"b\"\";\r\nc\",x\r\n2,5\" nail,y\r\n");
    assert_yields(test, mr_dataset_open(test->mr, path), "<a, \"b\";\nc> <5\" nail>");
    mr_dataset *both = mr_dataset_table(test->mr, path, MR_NAMES("n"), .text = "review");
    assert_string_equal(dataset_text(test, both, "inputs/features"), "[1] [2]");
    assert_contains(dataset_text(test, both, "inputs/text"), "nail");
    assert_contains(mr_element_origin(mr_dataset_peek(mr_dataset_skip(both, 1)), 0), "t.csv line 4");
    assert_yields(test, table_of(test, "text\none, two\nthree, four; five\n"),
                  "<one, two> <three, four; five>");
}

static void any_row_is_found_among_blank_and_very_long_ones(void **state)
{
    fixture *test = *state;
    text rows = {.memory = &test->memory};
    text_append(&rows, "n\n");
    for (int row = 0; row < 400; row++)
        text_append(&rows, "%*d\r\n%s", row == 200 ? 70000 : 0, row, row % 2 ? "\n" : "");
    mr_dataset *table = table_of(test, text_string(&rows));
    assert_yields(test, mr_dataset_shard(table, 99, 3), "[3] [102] [201] [300] [399]");
    assert_contains(mr_element_origin(mr_dataset_peek(mr_dataset_skip(table, 300)), 0), "line 452");
}

static void a_tables_split_does_not_depend_on_where_a_row_stands(void **state)
{
    fixture *test = *state;
    for (int row = 0; row < 20; row++) {
        mr_dataset *alone = table_of(test, arena_format(&test->memory, "a,b\n%d.5,1\n", row));
        mr_dataset *moved = table_of(test, arena_format(&test->memory, "a;b\n99;99\n%d,5;1\n", row));
        assert_int_equal(mr_dataset_size(mr_dataset_split(alone, 0.5)),
                         mr_dataset_size(mr_dataset_split(mr_dataset_skip(moved, 1), 0.5)));
    }
}

static void a_list_may_lack_labels_but_not_only_some(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 1, 1, 7);
    assert_yields(test, mr_dataset_decode_image(table_of(test, "File\na.png\n"), 1), "[7]");
    assert_labels(test, table_of(test, "a.png\na.png\n"), "none none");
    assert_refused(test, table_of(test, "a.png,cat\na.png\n"), "line 2", "no label");
}

static void a_list_takes_its_labels_from_the_column_that_is_asked_for(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 1, 1, 7);
    const char *path = scratch_text(test, "list.csv", "image,id,label,Breed\na.png,1,0,7\na.png,2,1,5\n");
    assert_labels(
        test,
        mr_dataset_open(test->mr, scratch_text(test, "bare.csv", "file,breed\na.png,3\n"), .label = "breed"),
        "3");
    assert_labels(test, mr_dataset_open(test->mr, path, .label = "breed"), "7 5");
    assert_refused(test, mr_dataset_open(test->mr, path, .label = "colour"), "list.csv", "\"colour\"");
}

static void a_sentence_that_ends_like_an_images_name_is_still_text(void **state)
{
    fixture *test = *state;
    assert_labels(test, table_of(test, "text,label\nfine,1\nlook at cat.jpg,0\n"), "1 0");
}

static void a_list_of_two_columns_may_call_its_label_anything(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 2, 2, 0);
    for (const char *const *form =
             MR_NAMES("filename,breed\na.png,pug\na.png,collie\n", "labels;file\npug;a.png\ncollie;a.png\n");
         *form; form++)
        assert_labels(test, mr_dataset_open(test->mr, scratch_text(test, "list.csv", *form)), "1 0");
}

static void a_word_among_whole_labels_is_warned_of(void **state)
{
    fixture *test = *state;
    mr_dataset_table(test->mr, scratch_text(test, "prices.csv", "rooms,target\n1,100\n2,250\n3,N/A\n"));
    assert_contains(text_string(&test->log), "warning: ", "prices.csv", "\"N/A\" is not a number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_table_reads_the_same_however_it_was_saved),
        TEST(numbers_show_their_decimal_mark_or_their_doubt),
        TEST(what_cannot_be_told_is_refused_with_its_line),
        TEST(labels_are_integers_measurements_or_names),
        TEST(classes_that_look_alike_are_pointed_out),
        TEST(text_keeps_its_quotes_separators_and_line_breaks),
        TEST(any_row_is_found_among_blank_and_very_long_ones),
        TEST(a_tables_split_does_not_depend_on_where_a_row_stands),
        TEST(a_list_may_lack_labels_but_not_only_some),
        TEST(a_list_takes_its_labels_from_the_column_that_is_asked_for),
        TEST(a_sentence_that_ends_like_an_images_name_is_still_text),
        TEST(a_list_of_two_columns_may_call_its_label_anything),
        TEST(a_word_among_whole_labels_is_warned_of),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
