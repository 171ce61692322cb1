#pragma once

#include <span>
#include <vector>

namespace kerf {

/// The implementations of an interface, such as Dialect or Backend. engine/api/registry.cpp adds Kerf's own. The list
/// changes only while the program starts, so any thread may read it.
template <class Interface>
class Registry {
public:
    /// In the order in which they were added.
    static std::span<const Interface* const> all() { return entries(); }
    /// `implementation` must last as long as the program.
    static void add(const Interface& implementation) { entries().push_back(&implementation); }

private:
    static std::vector<const Interface*>& entries() {
        static std::vector<const Interface*> list;
        return list;
    }
};

/// Adds an implementation from its own file: `const Registration<Backend, MyBackend> registration;`
template <class Interface, class Implementation>
struct Registration {
    Registration() { Registry<Interface>::add(implementation); }

    Implementation implementation{};
};

}  // namespace kerf
