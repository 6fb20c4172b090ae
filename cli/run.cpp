#include "run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "calls.h"
#include "peers.h"

namespace ridge::cli {
namespace {

// As a shell has them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::system_error(errno, std::generic_category(), what);
}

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

// The first drop-in gets the plain names, and the 64-bit one always has its suffixed names.
std::string preload_list(bool ilp64) {
  const std::filesystem::path directory =
      std::filesystem::canonical(std::filesystem::path(our_library().path).parent_path());
  if (directory.string().find_first_of(" :") != std::string::npos) {
    throw std::runtime_error("the loader cannot preload from a path with a space or a colon: " +
                             directory.string());
  }
  // The user's come first: a sanitizer's runtime insists on it.
  const char* users = std::getenv("LD_PRELOAD");
  std::string list = users != nullptr ? users : "";
  for (const char* name : {"libridgeblas_profile.so", ilp64 ? "libblas64.so.3" : "libblas.so.3",
                           ilp64 ? "libblas.so.3" : "libblas64.so.3"}) {
    const std::string path = directory / name;
    require(access(path.c_str(), R_OK) == 0, "cannot read " + path);
    list += (list.empty() ? "" : ":") + path;
  }
  return list;
}

struct Ending {
  int status = 0;
  int exec_error = 0;
};

// Passes signals on until the program ends. They stay blocked afterwards.
Ending supervise(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // A terminal stops its whole foreground group, and the shell must see us stop too.
  sigset_t watched, old_mask;
  sigfillset(&watched);
  for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&watched, stop);
  sigprocmask(SIG_BLOCK, &watched, &old_mask);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // If ignored, there is no status to get.

  int failure[2];
  require(pipe2(failure, O_CLOEXEC) == 0, "cannot make a pipe");
  const pid_t parent = getpid(), child = fork();
  require(child >= 0, "cannot start a process");
  Ending ending;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    if (getppid() != parent) _exit(kCannotExecute);
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    execvp(arguments[0], arguments.data());
    ending.exec_error = errno;
    _exit(write(failure[1], &ending.exec_error, sizeof ending.exec_error) > 0 ? 0 : kCannotExecute);
  }
  close(failure[1]);
  require(read(failure[0], &ending.exec_error, sizeof ending.exec_error) >= 0,
          "cannot read a pipe");
  close(failure[0]);

  while (waitpid(child, &ending.status, WNOHANG) == 0) {
    siginfo_t sent{};
    const int signal = sigwaitinfo(&watched, &sent);
    // Only a terminal's are known to be for the whole group, which the program may have left. Any
    // other is passed on, since a repeated signal does less harm than a lost one.
    const bool is_from_terminal =
        sent.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH);
    const bool program_has_it_too =
        sent.si_pid == child || (is_from_terminal && getpgid(child) == getpgrp());
    if (signal > 0 && !program_has_it_too) kill(child, signal);
  }
  return ending;
}

// Without a core file, which would replace the program's.
void die_of(int signal) {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t just_that;
  sigemptyset(&just_that);
  sigaddset(&just_that, signal);
  sigprocmask(SIG_UNBLOCK, &just_that, nullptr);
  std::raise(signal);
}

}  // namespace

int run_program(const RunOptions& options) {
  if (options.command.empty()) throw std::invalid_argument("run: expected a program to run");
  const std::string preload = preload_list(options.ilp64);
  const SharedRecord shared;
  std::FILE* file = options.output.empty() ? stderr : std::fopen(options.output.c_str(), "we");
  require(file != nullptr, "cannot write " + options.output);
  shared.record().is_profiling = options.profile || options.json;
  setenv("LD_PRELOAD", preload.c_str(), 1);
  setenv(profile::kVariable, shared.path().c_str(), 1);

  const double start = now();
  const Ending ending = supervise(options.command);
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
