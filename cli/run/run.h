// Runs another program on ridgeblas, and says what it asked of it.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "trace/record.h"

namespace ridge::cli {

struct RunOptions {
  std::vector<std::string> command;
  std::string output;  // For the report; empty for standard error.
  bool profile = false;
  bool json = false;
  bool ilp64 = false;
  bool compare = false;
};

// Returns the program's exit status, or dies of the signal that killed it.
int run_program(const RunOptions& options);

// The libraries whose calls could not be taken, each with the reason.
std::vector<std::string> left_alone(const profile::Record& record);

void report_run(const RunOptions& options, const profile::Record& record, double wall_seconds,
                std::FILE* file);

}  // namespace ridge::cli
