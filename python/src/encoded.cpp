// What _weights.py and torch.py are built on. They check and keep the arrays, and pass addresses.
#include "encoded.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <ridge/threads.h>

#include <cstring>

#include "call.h"

namespace ridge::python {
namespace {

void* at(std::uintptr_t address) { return std::bit_cast<void*>(address); }

// The address, the type as an Encoding, the rows, the columns and the step between the columns.
using Part = std::tuple<std::uintptr_t, std::uint8_t, Index, Index, Index>;

detail::Erased erased(const std::optional<Part>& part, bool is_transposed) {
  if (!part) return {};
  const auto [address, type, rows, cols, ld] = *part;
  return {.data = at(address),
          .form = {.rows = rows, .cols = cols, .ld = ld, .transposed = is_transposed},
          .encoding = detail::Encoding{type},
          .kind = detail::Erased::Count::single};
}

void describe(Encoded* self, const Part& codes, const std::optional<Part>& scales,
              const std::optional<Part>& zero_points, Index group, bool is_transposed) {
  const Index rows = std::get<2>(codes), cols = std::get<3>(codes);
  MatrixOut& view =
      (new (self) Encoded{{}, is_transposed ? cols : rows, is_transposed ? rows : cols})->view;
  view.elements = erased(codes, is_transposed);
  view.scales = erased(scales, is_transposed);
  view.zero_points = erased(zero_points, is_transposed);
  view.group = group;
  view.is_quantized = group > 0;
}

// y = x B + bias, with contiguous rows, on at most this many threads.
void linear(const Encoded& b, Index rows, std::uint8_t type, std::uintptr_t x, std::uintptr_t y,
            std::uint8_t bias_type, std::uintptr_t bias, int threads) {
  MatrixOut a, d;
  MatmulOptions options;
  a.elements = erased(Part{x, type, b.rows, rows, b.rows}, true);
  d.elements = erased(Part{y, type, b.cols, rows, b.cols}, true);
  if (bias != 0) options.bias.elements = erased(Part{bias, bias_type, b.cols, 1, b.cols}, true);
  struct Limit {
    ~Limit() { ridgeblas_set_num_threads_local(before); }
    int before;
  } const limit{ridgeblas_set_num_threads_local(threads)};
  const WithoutGil released;
  ridge::matmul({}, a, b.view, d, options);
}

// A hash of a few words from all over an array.
std::uint64_t sample(std::uintptr_t address, Index bytes) {
  constexpr Index kWords = 4;
  std::uint64_t hash = 0;
  for (Index i = 0, size = std::min<Index>(bytes, 8); i < kWords && size > 0; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, at(address + (bytes - size) * i / (kWords - 1)), size);
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

}  // namespace

void define_encoded(nb::module_& module) {
  const auto part = nb::arg().none();
  const auto without_gil = nb::call_guard<WithoutGil>();
  nb::class_<Encoded>(module, "_Encoded")
      .def("__init__", describe, nb::arg(), part, part, nb::arg(), nb::arg())
      .def(nb::init<const Encoded&>())
      .def_prop_ro("shape", [](const Encoded& self) { return std::tuple(self.rows, self.cols); });
  module.def(
      "_convert",
      [](const Encoded& from, const Encoded& to) { ridge::convert({}, from.view, to.view); },
      without_gil);
  module.def("_prepacked_bytes", [](const Encoded& b) { return prepacked_bytes({}, b.view); });
  module.def(
      "_prepack",
      [](Encoded b, std::uintptr_t memory, Index bytes) {
        static_cast<detail::Valued&>(b.view) = prepack({}, b.view, at(memory), bytes);
        return b;
      },
      without_gil);
  module.def("_linear", linear);
  module.def("_sample", sample);
  module.def("_lend_openmp", ridgeblas_lend_openmp);
}

}  // namespace ridge::python
