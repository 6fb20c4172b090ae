// Stands for CANN's header of this name, on the emulator's memory and streams. The functions are in
// a namespace, so that the model exports none of CANN's names.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace ridge::model::acl {

using aclError = int;
using aclrtContext = void*;
using aclrtStream = void*;
enum Policy { ACL_MEM_MALLOC_HUGE_FIRST };
enum Direction { ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST };
enum Attribute { ACL_DEV_ATTR_CUBE_CORE_NUM };
enum Level { ACL_RT_THREAD_LEVEL };

inline aclError aclInit(const char*) { return 0; }
inline aclError aclFinalize() { return 0; }
inline aclError aclrtResetDevice(std::int32_t) { return 0; }
aclError aclrtGetLastError(Level level);
const char* aclGetRecentErrMsg();
const char* aclrtGetSocName();
aclError aclrtGetDeviceCount(std::uint32_t* count);
aclError aclrtGetDeviceInfo(std::uint32_t device, Attribute attribute, std::int64_t* value);
aclError aclrtGetDevice(std::int32_t* device);
aclError aclrtSetDevice(std::int32_t device);
aclError aclrtGetCurrentContext(aclrtContext* context);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtMalloc(void** address, std::size_t bytes, Policy policy);
aclError aclrtFree(void* address);
aclError aclrtMemcpy(void* to, std::size_t room, const void* from, std::size_t bytes, Direction);
aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtSynchronizeDevice();

}  // namespace ridge::model::acl
#pragma GCC visibility pop
using namespace ridge::model::acl;
