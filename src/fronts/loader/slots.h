// The words of a loaded object in which the loader puts the addresses of the symbols that it uses.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "fronts/blas/objects.h"

namespace ridge::loader {

struct Slot {
  const char* name;
  void** address;
  bool may_be_lazy;   ///< Until the first call, it may hold an address in the object itself.
  bool is_undefined;  ///< The object has no such symbol of its own.
};

class Slots {
 public:
  explicit Slots(const dl_phdr_info& object);

  /// Calls visit(const Slot&) for each, until that returns true. Returns whether it did.
  template <class Visit>
  bool any(Visit visit) const {
    for (const std::span<const Elf64_Rela> table : relocations_) {
      for (const Elf64_Rela& relocation : table) {
        if (holds_an_address(relocation) && visit(slot_of(relocation))) return true;
      }
    }
    return false;
  }

  bool contains(const void* address) const;

  /// Does nothing if the page cannot be made writable. Not for two threads at once.
  void write(const Slot& slot, void* value) const;

 private:
  static bool holds_an_address(const Elf64_Rela& relocation);
  Slot slot_of(const Elf64_Rela& relocation) const;
  const Elf64_Phdr* segment_at(const void* address, std::uint32_t type) const;

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
  std::array<std::span<const Elf64_Rela>, 2> relocations_;
};

/// Nothing if the object is empty.
std::optional<Slots> slots_of(const Object& object);

}  // namespace ridge::loader
