#include "fronts/aclblas/status.h"

#include <ridge/types.h>

#include <new>
#include <string_view>

#include "fronts/aclblas/log.h"

namespace ridge::acl {
namespace {

struct Failure : std::runtime_error {
  Failure(int code, const std::string& message) : runtime_error(message), code(code) {}
  int code;
};

// It has no destructor, so it outlasts a program's static ones.
thread_local char recent_message[384];

int record(const char* function, const char* what, int code) {
  std::snprintf(recent_message, sizeof recent_message, "%s: %s", function, what);
  if (std::string_view(function).starts_with("aclblasLt")) {
    log_lt(ACLBLASLT_LOG_MASK_ERROR, function, what);
  } else {
    log(function, what);
  }
  return code;
}

}  // namespace

void fail(int code, const char* name, const char* complaint) {
  throw Failure(code, std::string(name) + " " + complaint);
}

void fail(int code, Number argument, const char* expected) {
  const std::string complaint = "is " + std::to_string(argument.value) + "; expected " + expected;
  fail(code, argument.name, complaint.c_str());
}

void fail_below(Number argument, std::int64_t least) {
  fail(kInvalidValue, argument, ("at least " + std::to_string(least)).c_str());
}

int report_failure(const char* function) noexcept {
  const bool is_runtime = !std::string_view(function).starts_with("aclblas");
  const auto failed = [&](const char* what, Status status, aclError error) {
    return record(function, what, is_runtime ? error : status);
  };
  try {
    throw;
  } catch (const Failure& failure) {
    // The checks that the runtime shares with aclblas speak of an invalid value.
    const bool is_shared = is_runtime && failure.code == kInvalidValue;
    return record(function, failure.what(), is_shared ? ACL_ERROR_INVALID_PARAM : failure.code);
  } catch (const std::bad_alloc&) {
    return failed("out of memory", ACLBLAS_STATUS_ALLOC_FAILED, ACL_ERROR_BAD_ALLOC);
  } catch (const Error& error) {
    // The core has one type of error, and says first who raised it.
    const std::string_view what = error.what();
    if (what.starts_with("CUDA: cannot allocate") || what.starts_with("CUDA: cannot pin")) {
      return failed(error.what(), ACLBLAS_STATUS_ALLOC_FAILED, ACL_ERROR_BAD_ALLOC);
    }
    if (what.find("CUDA") != std::string_view::npos) {
      return failed(error.what(), ACLBLAS_STATUS_EXECUTION_FAILED, ACL_ERROR_RT_FAILURE);
    }
    return failed(error.what(), kInvalidValue, ACL_ERROR_INVALID_PARAM);
  } catch (const std::exception& error) {
    return failed(error.what(), ACLBLAS_STATUS_INTERNAL_ERROR, ACL_ERROR_INTERNAL_ERROR);
  } catch (...) {
    return failed("an unknown exception", ACLBLAS_STATUS_INTERNAL_ERROR, ACL_ERROR_INTERNAL_ERROR);
  }
}

}  // namespace ridge::acl

const char* aclGetRecentErrMsg() {
  using ridge::acl::recent_message;
  return recent_message[0] != 0 ? recent_message : nullptr;
}
