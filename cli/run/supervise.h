// Stands between a program and its caller without either noticing.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>
#include <vector>

namespace ridge::cli {

// As a shell has them.
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

inline void require(bool holds, const std::string& what) {
  if (!holds) throw std::system_error(errno, std::generic_category(), what);
}

struct Ending {
  int status = 0;
  int exec_error = 0;
};

// Runs the command, and passes signals on until it ends. They stay blocked afterwards. `witness` is
// the path of witness.cpp's program.
Ending supervise(std::vector<std::string> command, const std::string& witness);

// Without a core file, which would replace the program's.
void die_of(int signal);

}  // namespace ridge::cli
