// Vectors, as the compiler's own extension has them. This folder holds every intrinsic.
#pragma once

#include "cpu/simd/arithmetic.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/memory.h"
