// Calls of the routines of netlib's that ours stand in front of.
#pragma once

#include "call.h"

/// Declares netlib_NAME_, which is null in a build without netlib.
#define RIDGE_NETLIB(name) \
  extern "C" __attribute__((weak, visibility("hidden"))) void netlib_##name##_();

namespace ridge::abi {

/// Passes each argument's address, or the pointer that it is, and then the length of each option.
template <class... Arguments>
RIDGE_INLINE void call_netlib(void (*routine)(), Arguments&... arguments) {
  const auto address = [](auto& argument) -> const void* {
    if constexpr (std::is_pointer_v<std::remove_cvref_t<decltype(argument)>>) {
      return argument;
    } else {
      return &argument;
    }
  };
  using Length = std::size_t;
  reinterpret_cast<void (*)(decltype(address(arguments))..., Length, Length, Length)>(routine)(
      address(arguments)..., 1, 1, 1);
}

template <class T>
Real<T> norm_of(job::Norm norm, const Block<T>& a, Real<T>* work = nullptr) {
  Real<T> result = 0;
  ops::default_backend().run(
      job::Spectrum<T>{.routine = Lapack::lange, .norm = norm, .a = a, .d = &result, .e = work});
  return result;
}

/// The sizes that a routine wants of a workspace, and what it was given.
template <class T>
struct Wanted {
  int position;
  T* work;
  Index given;
  Index least;
};

/// As LapackCall::workspace, for several. Any of them may ask the query.
template <class... T>
bool has_workspaces(const LapackCall& call, const Wanted<T>&... each) {
  const bool is_query = (... || (each.given == -1));
  const auto is_enough = [&](const auto& one) {
    return call.require(one.position, one.given >= std::max<Index>(one.least, 1));
  };
  if (!is_query && !(... && is_enough(each))) return false;
  (state_workspace(each.work, each.least), ...);
  call.succeed();
  return !is_query;
}

// Complex routines have real workspaces too: these give arguments to them alone.
#define RIDGE_NOTHING(...)
#define RIDGE_ALSO(...) __VA_ARGS__,
#define RIDGE_BY_KIND(DEFINE, real_name, complex_name)     \
  RIDGE_REAL(DEFINE, real_name, RIDGE_NOTHING, RIDGE_ALSO) \
  RIDGE_COMPLEX(DEFINE, complex_name, RIDGE_ALSO, RIDGE_NOTHING)

}  // namespace ridge::abi
