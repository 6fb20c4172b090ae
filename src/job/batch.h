// A batched operation as both back ends receive it: checked, and free of views.
#pragma once

#include "job/jobs.h"

namespace ridge::batched {

/// A matrix at any steps.
template <class T>
struct Block {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_step = 0;
  Index col_step = 0;

  constexpr T* at(Index i, Index j) const { return data + i * row_step + j * col_step; }
  constexpr Block transposed() const { return {data, cols, rows, col_step, row_step}; }
  constexpr Block top(Index count) const { return {data, count, cols, row_step, col_step}; }
  constexpr Block left(Index count) const { return {data, rows, count, row_step, col_step}; }
  constexpr Block from_column(Index j) const {
    return {at(0, j), rows, cols - j, row_step, col_step};
  }
  constexpr Block upside_down() const { return {at(rows - 1, 0), rows, cols, -row_step, col_step}; }
  constexpr Block reversed() const {
    return {at(rows - 1, cols - 1), rows, cols, -row_step, -col_step};
  }
};

/// One operand of each problem in a batch. A vector is one column.
template <class T>
struct Members {
  Block<T> shape;  ///< Its data is the first member's, unless there are `pointers`.
  T* const* pointers = nullptr;
  Index stride = 0;
  Index offset = 0;  ///< Of element (0, 0), which is not the lowest if a step is negative.
  bool conjugated = false;
  bool by_rows = false;  ///< The steps do not say so for a single line, where both may be 1.

  constexpr T* start(Index member) const {
    return (pointers != nullptr ? pointers[member] : shape.data + member * stride) + offset;
  }
  constexpr Block<T> operator[](Index member) const {
    return {start(member), shape.rows, shape.cols, shape.row_step, shape.col_step};
  }
  auto operand() const {
    job::Operand<std::remove_const_t<T>> one{nullptr, shape.row_step, shape.col_step, conjugated};
    one.by_rows = by_rows;
    return one;
  }
  constexpr Members transposed() const {
    return {shape.transposed(), pointers, stride, offset, conjugated, !by_rows};
  }
};

/// C = alpha A B + beta C. C's rows are adjacent, except in gemv.
template <class T>
struct Products {
  Index count;
  Members<const T> a;
  Members<const T> b;
  Members<T> c;
  bool is_gemv = false;
  job::Scale<T> alpha{};
  job::Scale<T> beta{};

  /// The job for one member, but for where its operands start.
  job::Product<T> product() const {
    const job::Columns<T> out{job::Band::full(c.shape.rows, c.shape.cols), nullptr,
                              c.shape.col_step};
    return {out, a.shape.cols, a.operand(), b.operand(), alpha, beta};
  }
  job::VectorProduct<T> vector_product() const {
    const job::Strided<const T> x{nullptr, b.shape.row_step, b.conjugated};
    const auto sweep = sweep_of(a.operand(), a.shape.rows, a.shape.cols);
    return {sweep, alpha, x, beta, {nullptr, c.shape.row_step}};
  }
};

/// Batches of different shapes, any of which may be empty. Listing them could need memory.
template <class T>
struct Groups {
  Index count;
  const void* source;
  Products<T> (*get)(const void* source, Index group);

  Products<T> operator[](Index group) const { return get(source, group); }
};

enum class Task : std::uint8_t { getrf, getrs, getri, invert, geqrf, gels };

/// A task on each member of A, and of B: the right-hand sides, the inverse, or tau as one column.
template <class T>
struct Factorings {
  Task task;
  Index count;
  Members<T> a;
  Members<T> b{};
  std::int32_t* pivots = nullptr;
  std::int32_t* info = nullptr;
  bool transposed = false;  ///< The system to solve has A's transpose.
  bool stops = false;       ///< getrf gives up at a zero pivot.

  constexpr bool writes_a() const { return task == Task::getrf || task >= Task::geqrf; }
  constexpr bool reads_b() const { return task == Task::getrs || task == Task::gels; }

  /// Tasks work on a copy, stored by rows, with `width` members interleaved. An odd pitch keeps a
  /// column's elements in different cache sets, and in different banks.
  struct Copy {
    Block<T> a;
    Block<T> b;
  };
  constexpr Copy copy_in(T* memory, Index width) const {
    return {
        {memory, a.shape.rows, a.shape.cols, (a.shape.cols | 1) * width, width},
        {memory + a_size() * width, b.shape.rows, b.shape.cols, (b.shape.cols | 1) * width, width}};
  }
  /// In elements, for each member.
  constexpr Index copy_size() const { return a_size() + b.shape.rows * (b.shape.cols | 1); }

 private:
  // gels keeps tau in a spare row.
  constexpr Index a_size() const { return (a.shape.rows + 1) * (a.shape.cols | 1); }
};

}  // namespace ridge::batched
