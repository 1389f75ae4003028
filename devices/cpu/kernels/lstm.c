/* The cell of an LSTM, and its gradient. */
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/kernels/set.h"

#define GET(values, index) vector_load_up_to((values) + (index)*units + j, units - j)
#define PUT(values, index, x) vector_store_up_to((values) + (index)*units + j, x, units - j)
#define SUM(gate) (GET(record, gate) + GET(projected, gate))

/* Several short loops, because the processor overlaps their turns better than those of a long one. */
void KERNEL(lstm)(float *record, const float *projected, const float *cell, int64_t units)
{
    for (int gate = RECORD_INPUT_GATE; gate <= RECORD_OUTPUT_GATE; gate++)
        for (int64_t j = 0; j < units; j += LANES)
            PUT(record, gate, gate == RECORD_CANDIDATE ? vector_tanh(SUM(gate)) : vector_sigmoid(SUM(gate)));
    for (int64_t j = 0; j < units; j += LANES) {
        vector next = GET(record, RECORD_FORGET_GATE) * GET(cell, 0) +
                      GET(record, RECORD_INPUT_GATE) * GET(record, RECORD_CANDIDATE);
        PUT(record, RECORD_CELL, next);
        PUT(record, RECORD_OUTPUT, GET(record, RECORD_OUTPUT_GATE) * vector_tanh(next));
    }
}

void KERNEL(lstm_gradient)(float *gates, float *carried, const float *record, const float *cell,
                           int64_t units)
{
    for (int64_t j = 0; j < units; j += LANES) {
        vector input = GET(record, RECORD_INPUT_GATE);
        vector forget = GET(record, RECORD_FORGET_GATE);
        vector candidate = GET(record, RECORD_CANDIDATE);
        vector exposed = GET(record, RECORD_OUTPUT_GATE);
        vector squashed = vector_tanh(GET(record, RECORD_CELL));
        vector of_output = GET(carried, 0);
        vector of_cell = GET(carried, 1) + of_output * exposed * (1 - squashed * squashed);
        PUT(gates, RECORD_INPUT_GATE, of_cell * candidate * (input * (1 - input)));
        PUT(gates, RECORD_FORGET_GATE, of_cell * GET(cell, 0) * (forget * (1 - forget)));
        PUT(gates, RECORD_CANDIDATE, of_cell * input * (1 - candidate * candidate));
        PUT(gates, RECORD_OUTPUT_GATE, of_output * squashed * (exposed * (1 - exposed)));
        PUT(carried, 1, of_cell * forget);
    }
}
