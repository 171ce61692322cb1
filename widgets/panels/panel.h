#pragma once

#include <QWidget>

#include "engine/layout/structure/appearance.h"
#include "widgets/document/document.h"

namespace kerf {

/// The content of a dock. While it is out of sight it does no work, and it catches up when it is shown.
class Panel : public QWidget {
public:
    /// The document must outlive the panel.
    explicit Panel(Document& document);

protected:
    Document& document() const { return m_document; }
    const Snapshot& now() const { return m_document.now(); }
    /// A change of theme counts as a change of everything.
    virtual void refresh(Document::Changes changes) = 0;
    bool event(QEvent* event) override;

private:
    void note(Document::Changes changes);

    Document& m_document;
    Theme m_theme;
    Document::Changes m_missed = Document::EveryChange;
};

}  // namespace kerf
