#include "support/text_model.h"

#define OF(type, formula) "opset 17; input x " type "; y = " formula "; output y"
#define ALONG(type, formula) "input x " type "; weight axis i64[] = -1; y = " formula "; output y"

/* clang-format off */
static const ModelCase cases[] = {
    {"all axes", OF("f32[2,2]", "ReduceProd(x) keepdims=0"), {"f32[2,2] = 1 2 3 4"}, {"f32[] = 24"}},
    {"no axes", "input x f32[2]; y = ReduceL1(x) noop_with_empty_axes=1; output y", {"f32[2] = -1 2"}, {"f32[2] = 1 2"}},
    {"axes as data", "input x f32[2,2]; input a i64[1]; y = ReduceSum(x, a); output y", {"f32[2,2] = 1 2 3 4", "i64[1] = -2"}, {"f32[1,2] = 4 6"}},
    {"bad axis", OF("f32[2]", "ReduceMean(x) axes=[1]"), {0}, {"error: axis 1 is out of range"}},
    {"nothing to reduce", "opset 17; input x f32[2,0]; m = ReduceMax(x) axes=[1]; p = ReduceProd(x) axes=[1]; e = ReduceLogSumExp(x) axes=[1]; output m p e", {0}, {"f32[2,1] = -inf", "f32[2,1] = 1", "f32[2,1] = -inf"}},
    {"no integers to reduce", OF("i8[0]", "ReduceMin(x)"), {0}, {"i8[1] = 127"}},
    {"a mean does not overflow", OF("i32[2]", "ReduceMean(x)"), {"i32[2] = 2147483647 2147483644"}, {"i32[1] = 2147483645"}},
    {"NaN wins", OF("f32[3]", "ReduceMax(x)"), {"f32[3] = 1 nan 2"}, {"f32[1] = nan"}},
    {"norms", OF("f32[2,2]", "ReduceL2(x) axes=[1]"), {"f32[2,2] = 3 4 0 0"}, {"f32[2,1] = 5 0"}},
    {"squares", OF("i64[2]", "ReduceSumSquare(x)"), {"i64[2] = 3 -4"}, {"i64[1] = 25"}},
    {"log of a sum", OF("f64[2]", "ReduceLogSum(x)"), {"f64[2] = 0.25 0.75"}, {"f64[1] = 0"}},
    {"large exponents", OF("f32[2,2]", "ReduceLogSumExp(x) axes=[1] keepdims=0"), {"f32[2,2] = 100 100 inf 0"}, {"f32[2] = 100.69315 inf"}},
    {"16-bit sums are wide", OF("f16[5000]", "ReduceMean(x)"), {"f16[5000] = 100"}, {"f16[1] = 100"}},
    {"first of equals", OF("f32[2,2]", "ArgMax(x)"), {"f32[2,2] = 1 2 1 3"}, {"i64[1,2] = 0 1"}},
    {"last of equals", OF("i32[3]", "ArgMin(x) select_last_index=1 keepdims=0"), {"i32[3] = 1 1 2"}, {"i64[] = 1"}},
    {"along rows", OF("f32[3,3]", "ArgMax(x) axis=1 select_last_index=1"), {"f32[3,3] = 2 2 1 1 nan 3 -inf -inf -inf"}, {"i64[3,1] = 1 1 2"}},
    {"no place", OF("f32[0]", "ArgMax(x)"), {0}, {"error: axis 0 is empty"}},
    {"running sum", ALONG("i64[2,2]", "CumSum(x, axis)"), {"i64[2,2] = 1 2 3 4"}, {"i64[2,2] = 1 3 3 7"}},
    {"running product", ALONG("f32[3]", "CumProd(x, axis) reverse=1 exclusive=1"), {"f32[3] = 2 3 4"}, {"f32[3] = 12 4 1"}},
    {"running logarithm", ALONG("f32[4]", "LogCumSumExp(x)"), {"f32[4] = -inf 0 0 inf"}, {"f32[4] = -inf 0 0.693147 inf"}},
    {"determinants", OF("f32[2,2,2]", "Det(x)"), {"f32[2,2,2] = 1 2 3 4 1 2 2 4"}, {"f32[2] = -2 0"}},
    {"not square", OF("f32[2,3]", "Det(x)"), {0}, {"error: square matrices"}},
};
/* clang-format on */

TEST_EACH(reduce_as_defined, cases) {
    check_model_case(&cases[row]);
}
