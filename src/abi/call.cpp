#include "call.h"

#include "shortcuts.h"

// Built once, not on every call. All its bytes are zero, so a call from another library's
// constructor or destructor finds it ready whatever the order of initialisation.
const ridge::Context ridge::abi::context = ridge::detail::ContextAccess::unchecked();

constinit ridge::cpu::Shortcuts ridge::abi::shortcuts{};
