#pragma once

#include <QKeySequence>

#include <functional>
#include <map>
#include <vector>

#include "widgets/canvas/graph_view.h"
#include "widgets/canvas/navigator.h"

namespace kerf {

class SearchBar;

/// The commands of a GraphView, with their keys. It keeps them enabled and checked to match the scene.
class ViewActions : public QObject {
    Q_OBJECT

public:
    ViewActions(GraphView& view, Canvas& canvas, Scene& scene, Navigator& navigator, SearchBar& search);

    QList<QAction*> of(GraphView::ActionSet set) const { return m_sets.at(set); }
    bool showsMinimap() const;
    bool showsLegend() const;

Q_SIGNALS:
    void overlaysChanged();

private:
    using Set = GraphView::ActionSet;
    using Keys = QList<QKeySequence>;
    using Test = std::function<bool()>;

    /// Keys without Ctrl or Alt, other than function keys, work only while the canvas has the focus.
    QAction* add(std::optional<Set> set, const QString& text, const Keys& keys, std::function<void()> run,
                 Test isEnabled = {});
    template <class T>
    void addChoices(Set set, T Scene::Settings::* setting, void (GraphView::*apply)(T),
                    std::initializer_list<std::pair<const char*, T>> choices);
    void addZoom();
    void addSettings();
    void addStructure();
    void addFinding(SearchBar& search);
    void addKeyboardMoves();

    GraphView& m_view;
    Canvas& m_canvas;
    Scene& m_scene;
    Navigator& m_navigator;
    std::map<Set, QList<QAction*>> m_sets;
    QAction* m_minimap = nullptr;
    QAction* m_legend = nullptr;
};

}  // namespace kerf
