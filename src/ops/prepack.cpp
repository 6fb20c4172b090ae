// Where the private copy of matmul's B goes. A GPU reads it along k, and a CPU in panels.
#include <utility>

#include "job/mixed.h"
#include "job/records.h"
#include "ops/mixed_check.h"

namespace ridge {
namespace {

using detail::Erased;
using detail::Storage;
using ops::Array;

// Of the copy, and of its scales.
constexpr Index kAlignment = 256;

// Of an array's members. In double, since a batch whose members are all one input may have any
// count.
double bytes_of(const Erased& array) {
  const detail::Form& form = array.form;
  const Index elements = form.ld * job::ceil_div(form.cols, std::max<Index>(form.below, 1));
  const Index member_bytes = elements / 2 * mixed::bits_in(array.encoding) / 4;
  const double exact = static_cast<double>(member_bytes) * static_cast<double>(array.count);
  return std::ceil(exact / kAlignment) * kAlignment;
}

// `from` in panels that start `ld` elements apart.
Erased in_panels(const Array& from, Storage storage, Index width, Index ld) {
  Erased to = from.given;
  to.is_vector = false;
  to.form = {from.rows(), from.cols(), ld, storage == Storage::full ? 0 : width, 0, storage};
  if (from.is_batch()) to.kind = Erased::Count::strided;
  to.stride = from.is_batch() ? ld * job::ceil_div(from.cols(), width) : 0;
  return to;
}

struct Packing {
  Packing(const Context& ctx, const char* operation, const MatrixIn& given)
      : b(RIDGE_ARRAYS("b", given)),
        check(ctx, operation, b.elements),
        from(check.factor(b, true)) {
    const Index width = ops::backend_of(ctx).prepacked_width();
    const auto plainly = [&](const Array& array) {
      if (!array.is_present()) return Erased{};
      return width == 1
                 ? in_panels(array, Storage::full, 1, job::round_up(array.rows(), mixed::kBlock))
                 : in_panels(array, Storage::panels, width, array.rows() * width);
    };
    to.is_prepacked = true;
    if (from.group == 0) {
      to.elements = plainly(b.elements);
      to.scales = plainly(b.scales);
    } else {
      check.that(!given.is_prepacked,
                 "b is prepacked already; expected the weights that it was made from");
      // The records hold the scales and zero points, of which only the types remain outside.
      const auto type_of = [](const mixed::Grid& grid) {
        return Erased{.encoding = grid.encoding,
                      .kind = grid.is_present ? Erased::Count::single : Erased::Count::absent};
      };
      const auto records = mixed::Records::of(from, width);
      to.elements = in_panels(b.elements, Storage::records, width,
                              records.bytes(b.elements.rows()) * 8 / records.bits);
      to.scales = type_of(from.scales);
      to.zero_points = type_of(from.zero_points);
      to.group = from.group;
      to.is_quantized = true;
    }
    const double all = bytes_of(to.elements) + bytes_of(to.scales) + kAlignment;
    if (all > 0x1p52) check.refuse("b", "needs more than 2^52 bytes");
    bytes = static_cast<Index>(all);
  }

  ops::Arrays b;
  ops::MixedCheck check;
  mixed::Scaled from;
  MatrixIn to;  // Without its addresses.
  Index bytes = 0;
};

}  // namespace

Index prepacked_bytes(const Context& ctx, const MatrixIn& b) {
  return Packing(ctx, "prepacked_bytes", b).bytes;
}

MatrixIn prepack(const Context& ctx, const MatrixIn& b, void* memory, Index bytes) {
  const Packing packing(ctx, "prepack", b);
  const ops::MixedCheck& check = packing.check;
  check.pointer("memory", memory);
  if (bytes < packing.bytes) {
    check.refuse("bytes", "is " + std::to_string(bytes) + "; expected at least " +
                              std::to_string(packing.bytes));
  }
  const Erased room = detail::erase(vector(static_cast<std::int8_t*>(memory), packing.bytes));
  for (const Array& input : packing.b.all()) {
    check.input(input);
    check.apart({"memory", room}, input);
  }

  auto* start = static_cast<std::byte*>(memory);
  start += -job::misalignment(start, kAlignment) & (kAlignment - 1);
  const auto copy = [&](const mixed::Scaled& from, Erased& to) {
    const Array array{"memory", to};
    if (array.is_empty()) return;
    to.data = std::exchange(start, start + static_cast<Index>(bytes_of(to)));
    mixed::Conversion job;
    job.count = to.count;
    job.rows = array.rows();
    job.cols = array.cols();
    job.from = from;
    job.to.elements = array.grid();
    job.to.is_prepacked = job.is_copy = true;
    ops::backend_of(ctx).run(job);
  };
  MatrixIn packed = packing.to;
  copy(packing.from.group > 0 ? packing.from : mixed::Scaled{packing.from.elements, {}},
       packed.elements);
  copy({packing.from.scales, {}}, packed.scales);
  return packed;
}

}  // namespace ridge
