/* The usual names of two texts that belong together. */
#include "data/tables/pairs.h"

static const char *const usual_pairs[][2] = {
    {"text", "text_pair"},      {"sentence1", "sentence2"}, {"sentence_a", "sentence_b"},
    {"text1", "text2"},         {"text_a", "text_b"},       {"premise", "hypothesis"},
    {"question1", "question2"}, {"question", "sentence"},   {"question", "passage"},
    {"query", "passage"},
};

column_pair pair_find(const csv_row *names)
{
    for (size_t i = 0; i < COUNT_OF(usual_pairs); i++) {
        column_pair found = {csv_find(names, usual_pairs[i][0]), csv_find(names, usual_pairs[i][1])};
        if (found.first >= 0 && found.second >= 0)
            return found;
    }
    return (column_pair){-1, -1};
}

void pair_report(const mr_dataset *source, const csv_row *names, column_pair read, bool was_asked)
{
    mr_context *mr = source->base.context;
    column_pair usual = pair_find(names);
    if (read.second >= 0 && !was_asked)
        mr_log(mr, MR_LOG_INFO, "%s: each example is a pair of \"%s\" and \"%s\"", source->name,
               csv_field(names, read.first), csv_field(names, read.second));
    else if (read.second < 0 && read.first >= 0 && (read.first == usual.first || read.first == usual.second))
        mr_log(mr, MR_LOG_WARNING,
               "%s: \"%s\" and \"%s\" look like a pair, but only \"%s\" is read; for both, give --text and "
               "--text-pair (in C, .text and .text_pair)",
               source->name, csv_field(names, usual.first), csv_field(names, usual.second),
               csv_field(names, read.first));
}
