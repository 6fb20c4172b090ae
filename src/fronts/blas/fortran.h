// The arguments of Fortran routines.
#pragma once

#include "export.h"

namespace ridge::abi {

// Fortran passes everything by address, as C++ does a reference.
using Integer = const Int&;
using Option = const char&;
template <class T>
using Value = const T&;
template <class T>
using Read = const T*;
template <class T>
using Write = T*;

// Clearing this bit makes a small letter a capital, and turns nothing else into one.
constexpr char capital(char c) { return static_cast<char>(c & ~0x20); }

}  // namespace ridge::abi
