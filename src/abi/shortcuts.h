// Whether a call takes a shortcut into the core, or goes through the C++ API.
#pragma once

#include "call.h"
#include "cpu/shortcuts.h"

namespace ridge::abi {

__attribute__((visibility("hidden"))) extern cpu::Shortcuts shortcuts;

template <class T>
RIDGE_INLINE cpu::Shortcut<T>& shortcut() {
  return std::get<cpu::Shortcut<T>>(shortcuts.by_type);
}

// The engines, if they are open and the call is free of the special cases that zeros make.
template <class T>
RIDGE_INLINE const cpu::Engines<T>* if_ordinary(T alpha, auto... sizes) {
  const bool is_ordinary = alpha != T{0} && (... && (sizes != 0));
  return __builtin_expect(is_ordinary, true) ? shortcut<T>().engines.load(std::memory_order_relaxed)
                                             : nullptr;
}

// The context for any other call. The first of them opens the shortcuts.
inline const Context& general() {
  if (shortcut<float>().map.load(std::memory_order_relaxed) == nullptr) {
    detail::open_shortcuts(shortcuts, RIDGE_VERSION);
  }
  return context;
}

// A view for the C++ API. It is a copy, so that the shortcut can keep the original in registers;
// for which GCC 12 also needs that the original is not const.
template <class View>
RIDGE_INLINE View copied(const View& view) {
  return view;
}

}  // namespace ridge::abi
