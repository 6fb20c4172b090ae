#include "calls.h"

#include <ridge/elementwise.h>

#include <cstring>

namespace ridge::cli {
namespace {

// Every argument is an address or a string's length, and a callee ignores those it does not expect.
using Arguments = std::array<const void*, 15>;

template <class Result>
double repeat(void* routine, const Arguments& p, Index calls, Number& returned) {
  using P = const void*;
  const auto call =
      reinterpret_cast<Result (*)(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P)>(routine);
  Result result{};
  const double start = now();
  for (Index i = 0; i < calls; ++i)
    result = call(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11], p[12],
                  p[13], p[14]);
  const double seconds = now() - start;
  returned = Number(result);
  return seconds;
}

template <class Work>
double with_matrix(const Operand& x, char* memory, Work work) {
  void* data = memory + x.start;
  if (x.part_bytes == 2)
    return work(col_major(static_cast<BFloat16*>(data), x.rows, x.cols, x.stride));
  return work(col_major(static_cast<float*>(data), x.rows, x.cols, x.stride));
}

}  // namespace

double time_blas(const Case& c, char* memory, void* routine, Index calls) {
  const double cosine = c.alpha.real(), sine = c.beta.real();
  // alpha, beta, and rotm's param.
  const std::array<double, 9> wide = {cosine, c.alpha.imag(), sine, 0,     -1,
                                      cosine, -sine,          sine, cosine};
  std::array<float, 9> narrow{};
  for (std::size_t i = 0; i < wide.size(); ++i) narrow[i] = static_cast<float>(wide[i]);
  const auto scalar = [&](int i) {
    return c.is_double ? static_cast<const void*>(&wide[i]) : &narrow[i];
  };

  // On a little-endian machine, 64-bit integers serve libraries of either integer width.
  static_assert(std::endian::native == std::endian::little);
  Arguments p;
  p.fill(std::bit_cast<const void*>(std::uintptr_t{1}));
  int count = 0, flags = 0, sizes = 0;
  for (const char argument : c.routine->arguments) {
    if (std::strchr("ABC", argument) != nullptr) {
      const Operand& x = c.operands[argument - 'A'];
      p[count++] = memory + x.start;
      if (x.storage != Storage::packed) p[count++] = &x.stride;
    } else if (std::strchr("mnklw", argument) != nullptr) {
      p[count++] = &c.sizes[sizes++];
    } else if (std::strchr("arbgp", argument) != nullptr) {
      p[count++] = scalar(argument == 'p' ? 4 : argument == 'b' || argument == 'g' ? 2 : 0);
    } else {
      p[count++] = &c.flags[flags++];
    }
  }

  const std::string_view shapes = c.routine->shapes;
  const Operand& out = c.operands[2];
  auto run = c.is_double || shapes.ends_with("double") ? repeat<double> : repeat<float>;
  if (shapes.ends_with("scalar") && c.operands[0].parts == 2)
    run = c.is_double ? repeat<std::complex<double>> : repeat<std::complex<float>>;
  if (shapes.ends_with("index") || out.storage != Storage::returned) run = repeat<int>;
  Number returned;
  const double seconds = run(routine, p, calls, returned);
  if (out.storage == Storage::returned) std::memcpy(memory + out.start, &returned, sizeof returned);
  return seconds;
}

double time_add(const Case& c, char* memory, Index calls) {
  const Context context;
  return with_matrix(c.operands[0], memory, [&](const auto& r) {
    return with_matrix(c.operands[1], memory, [&](const auto& old) {
      return with_matrix(c.operands[2], memory, [&](const auto& d) {
        const double start = now();
        for (Index i = 0; i < calls; ++i) add(context, c.alpha.real(), r, c.beta.real(), old, d);
        return now() - start;
      });
    });
  });
}

}  // namespace ridge::cli
