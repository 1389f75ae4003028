/* Line charts, side by side in one SVG file that needs no other. */
#ifndef ESTIMATOR_SUMMARIES_PLOT_H
#define ESTIMATOR_SUMMARIES_PLOT_H

#include "core/base/memory.h"

typedef struct plot_point {
    double x, y;
    double below, above; /* the lengths of a whisker */
    bool is_ringed;
} plot_point;

/* Its points ascend in x. Those that are not finite are left out, and crowded ones are averaged, so a file's
 * size does not grow with their number. */
typedef struct plot_line {
    size_t key; /* its place in the legend, which gives its color */
    LIST(plot_point) points;
} plot_line;

typedef struct plot_panel {
    const char *title;
    bool from_zero; /* if not, a wide range of positive values is drawn on a logarithmic scale */
    double up_to;   /* with from_zero: the least that the axis reaches */
    LIST(plot_line) lines;
} plot_panel;

/* All the panels share their x axis, whose values are whole numbers. Any text may be a user's. */
typedef struct plot {
    const char *title, *x_label;
    const char *caption; /* may be NULL */
    bool logarithmic_x;
    LIST(const char *) legend;
    LIST(plot_panel) panels;
} plot;

/* Adds a point to the panel's line for `key`, and the line too if it is new. */
bool plot_add(arena *memory, plot_panel *panel, size_t key, plot_point point);

/* Replaces the file atomically. */
bool plot_save(error_state *error, const plot *figure, const char *path);

#endif
