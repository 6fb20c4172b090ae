// Level 3's runners.
#pragma once

#include "cpu/level3/schedule.h"
#include "job/backend.h"

namespace ridge::cpu {

RIDGE_RUNNER(const Backend&, Product)
RIDGE_RUNNER(const Backend&, TriangularProduct)
void run(const Backend& on, const mixed::Matmul& job);

/// For a product, or a part of one whose whole decided the method. `threads` is the most to use.
template <class T>
void multiply_in_cells(const Backend& on, const Product<T>& p, Method method, Index threads);

/// On this thread.
template <class T>
void multiply_here(const Product<T>& p, Method method);
/// Adds a second product in the same pass over C. It has p's sizes and conjugation.
template <class T>
void multiply_both_here(const Product<T>& p, const Product<T>& other);

/// Returns false, having done nothing, if memory has run out.
template <class T>
bool multiply_thin(const Backend& on, const Product<T>& p, Index pieces);

}  // namespace ridge::cpu
