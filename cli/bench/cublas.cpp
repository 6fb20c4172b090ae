// cuBLAS is loaded at run time, and called without its headers: every argument is an integer, an
// enumerator or an address, and a callee ignores those that it does not expect.
#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>
#include <memory>

#include "bench/gpu_calls.h"

namespace ridge::cli {
namespace {

using Word = std::intptr_t;
using Words = std::array<Word, 20>;

Word word(const void* address) { return reinterpret_cast<Word>(address); }

void invoke(void* routine, const Words& words) {
  const auto pass = [&](auto... all) {
    return reinterpret_cast<int (*)(decltype(all)...)>(routine)(all...);
  };
  const int status = std::apply(pass, words);
  if (status != 0) throw std::runtime_error(fmt::format("returned status {}", status));
}

// `offsets` are the words that count from the device's memory. Others point into `scalars`.
GpuCall bound(void* routine, const Words& words, const std::vector<int>& offsets,
              const std::shared_ptr<void>& scalars) {
  return [routine, words, offsets, scalars](char* memory) {
    Words placed = words;
    for (const int at : offsets) placed[at] += word(memory);
    invoke(routine, placed);
  };
}

// The letters of a flag, in the order of cuBLAS's enumerators.
Word enumerator(char argument, char flag) {
  const std::string_view letters = argument == 's'   ? "LR"
                                   : argument == 'u' ? "LU"
                                   : argument == 'd' ? "NU"
                                                     : "NTC";
  return static_cast<Word>(letters.find(flag));
}

}  // namespace

Cublas::Cublas(const std::string& file, bool allows_atomics)
    : library_{allows_atomics ? "cublas-atomics" : "cublas"} {
  std::vector<std::string> files = {file};
  if (file.empty()) {
    files =
        split("libcublas.so.13 libcublas.so.12 libcublas.so /usr/local/cuda/lib64/libcublas.so");
  }
  try {
    for (auto next = files.begin(); symbols_ == nullptr; ++next) {
      if (next == files.end()) throw std::runtime_error(dlerror());
      symbols_ = dlopen(next->c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    Dl_info where{};
    dladdr(find("cublasCreate_v2"), &where);
    library_.path = where.dli_fname;
    invoke(find("cublasCreate_v2"), {word(&handle_)});
    int version = 0;
    invoke(find("cublasGetVersion_v2"), {word(handle_), word(&version)});
    invoke(find("cublasSetAtomicsMode"), {word(handle_), allows_atomics});
    library_.description =
        fmt::format("cuBLAS {}.{}.{}, atomics {}", version / 10000, version / 100 % 100,
                    version % 100, allows_atomics ? "allowed" : "not allowed");
  } catch (const std::runtime_error& error) {
    library_.problem = error.what();
  }
}

Cublas::~Cublas() {
  if (handle_ == nullptr) return;
  if (void* destroy = dlsym(symbols_, "cublasDestroy_v2")) {
    reinterpret_cast<int (*)(void*)>(destroy)(handle_);
  }
}

void* Cublas::find(const std::string& name) const {
  void* symbol = dlsym(symbols_, name.c_str());
  if (symbol == nullptr) throw std::runtime_error("lacks " + name);
  return symbol;
}

GpuCall Cublas::call(const Case& c) const {
  std::string name = "cublas" + c.name + "_v2";
  name[6] = static_cast<char>(std::toupper(name[6]));
  std::string arguments(c.routine->arguments);
  std::string flags = c.flags;
  if (c.is_add()) {
    if (flags != "FFF") throw std::runtime_error("lacks this mixture of types");
    name = "cublasSgeam", arguments = "tvmnaAbBC", flags = "NN";
  }
  if (c.name.ends_with("trmm")) arguments += 'C';  // It has an output apart, which may be B.
  // A result that stays on the device spares cuBLAS a wait, as it does us.
  const bool returns = c.operands[2].storage == Storage::returned;
  if (returns) arguments += 'C';
  invoke(find("cublasSetPointerMode_v2"), {word(handle_), returns});

  // alpha, beta, and rotm's param.
  struct Scalars {
    std::array<double, 9> wide;
    std::array<float, 9> narrow;
  };
  const double cosine = c.alpha.real(), sine = c.beta.real();
  const auto scalars = std::make_shared<Scalars>();
  scalars->wide = {cosine, c.alpha.imag(), sine, 0, -1, cosine, -sine, sine, cosine};
  std::copy(scalars->wide.begin(), scalars->wide.end(), scalars->narrow.begin());

  Words words{word(handle_)};
  std::vector<int> operands;
  int count = 1, next_flag = 0, next_size = 0;
  for (const char argument : arguments) {
    if (std::strchr("ABC", argument) != nullptr) {
      const Operand& x = c.operands[argument - 'A'];
      operands.push_back(count);
      words[count++] = x.start;
      if (x.storage != Storage::packed) words[count++] = x.stride;
    } else if (std::strchr("mnklw", argument) != nullptr) {
      words[count++] = c.sizes[next_size++];
    } else if (std::strchr("arbgp", argument) != nullptr) {
      const int at = argument == 'p' ? 4 : argument == 'b' || argument == 'g' ? 2 : 0;
      words[count++] = c.is_double ? word(&scalars->wide[at]) : word(&scalars->narrow[at]);
    } else {
      words[count++] = enumerator(argument, flags[next_flag++]);
    }
  }
  return bound(find(name), words, operands, scalars);
}

GpuCall Cublas::call(const std::string& name, const std::vector<Argument>& arguments) const {
  invoke(find("cublasSetPointerMode_v2"), {word(handle_), false});
  const auto kept = std::make_shared<std::vector<Argument>>(arguments);
  Words words{word(handle_)};
  std::vector<int> offsets;
  int count = 1;
  for (const Argument& argument : *kept) {
    if (const auto* offset = std::get_if<Offset>(&argument)) {
      offsets.push_back(count);
      words.at(count++) = offset->bytes;
    } else if (const auto* integer = std::get_if<Index>(&argument)) {
      words.at(count++) = *integer;
    } else {
      words.at(count++) = std::visit([](const auto& scalar) { return word(&scalar); }, argument);
    }
  }
  return bound(find(name), words, offsets, kept);
}

}  // namespace ridge::cli
