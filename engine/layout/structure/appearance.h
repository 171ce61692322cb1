#pragma once

namespace kerf {

enum class Theme { Light, Dark };

enum class Direction { TopDown, LeftToRight };

/// What the colour of a card tells.
enum class ColorBy { Kind, Group, Device, Time, Flops, Memory, ElementType };

/// Which ops are drawn as one card that can be opened. Automatic folds blocks, in large nets only.
enum class Collapse { Automatic, None, Scopes, Groups, Blocks };

}  // namespace kerf
