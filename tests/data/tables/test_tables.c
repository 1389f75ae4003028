/* Tables and lists mean the same however they were saved, or say why they cannot be read. */
#include "tests/data/samples.h"

#include "data/tables/fields/number.h"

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
        "width,höhe,label\r1.5,-1200,café\r2.125,3,tea\r",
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
    assert_refused(test, table_of(test, "a,label\n1,\n2,x\n"), "line 2", "no label");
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

static void text_that_is_not_utf8_is_refused_with_its_line_and_the_remedy(void **state)
{
    fixture *test = *state;
    for (const char *const *bytes =
             MR_NAMES("caf\xe9", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc0\xaf", "\xe2\x82");
         *bytes; bytes++) {
        assert_null(table_of(test, arena_format(&test->memory, "a,label\r\n1,é\r2,%s", *bytes)));
        assert_error(test->mr, "table.csv line 3", "UTF-8", "--encoding", ".encoding");
    }
    assert_refused(test, table_of(test, "a.png,cat\nb.png,caf\xe9\n"), "line 2", "--encoding");
    const char *unmarked = scratch_file(test, "wide.txt", "a\0\n\0007\0", 6);
    assert_refused(test, mr_dataset_open(test->mr, unmarked), "line 1", "--encoding");
    assert_yields(test, mr_dataset_open(test->mr, unmarked, .encoding = "utf-16le"), "[7]");
    assert_refused(test,
                   mr_dataset_open(test->mr, scratch_file(test, "cut.csv",
                                                          "\xff\xfe"
                                                          "a\0\n\0007",
                                                          7)),
                   "line 2", "UTF-16LE");
}

static void a_long_text_is_checked_to_its_end(void **state)
{
    fixture *test = *state;
    text rows = {.memory = &test->memory};
    text_append(&rows, "text\n");
    for (int row = 0; row < 9000; row++)
        text_append(&rows, "猫é😀%d\r\n", row);
    assert_int_equal(mr_dataset_size(table_of(test, text_string(&rows))), 9000);
    text_append(&rows, "\xff\n");
    assert_refused(test, table_of(test, text_string(&rows)), "line 9002", "--encoding");
}

static void a_declared_encoding_is_read_unless_a_mark_says_otherwise(void **state)
{
    fixture *test = *state;
    const char *paths[] = {
        scratch_text(test, "table.csv", "a,label\n1,\xea\xee\xf2\n"),
        scratch_text(test, "list.csv", "a.png,\xea\xee\xf2\n"),
        scratch_text(test, "marked.csv",
                     "\xef\xbb\xbf"
                     "a,label\n1,кот\n"),
        as_utf16(test, "wide.csv", "a,label\n1,кот\n", true),
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_string_equal(
            mr_dataset_class_names(mr_dataset_open(test->mr, paths[i], .encoding = "windows-1251"))[0],
            "кот");
    const char *path = scratch_text(test, "t.csv", "text|label\n\x83\x7c|x\n"); /* a letter ends with "|" */
    assert_yields(test, mr_dataset_table(test->mr, path, .encoding = "shift_jis"), "<ポ>");
    assert_refused(test, mr_dataset_table(test->mr, path, .encoding = "morse"), "\"morse\"", "iconv -l");
}

static void a_row_of_data_is_never_the_header(void **state)
{
    fixture *test = *state;
    static const struct {
        const char *rows, *label;
    } cases[] = {
        {"6,148,0\n1,85,1\n3,137,0\n5,116,1\n", "3"},
        {"1,2,3\n4,5,6\n", "3"},
        {"0,1,2\n3,4,5\n6,7,8\n", "2"},
        {"ann,3,5\nbob,1,2\ncid,4,4\n", "3"},
        {"0.1,0.2,target\n0.3,0.4,clutter\n0.5,0.6,target\n", NULL},
        {"0.3,0.4,clutter\n0.1,0.2,target\n0.5,0.6,clutter\n", NULL},
        {"spam\twin a prize\nham\tsee you\nspam\tcall now\n", "spam"},
        {"ham\tsee you\nspam\twin a prize\nham\tall fine\n", NULL},
        {"review,pos\ngood fun,pos\nbad plot,neg\n", NULL},
        {"good fun,pos\ntext,odd\nbad plot,neg\nfine film,pos\n", NULL},
        {"good fun\nbad plot\nreview\nfine film\n", NULL},
        {"true,false,1\nfalse,true,0\n", NULL},
        {"1,2,3\nNA,NA,1\n4,5,6\n", NULL},
        {"1,2,0\na,b,label\n3,4,1\n", NULL},
        {"a.png,cat\npath,label\nb.png,cat\n", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (mr_dataset_open(test->mr, scratch_text(test, "t.csv", cases[i].rows), .label = cases[i].label))
            fail_msg("a header was found in %s", cases[i].rows);
        assert_error(test->mr, "t.csv", "no header");
    }
    scratch_image(test, "a.png", 1, 1, 7);
    assert_labels(test, table_of(test, "a.png,image\na.png,drawing\n"), "1 0");
}

static void names_may_be_numbers_or_classes_where_that_is_plain(void **state)
{
    fixture *test = *state;
    assert_labels(
        test, mr_dataset_open(test->mr, scratch_text(test, "t.csv", ",0,1\n0,0.5,7\n"), .label = "1"), "7");
    const char *years = scratch_text(test, "t.csv", "land,2019,2020\nPeru,3,4\nChad,5,6\n");
    assert_labels(test, mr_dataset_open(test->mr, years, MR_NAMES("2019"), .label = "2020"), "4 6");
    assert_labels(test, table_of(test, "400.5,401,label\n1,2,7\n"), "7");
    const char *spam = scratch_text(test, "t.csv", "text,spam\nhello,ham\nwin now,spam\n");
    assert_labels(test, mr_dataset_open(test->mr, spam, .label = "spam"), "0 1");
    assert_labels(test, table_of(test, "Samples,2\na,label\n1,7\n2,8\n"), "7 8");
    assert_contains(text_string(&test->log), "line 1: left out");
}

static void a_missing_label_is_a_bad_example_and_no_class(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 1, 1, 7);
    for (const char *const *mark =
             MR_NAMES("", "NA", "n/a", "NaN", "NULL", "?", "#N/A", "-", "<NA>", "#DIV/0!");
         *mark; mark++)
        for (const char *const *first = MR_NAMES("x,label\n1", "path,label\na.png"); *first; first++) {
            const char *input = strchr(*first, '\n') + 1;
            static const char *const labels[][3] = {
                {"250", "30.0", "250 30"}, {"0.5", "2", "0.5 2"}, {"dog", "cat", "1 0"}};
            for (size_t i = 0; i < COUNT_OF(labels); i++) {
                mr_dataset *rows =
                    table_of(test, arena_format(&test->memory, "%s,%s\n%s,%s\n%s,%s\n", *first, labels[i][0],
                                                input, *mark, input, labels[i][1]));
                assert_labels(test, mr_dataset_skip_bad(rows), labels[i][2]);
                assert_refused(test, rows, "line 3", "no label", "--skip-bad");
            }
        }
    assert_labels(test, mr_dataset_skip_bad(table_of(test, "a,label\n1,7\n2,None\n3,inf\n4,9\n")), "7 9");
    assert_labels(test, table_of(test, "a,label\n1,?\n2,?\n"), "none none");
    assert_refused(test, table_of(test, "a,label\n,1\n2,0\n"), "line 2", "missing value", "--skip-bad");
}

static void a_word_is_a_class_unless_it_stands_among_measurements(void **state)
{
    fixture *test = *state;
    assert_labels(test, table_of(test, "a,label\n1,2\n2,1\n3,other\n"), "1 0 2");
    assert_contains(text_string(&test->log), "warning: ", "\"other\" is not a number");
    assert_labels(test, table_of(test, "a,label\n1,None\n2,Mild\n"), "1 0");
    assert_labels(test, table_of(test, "a,label\n1,NA\n2,EU\n"), "1 0");
    assert_labels(test, table_of(test, "a,label\n1,-\n2,+\n"), "1 0");
    text rows = {.memory = &test->memory};
    text_append(&rows, "a,target\n0,broken\n");
    for (int row = 0; row < 12; row++)
        text_append(&rows, "1,%d\n", 100 + row);
    mr_dataset *prices = table_of(test, text_string(&rows));
    assert_labels(test, mr_dataset_take(mr_dataset_skip(prices, 1), 2), "100 101");
    assert_refused(test, prices, "line 2", "\"broken\" is not a number");
}

static void the_label_is_never_an_input(void **state)
{
    fixture *test = *state;
    const char *path = scratch_text(test, "t.csv", "a,text,label\n1,2,0\n");
    assert_refused(test, mr_dataset_table(test->mr, path, MR_NAMES("a", "LABEL"), .label = "label"),
                   "its answer");
    assert_refused(test, mr_dataset_table(test->mr, path, .text = "text", .label = "text"), "its answer");
    assert_labels(test, mr_dataset_table(test->mr, path, .text = "label"), "none");
    assert_yields(test, mr_dataset_table(test->mr, path, .label = "text"), "[1 0]");
    assert_refused(test, table_of(test, "a,label,label\n1,0,0\n"), "two columns", "\"label\"");
    assert_refused(test, table_of(test, "a,a,label\n1,2,0\n"), "two columns", "\"a\"");
    assert_refused(test, table_of(test, "path,label,label\na.png,0,1\n"), "two columns");
    for (const char *const *twin = MR_NAMES("Label", "label.1", "target"); *twin; twin++)
        assert_refused(test, table_of(test, arena_format(&test->memory, "a,label,%s\n5,0,0\n6,1,1\n", *twin)),
                       *twin, "copy of the label");
    assert_refused(
        test,
        mr_dataset_open(test->mr, scratch_text(test, "l.csv", "path,label\na.png,0\n"), .label = "path"),
        "holds the paths");
}

static void remembered_columns_are_found_by_name_or_refused(void **state)
{
    fixture *test = *state;
    const char *steps = mr_dataset_preprocessing(
        mr_dataset_table(test->mr, scratch_text(test, "old.csv", "a,A,y\n1,2,3\n"), .label = "y"));
    mr_dataset *moved =
        mr_dataset_open(test->mr, scratch_text(test, "t.csv", "y,A,a\n3,2,1\n"), .preprocessing = steps);
    assert_yields(test, moved, "[1 2]");
    assert_labels(test, moved, "3");
    static const char *const cases[][2] = {{"b,y\n1,3\n", "no column \"a\""},
                                           {"a,y\n1,3\n", "one column for both"},
                                           {"1,2,3\n4,5,6\n", "no header"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(
            test, mr_dataset_open(test->mr, scratch_text(test, "t.csv", cases[i][0]), .preprocessing = steps),
            cases[i][1]);
}

static void bare_quotes_merge_no_rows(void **state)
{
    fixture *test = *state;
    static const char *const cases[][2] = {
        {"text\tlabel\n\"no\tneg\nok\tpos\nsaid no\"\tneg\n", "<\"no> <ok> <said no\">"},
        {"label\ttext\nneg\t\"no\npos\t\"dull\" it is\npos\tok\n", "<\"no> <\"dull\" it is> <ok>"},
        {"label\ttext\nneg\t\"no\r\n\r\npos\t5\"\n", "<\"no> <5\">"},
        {"text\tnote\tlabel\n\"a\tb\"\tx\n\"c\td\ty\ne\tf\"\tx\n", "<\"a> <\"c> <e>"},
        {"text,label\nfine,pos\n\"no,neg\nok,pos\nsaid no\",neg\n", "<fine> <\"no> <ok> <said no\">"},
        {"label,text\n1,\"no\n0,said no\"\n1,ok\n", "<\"no> <said no\"> <ok>"},
        {"text,label\n\"no,neg\n\"a, b\",neg\n\"c, d\" e,pos\n", "<\"no> <a, b> <\"c, d\" e>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_yields(test, table_of(test, cases[i][0]), cases[i][1]);
    assert_int_equal(mr_dataset_size(table_of(test, "\"a.png\tcat\nb.png\tdog\nc.png\"\tcat\nd.png\tdog\n")),
                     4);
    assert_refused(test, table_of(test, "a,label\n1,\"cat\n2,dog\n"), "line 2", "quote");
    assert_refused(test, table_of(test, "a.png,\"cat\nb.png,dog\nc.png,dog\"\n"), "line 1", "quote");
    assert_labels(test, mr_dataset_skip_bad(table_of(test, "text,label\n\"a, b, c\nok,y\n")), "0");
}

static void quoted_lines_stay_one_field_though_they_hold_separators(void **state)
{
    fixture *test = *state;
    static const char *const cases[][2] = {
        {"text,label\n\"red,green\nblue\",x\nok,y\n", "<red,green\nblue> <ok>"},
        {"text,label\n\"costs 1,200\nor more\",1\nok,0\n", "<costs 1,200\nor more> <ok>"},
        {"label,text\nx,\"Hi\nwell, yes\"\ny,ok\n", "<Hi\nwell, yes> <ok>"},
        {"label,text\n1,\"only\n1,200\"\n5,ok\n", "<only\n1,200> <ok>"},
        {"label,text\nno,\"Buy it?\nno, never\"\nyes,ok\n", "<Buy it?\nno, never> <ok>"},
        {"text\tlabel\n\"one\ntwo\"\tx\n", "<one\ntwo>"},
        {"text\tlabel\n\"one\twith a tab\ntwo\"\tx\nok\ty\n", "<one\twith a tab\ntwo> <ok>"},
        {"text\n\"one\ntwo\"\nok\n", "<one\ntwo> <ok>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_yields(test, table_of(test, cases[i][0]), cases[i][1]);
}

static void the_headers_of_joined_files_are_no_examples(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 1, 1, 7);
    for (const char *const *rows =
             MR_NAMES("a,label\n1,7\na,label\n2,9\n", "path,label\na.png,7\nPath,Label\na.png,9\n",
                      "text,label\nok,7\n\xef\xbb\xbf\"text\",label\nno,9\n");
         *rows; rows++) {
        test->log.length = 0;
        assert_labels(test, table_of(test, *rows), "7 9");
        assert_contains(text_string(&test->log), "line 3: left out", "repeats the header");
    }
    assert_refused(test, table_of(test, "text,label\nok,7\nlabel,text\n9,no\n"), "line 3", "second header");
}

static void titles_and_totals_in_a_list_are_no_examples(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a.png", 1, 1, 7);
    assert_labels(test, table_of(test, "photo,breed\na.png,7\na.png,9\nTotal,2\n,16\n"), "7 9");
    assert_contains(text_string(&test->log), "line 1: left out", "line 4: left out", "line 5: left out");
    assert_refused(test, table_of(test, "a.png,7\nlost,7\n"), "line 2", "lost");
}

static mr_dataset *sheet_of(fixture *test, const char *above, const char *below)
{
    const char *rows = arena_format(
        &test->memory, "day,a,b,target\n%sMon,1.5,20,12.5\nTue,2.5,18,9.5\nWed,4,3,15.25\n%s", above, below);
    test->log.length = 0;
    return mr_dataset_open(test->mr, scratch_text(test, "sheet.csv", rows), MR_NAMES("a", "b"));
}

static void totals_and_footers_are_no_examples(void **state)
{
    fixture *test = *state;
    for (const char *const *row =
             MR_NAMES("Total,8,41,37.25\n", "GRAND TOTAL:,8,41,\n", "Total,8,13.67,37\n",
                      "Kokku,8,41,37.25\n", ",8,41,37.25\n", ",,,37.25\n", "Total,9,41,39\n",
                      "Total,8,14,11\n", "Average,2.67,13.67,12.42\n", "Keskmine,2.67,13.67,12.42\n",
                      "Median,2.5,18,12.5\n", ",Total,41,37.25\n", "Source: a survey\n", "count,3,3,3\n",
                      "Sum,8,41,37.25\nMean,2.7,13.7,12.4\nMax,4,20,15.25\n");
         *row; row++) {
        if (mr_dataset_size(sheet_of(test, "", *row)) != 3)
            fail_msg("%s is an example", *row);
        assert_contains(text_string(&test->log), "sheet.csv line 5: left out");
    }
    for (const char *const *row = MR_NAMES("Total,8,41,37.25\n", "Kokku,8,41,37.25\n"); *row; row++) {
        assert_labels(test, sheet_of(test, *row, ""), "12.5 9.5 15.25");
        assert_labels(test, sheet_of(test, *row, *row), "12.5 9.5 15.25");
        assert_labels(test, sheet_of(test, "", arena_format(&test->memory, "%sThu,1,1,1\n", *row)),
                      "12.5 9.5 15.25 1");
    }
    assert_labels(test,
                  sheet_of(test, "", "May total,8,41,37.25\nThu,1,2,3\nJune total,1,2,3\nTotal,9,43,40.25\n"),
                  "12.5 9.5 15.25 3");
    assert_labels(test,
                  sheet_of(test, "Total,11,46,44.25\nMay total,8,41,37.25\n",
                           "June total,3,5,7\nThu,1,2,3\nFri,2,3,4\n"),
                  "12.5 9.5 15.25 3 4");
    assert_labels(test, sheet_of(test, "Sum,8,41,37.25\nMean,2.7,13.7,12.4\n", ""), "12.5 9.5 15.25");
    assert_labels(test, table_of(test, "text,label\nfine,pos\ndull,neg\nTotal,2\n"), "1 0");
    mr_dataset *named = table_of(test, "a,label\n5,cat\n7,dog\n12,Total\n");
    assert_labels(test, named, "0 1");
    assert_null(mr_dataset_class_names(named)[2]);
    assert_labels(test, table_of(test, "a;b;label\n400,5;900;x\n833,5;1.100;y\n1.234;2.000;Summe\n;;\n"),
                  "0 1");
    assert_labels(test, table_of(test, "text,label\nfine,3\ngood,4\nTotal,7\n"), "3 4");
}

static void examples_that_resemble_totals_are_kept(void **state)
{
    fixture *test = *state;
    assert_int_equal(mr_dataset_size(sheet_of(test, "Total,3,4,5\n", "Max,4,20,15.25\nTotal,2,7,9\n")), 6);
    static const char *const cases[][2] = {
        {"a,label\n1,Partial\n2,None\n3,Total\n4,Total\n", "1 0 2 2"},
        {"a,label\n1,poor\n3,good\n2,average\n", "2 1 0"},
        {"text,label\nfine,1\nbad,0\nTotal,1\n", "1 0 1"},
        {"text,label\nfine,1\nok,0\ntotal waste,1\nmean,0\n", "1 0 1 0"},
        {"a,b,target\n1,2,3\n2,4,6\n3,6,9\n", "3 6 9"},
        {"a,target\n0,0\n0,0\n0,0\n0,0\n", "0 0 0 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_labels(test, table_of(test, cases[i][0]), cases[i][1]);
    assert_null(strstr(text_string(&test->log), "left out"));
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
        TEST(text_that_is_not_utf8_is_refused_with_its_line_and_the_remedy),
        TEST(a_long_text_is_checked_to_its_end),
        TEST(a_declared_encoding_is_read_unless_a_mark_says_otherwise),
        TEST(a_row_of_data_is_never_the_header),
        TEST(names_may_be_numbers_or_classes_where_that_is_plain),
        TEST(a_missing_label_is_a_bad_example_and_no_class),
        TEST(a_word_is_a_class_unless_it_stands_among_measurements),
        TEST(the_label_is_never_an_input),
        TEST(remembered_columns_are_found_by_name_or_refused),
        TEST(bare_quotes_merge_no_rows),
        TEST(quoted_lines_stay_one_field_though_they_hold_separators),
        TEST(the_headers_of_joined_files_are_no_examples),
        TEST(titles_and_totals_in_a_list_are_no_examples),
        TEST(totals_and_footers_are_no_examples),
        TEST(examples_that_resemble_totals_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
