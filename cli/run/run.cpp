#include "run/run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "bench/calls.h"
#include "bench/peers.h"
#include "fronts/loader/convention.h"
#include "fronts/loader/watch.h"
#include "run/comparison.h"
#include "run/replay.h"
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
  const std::string path = our_file(name);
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

// An idle worker of OpenBLAS's otherwise spins for a tenth of a second, on a core that ours need.
constexpr const char* kPatience = "OPENBLAS_THREAD_TIMEOUT";

// One run. `report(record, seconds)` follows it, unless the program could not be started.
template <class Report>
Ending run_once(const RunOptions& options, const Report& report) {
  const std::string witness = installed("signal-witness");
  const SharedRecord shared;
  shared.record().is_profiling = !options.compare && (options.profile || options.json);
  setenv(profile::kVariable, shared.path().c_str(), 1);
  const double start = now();
  const Ending ending = supervise(options.command, witness);
  const double seconds = now() - start;
  shared.remove();
  try {
    if (ending.exec_error == 0) report(shared.record(), seconds);
  } catch (const std::exception& error) {  // The status is the program's, whatever happens to us.
    std::fprintf(stderr, "ridgeblas: %s\n", error.what());
  }
  return ending;
}

// In turns, while that is quick: the first run also fills the system's caches.
Ending compare(const RunOptions& options, std::FILE* file) {
  constexpr int kMostRounds = 3;
  constexpr double kEnoughSeconds = 20;
  const bool has_own_patience = std::getenv(kPatience) != nullptr;
  const double start = now();
  Comparison comparison;
  Replay input;
  sigset_t mask;
  sigprocmask(SIG_SETMASK, nullptr, &mask);
  for (int round = 0; round < kMostRounds && now() - start < kEnoughSeconds; ++round) {
    for (const bool is_ours : {false, true}) {
      setenv(loader::kCompareVariable, is_ours ? "ours" : "theirs", 1);
      if (!has_own_patience) is_ours ? setenv(kPatience, "4", 1) : unsetenv(kPatience);
      sigprocmask(SIG_SETMASK, &mask, nullptr);  // The last run has left signals blocked.
      input.rewind();
      const Ending ending = run_once(options, [&](const profile::Record& record, double seconds) {
        comparison.add(is_ours, record, seconds);
      });
      if (ending.exec_error == 0 && ending.status == 0) continue;
      if (ending.exec_error == 0)
        fmt::print(stderr, "ridgeblas: no comparison, since it failed {} ridgeblas\n",
                   is_ours ? "with" : "without");
      return ending;
    }
  }
  comparison.print(options, file);
  require(std::fflush(file) == 0, "cannot write the report");
  return {};
}

}  // namespace

int run_program(const RunOptions& options) {
  if (options.command.empty()) throw std::invalid_argument("run: expected a program to run");
  append_to("LD_PRELOAD", installed("libridgeblas_profile.so"));
  append_to("LD_PRELOAD", installed("libridgeblas_run.so"));
  // ASan otherwise stops a program in which any library is preloaded ahead of its own.
  append_to("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (options.ilp64) setenv(loader::kWideVariable, "1", 1);
  unsetenv(loader::kCompareVariable);
  if (!options.compare) setenv(kPatience, "4", 0);
  std::FILE* file = options.output.empty() ? stderr : std::fopen(options.output.c_str(), "we");
  require(file != nullptr, "cannot write " + options.output);

  const Ending ending = options.compare
                            ? compare(options, file)
                            : run_once(options, [&](const profile::Record& record, double seconds) {
                                report_run(options, record, seconds, file);
                                require(std::fflush(file) == 0, "cannot write the report");
                              });
  if (ending.exec_error != 0) {
    fmt::print(stderr, "ridgeblas: cannot run {}: {}\n", options.command[0],
               std::strerror(ending.exec_error));
    return ending.exec_error == ENOENT ? kNotFound : kCannotExecute;
  }
  if (!WIFSIGNALED(ending.status)) return WEXITSTATUS(ending.status);
  die_of(WTERMSIG(ending.status));
  return 128 + WTERMSIG(ending.status);
}

}  // namespace ridge::cli
