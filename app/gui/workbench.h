#pragma once

#include <QMainWindow>

#include <memory>

#include "app/gui/file_watch.h"
#include "app/gui/recovery.h"
#include "widgets/document/document.h"

namespace kerf {

class Banner;
class GraphView;

/// One tab: a document, its picture and the panels around it.
class Workbench : public QMainWindow {
public:
    explicit Workbench(std::unique_ptr<Document> document);
    ~Workbench() override;

    Document& document() const { return *m_document; }
    GraphView& view() const { return *m_view; }

    static QStringList panelNames();
    /// Brings a panel to the front. With `focus`, the keyboard goes there too.
    void showPanel(const QString& name, bool focus = false);
    void showInputShapes();
    /// Reads the net's files again.
    void reload();
    bool isAreaShown(Qt::DockWidgetArea area) const;
    void showArea(Qt::DockWidgetArea area, bool shown);
    void resetDocks();
    /// Takes what saveState() gave, here or in another tab.
    void restoreDocks(const QByteArray& state);
    /// Tells of what was found on opening the net.
    void greet();

    QMenu* createPopupMenu() override { return nullptr; }

protected:
    void showEvent(QShowEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    QDockWidget* dock(const QString& name) const;
    void addDocks();
    void sizeDocks();
    void updateTitleBars();
    void follow(Document::Changes changes);
    void followFiles();
    void followSelection();
    void takeSelection(ValueId value);

    std::unique_ptr<Document> m_document;
    RecoveryFile m_recovery;
    FileWatch m_watch;
    Banner* m_banner;
    GraphView* m_view;
    QList<QDockWidget*> m_docks;
    bool m_needsSizes = false;
    bool m_viewIsSelecting = false;
};

}  // namespace kerf
