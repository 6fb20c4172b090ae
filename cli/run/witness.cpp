// A process that `ridgeblas run` keeps in its group, with all signals blocked. Linux does not say
// whether a signal was for a process or for its group; one that is pending here was for the group.
// It is a program of its own so that `pkill ridgeblas` and its like pass it by.
//
// For each signal's number on standard input, it answers with the sender's process ID, or -1.
#include <unistd.h>

#include <csignal>

int main() {
  for (int signal = 0; read(STDIN_FILENO, &signal, sizeof signal) == sizeof signal;) {
    sigset_t just_that;
    sigemptyset(&just_that);
    sigaddset(&just_that, signal);
    siginfo_t sent{};
    const timespec no_time{};
    const pid_t sender = sigtimedwait(&just_that, &sent, &no_time) == signal ? sent.si_pid : -1;
    if (write(STDIN_FILENO, &sender, sizeof sender) != sizeof sender) return 1;
  }
}
