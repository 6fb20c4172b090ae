// A = Q R, and products with Q. An LQ is the QR of a transposed view.
#include "cpu/lapack/pipeline.h"
#include "cpu/lapack/plan.h"
#include "cpu/lapack/reflectors.h"
#include "cpu/lapack/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// A matrix by columns: itself, or a copy if it lies by rows.
template <class T>
class ByColumns {
 public:
  explicit ByColumns(const Matrix<T>& a)
      : given_(a),
        memory_(a.is_row_major() ? staggered<T>(a.rows()) * a.cols() * kBytes<T> : 0),
        block_(as_stored(a)) {
    if (!a.is_row_major() || memory_.is_short()) return;
    block_ = staggered_block(memory_.as<T>(), a.rows(), a.cols());
    Algebra<T>::copy(a, block_.view());
  }

  /// If so, memory has run out.
  bool is_missing() const { return memory_.is_short(); }
  const Block<T>& block() const { return block_; }
  Reflectors<T> reflectors(const Reflectors<T>& q) const {
    const Matrix<const T> v = block_.view();
    return {detail::Access::form(q.v).conjugated ? conjugated(v) : v, q.tau, q.conjugates_tau};
  }
  void give_back() const {
    if (block_.data != given_.data()) Algebra<T>::copy(block_.view(), given_);
  }

 private:
  Matrix<T> given_;
  Workspace memory_;
  Block<T> block_;
};

template <class T>
Matrix<T> writable(const Matrix<const T>& a) {
  return {const_cast<T*>(a.data()), detail::Access::form(a)};
}

// Without memory.
template <class T>
void apply_each(const Reflectors<T>& q, bool is_adjoint, const Matrix<T>& c) {
  for (Index done = 0, count = q.v.cols(); done < count; ++done) {
    const Index k = is_adjoint ? done : count - 1 - done;
    T tau = q.scale(k), work;
    reflect_elements<T>({q.part({k, k + 1}).v}, col_major(&tau, 1, 1), is_adjoint,
                        rows_of(c, {k, c.rows()}), {&work});
  }
}

// The kernels' three operations, on this thread and for matrices that lie either way.

template <class T>
__attribute__((noinline)) void factor_strips(const Matrix<T>& a, T* tau) {
  const Index m = a.rows(), count = std::min(m, a.cols());
  const ByColumns<T> own(a);
  if (!own.is_missing()) {
    kernels<ReflectKernels<T>>().factor(own.block(), count, tau);
    return own.give_back();
  }
  for (Index k = 0; k < count; ++k) {
    tau[k] = make_reflector<T>(a(k, k), m - k - 1, {&a(k, k) + a.ld(), a.ld()});
    apply_each<T>({a.block(k, k, m - k, 1), tau + k}, true,
                  a.block(k, k + 1, m - k, a.cols() - k - 1));
  }
}

template <class T>
__attribute__((noinline)) void apply_strips(const Reflectors<T>& q, bool is_adjoint,
                                            const Matrix<T>& c) {
  const ByColumns<T> v(writable(q.v));
  const Index batch = even_block(c.cols(), reflected_columns<T>(c.rows(), tuning), 6);
  for (Index j = 0; j < c.cols(); j += batch) {
    const Matrix<T> part = columns_of(c, {j, std::min(j + batch, c.cols())});
    const ByColumns<T> own(part);
    if (v.is_missing() || own.is_missing()) {
      apply_each(q, is_adjoint, part);
    } else {
      kernels<ReflectKernels<T>>().apply(v.reflectors(q), is_adjoint, own.block());
      own.give_back();
    }
  }
}

template <class T>
__attribute__((noinline)) void generate_strips(const Reflectors<T>& q) {
  const Matrix<T> a = writable(q.v);
  const ByColumns<T> own(a);
  if (!own.is_missing()) {
    kernels<ReflectKernels<T>>().generate(own.reflectors(q));
    return own.give_back();
  }
  for (Index m = a.rows(), k = a.cols() - 1; k >= 0; --k) {
    apply_each(q.part({k, k + 1}), false, a.block(k, k + 1, m - k, a.cols() - k - 1));
    for (Index i = 0; i < m; ++i)
      a(i, k) = i < k ? T{0} : i == k ? T{1} - q.scale(k) : -times(q.scale(k), a(i, k));
  }
}

template <class T>
__attribute__((noinline)) void share_strips(const Backend& on, const Reflectors<T>& q,
                                            bool is_adjoint, const Matrix<T>& c) {
  const double work =
      2 * static_cast<double>(c.rows()) * static_cast<double>(c.cols() * q.v.cols());
  Lease(on, std::min(tuning.threads_worth<T>(work), c.cols() / 6))
      .share(c.cols(), c.is_row_major() ? kPerLine<T> : 6, [&](Range cols) {
        if (cols.size() > 0) apply_strips(q, is_adjoint, columns_of(c, cols));
      });
}

// One panel's reflectors, by whichever route suits C.
template <class T>
__attribute__((noinline)) void apply_panel(const Backend& on, const Reflectors<T>& q,
                                           bool is_adjoint, const Matrix<T>& c) {
  if (c.cols() == 0) return;
  const bool is_block = uses_products<T>(q.v.cols(), c.rows(), c.cols(), tuning.isa);
  const Workspace memory(is_block ? BlockReflector<T>::elements(q.v.cols()) * kBytes<T> : 0);
  if (!is_block || memory.is_short()) return share_strips(on, q, is_adjoint, c);
  const BlockReflector<T> block({q.v}, memory.as<T>());
  block.form(on, q.tau, q.conjugates_tau);
  block.apply(on, is_adjoint, c);
}

template <class T>
__attribute__((noinline)) void factor_panels(const Backend& on, const Matrix<T>& a, T* tau,
                                             PanelOrder order, Index threads) {
  const Index m = a.rows(), n = a.cols(), count = std::min(m, n);
  const Index width =
      order.route == Route::panels ? order.width : reflection_panel<T>(count, threads, tuning.isa);
  // Threads may be several panels apart, so each block has its own room.
  const Index each = order.route == Route::panels ? BlockReflector<T>::elements(width) : 0;
  const Workspace memory(ceil_div(count, width) * each * kBytes<T>);
  const Reflectors<T> q{columns_of(a, {0, count}), tau};
  const auto block_of = [&](Range panel) -> std::optional<BlockReflector<T>> {
    if (each == 0 || memory.is_short() ||
        !uses_products<T>(panel.size(), m - panel.begin, n - panel.end, tuning.isa))
      return {};
    return BlockReflector<T>({q.part(panel).v}, memory.as<T>() + panel.begin / width * each);
  };
  const auto factor = [&](Range panel) {
    factor_strips(writable(q.part(panel).v), tau + panel.begin);
    if (const auto block = block_of(panel)) block->form(on, tau + panel.begin, false);
  };
  const auto update = [&](Range panel, Range cols) {
    const Matrix<T> c = a.block(panel.begin, cols.begin, m - panel.begin, cols.size());
    const auto block = block_of(panel);
    block ? block->apply(true, c) : apply_strips(q.part(panel), true, c);
  };
  factor_in_panels(on, threads, {count, n, width}, std::cref(factor), std::cref(update));
}

template <class T>
Index panel_width(Index count, Index m, Index n) {
  const auto [route, width] = reflection_order<T>(count, m, n, tuning.isa);
  return route == Route::panels ? width : reflection_panel<T>(count, 1, tuning.isa);
}

}  // namespace

template <class T>
void factor_qr(const Backend& on, const Matrix<T>& a, T* tau) {
  const Index m = a.rows(), n = a.cols(), count = std::min(m, n);
  if (count == 0) return;
  const PanelOrder order = qr_order<T>(m, n, a.is_row_major(), tuning.isa);
  if (order.route == Route::unrolled) return kernels<TinyKernels<T>>().qr[m - 1](as_stored(a), tau);
  if (order.route == Route::in_registers)
    return kernels<ReflectKernels<T>>().small(as_stored(a), tau);
  const Index threads =
      std::min<Index>(threads_for_panels<T>(Lapack::geqrf, m, n, tuning), thread_limit(on));
  if (order.route == Route::fours && threads <= 1 && m * n * kBytes<T> <= tuning.a_block)
    return factor_strips(a, tau);
  factor_panels(on, a, tau, order, threads);
}

template <class T>
void apply_q(const Backend& on, const Reflectors<T>& q, bool is_adjoint, const Matrix<T>& c) {
  const Index m = c.rows(), count = q.v.cols();
  if (count == 0 || c.cols() == 0) return;
  if (std::max(m, c.cols()) <= kTiny) return apply_strips(q, is_adjoint, c);
  const Index width = panel_width<T>(count, m, c.cols()), panels = ceil_div(count, width);
  for (Index done = 0; done < panels; ++done) {
    const Index j = (is_adjoint ? done : panels - 1 - done) * width;
    apply_panel(on, q.part({j, std::min(j + width, count)}), is_adjoint, rows_of(c, {j, m}));
  }
}

template <class T>
void generate_q(const Backend& on, const Reflectors<T>& q, const Matrix<T>& a) {
  const Index m = a.rows(), n = a.cols(), count = q.v.cols();
  Algebra<T>::fill(columns_of(a, {count, n}), 0);
  for (Index j = count; j < n; ++j) a(j, j) = 1;
  if (count == 0) return;
  const Index width = panel_width<T>(count, m, n);
  for (Index j = (count - 1) / width * width; j >= 0; j -= width) {
    const Range panel{j, std::min(j + width, count)};
    apply_panel(on, q.part(panel), false, a.block(j, panel.end, m - j, n - panel.end));
    generate_strips(q.part(panel));
    Algebra<T>::fill(a.block(0, j, j, panel.size()), 0);
  }
}

#define RIDGE_INSTANTIATE(T) \
  RIDGE_INSTANCE(factor_qr<T>) RIDGE_INSTANCE(apply_q<T>) RIDGE_INSTANCE(generate_q<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
