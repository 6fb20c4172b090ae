#include "bench/calls.h"

#include <ridge/elementwise.h>

#include <cstring>

namespace ridge::cli {
namespace {

// Every argument is an address or a string's length, and a callee ignores those it does not expect.
using Arguments = std::array<const void*, 15>;

template <class Result>
double repeat(void* routine, const std::array<Arguments, Case::kSets>& sets, Index calls,
              Number& returned) {
  using P = const void*;
  const auto call =
      reinterpret_cast<Result (*)(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P)>(routine);
  Result result{};
  const double start = now();
  for (std::size_t i = turn, end = turn += calls; i < end; ++i) {
    const Arguments& p = sets[i % Case::kSets];
    result = call(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11], p[12],
                  p[13], p[14]);
  }
  const double seconds = now() - start;
  returned = Number(result);
  return seconds;
}

// Passes on a function from a call's number to the operand.
template <class Work>
double with_matrix(const Case& c, const Operand& x, char* memory, Work work) {
  const auto of_type = [&]<class T>() {
    return work([&](Index call) {
      void* data = c.set(memory, call) + x.start;
      return col_major(static_cast<T*>(data), x.rows, x.cols, x.stride);
    });
  };
  return x.part_bytes == 2 ? of_type.template operator()<BFloat16>()
                           : of_type.template operator()<float>();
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
  const auto arguments_at = [&](const char* set) {
    Arguments p;
    p.fill(std::bit_cast<const void*>(std::uintptr_t{1}));
    int count = 0, flags = 0, sizes = 0;
    for (const char argument : c.routine->arguments) {
      if (std::strchr("ABC", argument) != nullptr) {
        const Operand& x = c.operands[argument - 'A'];
        p[count++] = set + x.start;
        if (x.storage != Storage::packed) p[count++] = &x.stride;
      } else if (std::strchr("mnklw", argument) != nullptr) {
        p[count++] = &c.sizes[sizes++];
      } else if (std::strchr("arbgp", argument) != nullptr) {
        p[count++] = scalar(argument == 'p' ? 4 : argument == 'b' || argument == 'g' ? 2 : 0);
      } else {
        p[count++] = &c.flags[flags++];
      }
    }
    return p;
  };
  const std::array p = {arguments_at(c.set(memory, 0)), arguments_at(c.set(memory, 1))};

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
  return with_matrix(c, c.operands[0], memory, [&](const auto& r) {
    return with_matrix(c, c.operands[1], memory, [&](const auto& old) {
      return with_matrix(c, c.operands[2], memory, [&](const auto& d) {
        const double start = now();
        for (Index i = turn, end = turn += calls; i < end; ++i) {
          add(context, c.alpha.real(), r(i), c.beta.real(), old(i), d(i));
        }
        return now() - start;
      });
    });
  });
}

}  // namespace ridge::cli
