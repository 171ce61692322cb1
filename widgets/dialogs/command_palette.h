#pragma once

class QMenuBar;

namespace kerf {

/// Lists every enabled action of the menus, narrows the list as the user types, and runs the chosen one.
void openCommandPalette(QMenuBar* menus);

}  // namespace kerf
