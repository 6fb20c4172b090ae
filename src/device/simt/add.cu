// D = alpha R + beta C, with any mix of layouts and encodings.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

using detail::Encoding;

constexpr int kBlock = 256;

// A tile has 1 << log_lanes lanes down a column, each with four rows, and as many columns as make
// 1 << kLogFours of those fours.
template <class T>
struct AddTiles {
  static constexpr int kThreads = kBlock;
  static constexpr int kLogFours = std::same_as<T, float> ? 10 : 8;
  static constexpr int kEach = (1 << kLogFours) / kThreads;
  static constexpr int kSide = 2 << kLogFours / 2;  // Of a square tile.
  Sum<T> job;
  bool is_square;
  // Tiles are 512 rows tall, unless the matrix is too short or too narrow for that.
  int log_lanes =
      is_square ? log2_above(kSide / 4, 4)
                : log2_above(ceil_div(job.d.form.rows, 4),
                             static_cast<int>(most(7, kLogFours - log2_above(job.d.form.cols, 3))));
  int tiles_down = static_cast<int>(ceil_div(job.d.form.rows, Index{4} << log_lanes));

  Index tiles() const {
    return tiles_down * ceil_div(job.d.form.cols, Index{1} << (kLogFours - log_lanes));
  }
  RIDGE_DEVICE Index top() const { return Index{block_index() % tiles_down} << (log_lanes + 2); }
  RIDGE_DEVICE Index left() const {
    return Index{block_index() / tiles_down} << (kLogFours - log_lanes);
  }
  RIDGE_DEVICE int lane(int u) const {
    return (u * kThreads + thread_index()) & ((1 << log_lanes) - 1);
  }
  RIDGE_DEVICE int col(int u) const { return (u * kThreads + thread_index()) >> log_lanes; }

  template <class S>
  RIDGE_DEVICE S rounded(T value) const {
    if constexpr (std::same_as<S, T>) {
      return value;
    } else {
      constexpr float kLargest = 0x1.FEp127F;
      const bool saturates = job.saturate && fabsf(value) > kLargest;
      return to_bfloat16(saturates ? copysignf(kLargest, value) : value);
    }
  }
};

// For operands that lie alike and are aligned: a lane's four rows are adjacent and move at once.
// The types are fixed so that no branch or conversion comes between the loads and makes them wait.
template <class R, class C, class D>
struct AddPacks : AddTiles<float> {
  static constexpr int kBlocksPerCore = 4;
  template <class S>
  using Words = Pack<std::uint32_t, sizeof(S)>;

  template <class S, class Void>
  RIDGE_DEVICE Words<S>* at(const detail::Encoded<Void>& a, Index i, Index j) const {
    const S* const element = static_cast<const S*>(a.data) + i + j * a.form.ld;
    return reinterpret_cast<Words<S>*>(const_cast<S*>(element));
  }

  RIDGE_DEVICE void operator()() const {
    const float alpha = value_of(job.alpha);
    const float beta = value_of(job.beta);
    const Index first_row = top(), first_col = left();
    const auto i = [&](int u) { return first_row + Index{4} * lane(u); };
    const auto j = [&](int u) { return first_col + col(u); };
    const auto exists = [&](int u) { return i(u) < job.d.form.rows && j(u) < job.d.form.cols; };
    Words<R> rs[kEach];
    Words<C> cs[kEach];
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      rs[u] = load_if(exists(u) && alpha != 0, at<R>(job.r, i(u), j(u)));
      cs[u] = load_if(exists(u) && beta != 0, at<C>(job.c, i(u), j(u)));
    }
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      const auto r = bits_as<Pack<R, 4>>(rs[u]);
      const auto c = bits_as<Pack<C, 4>>(cs[u]);
      Pack<D, 4> d;
      RIDGE_UNROLLED for (int e = 0; e < 4; ++e) {
        d[e] = rounded<D>(combine(alpha, static_cast<float>(r[e]), beta, static_cast<float>(c[e])));
      }
      store_if(exists(u), at<D>(job.d, i(u), j(u)), bits_as<Words<D>>(d));
    }
  }
};

// Turns the encodings of R, C and D into types, one at a time.
template <class... Known>
void add_packs(Queue& queue, const AddTiles<float>& plan) {
  if constexpr (sizeof...(Known) == 3) {
    launch(queue.stream(), plan.tiles(), AddPacks<Known...>{plan});
  } else {
    const Encoding encodings[] = {plan.job.r.encoding, plan.job.c.encoding, plan.job.d.encoding};
    encodings[sizeof...(Known)] == Encoding::wide ? add_packs<Known..., float>(queue, plan)
                                                  : add_packs<Known..., BFloat16>(queue, plan);
  }
}

// For any operands. A lane's rows are a row of lanes apart, so that warps still coalesce. An input
// in the other layout is turned in shared memory.
template <class T>
struct AddElements : AddTiles<T> {
  using Tiles = AddTiles<T>;
  static constexpr int kBlocksPerCore = sizeof(T) > 8 ? 2 : 3;
  static constexpr bool kIsFloat = std::same_as<T, float>;
  static constexpr int kCount = 4 * Tiles::kEach;
  using Values = T[kCount];
  using Square = Cell<T>[Tiles::kSide][Tiles::kSide + 1];

  // Of this thread's element i.
  RIDGE_DEVICE int row(int i) const { return this->lane(i / 4) + (i % 4 << this->log_lanes); }
  RIDGE_DEVICE int col(int i) const { return Tiles::col(i / 4); }

  // Calls move(i, exists, address).
  template <class S, class Move>
  RIDGE_DEVICE void visit(S* data, const detail::Form& form, bool turns, const Move& move) const {
    const Index top = turns ? this->left() : this->top();
    const Index left = turns ? this->top() : this->left();
    const auto rows = static_cast<int>(least(form.rows - top, 4 << this->log_lanes));
    RIDGE_UNROLLED for (int i = 0; i < kCount; ++i) {
      move(i, row(i) < rows && left + col(i) < form.cols,
           data + top + (left + col(i)) * form.ld + row(i));
    }
  }

  template <class S>
  RIDGE_DEVICE void read_as(const detail::Encoded<const void>& from, bool turns,
                            Values& values) const {
    S stored[kCount];
    visit(static_cast<const S*>(from.data), from.form, turns,
          [&](int i, bool exists, const S* address) { stored[i] = read_if(exists, address); });
    RIDGE_UNROLLED for (int i = 0; i < kCount; ++i) {
      values[i] = conjugate_if(from.form.conjugated, static_cast<T>(stored[i]));
    }
  }

  RIDGE_DEVICE void read(const detail::Encoded<const void>& from, Values& values) const {
    const bool turns = from.form.transposed != this->job.d.form.transposed;
    if (from.encoding == Encoding::wide) {
      read_as<T>(from, turns, values);
    } else if constexpr (kIsFloat) {
      read_as<BFloat16>(from, turns, values);
    }
    if (!turns) return;
    Square& square = *shared<Square>();
    RIDGE_UNROLLED for (int i = 0; i < kCount; ++i) square[col(i)][row(i)].set(values[i]);
    barrier();
    RIDGE_UNROLLED for (int i = 0; i < kCount; ++i) values[i] = square[row(i)][col(i)].get();
    barrier();
  }

  template <class S>
  RIDGE_DEVICE void write_as(const Values& values) const {
    visit(static_cast<S*>(this->job.d.data), this->job.d.form, false,
          [&](int i, bool exists, S* address) {
            write_if(exists, address, this->template rounded<S>(values[i]));
          });
  }

  RIDGE_DEVICE void operator()() const {
    const Sum<T>& job = this->job;
    const T alpha = value_of(job.alpha), beta = value_of(job.beta);
    Values r = {};
    Values c = {};
    if (!equals(alpha, 0)) read(job.r, r);
    if (!equals(beta, 0)) read(job.c, c);
    RIDGE_UNROLLED for (int i = 0; i < kCount; ++i) r[i] = combine(alpha, r[i], beta, c[i]);
    if (job.d.encoding == Encoding::wide) {
      write_as<T>(r);
    } else if constexpr (kIsFloat) {
      write_as<BFloat16>(r);
    }
  }
};

template <class Void>
void drop_rows(detail::Encoded<Void>& a, Index rows) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  if (a.data != nullptr)
    a.data = static_cast<Byte*>(a.data) + rows * (a.encoding == Encoding::wide ? 4 : 2);
  a.form.rows -= rows;
}

}  // namespace

template <class T>
void run(Queue& queue, const Sum<T>& job) {
  Sum<T> sum = job;
  detail::Form& form = sum.d.form;
  bool is_packed = true;
  bool turns = false;
  bool has_gaps = false;
  bool keeps_alignment = true;
  const auto inspect = [&](const auto& operand, const Scale<T>& factor) {
    if (factor.address == nullptr && equals(factor.value, 0)) return;
    turns = turns || operand.form.transposed != form.transposed;
    has_gaps = has_gaps || operand.form.ld != form.rows;
    keeps_alignment = keeps_alignment && operand.form.ld % 4 == 0;
    is_packed = is_packed && is_aligned(operand.data, operand.encoding == Encoding::wide ? 16 : 8);
  };
  inspect(job.r, job.alpha);
  inspect(job.c, job.beta);
  inspect(job.d, {number<T>(1)});
  if (!turns && !has_gaps) {
    sum.r.form.rows = sum.c.form.rows = form.rows *= form.cols;
    sum.r.form.cols = sum.c.form.cols = form.cols = 1;
  } else if (!keeps_alignment) {
    is_packed = false;
  }
  if constexpr (std::same_as<T, float>) {
    // The last few rows are worth a launch of their own only after many others.
    const Index rest = form.rows % 4;
    if (is_packed && !turns && (rest == 0 || form.rows > 1024)) {
      Sum<T> packs = sum;
      const Index rows = packs.d.form.rows -= rest;
      add_packs(queue, {packs, false});
      if (rest == 0) return;
      drop_rows(sum.r, rows), drop_rows(sum.c, rows), drop_rows(sum.d, rows);
    }
  }
  const AddElements<T> kernel{{sum, turns}};
  launch(queue.stream(), kernel.tiles(), kernel,
         turns ? sizeof(typename AddElements<T>::Square) : 0);
}

RIDGE_RUNS(Sum)

}  // namespace ridge::cuda
