#include "engine/base/registry.h"

namespace kerf {

/// Runs before other files' Registrations, so that Kerf's own come first. The library's link options name it, since
/// nothing calls it.
extern "C" [[gnu::constructor(1000)]] void kerfRegisterBuiltIns() {
    // Dialects

    // Backends
}

}  // namespace kerf
