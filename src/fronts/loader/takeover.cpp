#include "fronts/loader/takeover.h"

#include <cstdio>
#include <optional>

#include "fronts/loader/convention.h"
#include "fronts/loader/gates.h"
#include "fronts/loader/slots.h"

namespace ridge::loader {
namespace {

// Under the loader's own lock, which unlike one of ours cannot be taken in the wrong order.
template <class Work>
void exclusively(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* erased) { return (*static_cast<Work*>(erased))(), 1; },
      &work);
}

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

// A variable, such as a COMMON block, may have a routine's name.
bool is_data(const void* address) {
  Dl_info found{};
  void* entry = nullptr;
  if (dladdr1(address, &found, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr) return false;
  const int type = ELF64_ST_TYPE(static_cast<const Elf64_Sym*>(entry)->st_info);
  return type == STT_OBJECT || type == STT_COMMON;
}

// A drop-in that we load sees only the global scope. NumPy's handler, for one, is not there.
void share_handlers(const Object& drop_in, const Gate& gate) {
  std::optional<Slots> slots;
  const auto first = [&](const dl_phdr_info& object) { return slots.emplace(object), true; };
  for_each_object(drop_in.map(), first, [](const Object&) { return true; });
  if (!slots) return;
  slots->any([&](const Slot& slot) {
    for (std::size_t i = 0; i < gate.handlers.size(); ++i) {
      void* const handler = gate.handlers[i];
      if (handler == nullptr || std::strcmp(slot.name, abi::kHandlers[i]) != 0) continue;
      const Object owner(owner_of(handler));
      if (owner.own(slot.name) != handler || owner.is_blas()) continue;
      if (!Object(owner_of(destination_of(drop_in, *slots, slot))).is_blas()) continue;
      if (!owner.is_program()) dlopen(owner.map()->l_name, RTLD_LAZY | RTLD_NOLOAD);  // For good.
      exclusively([&] { slots->write(slot, handler); });
    }
    return false;
  });
}

}  // namespace

void* choose_destination(const Gate& gate) {
  const char* const symbol = gate.symbol.data();
  const Object library(owner_of(gate.original));
  // A pointer among the program's data may have been changed since the loader set it.
  if (library.own(symbol) != gate.original) return gate.original;
  const char* const file = matching_drop_in(library, symbol);
  if (file == nullptr) return gate.original;

  const char* const own = owner_of(reinterpret_cast<void*>(take_over))->l_name;
  const auto folder = static_cast<int>(std::string_view(own).rfind('/'));
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s/%s", folder, own, file);
  dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);  // For good.
  const Object drop_in(path.data());
  void* const ours = drop_in.own(symbol);
  if (ours == nullptr) return gate.original;
  share_handlers(drop_in, gate);
  return ours;
}

void take_over(void* handle) {
  link_map* first = nullptr;
  if (handle != nullptr) dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&first));
  std::optional<Slots> slots;
  const auto calls_blas = [&](const dl_phdr_info& object) {
    return slots.emplace(object).any([](const Slot& slot) { return is_routine(slot.name); });
  };
  for_each_object(first, calls_blas, [&](const Object& object) {
    if (object.map() == nullptr || !slots->contains(object.map()->l_ld)) return false;
    decltype(Gate::handlers) handlers{};
    for (std::size_t i = 0; i < handlers.size() && handle != nullptr; ++i) {
      handlers[i] = dlsym(handle, abi::kHandlers[i]);
    }
    return slots->any([&](const Slot& slot) {
      void* const original = is_routine(slot.name) ? destination_of(object, *slots, slot) : nullptr;
      if (original == nullptr || is_gate(original) || is_data(original)) return false;
      exclusively([&] {
        if (void* const gate = open_gate(original, slot.name, handlers)) slots->write(slot, gate);
      });
      return false;
    });
  });
}

}  // namespace ridge::loader
