#include "run/supervise.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

namespace ridge::cli {
namespace {

// A child, and a socket to it. The child's end closes when it executes a program.
struct Child {
  explicit Child(const std::function<void(int socket)>& execute) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "cannot make a pipe");
    const pid_t parent = getpid();
    id = fork();
    require(id >= 0, "cannot start a process");
    if (id == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
      if (getppid() == parent) execute(ends[1]);
      _exit(kCannotExecute);
    }
    close(ends[1]);
    socket = ends[0];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { close(socket); }

  // Returns `otherwise` if the child has closed its end.
  int ask(int question, int otherwise) const {
    send(socket, &question, sizeof question, MSG_NOSIGNAL);
    recv(socket, &otherwise, sizeof otherwise, 0);
    return otherwise;
  }

  pid_t id;
  int socket;
};

bool was_for_the_group(const siginfo_t& sent, const Child& witness) {
  // The kernel signals a group under a lock that this call needs, so the witness has it by then.
  setpgid(0, getpgrp());
  if (sent.si_signo == SIGCONT) kill(witness.id, SIGCONT);  // It may have been stopped with us.
  return witness.ask(sent.si_signo, -1) == sent.si_pid;
}

}  // namespace

Ending supervise(std::vector<std::string> command, const std::string& witness_path) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // A terminal stops its whole foreground group, and the shell must see us stop too.
  sigset_t all, watched, old_mask;
  sigfillset(&all);
  watched = all;
  for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&watched, stop);
  sigprocmask(SIG_BLOCK, &watched, &old_mask);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // If ignored, there is no status to get.

  // It is there before the witness, so that it gets all that the witness does, and starts after it.
  const Child program([&](int socket) {
    int error = 0;
    recv(socket, &error, sizeof error, 0);
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    send(socket, &error, sizeof error, MSG_NOSIGNAL);
  });
  const Child witness([&](int socket) {
    sigprocmask(SIG_BLOCK, &all, nullptr);
    dup2(socket, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    char* no_variables = nullptr;
    execle(witness_path.c_str(), "signal-witness", nullptr, &no_variables);
  });
  Ending ending{.exec_error = program.ask(0, 0)};

  while (waitpid(program.id, &ending.status, WNOHANG) == 0) {
    siginfo_t sent{};
    if (sigwaitinfo(&watched, &sent) < 0) continue;
    if (sent.si_signo == SIGCHLD && sent.si_code > 0) continue;  // News of our own children.
    // The program may have left the group.
    const bool has_it_too = was_for_the_group(sent, witness) && getpgid(program.id) == getpgrp();
    if (!has_it_too && sent.si_pid != program.id) kill(program.id, sent.si_signo);
  }
  kill(witness.id, SIGKILL);
  waitpid(witness.id, nullptr, 0);
  return ending;
}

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

}  // namespace ridge::cli
