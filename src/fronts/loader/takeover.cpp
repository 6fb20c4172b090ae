#include "fronts/loader/takeover.h"

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "fronts/loader/convention.h"
#include "fronts/loader/gates.h"
#include "fronts/loader/hosts.h"
#include "fronts/loader/slots.h"
#include "fronts/loader/watch.h"

namespace ridge::loader {
namespace {

// Under the loader's own lock, which unlike one of ours cannot be taken in the wrong order.
template <class Work>
void exclusively(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* erased) { return (*static_cast<Work*>(erased))(), 1; },
      &work);
}

const link_map* own_map() { return owner_of(reinterpret_cast<void*>(take_over)); }

// What a call through the slot reaches, or null if that is not certain.
void* destination_of(const Object& object, const Slots& slots, const Slot& slot) {
  void* const held = *slot.address;
  if (!slot.may_be_lazy || !slots.contains(held)) return held;
  void* global = dlsym(RTLD_DEFAULT, slot.name);
  // A program that is not position-independent has a stand-in for a routine whose address it takes.
  if (slot.is_undefined && slots.contains(global)) return dlsym(RTLD_NEXT, slot.name);
  void* const local = object.find(slot.name);
  // Where they differ, the flags that it was loaded with decide.
  return global == nullptr ? local : local == nullptr || local == global ? global : nullptr;
}

// A library that we load sees only the global scope. NumPy's handler, for one, is not there.
void share_handlers(const Object& ours, const Gate& gate) {
  const std::optional<Slots> slots = slots_of(ours);
  if (!slots) return;
  for (std::size_t i = 0; i < gate.handlers.size(); ++i) {
    void* const handler = gate.handlers[i];
    const Object owner(owner_of(handler));
    if (handler == nullptr || owner.own(abi::kHandlers[i]) != handler || owner.is_blas()) continue;
    slots->any([&](const Slot& slot) {
      if (std::strcmp(slot.name, abi::kHandlers[i]) != 0) return false;
      if (!Object(owner_of(destination_of(ours, *slots, slot))).is_blas()) return false;
      if (!owner.is_program()) dlopen(owner.map()->l_name, RTLD_LAZY | RTLD_NOLOAD);  // For good.
      exclusively([&] { slots->write(slot, handler); });
      return false;
    });
  }
}

struct Choice {
  void* ours = nullptr;
  const char* reason = nullptr;  // If there is none of ours.
};

Choice choose(const Gate& gate, const Object& library) {
  // A pointer among the program's data may have been changed since the loader set it.
  if (library.own(gate.symbol.data()) != gate.original)
    return {nullptr, "the program has redirected it"};
  const Verdict verdict = judge(library, gate.symbol.data());
  if (verdict.is_unknown && ridgeblas_note_left != nullptr)
    ridgeblas_note_left(library.map()->l_name, verdict.reason);
  if (verdict.file == nullptr) return {nullptr, verdict.reason};

  const char* const own = own_map()->l_name;
  const auto folder = static_cast<int>(std::string_view(own).rfind('/'));
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s/%s", folder, own, verdict.file);
  real_dlopen()(path.data(), RTLD_NOW | RTLD_LOCAL);  // For good.
  const Object ours(path.data());
  void* const found = ours.own(Spelling(gate.symbol.data()).plain().data());
  if (found == nullptr)
    return {nullptr, ours.map() == nullptr ? "our library for it cannot be loaded"
                                           : "we have no such routine"};
  share_handlers(ours, gate);
  return {found};
}

bool is_gated(std::string_view symbol) {
  return is_routine(symbol) || opens_region(symbol) || limits_threads(symbol);
}

}  // namespace

void* choose_destination(Gate& gate) {
  const Object library(owner_of(gate.original));
  const char* const compared = std::getenv(kCompareVariable);
  const bool is_theirs = compared != nullptr && std::strcmp(compared, "theirs") == 0;
  if (!is_routine(gate.symbol.data())) {
    if (is_theirs) return gate.original;
    if (limits_threads(gate.symbol.data())) return watch(gate, gate.original);
    return borrow_threads(library), gate.original;
  }
  void* const ours = is_theirs ? nullptr : choose(gate, library).ours;
  void* const target = ours != nullptr ? ours : gate.original;
  return compared != nullptr && library.is_blas() ? watch(gate, target) : target;
}

void take_over(void* handle) {
  link_map* first = nullptr;
  if (handle != nullptr) dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&first));
  // Unless we were preloaded, calls of dlopen have to be taken too.
  const bool takes_dlopen = !is_preloaded();
  const auto is_dlopen = [&](const Slot& slot) {
    return takes_dlopen && std::strcmp(slot.name, "dlopen") == 0;
  };
  std::optional<Slots> slots;
  const auto is_wanted = [&](const dl_phdr_info& object) {
    return slots.emplace(object).any(
        [&](const Slot& slot) { return is_gated(slot.name) || is_dlopen(slot); });
  };
  bool calls_blas = false;
  for_each_object(first, is_wanted, [&](const Object& object) {
    if (object.map() == nullptr || object.map() == own_map() ||
        !slots->contains(object.map()->l_ld))
      return false;
    decltype(Gate::handlers) handlers{};
    for (std::size_t i = 0; i < handlers.size(); ++i) {
      handlers[i] = handle != nullptr ? dlsym(handle, abi::kHandlers[i])
                    : takes_dlopen    ? object.find(abi::kHandlers[i])
                                      : nullptr;
    }
    return slots->any([&](const Slot& slot) {
      if (is_dlopen(slot))
        exclusively([&] { slots->write(slot, reinterpret_cast<void*>(watched_dlopen)); });
      void* const original = is_gated(slot.name) ? destination_of(object, *slots, slot) : nullptr;
      // A variable, such as a COMMON block, may have a routine's name.
      if (original == nullptr || is_gate(original) || !is_code(original)) return false;
      calls_blas = calls_blas || is_routine(slot.name);
      exclusively([&] {
        if (void* const gate = open_gate(original, slot.name, handlers)) slots->write(slot, gate);
      });
      return false;
    });
  });
  if (calls_blas && !takes_dlopen) introduce_to_python();
}

}  // namespace ridge::loader

void ridgeblas_survey(void (*visit)(const char* library, const char* routine, const char* reason)) {
  using namespace ridge::loader;
  for (const Gate& gate : all_gates()) {
    if (!gate.is_open || !is_routine(gate.symbol.data())) continue;
    const Object library(owner_of(gate.original));
    if (library.map() != nullptr)
      visit(library.map()->l_name, gate.routine.data(), choose(gate, library).reason);
  }
}
