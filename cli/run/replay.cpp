#include "run/replay.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "run/supervise.h"

namespace ridge::cli {
namespace {

// The source is read only as it is needed, since it may never end. splice moves bytes in one step,
// so none are lost when this process is killed.
[[noreturn]] void feed(int source, int seen, int target) {
  constexpr std::size_t kChunk = 64 << 10;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (off_t place = 0;;) {
    const ssize_t sent = sendfile(target, seen, &place, kChunk);
    if (sent < 0 || (sent == 0 && splice(source, nullptr, seen, nullptr, kChunk, 0) <= 0)) _exit(0);
  }
}

}  // namespace

Replay::Replay() : start_(lseek(STDIN_FILENO, 0, SEEK_CUR)) {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)) return;
  source_ = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), seen_ = memfd_create("input", MFD_CLOEXEC);
  require(source_ >= 0 && seen_ >= 0, "cannot keep standard input");
}

Replay::~Replay() {
  stop_feeding();
  if (source_ >= 0) close(source_), close(seen_);
}

void Replay::stop_feeding() {
  if (feeder_ > 0) kill(feeder_, SIGKILL), waitpid(feeder_, nullptr, 0);
  feeder_ = 0;
}

void Replay::rewind() {
  if (start_ >= 0) lseek(STDIN_FILENO, start_, SEEK_SET);
  if (source_ < 0) return;
  stop_feeding();
  int ends[2];
  require(pipe(ends) == 0, "cannot repeat standard input");
  dup2(ends[0], STDIN_FILENO), close(ends[0]);
  feeder_ = fork();
  if (feeder_ == 0) feed(source_, seen_, ends[1]);
  require(feeder_ > 0, "cannot repeat standard input");
  close(ends[1]);
}

}  // namespace ridge::cli
