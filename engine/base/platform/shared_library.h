#pragma once

#include <string>

namespace kerf {

/// A library that is loaded at run time, so that Kerf starts without it. It stays loaded: GPU runtimes keep threads.
class SharedLibrary {
public:
    /// Throws an Error that gives `what`, `failure` and the loader's reason.
    SharedLibrary(const std::string& file, std::string_view what, std::string_view failure = "is not installed");
    /// Throws an Error if the library lacks it.
    void* symbol(const char* name) const;

private:
    std::string m_file;
    void* m_handle;
};

}  // namespace kerf

#define KERF_NAME_OF(function) #function
/// Declares a member that points to `function` in the member `library`. Headers may have renamed it with a macro.
#define KERF_IMPORT(function)              \
    decltype(&::function) const function = \
        reinterpret_cast<decltype(&::function)>(library.symbol(KERF_NAME_OF(function)))
