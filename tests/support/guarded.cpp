#include "support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ridge::test {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

std::byte* map(std::byte* address, std::int64_t bytes, int protection, int flags, int file) {
  void* const mapped = mmap(address, bytes, protection, flags, file, 0);
  require(mapped != MAP_FAILED, "mmap");
  return static_cast<std::byte*>(mapped);
}

}  // namespace

Guarded::Guarded(std::int64_t least_bytes, int repeats)
    : size_((least_bytes + getpagesize() - 1) / getpagesize() * getpagesize()),
      reserved_(3 * kGuard + (1 + repeats) * size_),
      base_(map(nullptr, reserved_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {
  const int file = memfd_create("operand", MFD_CLOEXEC);
  require(file >= 0, "memfd_create");
  require(ftruncate(file, size_) == 0, "ftruncate");
  map(writable(), size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    map(read_only() + repeat * size_, size_, PROT_READ, MAP_SHARED | MAP_FIXED, file);
  }
  close(file);
}

Guarded::~Guarded() { munmap(base_, reserved_); }

}  // namespace ridge::test
