/* Operations that have a definition in primitives, and that a backend may claim and run its own way. */
#ifndef CORE_COMPOSITES_COMPOSITES_H
#define CORE_COMPOSITES_COMPOSITES_H

#include "core/graph/graph.h"

/* How a layer asks for a window over height, then width. */
typedef struct window_request {
    int size[2], stride[2];
    int dilation[2]; /* 0 means 1 */
    bool same;       /* Keras's "same" padding, else "valid" */
} window_request;

/* A window placed on images. Zero padding that the images got just before is moved into the window. */
typedef struct placed_window {
    mr_tensor *images;
    window window;
} placed_window;

/* Fails unless `images` is N,H,W,C and the window fits. Any padding of its own holds `fill`. */
bool window_place(mr_tensor *images, window_request request, float fill, placed_window *placed);

/* The kernel is KH,KW,C/groups,F, and the request's size is ignored. A depthwise kernel KH,KW,C,M is one
 * reshaped to KH,KW,1,C*M, with C groups. */
mr_tensor *op_convolution(mr_tensor *images, mr_tensor *kernel, window_request request, int groups);

/* The gradient of a convolution on images of the given height and width, as a function of its result's. */
mr_tensor *op_convolution_transpose(mr_tensor *x, mr_tensor *kernel, window_request request,
                                    const int64_t sizes[2]);

/* As TensorFlow resizes images, by one of RESIZE_METHODS. */
#define RESIZE_METHODS "\"bilinear\", \"nearest\", \"bicubic\", \"area\", \"lanczos3\" or \"lanczos5\""
bool resize_method_exists(const char *name);
mr_tensor *op_resize(mr_tensor *images, int64_t height, int64_t width, const char *method, bool antialias);

mr_tensor *op_max_pool(mr_tensor *images, window_request request);
mr_tensor *op_average_pool(mr_tensor *images, window_request request); /* does not count its padding */

typedef struct batch_norm {
    mr_tensor *output;
    mr_tensor *mean, *variance; /* of the batch, for each channel; the variance is biased */
} batch_norm;

/* Normalizes each channel of the last axis by the batch's statistics. Gamma and beta may be NULL. */
batch_norm op_batch_norm(mr_tensor *x, mr_tensor *gamma, mr_tensor *beta, double epsilon);

/* (x - mean) / sqrt(variance + epsilon) * gamma + beta, for given statistics that broadcast against x. */
mr_tensor *op_normalize(mr_tensor *x, mr_tensor *mean, mr_tensor *variance, mr_tensor *gamma, mr_tensor *beta,
                        double epsilon);

/* Scaled dot-product attention. The bias and the masks may be NULL, and broadcast. */
typedef struct attention_request {
    mr_tensor *queries, *keys, *values; /* B,Q,H,D and B,K,G,D and B,K,G,W. G divides H */
    mr_tensor *query_mask, *key_mask;   /* B,Q and B,K */
    mr_tensor *mask, *bias;             /* B,H,Q,K */
    double scale;                       /* 0 means 1 / sqrt(D) */
    causality causal;
    empty_rows empty;
    double dropout;
    mr_tensor *random_key; /* NULL for no dropout */
} attention_request;

/* B,Q,H,W. If `weights` is not NULL it gets them, B,H,Q,K and before dropout, so all are stored. */
mr_tensor *op_attention(const attention_request *request, mr_tensor **weights);

typedef mr_tensor *activation_fn(mr_tensor *x);

/* Replaces each state of a recurrent layer by its next value, given one step of the sequence. */
typedef void cell_fn(const void *cell, mr_tensor *input, mr_tensor **states);

enum {
    MOST_CELL_STATES = 2
};

/* A recurrent layer over a whole sequence: T steps, B examples, and states of H units. The steps come
 * first, so that each lies in one piece. */
typedef struct recurrence_request {
    cell_fn *step;
    const void *cell;
    mr_tensor *sequence; /* T,B,W */
    mr_tensor *mask;     /* T,B or NULL. Where it is 0, a step keeps the states */
    int64_t units;
    size_t state_count;
    mr_tensor *initial[MOST_CELL_STATES]; /* B,H each. NULL: zeros */
} recurrence_request;

typedef struct recurrence_result {
    mr_tensor *sequences[MOST_CELL_STATES]; /* T,B,H: each state after every step */
    mr_tensor *final[MOST_CELL_STATES];     /* B,H each */
} recurrence_result;

recurrence_result op_recurrence(const recurrence_request *request);

/* The output before, as a step feeds it back. `dropout` may be NULL. */
mr_tensor *recurrence_fed(mr_tensor *output, mr_tensor *dropout);

/* A request's initial state of this index, with zeros for NULL. */
mr_tensor *recurrence_initial_state(const recurrence_request *request, size_t index);

/* An LSTM or a GRU. Its kernels have G blocks, of H columns each. */
typedef struct gated_request {
    mr_tensor *projected;                 /* T,B,GH: the inputs times the kernel, plus the bias */
    mr_tensor *recurrent_kernel;          /* H,GH */
    mr_tensor *initial[MOST_CELL_STATES]; /* B,H each: the states before the first step. NULL: zeros */
    mr_tensor *mask;                      /* T,B or NULL. Where it is 0, a step keeps the states */
    mr_tensor *dropout; /* B,H or NULL: multiplies the output on its way into the next step */
    activation_fn *activation, *recurrent_activation; /* usually mr_op_tanh and mr_op_sigmoid */
} gated_request;

/* Its blocks are in the order i, f, c, o, and its states are the output and the cell. */
recurrence_result op_lstm(const gated_request *request);

typedef struct gru_request {
    gated_request gated;       /* its blocks are the update gate, the reset gate and the candidate */
    bool resets_after;         /* the reset gate multiplies the candidate's product, and not its input */
    mr_tensor *recurrent_bias; /* 3H or NULL: added to the product. Only with resets_after */
} gru_request;

/* Its state is the output. */
recurrence_result op_gru(const gru_request *request);

/* A SimpleRNN, a GRU or an LSTM, as its kernels have 1, 3 or 4 blocks, with the product of its inputs. */
typedef struct recurrent_request {
    gru_request steps;        /* without `projected`. Only a GRU has more than `gated` */
    mr_tensor *inputs;        /* T,B,F */
    mr_tensor *input_dropout; /* B,F or NULL: multiplies the inputs */
    mr_tensor *kernel, *bias; /* F,GH, and GH or NULL */
    bool expects_gradient;    /* if not, nothing is saved for one, which would then run the layer again */
} recurrent_request;

/* The only sequence in its result is the first. */
recurrence_result op_recurrent(const recurrent_request *request);

#endif
