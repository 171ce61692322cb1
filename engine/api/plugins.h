#pragma once

namespace kerf {

/// Loads the shared libraries that the environment variable KERF_PLUGINS names, separated by colons. Each adds itself
/// with a Registration. Call it once, before any thread uses the engine. An Error names the file and the cause.
void loadPlugins();

}  // namespace kerf
