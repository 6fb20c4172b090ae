// The jobs as device code spells them, and the function that launches each.
#pragma once

#include "job/batch.h"
#include "job/mixed.h"

namespace ridge::cuda {

using namespace job;

/// Laid out as std::complex, which device code cannot use.
template <class R>
struct Complex {
  R re;
  R im;
};

template <class T>
struct Spelt : std::type_identity<T> {};
template <class R>
struct Spelt<std::complex<R>> : std::type_identity<Complex<R>> {};
template <template <class...> class Job, class... T>
struct Spelt<Job<T...>> : std::type_identity<Job<typename Spelt<T>::type...>> {};

/// The same job, with Complex in place of std::complex.
template <class Job>
auto respelt(const Job& job) {
  return std::bit_cast<typename Spelt<Job>::type>(job);
}

/// Where an operand is in member b of a batch: `stride` b elements after the job's own, or else
/// `offset` elements after pointers[b]. The pointers are in device memory.
struct Members {
  Index stride = 0;
  const void* const* pointers = nullptr;
  Index offset = 0;
};

/// A product for each of `count` members. For a VectorProduct, b is x and c is y.
template <class Job>
struct Many : Job {
  Index count = 1;
  Members a_members{}, b_members{}, c_members{};
};
template <class T>
using Products = Many<Product<T>>;
template <class T>
using VectorProducts = Many<VectorProduct<T>>;

/// With members so small that a block should take many. C is general, and may be a vector.
template <class T>
struct SmallProducts {
  static constexpr Index kLargestSide = 32;

  Products<T> product;
  Index c_row_step;
};

class Queue;

template <class S, class T>
void run(Queue& queue, const Map<S, T>& job);
template <class S, class T>
void run(Queue& queue, const Reduction<S, T>& job);
RIDGE_RUNNER(Queue&, MakeRotation)
RIDGE_RUNNER(Queue&, MakeModifiedRotation)
RIDGE_RUNNER(Queue&, VectorProducts)
RIDGE_RUNNER(Queue&, VectorSolve)
RIDGE_RUNNER(Queue&, Update)
RIDGE_RUNNER(Queue&, Products)
RIDGE_RUNNER(Queue&, SmallProducts)
RIDGE_RUNNER(Queue&, TriangularProduct)
RIDGE_RUNNER(Queue&, Sum)
RIDGE_RUNNER(Queue&, DiagonalProduct)
RIDGE_RUNNER(Queue&, TriangleCopy)
RIDGE_RUNNER(Queue&, batched::Factorings)
void run(Queue& queue, const mixed::Matmul& job);
void run(Queue& queue, const mixed::Conversion& job);

/// Runs the job without the workspace, so that it cannot fail for want of one. If `gate` turns out
/// to be zero, so does alpha.
template <class T>
void multiply_in_one_pass(Queue& queue, const Product<T>& job, const Scale<T>& gate);

}  // namespace ridge::cuda
