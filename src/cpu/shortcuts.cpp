#include "cpu/shortcuts.h"

#include <string_view>

namespace ridge::cpu {
namespace {

template <class T>
void open(Shortcut<T>& shortcut) {
  static constexpr Engines<T> kEngines{multiply, solve, update, multiply, multiply, apply_triangle};
  shortcut.map = &kernels<MapKernels<T>>();
  shortcut.reduce = &kernels<ReduceKernels<T>>();
  shortcut.engines = &kEngines;
}

}  // namespace
}  // namespace ridge::cpu

void ridge::detail::open_shortcuts(cpu::Shortcuts& shortcuts, const char* version) {
  if (std::string_view(version) != RIDGE_VERSION) return;
  std::apply([](auto&... each) { (cpu::open(each), ...); }, shortcuts.by_type);
}
