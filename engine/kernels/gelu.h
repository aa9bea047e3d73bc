/* The constants of GELU. */
#pragma once

#define NORMAL_PEAK 0.3989422804014327 /* the density of a standard normal at 0 */

/* The approximation is x (1 + tanh u) / 2 = x sigmoid(2u), where 2u = x (LINEAR + CUBIC x^2). */
#define GELU_LINEAR 1.5957691216057308
#define GELU_CUBIC (GELU_LINEAR * 0.044715)
