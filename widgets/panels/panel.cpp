#include "widgets/panels/panel.h"

#include <QEvent>

#include "widgets/common/controls.h"

namespace kerf {

Panel::Panel(Document& document) : m_document(document) {
    setRole(this, "panel");
    setContentsMargins(0, 1, 0, 0);
    connect(&document, &Document::changed, this, &Panel::note);
}

bool Panel::event(QEvent* event) {
    if (event->type() == QEvent::Show) note({});
    if (event->type() == QEvent::PaletteChange) note(Document::EveryChange);
    return QWidget::event(event);
}

void Panel::note(Document::Changes changes) {
    m_missed |= changes;
    if (m_missed && isVisible()) refresh(std::exchange(m_missed, {}));
}

}  // namespace kerf
