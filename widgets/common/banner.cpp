#include "widgets/common/banner.h"

#include <QBoxLayout>
#include <QLabel>
#include <QToolButton>

#include "widgets/common/controls.h"

namespace kerf {

Banner::Banner(QWidget* parent) : QFrame(parent), m_text(makeLabel()) {
    m_text->setAccessibleName("Message");
    m_text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_text->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    m_text->setMinimumWidth(100);
    QToolButton* close = makeIconButton("close", "Close the message", [this] { hide(); });
    setLayout(makeRow({m_text, close}));
    layout()->setContentsMargins(14, 6, 6, 6);
    hide();
}

void Banner::showError(const QString& message) { present("error", message); }

void Banner::showNotice(const QString& message) { present("notice", message); }

void Banner::present(const char* role, const QString& message) {
    constexpr int longest = 800;
    m_text->setText(message.size() > longest ? message.left(longest) + "…" : message);
    setRole(this, role);
    show();
}

}  // namespace kerf
