// `ridgeblas info`: what the library found on this machine.
#pragma once

#include <string>

namespace ridge::cli {

std::string cpu_model();
void print_info(bool json);

}  // namespace ridge::cli
