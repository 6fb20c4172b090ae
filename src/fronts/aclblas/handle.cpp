// The life of an aclblas handle.
#include "fronts/aclblas/call.h"
#include "fronts/aclblas/log.h"

using namespace ridge::acl;

namespace {

constexpr std::size_t kWorkspaceBytes = 32 << 20;
constexpr int kVersion = 10000;

// A stream that has been destroyed was waited for then.
void wait_for(const _aclblas_handle& handle) {
  if (handle.bound != nullptr && !handle.bound->is_destroyed) handle.bound->wait();
}

// A stream that the runtime does not know is accepted, and fails the calls that would use it.
void bind(_aclblas_handle& handle, aclrtStream stream) {
  handle.bound = find_stream(stream, handle.device);
  handle.stream = stream;
  handle.workspace = handle.own_workspace.get();
  handle.workspace_bytes = kWorkspaceBytes;
}

}  // namespace

Status aclblasCreate(aclblasHandle_t* handle) {
  return guarded([&] {
    if (*non_null(ARG(handle), kNullHandle) != nullptr) {
      fail(kInvalidValue, "*handle", "is set already; expected a null pointer");
    }
    auto created = std::make_unique<_aclblas_handle>();
    created->device = claim_device();
    created->own_workspace.reset(allocate(Memory::device, kWorkspaceBytes, created->device));
    bind(*created, nullptr);
    log("aclblasCreate", device_message().c_str());
    *handle = created.release();
  });
}

Status aclblasDestroy(aclblasHandle_t handle) {
  return guarded([&] {
    const std::unique_ptr<_aclblas_handle> owned(non_null(ARG(handle), kNullHandle));
    wait_for(*owned);
  });
}

Status aclblasSetStream(aclblasHandle_t handle, aclrtStream stream) {
  return guarded([&] {
    wait_for(*non_null(ARG(handle), kNullHandle));
    bind(*handle, stream);
  });
}

Status aclblasGetStream(aclblasHandle_t handle, aclrtStream* stream) {
  return guarded([&] {
    non_null(ARG(handle), kNullHandle);
    *non_null(ARG(stream)) = handle->stream;
  });
}

Status aclblasSetWorkspace(aclblasHandle_t handle, void* workspace, size_t workspaceSize) {
  return guarded([&] {
    non_null(ARG(handle), kNullHandle);
    non_null(ARG(workspace));
    require(workspaceSize > 0, ARG(workspaceSize), "more");
    const bool is_borrowed = handle->workspace != handle->own_workspace.get();
    if (is_borrowed && handle->workspace_bytes >= workspaceSize) return;
    wait_for(*handle);
    handle->workspace = workspace;
    handle->workspace_bytes = workspaceSize;
  });
}

Status aclblasGetVersion(aclblasHandle_t, int* version) {
  return guarded([&] { *non_null(ARG(version)) = kVersion; });
}
