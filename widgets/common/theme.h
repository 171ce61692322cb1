#pragma once

#include <QColor>
#include <QIcon>

#include "engine/layout/structure/appearance.h"

namespace kerf {

/// The colours of everything around the picture.
struct Colors {
    QColor window, surface, hover, selection, border, outline;
    QColor text, muted, faint;
    QColor accent, fill;  ///< The second is dark enough to carry white text.
    QColor good, warning, bad, badTint;
};

/// Sets the application's style, font and palette. Widgets learn of it by QEvent::PaletteChange.
void applyTheme(Theme theme);
Theme currentTheme();
Colors themeColors();

/// An icon of resources/icons, drawn in one of the current theme's colours.
QIcon themedIcon(const QString& name, QColor Colors::* color = &Colors::text);

}  // namespace kerf
