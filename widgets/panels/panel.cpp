#include "widgets/panels/panel.h"

#include <QEvent>

#include "widgets/common/controls.h"
#include "widgets/common/theme.h"

namespace kerf {

Panel::Panel(Document& document) : m_document(document), m_theme(currentTheme()) {
    setRole(this, "panel");
    setContentsMargins(0, 1, 0, 0);
    connect(&document, &Document::changed, this, &Panel::note);
}

bool Panel::event(QEvent* event) {
    if (event->type() == QEvent::Show) note({});
    if (event->type() == QEvent::PaletteChange && m_theme != currentTheme()) {
        m_theme = currentTheme();
        // Qt is walking a list of all widgets now, and a refresh may delete some.
        QTimer::singleShot(0, this, [this] { note(Document::EveryChange); });
    }
    return QWidget::event(event);
}

void Panel::note(Document::Changes changes) {
    m_missed |= changes;
    if (m_missed && isVisible()) refresh(std::exchange(m_missed, {}));
}

}  // namespace kerf
