#include "run/run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "bench/calls.h"
#include "bench/peers.h"
#include "fronts/loader/convention.h"
#include "run/supervise.h"

namespace ridge::cli {
namespace {

// The record's file. Our own mapping outlives its name.
class SharedRecord {
 public:
  SharedRecord()
      : path_(std::filesystem::absolute(std::filesystem::temp_directory_path()) /
              "ridgeblas-run-XXXXXX") {
    const int file = mkostemp(path_.data(), O_CLOEXEC);
    require(file >= 0, "cannot create " + path_);
    // Reserved now, so that a full disk cannot become a SIGBUS in the program.
    errno = posix_fallocate(file, 0, sizeof *record_);
    void* mapped =
        errno != 0 ? MAP_FAILED
                   : mmap(nullptr, sizeof *record_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    const int error = errno;
    close(file);
    if (mapped == MAP_FAILED) remove(), errno = error;
    require(mapped != MAP_FAILED, "cannot fill " + path_);
    record_ = static_cast<profile::Record*>(mapped);
  }
  SharedRecord(const SharedRecord&) = delete;
  SharedRecord& operator=(const SharedRecord&) = delete;
  ~SharedRecord() { remove(); }

  void remove() const { unlink(path_.c_str()); }
  const std::string& path() const { return path_; }
  profile::Record& record() const { return *record_; }

 private:
  std::string path_;
  profile::Record* record_ = nullptr;
};

std::string installed(const char* name) {
  const std::string path =
      std::filesystem::canonical(std::filesystem::path(our_library().path).parent_path()) / name;
  if (path.find_first_of(" :;$") != std::string::npos) {
    throw std::runtime_error("the loader cannot preload from a path with a space, :, ; or $: " +
                             path);
  }
  require(access(path.c_str(), R_OK) == 0, "cannot read " + path);
  return path;
}

// The user's come first: a sanitizer's runtime insists on it.
void append_to(const char* variable, const std::string& path) {
  const char* users = std::getenv(variable);
  const bool has_some = users != nullptr && *users != 0;
  setenv(variable, (has_some ? users + (":" + path) : path).c_str(), 1);
}

}  // namespace

int run_program(const RunOptions& options) {
  if (options.command.empty()) throw std::invalid_argument("run: expected a program to run");
  append_to("LD_PRELOAD", installed("libridgeblas_profile.so"));
  append_to("LD_PRELOAD", installed("libridgeblas_run.so"));
  // ASan otherwise stops a program in which any library is preloaded ahead of its own.
  append_to("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (options.ilp64) setenv(loader::kWideVariable, "1", 1);
  const std::string witness = installed("signal-witness");
  const SharedRecord shared;
  std::FILE* file = options.output.empty() ? stderr : std::fopen(options.output.c_str(), "we");
  require(file != nullptr, "cannot write " + options.output);
  shared.record().is_profiling = options.profile || options.json;
  setenv(profile::kVariable, shared.path().c_str(), 1);

  const double start = now();
  const Ending ending = supervise(options.command, witness);
  const double seconds = now() - start;
  shared.remove();
  if (ending.exec_error != 0) {
    fmt::print(stderr, "ridgeblas: cannot run {}: {}\n", options.command[0],
               std::strerror(ending.exec_error));
    return ending.exec_error == ENOENT ? kNotFound : kCannotExecute;
  }
  try {
    report_run(options, shared.record(), seconds, file);
    require(std::fflush(file) == 0, "cannot write the report");
  } catch (const std::exception& error) {  // The status is the program's, whatever happens to us.
    std::fprintf(stderr, "ridgeblas: %s\n", error.what());
  }
  if (!WIFSIGNALED(ending.status)) return WEXITSTATUS(ending.status);
  die_of(WTERMSIG(ending.status));
  return 128 + WTERMSIG(ending.status);
}

}  // namespace ridge::cli
