/* Kernels that take rows from a table, that add or store rows into one, and that find equal indices.
 *
 * Adding needs no atomics: one kernel links the rows that share an index, and in the next, the first row of
 * each list adds them all in order. */
#include "devices/gpu/emit/writer.h"

enum {
    MOST_LINKED = 4096 /* rows at a time, since linking compares each with all the others */
};

#define ROW_OF_ITEM \
    "const int row = INTEGER(indices[item / width]);\n" \
    "const bool is_inside = row >= 0 && row < height;\n" \
    "const index place = (is_inside ? row : 0) * width + item % width;\n"

static const char gather_source[] =
    ROW_OF_ITEM "rows[item] = is_inside ? table[place] : to_rows(no_number);\n";

static const char store_source[] = ROW_OF_ITEM "if (is_inside)\n"
                                               "    table[place] = rows[item];\n";

static const char unique_source[] =
    "index first = 0;\n"
    "while (INTEGER(indices[first]) != INTEGER(indices[item]))\n"
    "    first++;\n"
    "firsts[item] = AS_FLOAT((int)first);\n"
    "distinct[item] = first == item ? indices[item] : AS_FLOAT(NO_INTEGER);\n";

/* A row's links are the first row with its index and the next one, or `count` if there is none. */
static const char link_source[] = "const int own = INTEGER(indices[item]);\n"
                                  "index first = count, next = count;\n"
                                  "for (index i = 0; i < count; i++) {\n"
                                  "    const index same = INTEGER(indices[i]) == own ? i : count;\n"
                                  "    first = min(first, same);\n"
                                  "    next = min(next, i > item ? same : count);\n"
                                  "}\n"
                                  "links[2 * item] = (float)first;\n"
                                  "links[2 * item + 1] = (float)next;\n";

static const char adding_source[] = "const index first = item / width, column = item % width;\n"
                                    "const int row = INTEGER(indices[first]);\n"
                                    "if ((index)links[2 * first] == first && row >= 0 && row < height) {\n"
                                    "    float sum = table[(index)row * width + column];\n"
                                    "    for (index i = first; i < count; i = (index)links[2 * i + 1])\n"
                                    "        sum += rows[i * width + column];\n"
                                    "    table[(index)row * width + column] = sum;\n"
                                    "}\n";

static void name_rows(kernel_writer *writer, const operand *table, const operand *indices,
                      const operand *rows)
{
    kernel_name_address(writer, "table", table);
    kernel_name_address(writer, "indices", indices);
    kernel_name_address(writer, "rows", rows);
    kernel_name_number(writer, "height", table->shape.dims[0]);
    kernel_name_number(writer, "width", table->shape.dims[1]);
}

void write_gather(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    (void)kernel;
    kernel_begin(writer);
    name_rows(writer, &operands[0], &operands[1], &operands[2]);
    text_append(&writer->source, "const float no_number = %s;\n",
                operands[2].dtype == MR_INT32 ? "AS_FLOAT(NO_INTEGER)" : "NOT_A_NUMBER");
    kernel_end(writer, gather_source, mr_shape_size(operands[2].shape));
}

void write_store_rows(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    (void)kernel;
    kernel_begin(writer);
    name_rows(writer, &operands[2], &operands[1], &operands[0]);
    kernel_end(writer, store_source, mr_shape_size(operands[0].shape));
}

void write_unique(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    (void)kernel;
    kernel_begin(writer);
    kernel_name_address(writer, "indices", &operands[0]);
    kernel_name_address(writer, "firsts", &operands[1]);
    kernel_name_address(writer, "distinct", &operands[2]);
    kernel_end(writer, unique_source, mr_shape_size(operands[0].shape));
}

void write_scatter_add(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    (void)kernel;
    operand rows = operands[0];
    operand indices = operands[1];
    const operand *table = &operands[2];
    int64_t width = table->shape.dims[1];
    operand links = kernel_scratch(writer, MR_SHAPE(MOST_LINKED, 2));
    write_zeros(writer, table);
    for (int64_t left = rows.shape.dims[0]; left > 0; left -= MOST_LINKED) {
        int64_t count = smaller(left, MOST_LINKED);
        for (int adds = 0; adds < 2; adds++) {
            kernel_begin(writer);
            name_rows(writer, table, &indices, &rows);
            kernel_name_address(writer, "links", &links);
            kernel_name_number(writer, "count", count);
            kernel_end(writer, adds ? adding_source : link_source, adds ? count * width : count);
        }
        indices.offset += count;
        rows.offset += count * width;
    }
}
