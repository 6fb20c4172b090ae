#include "info/info.h"

#include <fmt/core.h>
#include <ridge/context.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "fronts/aclblas/choice.h"

namespace ridge::cli {
namespace {

struct Device {
  std::string name, reason;
};

Device aclblas_device() {
#ifdef RIDGE_ACLBLAS
  return {acl::chosen_device().name(), acl::chosen_device().reason};
#else
  return {"none", "built without aclblas"};
#endif
}

}  // namespace

std::string cpu_model() {
  std::string model;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    std::string value = line.substr(std::min(line.find(':') + 2, line.size()));
    if (line.starts_with("model name")) return value;
    // Arm CPUs have numbers in place of a name.
    if (line.starts_with("CPU implementer")) model = "Arm implementer " + value;
    if (line.starts_with("CPU part")) model += " part " + value;
  }
  return model.empty() ? "unknown" : model;
}

void print_info(bool json) {
  const Info found = info();
  const Device device = aclblas_device();
  if (json)
    return fmt::print("{}\n", nlohmann::ordered_json({{"version", found.version},
                                                      {"cpu", cpu_model()},
                                                      {"isa", found.isa},
                                                      {"isa_reason", found.isa_reason},
                                                      {"threads", found.threads},
                                                      {"threads_reason", found.threads_reason},
                                                      {"device", device.name},
                                                      {"device_reason", device.reason}})
                                  .dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  fmt::print("version          {}\ncpu              {}\n", found.version, cpu_model());
  fmt::print("instruction set  {} ({})\n", found.isa, found.isa_reason);
  fmt::print("threads          {} ({})\n", found.threads, found.threads_reason);
  fmt::print("aclblas device   {} ({})\n", device.name, device.reason);
}

}  // namespace ridge::cli
