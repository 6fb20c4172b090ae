// Gives each of several runs the same standard input.
#pragma once

#include <sys/types.h>

namespace ridge::cli {

class Replay {
 public:
  Replay();
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  /// Standard input starts again from where it stood, if it is a file or a pipe.
  void rewind();

 private:
  void stop_feeding();

  off_t start_;
  int source_ = -1;  ///< The pipe that we were given.
  int seen_ = -1;    ///< What has come out of it so far.
  pid_t feeder_ = 0;
};

}  // namespace ridge::cli
