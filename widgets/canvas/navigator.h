#pragma once

#include <QObject>

#include "widgets/canvas/scene.h"

namespace kerf {

/// What the user's clicks and commands do to a Scene, and the history of places that they have led to.
/// Ids belong to Scene::net(). Commands that need a picture do nothing while there is none.
class Navigator : public QObject {
    Q_OBJECT

public:
    Navigator(Scene& scene, Canvas& canvas);

    /// As the user's own choice, which is announced.
    void select(std::vector<NodeId> nodes, ValueId value = noValue);
    void selectAll();
    /// The selection moves along a link or within its rank. With none, it starts at the op nearest the middle.
    void moveSelection(layout::Step step, bool extends);
    /// Drops the trace, or else the selection, or else the neighbourhood.
    void escape();

    /// Opens the folds that hide a single op. `centered` also makes it readable.
    void show(const std::vector<NodeId>& nodes, bool centered);
    /// Selects and shows, and Back returns from it.
    void jumpTo(const std::vector<NodeId>& nodes);
    /// Scrolls to the first of these unless one is in view.
    void glimpse(const std::vector<NodeId>& nodes);
    void fit();

    /// Expands the selected fold, or enters the selected op's first nested net.
    void openSelection();
    void collapseSelection();
    void setAllOpen(bool open);

    void enter(NodeId owner, int attribute);
    /// Level 0 is the top-level net. The whole of that level is shown.
    void leaveTo(int level);

    void traceUpstream();
    void traceDownstream();
    void tracePaths();
    /// Shows only the ops near the selection; again, it shows a little more.
    void showNeighbourhood();
    void showWholeNet();

    bool canGoBack() const { return !m_past.empty(); }
    bool canGoForward() const { return !m_future.empty(); }
    void goBack() { travel(m_past, m_future); }
    void goForward() { travel(m_future, m_past); }
    void forgetHistory();

Q_SIGNALS:
    void selectionChanged();
    void valueClicked(kerf::ValueId value);
    void netChanged();
    void menuRequested(const QPoint& globalPosition);
    void message(const QString& text);

private:
    struct Place {
        Scene::State state;
        Viewpoint viewpoint;
    };

    void click(const layout::Hit& hit, Qt::KeyboardModifiers modifiers);
    void selectCards(const std::vector<int>& cards, bool toggles);
    void followConnector(int connector);
    void openCard(int card);
    void setFoldOpen(int fold, bool open);
    void trace(std::vector<NodeId> nodes, std::string_view what);
    /// `none` for no selection.
    int selectedCard() const;
    void remember();
    void goTo(Scene::State state, const Scene::Arrival& arrival);
    void travel(std::vector<Place>& from, std::vector<Place>& to);

    Scene& m_scene;
    Canvas& m_canvas;
    NodeId m_lead = noNode;  ///< Where the arrow keys go on from, while it is selected.
    std::vector<Place> m_past;
    std::vector<Place> m_future;
};

}  // namespace kerf
