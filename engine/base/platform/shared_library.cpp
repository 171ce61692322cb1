#include "engine/base/platform/shared_library.h"

#include <dlfcn.h>

#include "engine/base/error.h"

namespace kerf {

SharedLibrary::SharedLibrary(const std::string& file, std::string_view what, std::string_view failure)
    : m_file(file), m_handle(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!m_handle) fail("{} {} ({})", what, failure, dlerror());
}

void* SharedLibrary::symbol(const char* name) const {
    void* address = dlsym(m_handle, name);
    require(address != nullptr, "{} is too old: it lacks {}", m_file, name);
    return address;
}

}  // namespace kerf
