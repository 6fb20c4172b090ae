// Refuses a job that would overwrite one of its own factors. Each thread reads a factor for itself,
// so some would get the old value and others the new.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "device/simt/jobs.h"

namespace ridge::cuda {
namespace written {

/// The number of the element that holds the byte at `address`.
inline Index place_of(const void* address, const void* first, Index element_bytes) {
  const auto bytes = static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) -
                                        reinterpret_cast<std::uintptr_t>(first));
  return (bytes < 0 ? bytes - element_bytes + 1 : bytes) / element_bytes;
}

struct Axis {
  Index step = 0;
  Index count = 1;
};

/// Whether `place` is a sum of whole steps. It can miss one among axes that interleave, and the
/// members of a batch by pointers are out of the host's reach.
inline bool reaches(Index place, Axis first, Axis second, Axis third = {}) {
  std::array axes{first, second, third};
  for (Axis& axis : axes) {
    if (axis.step < 0) axis.step = -axis.step, place += (axis.count - 1) * axis.step;
  }
  if (place < 0) return false;
  std::ranges::sort(axes, std::greater(), &Axis::step);
  for (const auto [step, count] : axes) {
    if (step != 0) place -= std::min(place / step, count - 1) * step;
  }
  return place == 0;
}

template <class T>
bool holds(const Strided<T>& x, Index size, const void* address, Axis members = {}) {
  return x.first != nullptr &&
         reaches(place_of(address, x.first, sizeof(T)), Axis{x.step, size}, members);
}

template <class T>
bool holds(const Columns<T>& a, const void* address) {
  const Index place = place_of(address, a.base, sizeof(T));
  const auto row_in = [&](Index j) { return place - (a.column(j) - a.base); };
  const auto starts_before = [&](Index j) { return row_in(j) >= std::max<Index>(j - a.above, 0); };
  Index last = 0;  // The last column that does.
  for (Index beyond = a.cols; beyond - last > 1;) {
    const Index middle = last + (beyond - last) / 2;
    (starts_before(middle) ? last : beyond) = middle;
  }
  return a.holds(row_in(last), last);
}

inline bool holds(const mixed::Grid& x, const mixed::Matmul& job, const void* address) {
  if (!x.is_present || x.by_pointers || x.storage != detail::Storage::full || x.bits() < 8) {
    return false;
  }
  return reaches(place_of(address, x.data, x.bits() / 8) - x.origin, Axis{x.row_step, job.m},
                 Axis{x.col_step, job.n}, Axis{x.batch_step, job.count});
}

template <class Holds, class... Factors>
void refuse_if(const Holds& is_written, const Factors&... factors) {
  const auto address_of = [](const auto& factor) -> const void* {
    if constexpr (requires { factor.address(); }) {
      return factor.address();
    } else {
      return factor.address;
    }
  };
  for (const void* address : {address_of(factors)...}) {
    if (address == nullptr || !is_written(address)) continue;
    throw Error("a factor on the device lies in the call's output; expected separate memory");
  }
}

}  // namespace written

/// For the jobs that have none.
template <class Job>
void check_factors(const Job&) {}

template <class S, class T>
void check_factors(const Map<S, T>& job) {
  const auto is_written = [&](const void* address) {
    return written::holds(job.y, job.size, address) ||
           (job.formula >= Formula::swap && written::holds(job.x, job.size, address));
  };
  const auto& h = job.param;
  written::refuse_if(is_written, job.alpha, job.beta, h[0], h[1], h[2], h[3], h[4]);
}

template <class T>
void check_factors(const VectorProducts<T>& job) {
  const auto is_written = [&](const void* address) {
    return written::holds(job.y, job.sweep.outputs(), address, {job.c_members.stride, job.count});
  };
  written::refuse_if(is_written, job.alpha, job.beta);
}

template <class T>
void check_factors(const Update<T>& job) {
  written::refuse_if([&](const void* at) { return written::holds(job.a, at); }, job.alpha);
}

template <class T>
void check_factors(const Products<T>& job, Index row_step = 1) {
  const Columns<T>& c = job.c;
  const auto is_written = [&](const void* address) {
    if (c.base == nullptr) return false;
    if (job.count == 1 && row_step == 1) return written::holds(c, address);
    return written::reaches(written::place_of(address, c.base, sizeof(T)),
                            written::Axis{row_step, c.rows}, written::Axis{c.step, c.cols},
                            written::Axis{job.c_members.stride, job.count});
  };
  written::refuse_if(is_written, job.alpha, job.beta);
}

template <class T>
void check_factors(const SmallProducts<T>& job) {
  check_factors(job.product, job.c_row_step);
}

template <class T>
void check_factors(const TriangularProduct<T>& job) {
  written::refuse_if([&](const void* at) { return written::holds(job.b, at); }, job.alpha);
}

template <class T>
void check_factors(const Sum<T>& job) {
  const detail::Form& form = job.d.form;
  const Index bytes = job.d.encoding == detail::Encoding::wide ? sizeof(T) : 2;
  const auto is_written = [&](const void* address) {
    return written::reaches(written::place_of(address, job.d.data, bytes),
                            written::Axis{1, form.rows}, written::Axis{form.ld, form.cols});
  };
  written::refuse_if(is_written, job.alpha, job.beta);
}

inline void check_factors(const mixed::Matmul& job) {
  const auto is_written = [&](const void* address) {
    return written::holds(job.d, job, address) ||
           written::holds(job.pre_activation, job, address) ||
           written::holds(job.bias_gradient, job, address);
  };
  written::refuse_if(is_written, job.alpha, job.beta, job.a_scale, job.b_scale, job.c_scale,
                     job.d_scale, job.z_scale);
}

}  // namespace ridge::cuda
