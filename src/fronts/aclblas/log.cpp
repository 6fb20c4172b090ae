#include "fronts/aclblas/log.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>

#include "cpu/machine/settings.h"

namespace ridge::acl {
namespace {

using File = std::shared_ptr<std::FILE>;

File append_to(Named<const char*> path) {
  std::FILE* file = std::fopen(non_null(path), "ae");
  if (file == nullptr) {
    const std::string complaint = std::string("cannot be opened: ") + std::strerror(errno);
    fail(ACLBLAS_STATUS_INTERNAL_ERROR, path.name, complaint.c_str());
  }
  return {file, std::fclose};
}

void write_line(std::FILE* file, const char* function, const char* message) {
  std::fprintf(file, "%s: %s\n", function, message);
  std::fflush(file);
}

struct Settings {
  bool is_on = true;  // So that a callback is enough.
  bool to_stdout = false;
  bool to_stderr = false;
  File file = nullptr;
  aclblasLogCallback callback = nullptr;
};

struct LtSettings {
  int level = 0;
  int mask = 0;
  bool is_disabled = false;
  File file = nullptr;
  aclblasLtLoggerCallback_t callback = nullptr;
};

// A message goes out by a copy of the settings, so that a callback may itself make calls.
template <class T>
class Shared {
 public:
  explicit Shared(T value) : value_(std::move(value)) {}

  T copy() {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  template <class Change>
  void update(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(value_);
  }

 private:
  std::mutex mutex_;
  T value_;
};

void warn_ignored(const char* variable, const char* expected) {
  std::atomic_flag warned;
  cpu::warn_ignored(warned, variable, expected);
}

int number_from(const char* variable, int most, const char* expected, int otherwise) {
  const std::string text(cpu::environment(variable));
  if (text.empty()) return otherwise;
  char* end = nullptr;
  const long number = std::strtol(text.c_str(), &end, 0);
  if (*end == 0 && number >= 0 && number <= most) return static_cast<int>(number);
  warn_ignored(variable, expected);
  return otherwise;
}

// The categories that would appear, so that the others take no lock. All, until the first has
// brought the settings in from the environment.
std::atomic<int> lt_categories = -1;

void publish(const LtSettings& lt) { lt_categories = lt.level != 0 ? lt.mask : 0; }

LtSettings from_environment() {
  LtSettings lt;
  lt.level = number_from("ACLBLASLT_LOG_LEVEL", 5, "0 to 5", 0);
  lt.mask = number_from("ACLBLASLT_LOG_MASK", INT32_MAX, "a mask of bits", (1 << lt.level) - 1);
  const std::string path(cpu::environment("ACLBLASLT_LOG_FILE"));
  try {
    if (!path.empty()) lt.file = append_to({"", path.c_str()});
  } catch (const std::runtime_error&) {
    warn_ignored("ACLBLASLT_LOG_FILE", "a file that can be written");
  }
  publish(lt);
  return lt;
}

// Never destroyed, as a program may make calls from its own static destructors.
Shared<Settings>& settings() {
  static auto* const shared = new Shared(Settings{});
  return *shared;
}
Shared<LtSettings>& lt_settings() {
  static auto* const shared = new Shared(from_environment());
  return *shared;
}

template <class Change>
void update_lt(const Change& change) {
  lt_settings().update([&](LtSettings& lt) {
    if (!lt.is_disabled) change(lt);
    publish(lt);
  });
}

}  // namespace

void log(const char* function, const char* message) noexcept try {
  const Settings now = settings().copy();
  if (!now.is_on) return;
  if (now.to_stdout) write_line(stdout, function, message);
  if (now.to_stderr) write_line(stderr, function, message);
  if (now.file) write_line(now.file.get(), function, message);
  if (now.callback != nullptr) now.callback((std::string(function) + ": " + message).c_str());
} catch (...) {  // NOLINT(bugprone-empty-catch): a lost message must not change a call's status.
}

void log_lt(aclblasLtLogMask_t category, const char* function, const char* message) noexcept try {
  if ((lt_categories & category) == 0) return;
  const LtSettings now = lt_settings().copy();
  if (now.level == 0 || (now.mask & category) == 0) return;
  if (now.callback != nullptr) return now.callback(category, function, message);
  write_line(now.file ? now.file.get() : stdout, function, message);
} catch (...) {  // NOLINT(bugprone-empty-catch): as above.
}

}  // namespace ridge::acl

using namespace ridge::acl;

// It succeeds whatever becomes of the file. The other destinations hear why that failed.
Status aclblasLoggerConfigure(int logIsOn, int logToStdOut, int logToStdErr, const char* logFile) {
  guarded([&] {
    settings().update([&](Settings& now) {
      now = {logIsOn != 0, logToStdOut != 0, logToStdErr != 0, nullptr, now.callback};
      if (now.is_on && logFile != nullptr) now.file = append_to(ARG(logFile));
    });
  });
  return ACLBLAS_STATUS_SUCCESS;
}

Status aclblasSetLoggerCallback(aclblasLogCallback userCallback) {
  return guarded([&] { settings().update([&](Settings& now) { now.callback = userCallback; }); });
}

Status aclblasGetLoggerCallback(aclblasLogCallback* userCallback) {
  return guarded([&] { *non_null(ARG(userCallback)) = settings().copy().callback; });
}

Status aclblasLtLoggerSetLevel(int level) {
  return guarded([&] {
    require(level >= 0 && level <= ACLBLASLT_LOG_LEVEL_API_TRACE, ARG(level), "0 to 5");
    update_lt([&](LtSettings& lt) { lt.level = level; });
  });
}

Status aclblasLtLoggerSetMask(int mask) {
  return guarded([&] { update_lt([&](LtSettings& lt) { lt.mask = mask; }); });
}

Status aclblasLtLoggerSetCallback(aclblasLtLoggerCallback_t callback) {
  return guarded([&] { update_lt([&](LtSettings& lt) { lt.callback = callback; }); });
}

Status aclblasLtLoggerSetFile(FILE* file) {
  return guarded([&] {
    non_null(ARG(file));
    update_lt([&](LtSettings& lt) { lt.file = File(File(), file); });  // It stays the caller's.
  });
}

Status aclblasLtLoggerOpenFile(const char* logFile) {
  return guarded([&] {
    non_null(ARG(logFile));
    update_lt([&](LtSettings& lt) { lt.file = append_to(ARG(logFile)); });
  });
}

Status aclblasLtLoggerForceDisable() {
  return guarded([] { update_lt([](LtSettings& lt) { lt = {.is_disabled = true}; }); });
}
