// A child process that runs only while it answers a question, so that the threads of one library
// cannot spin while another is timed, and a crash takes nothing else with it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <stdexcept>
#include <string>

namespace ridge::cli {

class Worker {
 public:
  // The child threw or died.
  struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  struct Question {
    std::size_t index;  // Of a case.
    bool timed;
  };
  using Answer = std::function<std::string(const Question&)>;

  explicit Worker(Answer answer) : answer_(std::move(answer)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { end(); }

  // Forks if there is no child: at first, and after a crash.
  std::string ask(const Question& question = {});

 private:
  void start();
  int end();

  Answer answer_;
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace ridge::cli
