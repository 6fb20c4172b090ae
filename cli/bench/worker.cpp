#include "bench/worker.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

namespace ridge::cli {

void Worker::start() {
  int ends[2];
  std::fflush(nullptr);  // Or a library that calls exit would print our output again.
  const pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  close(ends[child == 0 ? 0 : 1]);
  child_ = child, socket_ = ends[0];
  if (child > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);    // A stopped process would never notice the socket close.
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Keeps a library's messages out of the report.
  for (Question question{}; recv(ends[1], &question, sizeof question, 0) > 0;) {
    std::string reply;
    try {
      reply = "+" + answer_(question);
    } catch (const std::exception& error) {
      reply = std::string("-") + error.what();
    }
    send(ends[1], reply.data(), reply.size(), MSG_NOSIGNAL);
  }
  _exit(0);
}

int Worker::end() {
  int status = 0;
  if (child_ == 0) return status;
  kill(child_, SIGKILL);
  waitpid(std::exchange(child_, 0), &status, 0);
  close(socket_);
  return status;
}

std::string Worker::ask(const Question& question) {
  if (child_ == 0) start();
  kill(child_, SIGCONT);
  send(socket_, &question, sizeof question, MSG_NOSIGNAL);
  std::string reply(8192, 0);
  const ssize_t length = recv(socket_, reply.data(), reply.size(), 0);
  if (length <= 0) {
    const int status = end();
    throw Failure(WIFSIGNALED(status)
                      ? std::string("crashed: ") + strsignal(WTERMSIG(status))
                      : "crashed: exit status " + std::to_string(WEXITSTATUS(status)));
  }
  kill(child_, SIGSTOP);
  siginfo_t ignored;
  waitid(P_PID, child_, &ignored, WSTOPPED | WEXITED | WNOWAIT);
  if (reply[0] == '-') throw Failure(reply.substr(1, length - 1));
  return reply.substr(1, length - 1);
}

}  // namespace ridge::cli
