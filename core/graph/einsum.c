/* Products of two tensors in Einstein's notation, as one matrix product between rearrangements. */
#include "core/graph/graph.h"

#include <ctype.h>
#include <string.h>

/* Reads one term. `rank` is negative if the term decides it; `elided` is then the length of an ellipsis. */
static const char *read_term(const char *at, int rank, int *elided, char *labels)
{
    size_t length = strcspn(at, ",-");
    int letters = 0;
    for (size_t i = 0; i < length; i++)
        letters += isalpha((unsigned char)at[i]) != 0;
    int count = 0;
    for (const char *end = at + length; at < end; at++) {
        if (strncmp(at, "...", 3) == 0) {
            *elided = rank < 0 ? *elided : rank - letters;
            for (int i = *elided; i > 0 && count < MR_MAX_RANK; i--)
                labels[count++] = (char)('0' + i);
            at += 2;
        } else if (*at != ' ') {
            if (!isalpha((unsigned char)*at) || strchr(labels, *at) || count == MR_MAX_RANK)
                return NULL;
            labels[count++] = *at;
        }
    }
    return rank < 0 || count == rank ? at : NULL;
}

bool einsum_parse(const mr_tensor *a, int b_rank, const char *equation, einsum_labels *labels)
{
    if (!a)
        return false;
    *labels = (einsum_labels){0};
    int elided[2] = {0};
    const char *at = equation ? read_term(equation, a->shape.rank, &elided[0], labels->of[0]) : NULL;
    at = at && *at == ',' ? read_term(at + 1, b_rank, &elided[1], labels->of[1]) : NULL;
    at = at && strncmp(at, "->", 2) == 0
             ? read_term(at + 2, -1, &elided[elided[1] > elided[0]], labels->of[2])
             : NULL;
    bool is_sound = at && !*at;
    for (const char *label = labels->of[2]; is_sound && *label; label++)
        is_sound = strchr(labels->of[0], *label) || strchr(labels->of[1], *label);
    return is_sound ||
           tensor_fail(a, "the equation \"%.80s\" must be like \"abc,cd->abd\", and suit an input of %s",
                       equation ? equation : "", shape_text(a->shape).text);
}

/* The terms that a label is in. */
enum {
    IN_A = 1,
    IN_B = 2,
    IN_RESULT = 4,
};

typedef struct label_list {
    char labels[3 * MR_MAX_RANK + 1];
    mr_shape shape;
} label_list;

static int terms_with(const einsum_labels *all, char label)
{
    return (strchr(all->of[0], label) ? IN_A : 0) | (strchr(all->of[1], label) ? IN_B : 0) |
           (strchr(all->of[2], label) ? IN_RESULT : 0);
}

/* Appends the labels that are in exactly these terms, and returns the product of their sizes. */
static int64_t add_labels(label_list *list, const einsum_labels *all, mr_tensor *const operands[2], int terms)
{
    int side = !(terms & IN_A);
    int64_t size = 1;
    for (int axis = 0; all->of[side][axis]; axis++) {
        if (terms_with(all, all->of[side][axis]) != terms)
            continue;
        list->labels[list->shape.rank] = all->of[side][axis];
        list->shape.dims[list->shape.rank++] = operands[side]->shape.dims[axis];
        size *= operands[side]->shape.dims[axis];
    }
    return size;
}

static mr_tensor *reorder(mr_tensor *x, const char *from, const char *to)
{
    int order[MR_MAX_RANK] = {0};
    for (int axis = 0; to[axis]; axis++)
        order[axis] = (int)(strchr(from, to[axis]) - from);
    return strcmp(from, to) == 0 ? x : op_transpose(x, order);
}

/* An operand as matrices, summed over the axes that nothing else has. */
static mr_tensor *as_matrices(const einsum_labels *all, mr_tensor *const operands[2], int side)
{
    int own = side ? IN_B : IN_A;
    const int groups[] = {IN_A | IN_B | IN_RESULT, side ? IN_A | IN_B : own | IN_RESULT,
                          side ? own | IN_RESULT : IN_A | IN_B, own};
    label_list order = {0};
    mr_shape grouped = {.rank = COUNT_OF(groups)};
    for (int i = 0; i < grouped.rank; i++)
        grouped.dims[i] = add_labels(&order, all, operands, groups[i]);
    mr_tensor *x = reorder(operands[side], all->of[side], order.labels);
    if (x && !shape_equal(x->shape, order.shape))
        return tensor_fail(x, "the shapes %s and %s disagree on an axis that the equation gives both",
                           shape_text(operands[0]->shape).text, shape_text(operands[1]->shape).text);
    return mr_op_sum(mr_op_reshape(x, grouped), -1);
}

mr_tensor *op_einsum(const char *equation, mr_tensor *a, mr_tensor *b)
{
    einsum_labels all;
    if (!b || !einsum_parse(a, b->shape.rank, equation, &all))
        return NULL;
    mr_tensor *const operands[] = {a, b};
    label_list order = {0};
    add_labels(&order, &all, operands, IN_A | IN_B | IN_RESULT);
    add_labels(&order, &all, operands, IN_A | IN_RESULT);
    add_labels(&order, &all, operands, IN_B | IN_RESULT);
    mr_tensor *left = as_matrices(&all, operands, 0);
    mr_tensor *product = mr_op_matmul(left, as_matrices(&all, operands, 1));
    return reorder(mr_op_reshape(product, order.shape), order.labels, all.of[2]);
}
