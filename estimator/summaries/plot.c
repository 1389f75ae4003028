/* Line charts, side by side in one SVG file that needs no other. */
#include "estimator/summaries/plot.h"

#include "core/base/text/printable.h"
#include "core/storage/file.h"
#include "estimator/summaries/axis.h"

#include <math.h>
#include <string.h>

#define INK "#1f2933"
#define FAINT_INK "#616e7c"
#define GRID "#e4e7eb"
#define LOGARITHMIC_RATIO 100 /* between the largest and the smallest value */

/* In pixels. A panel holds its title, its chart and the chart's labels. */
enum {
    MARGIN = 20,
    COLUMNS = 2,
    PANEL_WIDTH = 460,
    PANEL_HEIGHT = 290,
    WIDTH = 2 * MARGIN + COLUMNS * PANEL_WIDTH,
    CHART_LEFT = 62,
    CHART_TOP = 36,
    CHART_WIDTH = 375,
    CHART_HEIGHT = 205,
    LINE_HEIGHT = 20,
    LETTER_WIDTH = 7, /* a generous average, since the font is the viewer's */
    SWATCH_WIDTH = 24,
    NUDGE_WIDTH = 22,
};

enum {
    MOST_POINTS = 100,
    MOST_DOTS = 40,
    TITLE_LETTERS = 42,
    LINE_LETTERS = (WIDTH - 2 * MARGIN) / LETTER_WIDTH,
};

/* Okabe and Ito's, which the color-blind can tell apart. After them, dashes tell lines apart. */
static const char *const colors[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                     "#e69f00", "#56b4e9", "#000000"};
static const char *const dashes[] = {"none", "6 3", "2 3"};

typedef struct chart {
    text *out;
    axis x, y;
    double nudge; /* pixels to the right, so that the whiskers of several lines stay apart */
} chart;

bool plot_add(arena *memory, plot_panel *panel, size_t key, plot_point point)
{
    size_t index = 0;
    while (index < panel->lines.count && panel->lines.items[index].key != key)
        index++;
    return (index < panel->lines.count || LIST_PUSH(memory, &panel->lines, (plot_line){.key = key})) &&
           LIST_PUSH(memory, &panel->lines.items[index].points, point);
}

static void append_escaped(text *out, const char *words, size_t most_letters)
{
    size_t letters = 0;
    for (const char *at = printable_copy(out->memory, words); at && *at; at++) {
        letters += (*at & 0xc0) != 0x80;
        if (letters > most_letters) {
            text_append(out, "&#8230;");
            return;
        }
        text_append(out, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
    }
}

static void draw_text(text *out, int x, int y, const char *style, const char *words, size_t most_letters)
{
    text_append(out, "<text x=\"%d\" y=\"%d\" %s>", x, y, style);
    append_escaped(out, words, most_letters);
    text_append(out, "</text>\n");
}

static void begin_pen(text *out, size_t key)
{
    const char *color = colors[key % COUNT_OF(colors)];
    text_append(out, "<g stroke=\"%s\" fill=\"%s\" stroke-width=\"1.6\" stroke-dasharray=\"%s\">\n", color,
                color, dashes[key / COUNT_OF(colors) % COUNT_OF(dashes)]);
}

/* The finite points, with those of each slice of the line's width averaged if there are too many. */
static plot_line thin_line(arena *memory, const plot_line *line)
{
    plot_line thin = {.key = line->key};
    const plot_point *points = line->points.items;
    size_t count = line->points.count;
    double slice = count > MOST_POINTS ? (points[count - 1].x - points[0].x) / (MOST_POINTS - 1) : 0;
    double last_slice = 0;
    double members = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(points[i].y))
            continue;
        double own_slice = slice > 0 ? round((points[i].x - points[0].x) / slice) : points[i].x;
        if (thin.points.count && own_slice <= last_slice) {
            plot_point *mean = &thin.points.items[thin.points.count - 1];
            mean->x += (points[i].x - mean->x) / ++members;
            mean->y += (points[i].y - mean->y) / members;
        } else if (LIST_PUSH(memory, &thin.points, points[i])) {
            last_slice = own_slice;
            members = 1;
        }
    }
    return thin;
}

static axis fit_x(const plot *figure)
{
    double least = figure->logarithmic_x ? INFINITY : 0;
    double most = 1;
    for (size_t i = 0; i < figure->panels.count; i++) {
        for (size_t j = 0; j < figure->panels.items[i].lines.count; j++) {
            const plot_line *line = &figure->panels.items[i].lines.items[j];
            least = fmin(least, line->points.items[0].x);
            most = fmax(most, line->points.items[line->points.count - 1].x);
        }
    }
    return axis_covering(fmin(least, most), most, figure->logarithmic_x, 1);
}

/* The values on a logarithmic axis are settings that were tried, so each gets a tick if there is room. */
static void tick_at_points(axis *scale, const plot_line *line)
{
    scale->tick_count = 0;
    double taken = -1;
    for (size_t i = 0; i < line->points.count && scale->tick_count < MOST_TICKS; i++) {
        double share = axis_share(scale, line->points.items[i].x);
        if (share - taken < 1.0 / MOST_TICKS)
            continue;
        scale->ticks[scale->tick_count++] = line->points.items[i].x;
        taken = share;
    }
}

static axis fit_y(const plot_line *lines, const plot_panel *panel)
{
    double least = panel->from_zero ? 0 : INFINITY;
    double most = panel->from_zero ? panel->up_to : -INFINITY;
    for (size_t i = 0; i < panel->lines.count; i++) {
        for (size_t j = 0; j < lines[i].points.count; j++) {
            const plot_point *point = &lines[i].points.items[j];
            least = fmin(least, point->y - point->below);
            most = fmax(most, point->y + point->above);
        }
    }
    if (least > most || (least == 0 && most == 0))
        return axis_covering(0, 1, false, 0);
    return axis_covering(least, most, least > 0 && most > LOGARITHMIC_RATIO * least, 0);
}

static double across(const chart *area, double x)
{
    return CHART_LEFT + area->nudge + CHART_WIDTH * axis_share(&area->x, x);
}

static double down(const chart *area, double y)
{
    return CHART_TOP + CHART_HEIGHT * (1 - axis_share(&area->y, y));
}

static void draw_axes(const chart *area)
{
    text *out = area->out;
    for (size_t i = 0; i < area->x.tick_count; i++) {
        double x = across(area, area->x.ticks[i]);
        text_append(out, "<path d=\"M%.1f %dv%d\" stroke=\"" GRID "\"/>", x, CHART_TOP, CHART_HEIGHT);
        text_append(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">", x,
                    CHART_TOP + CHART_HEIGHT + 16);
        axis_append_label(&area->x, i, out);
        text_append(out, "</text>\n");
    }
    for (size_t i = 0; i < area->y.tick_count; i++) {
        double y = down(area, area->y.ticks[i]);
        text_append(out, "<path d=\"M%d %.1fh%d\" stroke=\"" GRID "\"/>", CHART_LEFT, y, CHART_WIDTH);
        text_append(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", CHART_LEFT - 6, y + 4);
        axis_append_label(&area->y, i, out);
        text_append(out, "</text>\n");
    }
    text_append(out, "<path d=\"M%d %dv%dh%d\" fill=\"none\" stroke=\"" FAINT_INK "\"/>\n", CHART_LEFT,
                CHART_TOP, CHART_HEIGHT, CHART_WIDTH);
}

static void draw_marks(const chart *area, const plot_point *point)
{
    double x = across(area, point->x);
    double y = down(area, point->y);
    text_append(area->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.8\" stroke=\"none\"/>\n", x, y);
    if (point->below + point->above > 0)
        text_append(area->out,
                    "<path d=\"M%.1f %.1fh8m-4 0V%.1fm-4 0h8\" fill=\"none\" stroke-width=\"1\"/>\n", x - 4,
                    down(area, point->y - point->below), down(area, point->y + point->above));
    if (point->is_ringed)
        text_append(area->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"8\" fill=\"none\" stroke=\"" INK "\"/>\n",
                    x, y);
}

static void draw_line(const chart *area, const plot_line *line)
{
    const plot_point *points = line->points.items;
    begin_pen(area->out, line->key);
    text_append(area->out, "<polyline fill=\"none\" stroke-linejoin=\"round\" points=\"");
    for (size_t i = 0; i < line->points.count; i++)
        text_append(area->out, "%s%.1f,%.1f", i ? " " : "", across(area, points[i].x),
                    down(area, points[i].y));
    text_append(area->out, "\"/>\n");
    for (size_t i = 0; i < line->points.count; i++)
        if (line->points.count <= MOST_DOTS || points[i].is_ringed)
            draw_marks(area, &points[i]);
    text_append(area->out, "</g>\n");
}

static void draw_panel(text *out, const plot *figure, const plot_panel *panel, axis x)
{
    plot_line *lines = arena_allocate(out->memory, panel->lines.count, sizeof *lines);
    if (!lines)
        return;
    for (size_t i = 0; i < panel->lines.count; i++)
        lines[i] = thin_line(out->memory, &panel->lines.items[i]);
    chart area = {.out = out, .x = x, .y = fit_y(lines, panel)};
    if (figure->logarithmic_x && panel->lines.count)
        tick_at_points(&area.x, &lines[0]);
    draw_text(out, CHART_LEFT, CHART_TOP - 10, "font-size=\"13\" font-weight=\"bold\" fill=\"" INK "\"",
              panel->title, TITLE_LETTERS);
    if (area.y.is_logarithmic)
        draw_text(out, CHART_LEFT + CHART_WIDTH, CHART_TOP + CHART_HEIGHT + 34, "text-anchor=\"end\"",
                  "values on a log scale", TITLE_LETTERS);
    draw_text(out, CHART_LEFT + CHART_WIDTH / 2, CHART_TOP + CHART_HEIGHT + 34, "text-anchor=\"middle\"",
              figure->x_label, TITLE_LETTERS);
    draw_axes(&area);
    double count = (double)panel->lines.count;
    for (size_t i = 0; i < panel->lines.count; i++) {
        area.nudge = figure->logarithmic_x ? NUDGE_WIDTH * (((double)i + 0.5) / count - 0.5) : 0;
        draw_line(&area, &lines[i]);
    }
}

/* This and the next draw below `y`, and return the last baseline. */
static int draw_caption(text *out, const char *caption, int y)
{
    for (const char *rest = caption; rest && *rest;) {
        size_t length = strnlen(rest, LINE_LETTERS);
        const char *space = rest[length] ? memrchr(rest, ' ', length) : NULL;
        length = space ? (size_t)(space - rest) + 1 : length;
        const char *line = arena_format(out->memory, "%.*s", (int)length, rest);
        y += LINE_HEIGHT;
        draw_text(out, MARGIN, y, "font-size=\"12\"", line ? line : "", LINE_LETTERS);
        rest += length;
    }
    return y;
}

static int draw_legend(text *out, const plot *figure, int y)
{
    int x = WIDTH;
    for (size_t key = 0; key < figure->legend.count; key++) {
        const char *name = figure->legend.items[key];
        int width = SWATCH_WIDTH + LETTER_WIDTH * (int)strnlen(name, TITLE_LETTERS) + MARGIN;
        if (x + width > WIDTH) {
            x = MARGIN;
            y += LINE_HEIGHT;
        }
        begin_pen(out, key);
        text_append(out, "<path d=\"M%d %dh%d\" stroke-width=\"3\"/></g>", x, y - 4, SWATCH_WIDTH - 6);
        draw_text(out, x + SWATCH_WIDTH, y, "font-size=\"12\" fill=\"" INK "\"", name, TITLE_LETTERS);
        x += width;
    }
    return y;
}

/* Returns the picture's height. */
static int draw_figure(text *out, const plot *figure)
{
    int y = MARGIN + 12;
    draw_text(out, MARGIN, y, "font-size=\"17\" font-weight=\"bold\" fill=\"" INK "\"", figure->title,
              LINE_LETTERS / 2);
    y = draw_legend(out, figure, draw_caption(out, figure->caption, y + 2) + 4) + 4;
    axis x = fit_x(figure);
    for (int i = 0; i < (int)figure->panels.count; i++) {
        text_append(out, "<g transform=\"translate(%d %d)\">\n", MARGIN + i % COLUMNS * PANEL_WIDTH,
                    y + i / COLUMNS * PANEL_HEIGHT);
        draw_panel(out, figure, &figure->panels.items[i], x);
        text_append(out, "</g>\n");
    }
    return y + ((int)figure->panels.count + COLUMNS - 1) / COLUMNS * PANEL_HEIGHT + MARGIN / 2;
}

bool plot_save(error_state *error, const plot *figure, const char *path)
{
    arena scratch = {.error = error};
    text body = {.memory = &scratch};
    text file = {.memory = &scratch};
    int height = draw_figure(&body, figure);
    text_append(&file,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
                "font-family=\"sans-serif\" font-size=\"11\" fill=\"" FAINT_INK "\">\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n",
                WIDTH, height, WIDTH, height, text_string(&body));
    bool saved = !error->code && file_replace(error, path, file.bytes, file.length);
    arena_free(&scratch);
    return saved;
}
