/* The error function, and GELU with its slope, as piecewise polynomials.
 *
 * There is one for the neighbourhood of each multiple of a step, in the distance from it. A table's row has
 * the coefficients of one power, from the highest on, and is as long as one instruction can choose from. They
 * are minimax fits: of erf's relative error, and of the others' error over the root of their size. */
#ifndef DEVICES_CPU_KERNELS_EXPRESSIONS_GAUSSIAN_H
#define DEVICES_CPU_KERNELS_EXPRESSIONS_GAUSSIAN_H

#include "devices/cpu/kernels/functions.h"

/* The tail is the normal distribution function at -x, and the slope is GELU's there. */
#if LANES == 16
#define PIECES 16
#define ERF_STEP 0.265625F
#define GELU_STEP 0.390625F
static const float erf_pieces[][PIECES] = {
    {0.13459735F, 0.07358835F, -0.0010547498F, -0.059188787F, -0.065972425F, -0.036965683F, -0.005169664F,
     0.010946842F, 0.012447401F, 0.008073519F, 0.0038282918F, 0.0014286551F, 4.3340315e-4F, 1.08805485e-4F,
     2.2853537e-5F, 0},
    {-0.0060129142F, 0.13167225F, 0.18232667F, 0.1371584F, 0.04842378F, -0.022396598F, -0.048927028F,
     -0.042471245F, -0.026070038F, -0.012031178F, -0.005199061F, -0.0016392436F, -5.722388e-4F, 6.471375e-4F,
     6.306378e-4F, 0},
    {-0.37561622F, -0.30100095F, -0.12355181F, 0.05381408F, 0.1529922F, 0.16293994F, 0.12102756F, 0.0701102F,
     0.033037692F, 0.012929802F, 0.00425338F, 0.0011850188F, 2.810586e-4F, 5.6955865e-5F, 9.888446e-6F, 0},
    {-1.3786111e-5F, -0.27929476F, -0.45204183F, -0.4765036F, -0.38771424F, -0.25682017F, -0.14182353F,
     -0.066132426F, -0.026229946F, -0.008899793F, -0.0025785414F, -6.443612e-4F, -1.3621768e-4F,
     -3.8887254e-5F, -1.55963e-5F, 0},
    {1.1283792F, 1.0515082F, 0.85091394F, 0.5979623F, 0.36490288F, 0.1933731F, 0.08898772F, 0.03556145F,
     0.01234082F, 0.0037189808F, 9.732381e-4F, 2.211717e-4F, 4.3647087e-5F, 7.4799086e-6F, 1.1131472e-6F, 0},
    {0, 0.29282323F, 0.54752845F, 0.740237F, 0.8670583F, 0.93965334F, 0.9757977F, 0.9914503F, 0.997346F,
     0.9992774F, 0.9998277F, 0.99996406F, 0.99999344F, 0.999999F, 0.9999999F, 1},
};
static const float tail_pieces[][PIECES] = {
    {-0.00957789F, -0.00641351F, 6.4080226e-4F, 0.005536564F, 0.0055252956F, 0.0026727156F, -3.7181482e-5F,
     -0.0010986334F, -9.92907e-4F, -5.5726006e-4F, -2.3130869e-4F, -7.534043e-5F, -1.979877e-5F,
     -4.266177e-6F, -7.6134904e-7F, -1.303647e-7F},
    {-1.3966257e-4F, -0.017016305F, -0.022675496F, -0.015876852F, -0.004325533F, 0.0038392544F, 0.006185075F,
     0.0048321765F, 0.0026717903F, 0.001142748F, 3.9249408e-4F, 1.1039222e-4F, 2.5725265e-5F, 5.0053777e-6F,
     8.1751375e-7F, 1.10528845e-7F},
    {0.06650916F, 0.052203573F, 0.019095844F, -0.012489313F, -0.028273253F, -0.027788041F, -0.019164061F,
     -0.010246129F, -0.0044156634F, -0.0015643599F, -4.6085843e-4F, -1.13728755e-4F, -2.3627805e-5F,
     -4.1474623e-6F, -6.167507e-7F, -7.733084e-8F},
    {-1.0435899e-6F, 0.07219437F, 0.114847526F, 0.1176388F, 0.09195129F, 0.057845507F, 0.029989915F,
     0.012977024F, 0.004722147F, 0.0014520545F, 3.7856854e-4F, 8.387825e-5F, 1.5821686e-5F, 2.5440536e-6F,
     3.490698e-7F, 4.0944276e-8F},
    {-0.39894226F, -0.3696375F, -0.294018F, -0.20077227F, -0.11769702F, -0.05923236F, -0.025590843F,
     -0.009491659F, -0.0030222551F, -8.26136e-4F, -1.9386652e-4F, -3.905571e-5F, -6.7545407e-6F,
     -1.0028494e-6F, -1.2782118e-7F, -1.3989503e-8F},
    {0.5F, 0.3480372F, 0.21732774F, 0.120623626F, 0.059085123F, 0.02540239F, 0.00954548F, 0.0031249407F,
     8.8902557e-4F, 2.1936039e-4F, 4.686993e-5F, 8.661205e-6F, 1.3828331e-6F, 1.905937e-7F, 2.2661958e-8F,
     2.3231215e-9F},
};
static const float slope_pieces[][PIECES] = {
    {-0.057868626F, -0.03237051F, 0.017724967F, 0.040493604F, 0.02510249F, -2.699512e-4F, -0.011553857F,
     -0.00886467F, -0.00286744F, 3.714137e-4F, 9.3717827e-4F, 5.6790013e-4F, 2.2238199e-4F, 6.473145e-5F,
     1.4759323e-5F, 3.0723168e-6F},
    {-5.596758e-4F, -0.09710855F, -0.11053467F, -0.04684847F, 0.021540545F, 0.04486157F, 0.03054891F,
     0.009168031F, -0.002218355F, -0.0041726627F, -0.002622086F, -0.0010998481F, -3.477811e-4F, -8.688975e-5F,
     -1.756853e-5F, -2.8724737e-6F},
    {0.26602212F, 0.18205233F, 0.0049129096F, -0.12470996F, -0.13984908F, -0.08046725F, -0.01824602F,
     0.011964187F, 0.015617284F, 0.009671722F, 0.004201416F, 0.001404031F, 3.750311e-4F, 8.1703845e-5F,
     1.46961e-5F, 2.188917e-6F},
    {-2.6901428e-6F, 0.27774495F, 0.38928878F, 0.3090062F, 0.14332315F, 0.010725812F, -0.044778004F,
     -0.045120176F, -0.027228583F, -0.012140364F, -0.004263075F, -0.0012134558F, -2.8444905e-4F,
     -5.544976e-5F, -9.047605e-6F, -1.2422605e-6F},
    {-0.7978845F, -0.6828728F, -0.4085817F, -0.1258258F, 0.051952187F, 0.1074888F, 0.089393035F, 0.05198401F,
     0.023469742F, 0.008558481F, 0.0025704526F, 6.429864e-4F, 1.3490836e-4F, 2.3855706e-5F, 3.5672547e-6F,
     4.522948e-7F},
    {0.5F, 0.20364761F, -0.012373789F, -0.114656374F, -0.12481648F, -0.09028584F, -0.050433066F, -0.02282881F,
     -0.008555528F, -0.0026850319F, -7.104272e-4F, -1.5915927e-4F, -3.0280182e-5F, -4.9023206e-6F,
     -6.7643424e-7F, -7.963828e-8F},
};
#else
#define PIECES 4
#define ERF_STEP 1.15625F
#define GELU_STEP 1.71875F
static const float erf_pieces[][PIECES] = {
    {-0.011593775F, -0.0051019196F, 8.045592e-4F, -2.748736e-4F},
    {0.008240129F, 0.008032949F, -4.7480693e-4F, 7.5652395e-5F},
    {-0.030797271F, 0.017140562F, -0.0030980068F, 6.3311454e-5F},
    {0.12555301F, -0.058211487F, 0.0095870225F, 9.680147e-5F},
    {-0.002649856F, 0.018676663F, -0.01592779F, -1.1366155e-4F},
    {-0.37586507F, 0.16535933F, 0.017350176F, 5.16491e-5F},
    {-9.65086e-6F, -0.34268537F, -0.012418746F, -2.1174987e-5F},
    {1.1283792F, 0.29637438F, 0.0053704088F, 6.7131477e-6F},
    {0, 0.89798963F, 0.9989259F, 0.99999905F},
};
static const float tail_pieces[][PIECES] = {
    {-7.339727e-5F, -1.1071252e-5F, 5.5864502e-6F, -1.7795584e-7F},
    {-3.4399436e-5F, 1.6126179e-4F, -1.503255e-5F, 6.517169e-7F},
    {0.0011420398F, -2.2924811e-4F, -1.4181272e-5F, -1.3060142e-6F},
    {9.165948e-5F, -0.001249841F, 1.894229e-4F, 2.1587534e-6F},
    {-0.010037828F, 0.0045505497F, -6.485557e-4F, -3.0540607e-6F},
    {2.294512e-5F, -3.0286377e-4F, 0.001368655F, 3.4124491e-6F},
    {0.06648609F, -0.02966369F, -0.001953966F, -2.872833e-6F},
    {3.7857646e-7F, 0.07827434F, 0.0018630465F, 1.7336126e-6F},
    {-0.3989423F, -0.091082536F, -0.0010839571F, -6.721824e-7F},
    {0.5F, 0.042829946F, 2.9355544e-4F, 1.2596325e-7F},
};
static const float slope_pieces[][PIECES] = {
    {6.7681185e-4F, -9.144788e-5F, -1.625821e-5F, 9.8288844e-8F},
    {-0.00310591F, -2.7965035e-4F, 3.436876e-5F, 5.515017e-7F},
    {0.003085977F, 0.0014650917F, 8.039674e-5F, -4.308827e-6F},
    {0.0065934802F, 6.278499e-4F, -4.9977086e-4F, 1.368411e-5F},
    {0.0016960357F, -0.011634451F, 9.4954635e-4F, -2.9828921e-5F},
    {-0.060459357F, 0.014298893F, 5.2096248e-6F, 4.9394042e-5F},
    {1.369097e-4F, 0.037626304F, -0.0042928387F, -6.244801e-5F},
    {0.2659443F, -0.12071728F, 0.011004324F, 5.881143e-5F},
    {1.0637774e-6F, 0.08186668F, -0.014562253F, -3.9157418e-5F},
    {-0.7978846F, 0.086902075F, 0.010640514F, 1.6532504e-5F},
    {0.5F, -0.11371814F, -0.0034325302F, -3.3411288e-6F},
};
#endif

/* Only the lowest bits of each piece's number count. */
SPECIALIZED vector coefficient_of(const float *row, vector_bits pieces)
{
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
    return _mm512_permutexvar_ps((__m512i)pieces, vector_load(row));
#elif defined(ISA_AVX2) && !defined(ISA_EMULATED)
    return _mm256_permutevar_ps(_mm256_broadcast_ps((const __m128 *)row), (__m256i)pieces);
#else
    vector chosen = {0};
    for (int i = 0; i < LANES; i++)
        chosen[i] = row[pieces[i] % PIECES];
    return chosen;
#endif
}

SPECIALIZED vector piecewise(vector size, float step, const float (*table)[PIECES], int rows)
{
    vector nearest = vector_fma(size, vector_of(1 / step), vector_of(ROUNDER));
    vector distance = vector_fma(nearest - ROUNDER, vector_of(-step), size);
    vector sum = coefficient_of(table[0], (vector_bits)nearest);
    UNROLLED
    for (int row = 1; row < rows; row++)
        sum = vector_fma(sum, distance, coefficient_of(table[row], (vector_bits)nearest));
    return sum;
}
#define PIECEWISE(size, step, table) piecewise(size, step, table, sizeof(table) / sizeof *(table))

SPECIALIZED vector vector_erf(vector x)
{
    return with_sign_of(PIECEWISE(vector_minimum(vector_abs(x), vector_of(4)), ERF_STEP, erf_pieces), x);
}

/* f(x) from f(-|x|), where f(x) + f(-x) = 1. Below -6, where both such functions are under 4e-8, they are 0.
 */
SPECIALIZED vector reflected(vector on_the_left, vector x)
{
    on_the_left = VECTOR_IF(vector_of(6), LESS_EQUAL, vector_abs(x), vector_of(0), on_the_left);
    return VECTOR_IF(vector_of(0), LESS, x, 1 - on_the_left, on_the_left);
}

SPECIALIZED vector vector_gelu(vector x)
{
    return x * reflected(PIECEWISE(vector_abs(x), GELU_STEP, tail_pieces), x);
}

SPECIALIZED vector vector_gelu_slope(vector x)
{
    return reflected(PIECEWISE(vector_abs(x), GELU_STEP, slope_pieces), x);
}

#endif
