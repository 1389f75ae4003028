/* The cell of an LSTM, and its gradient. */
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/kernels/set.h"

enum {
    INPUT,
    FORGET,
    CANDIDATE,
    EXPOSED, /* the output gate */
};

#define GET(values, index) vector_load_up_to((values) + (index)*units + j, units - j)
#define PUT(values, index, x) vector_store_up_to((values) + (index)*units + j, x, units - j)
#define SUM(gate) (GET(gates, gate) + GET(projected, gate))

/* Several short loops, because the processor overlaps their turns better than those of a long one. */
void KERNEL(lstm)(const lstm_step *step, const float *projected, float *output)
{
    int64_t units = step->units;
    float *gates = step->gates;
    for (int gate = INPUT; gate <= EXPOSED; gate++)
        for (int64_t j = 0; j < units; j += LANES)
            PUT(gates, gate, gate == CANDIDATE ? vector_tanh(SUM(gate)) : vector_sigmoid(SUM(gate)));
    for (int64_t j = 0; j < units; j += LANES) {
        vector next =
            GET(gates, FORGET) * GET(step->cell_before, 0) + GET(gates, INPUT) * GET(gates, CANDIDATE);
        PUT(step->cell, 0, next);
        PUT(output, 0, GET(gates, EXPOSED) * vector_tanh(next));
    }
}

void KERNEL(lstm_gradient)(const lstm_step *step, float *of_gates, const float *of_output, float *of_cell)
{
    int64_t units = step->units;
    for (int64_t j = 0; j < units; j += LANES) {
        vector input = GET(step->gates, INPUT);
        vector forget = GET(step->gates, FORGET);
        vector candidate = GET(step->gates, CANDIDATE);
        vector exposed = GET(step->gates, EXPOSED);
        vector squashed = vector_tanh(GET(step->cell, 0));
        vector from_output = GET(of_output, 0);
        vector total = GET(of_cell, 0) + from_output * exposed * (1 - squashed * squashed);
        PUT(of_gates, INPUT, total * candidate * (input * (1 - input)));
        PUT(of_gates, FORGET, total * GET(step->cell_before, 0) * (forget * (1 - forget)));
        PUT(of_gates, CANDIDATE, total * input * (1 - candidate * candidate));
        PUT(of_gates, EXPOSED, from_output * squashed * (exposed * (1 - exposed)));
        PUT(of_cell, 0, total * forget);
    }
}
