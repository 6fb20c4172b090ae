#include "bench/peers.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "bench/cases.h"
#include "bench/worker.h"
#include "cpu/machine/features.h"

namespace ridge::cli {
namespace {

// Empty if there is no such file.
std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

template <class Function>
Function* symbol(void* handle, const char* name) {
  return reinterpret_cast<Function*>(symbol_in(handle, name));
}

// OpenBLAS goes by the CPU's model number, and takes old kernels for a model newer than itself.
void describe_openblas(void* handle, Library& library) {
  auto* const config = symbol<const char*()>(handle, "openblas_get_config");
  auto* const core = symbol<const char*()>(handle, "openblas_get_corename");
  if (config == nullptr || core == nullptr) return;
  const std::string build = config();
  library.description =
      fmt::format("{}, {} kernels{}", build.substr(0, build.find(' ', sizeof "OpenBLAS")), core(),
                  build.find("SINGLE_THREADED") != build.npos ? ", built without threads" : "");
  const cpu::Features cpu = cpu::detect_features();
  std::string slow = "Unknown Katmai Prescott Core2 Nehalem Barcelona Sandybridge";
  if (cpu.avx512) slow += " Haswell Zen";
  if (cpu.avx2 && slow.find(core()) != slow.npos)
    library.correction = fmt::format("OPENBLAS_CORETYPE={}", cpu.avx512 ? "SkylakeX" : "Haswell");
}

// BLIS takes its portable kernels for an AMD family that it does not know, and AVX-512 only on
// models that it does.
void describe_blis(void* handle, Library& library) {
  auto* const version = symbol<const char*()>(handle, "bli_info_get_version_str");
  auto* const chosen = symbol<int()>(handle, "bli_arch_query_id");
  auto* const name = symbol<const char*(int)>(handle, "bli_arch_string");
  auto* const threaded = symbol<int()>(handle, "bli_info_get_enable_threading");
  if (version == nullptr || chosen == nullptr || name == nullptr) return;
  if (auto* const initialise = symbol<void()>(handle, "bli_init")) initialise();
  library.description =
      fmt::format("BLIS {}, {} kernels{}", version(), name(chosen()),
                  threaded != nullptr && threaded() == 0 ? ", built without threads" : "");
  const cpu::Features cpu = cpu::detect_features();
  const bool is_generic = name(chosen()) == std::string("generic");
  const std::string better = cpu.avx512 ? "skx" : cpu.avx2 && is_generic ? "haswell" : "";
  for (int id = 0; id < chosen(); ++id)
    if (name(id) == better) library.correction = fmt::format("BLIS_ARCH_TYPE={}", id);
}

void describe_mkl(void* handle, Library& library) {
  struct Version {
    int major, minor, update, patch;
    const char *status, *build, *processor, *platform;
  } version{};
  if (auto* const get = symbol<void(Version*)>(handle, "MKL_Get_Version")) get(&version);
  if (version.processor != nullptr)
    library.description =
        fmt::format("MKL {}.{}, kernels for {}", version.major, version.update, version.processor);
  // PyTorch's has only this.
  auto* const text = symbol<void(char*, int)>(handle, "MKL_Get_Version_String");
  if (version.processor != nullptr || text == nullptr) return;
  std::array<char, 256> line{};
  text(line.data(), line.size() - 1);
  library.description = fmt::format("MKL ({})", line.data());
}

// Loads the library in a process of its own, and asks it what it is.
Library examined(Library library, int threads) {
  const std::vector<std::string> fields =
      split(Worker([&](const Worker::Question&) {
              void* handle = load(library, threads);
              link_map* map = nullptr;
              dlinfo(handle, RTLD_DI_LINKMAP, &map);
              library.description = "unknown version and kernels";
              for (const auto describe : {describe_openblas, describe_blis, describe_mkl})
                describe(handle, library);
              return fmt::format("{}\n{}\n{}", real_path(map->l_name), library.description,
                                 library.correction);
            }).ask(),
            "\n");
  library.path = fields.at(0), library.description = fields.at(1);
  if (fields.size() > 2 && library.correction.empty()) library.correction = fields[2];
  return library;
}

// The library at its best. Where either of two sets of kernels may win a case, both take part.
std::vector<Library> variants_of(const Library& library, int threads) {
  Library own = examined(library, threads), other = own;
  if (own.description.starts_with("MKL") && !cpu::detect_features().is_intel) {
    other.name += "-all", other.as_intel = true;
  } else if (own.correction.empty()) {
    return {own};
  } else if (own.description.starts_with("BLIS")) {
    other.name += "-wide", own.correction = "";
  } else {
    return {examined(other, threads)};
  }
  try {
    return {own, examined(other, threads)};
  } catch (const Worker::Failure&) {
    return {own};  // It was built without the others.
  }
}

// Returns false if there is no such file.
bool add_peer(std::vector<Library>& peers, const Library& library, int threads) {
  std::vector<Library> variants{library};
  try {
    variants = variants_of(library, threads);
  } catch (const Worker::Failure& failure) {
    variants[0].problem = failure.what();
    if (variants[0].problem.starts_with(library.path + ": cannot open")) return false;
  }
  if (std::ranges::count(peers, variants[0].path, &Library::path) > 0) return true;
  const auto taken = [&](const std::string& name) {
    return name == "ridgeblas" || name == "memcpy" ||
           std::ranges::count(peers, name, &Library::name) > 0;
  };
  for (Library& variant : variants) {
    const std::string stem = variant.name;
    for (int copy = 2; taken(variant.name); ++copy) variant.name = fmt::format("{}-{}", stem, copy);
    peers.push_back(variant);
  }
  return true;
}

}  // namespace

std::string our_file(const std::string& name) {
  const std::string self = real_path("/proc/self/exe");
  const std::string folder = self.substr(0, self.rfind('/')) + "/../lib/ridgeblas";
  if (real_path(folder + "/" + name).empty())
    throw std::runtime_error("a file is missing: " + folder + "/" + name);
  return real_path(folder) + "/" + name;
}

Library our_library() { return {"ridgeblas", our_file("libblas.so.3")}; }

std::vector<Library> find_peers(const std::vector<std::string>& named, bool search, int threads) {
  std::vector<Library> peers;
  for (const std::string& text : named) {
    const std::size_t equals = real_path(text).empty() ? text.find('=') : text.npos;
    Library library{.path = equals == text.npos ? text : text.substr(equals + 1)};
    const std::string file = library.path.substr(library.path.rfind('/') + 1);
    library.name = file.substr(file.starts_with("lib") ? 3 : 0);
    library.name = equals == text.npos ? library.name.substr(0, library.name.find_first_of(".-_"))
                                       : text.substr(0, equals);
    if (!real_path(library.path).empty()) library.path = real_path(library.path);
    if (library.name.empty() || file.empty() || !add_peer(peers, library, threads))
      throw std::invalid_argument(fmt::format("--peer: '{}' is not a library's file", text));
  }
  if (!search) return peers;

  // A bare file name leaves the search to the loader, which knows this distribution's folders.
  std::vector<std::pair<std::string, std::string>> places = {{"", ""}};
  if (const char* prefix = std::getenv("CONDA_PREFIX"))
    places.emplace_back("conda-", prefix + std::string("/lib/"));
  for (const auto& [label, folder] : places)
    for (const auto& [name, files] :
         {std::pair{"openblas", "libopenblas.so.0"},
          {"mkl", "libmkl_rt.so libmkl_rt.so.3 libmkl_rt.so.2 libmkl_rt.so.1"},
          {"blis", "libblis.so libblis.so.4 libblis.so.3"}})
      for (const std::string& file : split(files))
        if (add_peer(peers, {label + name, folder + file}, threads)) break;
  return peers;
}

void* load(const Library& library, int threads) {
  // A setting left over from other work could hold a peer to slow kernels or few threads.
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) settings.emplace_back(*entry);
  for (const std::string& setting : settings)
    for (const char* prefix :
         {"OPENBLAS_", "GOTO", "MKL_", "BLIS_", "AOCL_", "OMP_", "GOMP_", "KMP_"})
      if (setting.starts_with(prefix)) unsetenv(setting.substr(0, setting.find('=')).c_str());
  for (const char* prefix : {"OPENBLAS", "MKL", "BLIS", "OMP", "RIDGEBLAS"})
    setenv(fmt::format("{}_NUM_THREADS", prefix).c_str(), std::to_string(threads).c_str(), 1);
  setenv("MKL_INTERFACE_LAYER", "LP64,GNU", 1);  // Complex results as gfortran returns them.
  if (const std::vector<std::string> pair = split(library.correction, "="); !pair.empty())
    setenv(pair[0].c_str(), pair[1].c_str(), 1);

  const auto open = [](const std::string& path, int scope) {
    void* handle = dlopen(path.c_str(), RTLD_NOW | scope);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    return handle;
  };
  if (library.as_intel) open(our_file("libridgeblas_as_intel.so"), RTLD_GLOBAL);
  return open(library.path, RTLD_LOCAL);
}

void* symbol_in(void* handle, const std::string& name) {
  for (const std::string& spelling : {name, "scipy_" + name, "scipy_" + name + "64_"})
    if (void* found = dlsym(handle, spelling.c_str())) return found;
  return nullptr;
}

}  // namespace ridge::cli
