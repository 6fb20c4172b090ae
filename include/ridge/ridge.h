// The whole C++ API. Names in ridge::detail are not part of it.
#pragma once

#include <ridge/batched.h>
#include <ridge/context.h>
#include <ridge/elementwise.h>
#include <ridge/level1.h>
#include <ridge/level1_half.h>
#include <ridge/level2.h>
#include <ridge/level3.h>
#include <ridge/linalg.h>
#include <ridge/matmul.h>
#include <ridge/narrow.h>
#include <ridge/threads.h>
#include <ridge/types.h>
#include <ridge/views.h>
