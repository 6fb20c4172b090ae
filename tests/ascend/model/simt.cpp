// A vector core's instructions are the emulator's.
#include <simt_api/asc_simt.h>
#include "emulator/machine.h"

namespace ridge::model {

namespace native = cuda::native;

template <int kBytes>
void* access(const void* address, bool is_write, int site) {
  return is_write ? native::write<kBytes>(const_cast<void*>(address), site)
                  : const_cast<void*>(native::read<kBytes>(address, cuda::Route::plain, site));
}
template RIDGE_API void* access<2>(const void*, bool, int);
template RIDGE_API void* access<4>(const void*, bool, int);
template RIDGE_API void* access<8>(const void*, bool, int);
template RIDGE_API void* access<16>(const void*, bool, int);

char* shared_bytes() { return static_cast<char*>(native::arena()); }
void count_fma() { native::count_fma(); }
void count_idle_lane(bool is_write, int bytes, int site) { native::skip(is_write, bytes, site); }

simt::Place simt::thread_place() { return {native::thread()}; }
simt::Place simt::block_place() { return {native::block()}; }
void simt::asc_syncthreads(int site) { native::barrier(site); }
std::uint32_t simt::asc_shfl(std::uint32_t value, int lane) {
  return native::shuffle<false>(value, lane, __LINE__);
}
std::uint32_t simt::asc_shfl_xor(std::uint32_t value, int mask) {
  return native::shuffle<true>(value, mask, __LINE__);
}

}  // namespace ridge::model
