// Programs that are already built pass these types to the library, so their layouts and numbers
// must never change, even in ridge::detail. Compiling this file is the test.
#include <ridge/ridge.h>

namespace ridge::detail {
namespace {

#define RIDGE_AT(Type, member, offset) static_assert(offsetof(Type, member) == (offset))

static_assert(sizeof(Context) == 24 && sizeof(Info) == 136);
static_assert(sizeof(Factor<float>) == 24 && sizeof(Factor<std::complex<double>>) == 32);
static_assert(sizeof(Vector<float>) == 32 && sizeof(Matrix<float>) == 56);
static_assert(sizeof(Batch<Vector<float>>) == 64 && sizeof(Batch<Matrix<float>>) == 88);
static_assert(sizeof(GemmGroup<float>) == 312 && sizeof(GemvGroup<float>) == 264);
static_assert(sizeof(Form) == 48 && sizeof(Encoded<void>) == 64);
static_assert(sizeof(Erased) == 80 && sizeof(MatrixIn) == 160);

RIDGE_AT(Form, ld, 16);
RIDGE_AT(Form, storage, 40);
RIDGE_AT(Form, conjugated, 45);
RIDGE_AT(Erased, count, 56);
RIDGE_AT(Erased, is_vector, 74);
// The options may grow, at the end only.
RIDGE_AT(MatmulOptions, activation, 368);
RIDGE_AT(MatmulOptions, overflow, 384);
RIDGE_AT(MatmulOptions, amax, 1312);
RIDGE_AT(ConvertOptions, rounding, 1);
RIDGE_AT(ConvertOptions, addend, 24);

// So may the enumerations.
template <auto... kValues>
constexpr bool counts_from_zero() {
  int next = 0;
  return ((static_cast<int>(kValues) == next++) && ...);
}
static_assert(counts_from_zero<Side::left, Side::right>());
static_assert(counts_from_zero<Uplo::upper, Uplo::lower>());
static_assert(counts_from_zero<Diag::stored, Diag::unit>());
static_assert(counts_from_zero<Overflow::infinity, Overflow::saturate>());
static_assert(counts_from_zero<System::plain, System::transposed>());
static_assert(counts_from_zero<AtZeroPivot::proceed, AtZeroPivot::stop>());
static_assert(
    counts_from_zero<Rounding::once, Rounding::through_bfloat16, Rounding::overflow_first>());
static_assert(counts_from_zero<Activation::none, Activation::relu, Activation::gelu_tanh,
                               Activation::gelu_erf, Activation::sigmoid, Activation::swish,
                               Activation::clamp>());
static_assert(counts_from_zero<Storage::full, Storage::packed, Storage::band, Storage::panels,
                               Storage::col4_4r2_8c, Storage::col32_2r_4r4>());
static_assert(counts_from_zero<Structure::general, Structure::symmetric, Structure::hermitian,
                               Structure::triangular>());
static_assert(counts_from_zero<Encoding::wide, Encoding::bfloat16, Encoding::float16,
                               Encoding::e4m3, Encoding::e5m2, Encoding::e2m1, Encoding::e8m0,
                               Encoding::bit, Encoding::int8, Encoding::int32>());
static_assert(counts_from_zero<Erased::Count::absent, Erased::Count::single, Erased::Count::strided,
                               Erased::Count::pointers>());

}  // namespace
}  // namespace ridge::detail
