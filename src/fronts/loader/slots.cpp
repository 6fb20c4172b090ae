#include "fronts/loader/slots.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

namespace ridge::loader {
namespace {

#ifdef __x86_64__
constexpr std::uint32_t kCall = R_X86_64_JUMP_SLOT, kAddress = R_X86_64_GLOB_DAT,
                        kPointer = R_X86_64_64;
#else
constexpr std::uint32_t kCall = R_AARCH64_JUMP_SLOT, kAddress = R_AARCH64_GLOB_DAT,
                        kPointer = R_AARCH64_ABS64;
#endif

}  // namespace

Slots::Slots(const dl_phdr_info& object)
    : base_(object.dlpi_addr), segments_(object.dlpi_phdr, object.dlpi_phnum) {
  std::array<std::uintptr_t, DT_NUM> values{};
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (auto* entry = std::bit_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag > 0 && entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
    }
  }
  // The loader adds the base to these, unless the dynamic section is read-only.
  const auto address = [&](int tag) { return values[tag] + (values[tag] < base_ ? base_ : 0); };
  const auto table = [&](int start, int bytes) {
    return std::span(std::bit_cast<const Elf64_Rela*>(address(start)),
                     values[bytes] / sizeof(Elf64_Rela));
  };
  symbols_ = std::bit_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  names_ = std::bit_cast<const char*>(address(DT_STRTAB));
  relocations_ = {table(DT_RELA, DT_RELASZ), table(DT_JMPREL, DT_PLTRELSZ)};
}

bool Slots::holds_an_address(const Elf64_Rela& relocation) {
  const std::uint32_t type = ELF64_R_TYPE(relocation.r_info);
  return (type == kCall || type == kAddress || type == kPointer) && relocation.r_addend == 0 &&
         relocation.r_offset % sizeof(void*) == 0;
}

Slot Slots::slot_of(const Elf64_Rela& relocation) const {
  const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
  return {names_ + symbol.st_name, std::bit_cast<void**>(base_ + relocation.r_offset),
          ELF64_R_TYPE(relocation.r_info) == kCall, symbol.st_shndx == SHN_UNDEF};
}

const Elf64_Phdr* Slots::segment_at(const void* address, std::uint32_t type) const {
  const std::uintptr_t offset = std::bit_cast<std::uintptr_t>(address) - base_;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == type && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool Slots::contains(const void* address) const { return segment_at(address, PT_LOAD) != nullptr; }

void Slots::write(const Slot& slot, void* value) const {
  const Elf64_Phdr* const loaded = segment_at(slot.address, PT_LOAD);
  if (loaded == nullptr || (loaded->p_flags & PF_W) == 0) return;
  const auto size = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = std::bit_cast<std::uintptr_t>(slot.address) & -size;
  // After relocating, the loader protects this segment up to its last page boundary.
  const Elf64_Phdr* const sealed = segment_at(slot.address, PT_GNU_RELRO);
  const bool is_sealed =
      sealed != nullptr && page + size <= base_ + sealed->p_vaddr + sealed->p_memsz;
  if (is_sealed && mprotect(std::bit_cast<void*>(page), size, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(slot.address, value, __ATOMIC_RELEASE);
  if (is_sealed) mprotect(std::bit_cast<void*>(page), size, PROT_READ);
}

std::optional<Slots> slots_of(const Object& object) {
  std::optional<Slots> slots;
  const auto first = [&](const dl_phdr_info& found) { return slots.emplace(found), true; };
  if (object.map() != nullptr)
    for_each_object(object.map(), first, [](const Object&) { return true; });
  return slots;
}

}  // namespace ridge::loader
