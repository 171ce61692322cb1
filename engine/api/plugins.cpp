#include "engine/api/plugins.h"

#include <cstdlib>
#include <set>

#include "engine/base/files.h"
#include "engine/base/platform/shared_library.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/profile_importer.h"

namespace kerf {
namespace {

size_t registeredCount() {
    return Registry<Backend>::all().size() + Registry<Dialect>::all().size() + Registry<ProfileImporter>::all().size();
}

void loadPlugin(const Path& path) {
#ifdef KERF_STATIC
    fail("this build is linked statically, and takes no plugins");
#endif
    const size_t before = registeredCount();
    const SharedLibrary library(path.string(), path.string(), "cannot be loaded");
    require(registeredCount() > before, "{} registers nothing, so it is no plugin for Kerf", path.string());
    std::set<std::string> names;
    for (const Backend* backend : Registry<Backend>::all())
        require(names.insert(backend->name()).second, "{} adds a second backend \"{}\"", path.string(),
                backend->name());
}

}  // namespace

void loadPlugins() {
    const char* list = std::getenv("KERF_PLUGINS");
    std::set<Path> loaded;
    for (const std::string& entry : splitList(list ? list : "", ':')) {
        // The loader would look for a bare name among the system's libraries.
        const Path path = std::filesystem::absolute(entry).lexically_normal();
        if (loaded.insert(path).second) withContext("KERF_PLUGINS", [&] { loadPlugin(path); });
    }
}

}  // namespace kerf
