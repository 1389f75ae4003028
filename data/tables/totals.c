/* Telling the rows of a table that sum up other rows.
 *
 * Arithmetic decides, since a word may be a real class or be in any language. The less else sets a row apart,
 * the more unlikely its numbers must be to have come about by chance. */
#include "data/tables/totals.h"

#include "data/engine/names.h"

#include <math.h>
#include <string.h>

/* The evidence that a row with no word needs, in about the number of decimal digits that agree. */
enum {
    ENOUGH_IF_ODD = 2, /* it has gaps or words where other rows have none */
    ENOUGH_AT_AN_END = 4,
    ENOUGH_ANYWHERE = 6,
};

typedef enum heading {
    HEADING_NONE,
    HEADING_COMMON, /* too common a word to mean anything, except below other totals */
    HEADING_SUM,
    HEADING_STATISTIC,
} heading;

static const char *const heading_words[] = {
    [HEADING_COMMON] = "min max minimum maximum count all overall range mode sd n 25% 50% 75% media ",
    [HEADING_SUM] = "total totals subtotal subtotals sum summe gesamt insgesamt gesamtsumme zwischensumme "
                    "ergebnis gesamtergebnis totale totales totaux totaal totalt somme somma soma suma summa "
                    "razem celkem yhteensä összesen toplam jumlah Итого итого ИТОГО итог "
                    "Всего всего ВСЕГО Сумма Σύνολο "
                    "合计 总计 小计 合計 総計 總計 小計 합계 총계 소계 ",
    [HEADING_STATISTIC] = "average averages avg mean median std stdev stddev variance mittelwert "
                          "durchschnitt moyenne média promedio gemiddelde Среднее 平均 平均值 평균 ",
};

/* Some numbers of one column. Those like 1,234 are summed apart, as they may be a thousand times larger. */
typedef struct tally {
    double sum, doubtful_sum, least, most;
    int64_t count, nonzero;
} tally;

typedef struct column {
    tally group;                /* the examples since the last subtotal */
    tally held;                 /* the rows that are totals if no example follows them */
    bool is_numeric, is_filled; /* in the sample */
    bool is_read;               /* as words, so that one of them is likely to be an example's */
    bool has_plain_headings;    /* some example has such a word here */
} column;

/* What sets a row apart, besides its numbers. */
typedef struct signs {
    heading word;
    int word_column;
    bool is_alone; /* the word is all of its field */
    bool is_odd;
} signs;

/* A row that may be the totals of those below it, so that it is judged after them. */
typedef struct lead {
    int64_t line; /* 0 if there is none */
    signs seen;
    written_number *numbers; /* these two by column */
    tally *below;
} lead;

typedef struct suspect {
    int64_t line;
    int word_column; /* if that word must prove not to be a plain value of its column; else -1 */
} suspect;

struct totals {
    arena *memory;
    const csv_file *file;
    ignored_row_list *ignored;
    name_index words;
    LIST(heading) meanings;
    column *columns;
    lead first, latest; /* the table's first row, and the last one with a word. No tally counts them yet */
    LIST(suspect) suspects, held;
    int64_t examples;
    bool has_plain_rows, has_subtotals, follows_totals;
};

static void index_words(totals *self)
{
    for (heading kind = HEADING_COMMON; kind <= HEADING_STATISTIC; kind++)
        for (const char *word = heading_words[kind]; *word; word = strchr(word, ' ') + 1)
            if (!LIST_PUSH(self->memory, &self->meanings, kind) ||
                !name_index_append(&self->words, word, strcspn(word, " ")))
                return;
}

static lead lead_new(arena *memory, size_t width)
{
    return (lead){.numbers = arena_allocate(memory, width, sizeof(written_number)),
                  .below = arena_allocate(memory, width, sizeof(tally))};
}

/* Whether a column's first value comes again, as a category does and a name does not. */
static bool recurs(csv_sample sample, int place)
{
    return sample.count && sample_has_value(sample, place, csv_field(sample.rows, place), sample.rows);
}

totals *totals_new(arena *memory, const csv_file *file, const table_header *header, bool reads_words,
                   ignored_row_list *ignored)
{
    size_t width = (size_t)file->width;
    totals *self = arena_allocate(memory, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (totals){memory, file, ignored, .words.memory = memory};
    self->columns = arena_allocate(memory, width, sizeof *self->columns);
    self->first = lead_new(memory, width);
    self->latest = lead_new(memory, width);
    for (int i = 0; self->columns && i < file->width; i++) {
        int filled = 0;
        for (int row = 0; row < file->sample.count; row++)
            filled += *csv_field(&file->sample.rows[row], i) != 0;
        self->columns[i].is_filled = 2 * filled > file->sample.count;
        self->columns[i].is_numeric = sample_is_mostly(file->sample, i, FIELD_NUMBER);
        self->columns[i].is_read = i == header->label || i == header->text || i == header->text_pair;
    }
    for (size_t i = 0; self->columns && reads_words && i < header->features.count; i++)
        self->columns[header->features.items[i]].is_read |= recurs(file->sample, header->features.items[i]);
    index_words(self);
    return memory->error->code ? NULL : self;
}

static bool is_read(const totals *self, int place)
{
    return self->columns[place].is_read && !self->columns[place].is_numeric;
}

/* As in "TOTAL:", "Grand total" and "Sum of north". */
static void notice_words(const totals *self, const char *field, int place, signs *found)
{
    char lower[32];
    size_t length = strnlen(field, sizeof lower);
    if (length == sizeof lower || (is_read(self, place) && strchr(field, ' ') != strrchr(field, ' ')))
        return;
    for (size_t i = 0; i <= length; i++)
        lower[i] = (char)(field[i] >= 'A' && field[i] <= 'Z' ? field[i] + 32 : field[i]);
    for (const char *word = lower; *word; word += length + (word[length] != 0)) {
        length = strcspn(word, " :.-_*()");
        int64_t known = name_index_find(&self->words, word, length);
        if (known >= 0 && self->meanings.items[known] > found->word)
            *found = (signs){self->meanings.items[known], place, strlen(field) <= length + 1, found->is_odd};
    }
}

static signs signs_of(const totals *self, const csv_row *row, const written_number *numbers)
{
    signs found = {.word_column = -1};
    for (int i = 0; i < self->file->width; i++) {
        const char *field = csv_field(row, i);
        const column *about = &self->columns[i];
        if (numbers[i].is_number || (about->is_numeric && number_parse(field).is_number))
            continue;
        found.is_odd |= *field ? about->is_numeric && field_kind_of(field) >= FIELD_FILE : about->is_filled;
        notice_words(self, field, i, &found);
    }
    return found;
}

static tally tally_of(written_number number)
{
    double value = number.value;
    return (tally){number.doubtful_mark ? 0 : value,
                   number.doubtful_mark ? value : 0,
                   value,
                   value,
                   number.is_number,
                   value != 0};
}

static inline tally joined(tally a, tally b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (tally){a.sum + b.sum,
                   a.doubtful_sum + b.doubtful_sum,
                   a.least < b.least ? a.least : b.least,
                   a.most > b.most ? a.most : b.most,
                   a.count + b.count,
                   a.nonzero + b.nonzero};
}

/* The rows that a total may be of. */
typedef enum span {
    SPAN_GROUP,
    SPAN_ALL,
    SPAN_BELOW_FIRST,
    SPAN_BELOW_LATEST,
} span;

static tally tally_over(const totals *self, int place, span over)
{
    if (over == SPAN_BELOW_FIRST || over == SPAN_BELOW_LATEST)
        return (over == SPAN_BELOW_FIRST ? self->first : self->latest).below[place];
    tally rows = over == SPAN_ALL ? self->first.below[place] : self->columns[place].group;
    if (over == SPAN_ALL || !self->has_subtotals)
        rows = joined(rows, tally_of(self->first.numbers[place]));
    return self->latest.line ? joined(rows, tally_of(self->latest.numbers[place])) : rows;
}

/* How a row's numbers compare with the sums and means of others. */
typedef struct agreement {
    int sums, means, misses;
    int near_sums; /* misses that are closer to the sum than to any one value */
    double evidence_of_sums, evidence_of_means;
    int64_t rows;
} agreement;

/* A sum of one sign outgrows its terms, so each adds evidence. With both signs, only its digits do. */
static double evidence_of_sum(tally rows, double value, double slack)
{
    double largest = fmax(rows.most, -rows.least);
    if (rows.least < 0 && rows.most > 0)
        return log10(fmax(1, largest / 2 / slack));
    return fabs(value) > largest + slack ? (double)rows.nonzero - 1 : 0;
}

/* `scale` is that of doubtful numbers. Both the total and its terms may have been rounded. */
static bool compare_scaled(agreement *found, tally rows, written_number number, double scale)
{
    double sum = rows.sum + scale * rows.doubtful_sum;
    double value = number.value * (number.doubtful_mark ? scale : 1);
    double unit = pow(10, number.exponent) * (number.doubtful_mark ? scale : 1);
    double slack = 1e-9 * fabs(value) + unit / 2;
    double sum_slack = slack + (unit < 1 ? unit / 2 * sqrt((double)rows.count) : 0);
    bool is_sum = fabs(value - sum) <= sum_slack;
    bool is_mean = fabs(value - sum / (double)rows.count) <= slack;
    found->sums += is_sum;
    found->means += is_mean;
    found->evidence_of_sums += is_sum ? evidence_of_sum(rows, value, sum_slack) : 0;
    found->evidence_of_means += is_mean ? log10(fmax(1, (rows.most - rows.least) / 8 / slack)) : 0;
    return is_sum || is_mean;
}

/* Gives up at the first miss, unless the row `is_marked` in some other way. */
static agreement compare(const totals *self, const written_number *numbers, span over, bool is_marked)
{
    agreement found = {0};
    for (int i = 0; i < self->file->width && (is_marked || !found.misses); i++) {
        written_number number = numbers[i];
        tally rows = number.is_number ? tally_over(self, i, over) : (tally){0};
        if (!rows.count || (!rows.nonzero && number.value == 0))
            continue;
        found.rows = rows.count > found.rows ? rows.count : found.rows;
        bool is_doubtful = number.doubtful_mark || rows.doubtful_sum != 0;
        if (compare_scaled(&found, rows, number, 1) ||
            (is_doubtful && compare_scaled(&found, rows, number, 1000)))
            continue;
        found.misses++;
        found.near_sums += rows.nonzero > 2 && rows.least >= 0 && number.value > (rows.most + rows.sum) / 2;
    }
    return found;
}

typedef enum verdict {
    VERDICT_EXAMPLE,
    VERDICT_AT_AN_END, /* totals if it is the first row, or if no example follows */
    VERDICT_BY_WORD,   /* totals, unless its word proves to be a plain value */
    VERDICT_TOTALS,
} verdict;

static bool bears_word_out(const totals *self, signs seen, agreement found)
{
    bool needs_evidence = found.misses || is_read(self, seen.word_column);
    if (found.rows < 2 && !self->has_subtotals)
        return false;
    if (seen.word == HEADING_STATISTIC)
        return found.means && !found.misses && (!needs_evidence || found.evidence_of_means >= 1);
    return seen.word == HEADING_SUM && found.sums && found.sums + found.means >= found.misses &&
           (!needs_evidence || found.evidence_of_sums >= 1 + found.misses ||
            (found.rows == 1 && !found.misses));
}

static verdict judge_by_word(const totals *self, signs seen, agreement found)
{
    if (self->columns[seen.word_column].is_numeric && seen.word != HEADING_COMMON)
        return VERDICT_TOTALS;
    if (bears_word_out(self, seen, found))
        return VERDICT_BY_WORD;
    bool is_free = seen.is_alone && !is_read(self, seen.word_column);
    bool is_likely = seen.is_alone && seen.is_odd;
    if (seen.word == HEADING_COMMON)
        is_likely = seen.is_alone && self->follows_totals;
    else if (seen.word == HEADING_STATISTIC)
        is_likely |= self->follows_totals || is_free;
    else
        is_likely |=
            (is_free && found.evidence_of_sums >= ENOUGH_IF_ODD) ||
            (2 * found.near_sums > found.misses && (seen.is_alone || !is_read(self, seen.word_column)));
    return is_likely ? VERDICT_AT_AN_END : VERDICT_EXAMPLE;
}

static verdict judge_by_numbers(const totals *self, signs seen, agreement found)
{
    bool is_marked = seen.is_odd || (seen.word && !is_read(self, seen.word_column));
    bool adds_up =
        (!found.misses || (is_marked && found.sums > found.misses)) && found.rows > 2 - seen.is_odd;
    double of_sums = adds_up ? found.evidence_of_sums : 0;
    double of_means = found.misses || found.rows < 3 ? 0 : found.evidence_of_means;
    if (is_marked ? of_sums >= ENOUGH_AT_AN_END : of_sums >= ENOUGH_ANYWHERE && (seen.word || found.sums > 1))
        return VERDICT_TOTALS;
    double enough = seen.is_odd ? ENOUGH_IF_ODD : ENOUGH_AT_AN_END;
    return of_sums + of_means >= enough ? VERDICT_AT_AN_END : VERDICT_EXAMPLE;
}

static verdict judge(const totals *self, signs seen, const written_number *numbers, span over)
{
    agreement found = compare(self, numbers, over, seen.word || seen.is_odd);
    verdict by_numbers = judge_by_numbers(self, seen, found);
    verdict by_word = seen.word ? judge_by_word(self, seen, found) : VERDICT_EXAMPLE;
    return by_numbers > by_word ? by_numbers : by_word;
}

static suspect suspect_of(int64_t line, signs seen, verdict found)
{
    return (suspect){line, found == VERDICT_TOTALS ? -1 : seen.word_column};
}

static inline void count_in(totals *self, int place, tally rows)
{
    self->columns[place].group = joined(self->columns[place].group, rows);
    self->first.below[place] = joined(self->first.below[place], rows);
    if (self->latest.line)
        self->latest.below[place] = joined(self->latest.below[place], rows);
}

/* Returns whether it is totals, for which the verdict `least` is enough. */
static bool judge_lead(totals *self, const lead *row, span below, verdict least)
{
    self->follows_totals = false;
    verdict found = judge(self, row->seen, row->numbers, below);
    if (found >= least)
        return LIST_PUSH(self->memory, &self->suspects, suspect_of(row->line, row->seen, found));
    if (row->seen.word > HEADING_COMMON)
        self->columns[row->seen.word_column].has_plain_headings = true;
    return false;
}

static void settle_latest(totals *self)
{
    bool is_example =
        self->latest.line && !judge_lead(self, &self->latest, SPAN_BELOW_LATEST, VERDICT_BY_WORD);
    self->latest.line = 0;
    for (int i = 0; is_example && i < self->file->width; i++)
        count_in(self, i, tally_of(self->latest.numbers[i]));
}

static void start_lead(totals *self, lead *row, int64_t line, signs seen, const written_number *numbers)
{
    row->line = line;
    row->seen = seen;
    memcpy(row->numbers, numbers, (size_t)self->file->width * sizeof *numbers);
    memset(row->below, 0, (size_t)self->file->width * sizeof *row->below);
}

/* The rows that were held are examples if one follows them, and are totals if totals or the end do. */
static void settle_held(totals *self, bool are_examples)
{
    for (int i = 0; self->held.count && i < self->file->width; i++) {
        count_in(self, i, are_examples ? self->columns[i].held : (tally){0});
        self->columns[i].held = (tally){0};
    }
    for (size_t i = 0; i < self->held.count; i++)
        if (!are_examples)
            (void)LIST_PUSH(self->memory, &self->suspects, self->held.items[i]);
        else if (self->held.items[i].word_column >= 0)
            self->columns[self->held.items[i].word_column].has_plain_headings = true;
    self->held.count = 0;
}

static void add_example(totals *self, int64_t line, signs seen, const written_number *numbers)
{
    self->examples += 1 + (int64_t)self->held.count;
    settle_held(self, true);
    if (!self->first.line) {
        start_lead(self, &self->first, line, seen, numbers);
    } else if (seen.word > HEADING_COMMON) {
        settle_latest(self);
        start_lead(self, &self->latest, line, seen, numbers);
    } else {
        for (int i = 0; i < self->file->width; i++)
            if (numbers[i].is_number)
                count_in(self, i, tally_of(numbers[i]));
    }
}

static void add_totals(totals *self, suspect row)
{
    settle_held(self, false);
    settle_latest(self);
    (void)LIST_PUSH(self->memory, &self->suspects, row);
    for (int i = 0; i < self->file->width; i++)
        self->columns[i].group = (tally){0};
    self->has_subtotals |= self->first.line > 0;
}

/* The same totals may stand both above and below. */
static bool may_lack_first(const totals *self, const written_number *numbers)
{
    int same = 0;
    while (same < self->file->width && numbers[same].value == self->first.numbers[same].value)
        same++;
    return self->first.seen.word || same == self->file->width;
}

/* As in "Total, 150" below 150 examples. An example's own numbers may count the rows too. */
static bool counts_examples(const totals *self, const csv_row *row, signs seen)
{
    for (int i = 0; seen.is_alone && i < self->file->width; i++) {
        const char *field = csv_field(row, i);
        if (i != seen.word_column && *field &&
            (number_parse(field).value != (double)self->examples ||
             (self->columns[i].is_numeric && is_read(self, seen.word_column))))
            return false;
    }
    return seen.is_alone && self->examples > 1 && csv_count_filled(row) > 1;
}

void totals_add(totals *self, const csv_row *row, const written_number *numbers)
{
    signs seen = signs_of(self, row, numbers);
    verdict best = counts_examples(self, row, seen) ? VERDICT_AT_AN_END : VERDICT_EXAMPLE;
    for (span over = SPAN_GROUP; over <= SPAN_BELOW_FIRST; over++) {
        bool differs =
            over == SPAN_GROUP || (over == SPAN_ALL ? self->has_subtotals : may_lack_first(self, numbers));
        verdict found = differs ? judge(self, seen, numbers, over) : VERDICT_EXAMPLE;
        best = found > best ? found : best;
    }
    /* What could end the table is judged as a lead, if it comes before any row without a word. */
    if (best == VERDICT_AT_AN_END && !self->has_plain_rows)
        best = VERDICT_EXAMPLE;
    self->has_plain_rows |= !seen.word;
    if (best == VERDICT_EXAMPLE)
        add_example(self, row->line, seen, numbers);
    else if (best != VERDICT_AT_AN_END)
        add_totals(self, suspect_of(row->line, seen, best));
    else if (LIST_PUSH(self->memory, &self->held, suspect_of(row->line, seen, best)))
        for (int i = 0; i < self->file->width; i++)
            self->columns[i].held = joined(self->columns[i].held, tally_of(numbers[i]));
    self->follows_totals = best != VERDICT_EXAMPLE;
}

void totals_finish(totals *self)
{
    settle_held(self, false);
    settle_latest(self);
    if (self->has_plain_rows)
        judge_lead(self, &self->first, SPAN_BELOW_FIRST, VERDICT_AT_AN_END);
    for (size_t i = 0; i < self->suspects.count; i++) {
        suspect next = self->suspects.items[i];
        if (next.word_column < 0 || !self->columns[next.word_column].has_plain_headings)
            (void)LIST_PUSH(self->memory, self->ignored, (ignored_row){next.line, "sums up other rows"});
    }
}
