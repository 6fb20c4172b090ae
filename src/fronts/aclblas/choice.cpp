#include "fronts/aclblas/choice.h"

#include <dlfcn.h>
#include <ridge/context.h>
#include <strings.h>

#include <climits>
#include <cstdio>

#include "cpu/machine/settings.h"

namespace ridge::acl {
namespace {

constexpr const char* kVariable = "RIDGEBLAS_DEVICE";

// Throws the reason if there is no GPU. It asks for one that cannot exist, so as to open none
// before the program has said which it wants.
const cuda::Runtime* load_back_end() {
  try {
    Context::cuda(INT_MAX);
  } catch (const cuda::NoSuchDevice&) {
  }
  void* library = dlopen("libridgeblas_cuda.so", RTLD_NOW | RTLD_NOLOAD);
  void* symbol = dlsym(library, "ridge_cuda_runtime");
  return reinterpret_cast<decltype(&cuda::ridge_cuda_runtime)>(symbol)();
}

Choice choose() {
  const std::string value(cpu::environment(kVariable));
  if (value.empty()) return {nullptr, "the default"};
  if (strcasecmp(value.c_str(), "cpu") == 0) return {nullptr, kVariable};
  std::string problem = "expected cpu or cuda";
  try {
    if (strcasecmp(value.c_str(), "cuda") == 0) return {load_back_end(), kVariable};
  } catch (const Error& error) {
    problem = std::string("there is no GPU to use: ") + error.what();
  }
  std::fprintf(stderr, "ridgeblas: ignoring %s=%.80s: %s\n", kVariable, value.c_str(),
               problem.c_str());
  return {nullptr, std::string("the default, as ") + kVariable + " cannot be used"};
}

}  // namespace

const Choice& chosen_device() {
  // Never destroyed, as a program may make calls from its own static destructors.
  static const auto* const choice = new Choice(choose());
  return *choice;
}

}  // namespace ridge::acl
