// Operations that take matrices an element at a time, whatever their layouts.
#include <utility>

#include "cpu/level1/plan.h"
#include "cpu/level1/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

using detail::Encoded;
using detail::Encoding;

// Calls work(j, rows) for each column, sharing them among threads.
template <class T, class Work>
void for_each_column(const Backend& on, const Band& a, const Work& work) {
  const Lease lease(on, std::min(a.cols, threads_for_elements<T>(a.extent(), tuning)));
  lease.run(lease.size(), [&](Index part, int) {
    const Range cols = a.share_of_columns(part, lease.size(), 1);
    for (Index j = cols.begin; j < cols.end; ++j) work(j, a.rows_of({j, j + 1}));
  });
}

template <class T>
void copy_run(Index count, Strided<const T> from, Strided<T> to) {
  run_kernel<T>(kernels<MapKernels<T>>().copy, count, 0, from, 0, to);
}

template <class T>
Index bytes_of(Encoding encoding) {
  return encoding == Encoding::wide ? kBytes<T> : kBytes<BFloat16>;
}

// An input, in the coordinates of D's stored columns. `data` is null if it is not to be read.
template <class T>
struct Input {
  Input(const Encoded<const void>& matrix, T factor, const Encoded<void>& d)
      : data(factor == T{0} ? nullptr : static_cast<const std::byte*>(matrix.data)),
        ld(matrix.form.ld),
        bytes(bytes_of<T>(matrix.encoding)),
        flipped(data != nullptr && matrix.form.transposed != d.form.transposed) {}

  // The block's columns, and the bytes between them: in place, or transposed into `scratch`.
  std::pair<const std::byte*, Index> block(Range rows, Range cols, void* scratch) const {
    if (data == nullptr) return {nullptr, 0};
    if (!flipped) return {data + (rows.begin + cols.begin * ld) * bytes, ld * bytes};
    const void* from = data + (cols.begin + rows.begin * ld) * bytes;
    const Index height = rows.size();
    if (bytes == kBytes<T>) {
      kernels<PackKernels<T>>().pack({static_cast<const T*>(from), ld, 1}, height, cols.size(),
                                     {static_cast<T*>(scratch), height, height, height});
    } else {
      for (Index i = 0; i < height; ++i) {
        for (Index j = 0; j < cols.size(); ++j) {
          static_cast<BFloat16*>(scratch)[i + j * height] =
              static_cast<const BFloat16*>(from)[j + i * ld];
        }
      }
    }
    return {static_cast<const std::byte*>(scratch), height * bytes};
  }

  const std::byte* data;
  Index ld;
  Index bytes;
  bool flipped;
};

}  // namespace

template <class T>
void scale(const Backend& on, const Columns<T>& c, T beta) {
  for_each_column<T>(on, c, [&](Index j, Range rows) {
    combine<T>(rows.size(), 0, {}, beta, {c.column(j) + rows.begin, 1});
  });
}

template <class T>
void run(const Backend& on, const DiagonalProduct<T>& job) {
  const auto& table = kernels<MapKernels<T>>();
  for_each_column<T>(on, job.c, [&](Index j, Range rows) {
    const Strided<const T> from{job.a.at(0, j), job.a.row_step, job.a.conjugated};
    const Strided<T> out{job.c.column(j), 1};
    if (job.side == Side::right) {
      return run_kernel<T>(table.by_any.scale, rows.size(), job.x.value(j), from, 0, out);
    }
    copy_run(rows.size(), from, out);
    run_kernel<T>(table.multiply, rows.size(), 0, job.x, 0, out);
  });
}

template <class T>
void run(const Backend& on, const TriangleCopy<T>& job) {
  for_each_column<T>(on, job.packed, [&](Index j, Range rows) {
    const Strided<const T> tight{job.packed.column(j) + rows.begin, 1, job.conjugates};
    const Strided<const T> full{job.full.at(rows.begin, j), job.full.row_step, job.conjugates};
    copy_run(rows.size(), job.unpacks ? tight : full, (job.unpacks ? full : tight).writable());
  });
}

template <class T>
void run(const Backend& on, const Sum<T>& job) {
  // A lone term goes first.
  const bool swaps = job.alpha.value == T{0};
  const T alpha = swaps ? job.beta.value : job.alpha.value, beta = swaps ? 0 : job.beta.value;
  const Encoded<const void>&r = swaps ? job.c : job.r, &c = job.c;
  const Encoded<void>& d = job.d;
  const Input<T> inputs[] = {{r, alpha, d}, {c, beta, d}};
  const bool flips = inputs[0].flipped || inputs[1].flipped;
  Index m = d.form.rows;
  Index n = d.form.cols;
  const auto is_gapless = [&](const Input<T>& in) { return in.data == nullptr || in.ld == m; };
  if (!flips && d.form.ld == m && std::ranges::all_of(inputs, is_gapless)) m *= std::exchange(n, 1);

  const Index d_bytes = bytes_of<T>(d.encoding);
  // D's lines are in cache anyway if it is also an input. Streaming needs whole aligned elements.
  const bool bypass_cache = m * n * d_bytes > tuning.cached_sum && m * d_bytes >= 4096 && !flips &&
                            d.data != inputs[0].data && d.data != inputs[1].data &&
                            reinterpret_cast<std::uintptr_t>(d.data) % d_bytes == 0;
  const AddRun<T> options{alpha,
                          beta,
                          nullptr,
                          nullptr,
                          nullptr,
                          r.encoding,
                          c.encoding,
                          d.encoding,
                          r.form.conjugated,
                          c.form.conjugated,
                          job.saturate,
                          m * n * kBytes<T> > tuning.near,
                          bypass_cache};
  const auto& table = kernels<AddKernels<T>>();
  const auto add = table.choose(options);

  const Lease lease(on, threads_for_elements<T>(m * n, tuning));
  lease.run(lease.size(), [&](Index part, int) {
    const auto own = [&](Index size, bool shared, Index unit) {
      return shared ? share_of(size, part, lease.size(), unit) : Range{0, size};
    };
    const bool by_rows = n < 8 * Index{lease.size()} && m > n;
    const Range rows = own(m, by_rows, 32), cols = own(n, !by_rows, 1);
    const Index wanted = std::min<Index>(64, std::max(m, n));
    const Workspace memory(flips ? 2 * wanted * wanted * kBytes<T> : 0);
    const Index side = !flips ? std::max(m, n) : memory.is_short() ? 8 : wanted;
    AddRun<T> run = options;
    for (Index j = cols.begin; j < cols.end; j += side) {
      for (Index i = rows.begin; i < rows.end; i += side) {
        const Range down{i, std::min(i + side, rows.end)};
        const Range across{j, std::min(j + side, cols.end)};
        const auto [r_data, r_step] = inputs[0].block(down, across, memory.as<T>());
        const auto [c_data, c_step] =
            inputs[1].block(down, across, memory.as<T>() + (flips ? side * side : 0));
        for (Index k = 0; k < across.size(); ++k) {
          run.r = r_data + k * r_step;
          run.c = c_data + k * c_step;
          run.d = static_cast<std::byte*>(d.data) + (i + (j + k) * d.form.ld) * d_bytes;
          add(run, down.size());
        }
      }
    }
    if (bypass_cache) table.fence();
  });
}

#define RIDGE_INSTANTIATE(T)                                    \
  template void scale(const Backend&, const Columns<T>&, T);    \
  template void run(const Backend&, const DiagonalProduct<T>&); \
  template void run(const Backend&, const TriangleCopy<T>&);    \
  template void run(const Backend&, const Sum<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
