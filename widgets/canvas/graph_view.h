#pragma once

#include <QColor>
#include <QList>
#include <QWidget>

#include <functional>
#include <memory>
#include <vector>

#include "engine/base/files.h"
#include "engine/base/progress.h"
#include "engine/ir/graph/graph.h"
#include "engine/ir/lowering/op_definition.h"
#include "engine/layout/structure/appearance.h"

class QAction;

namespace kerf {

class Navigator;
class Scene;
struct Cut;
struct Shapes;

/// The picture of a net, with its search bar, breadcrumbs, minimap and legend. It lays out off the GUI thread.
/// Ids are those of the net given to setNet(), unless a comment says that they belong to shownGraph().
class GraphView : public QWidget {
    Q_OBJECT

public:
    /// For menus and tool bars. The actions belong to the view, and their shortcuts work while it is visible.
    enum class ActionSet {
        Zoom,       ///< In, out, actual size, fit.
        Collapse,   ///< One checkable action a mode, then ways to expand and collapse.
        Color,      ///< One checkable action a ColorBy.
        Direction,  ///< One checkable action a Direction.
        Overlays,   ///< Checkable: minimap, legend, op names.
        Find,       ///< Find, next, previous.
        Trace,      ///< On the selection: upstream, downstream, paths, neighbourhood; and the whole net again.
        History,    ///< Back, forward, leave a nested net.
    };

    explicit GraphView(QWidget* parent = nullptr);
    ~GraphView() override;

    /// `shapes` may be null, and a null `graph` clears the view. Another version of the same net keeps the user's
    /// place. Another graph drops the selection, highlight, cut and times, so set those afterwards.
    void setNet(const GraphPtr& graph, const std::shared_ptr<const Shapes>& shapes);
    /// Tints and outlines the groups and marks the boundary, with no new layout. Null for none.
    void setCut(std::shared_ptr<const Cut> cut);
    /// Milliseconds by NodeId, for ColorBy::Time. Empty for none.
    void setTimes(std::vector<double> milliseconds);

    void setTheme(Theme theme);
    void setDirection(Direction direction);
    void setColorBy(ColorBy colorBy);
    void setCollapse(Collapse collapse);
    Direction direction() const;
    Collapse collapse() const;

    /// The net itself, or the nested net that the user has entered.
    GraphPtr shownGraph() const;
    /// Sorted. Inside a nested net, it is the top-level op that holds that net.
    std::vector<NodeId> selection() const;
    /// The selection as ids of shownGraph().
    std::vector<NodeId> shownSelection() const;
    /// Does not scroll, and emits nothing.
    void setSelection(const std::vector<NodeId>& nodes);
    /// Marks the edges that carry a value. Does not scroll, and emits nothing.
    void setSelectedValue(ValueId value);
    /// Fades everything else. Empty for no highlight.
    void setHighlight(const std::vector<NodeId>& nodes);
    /// Opens whatever hides the op, and brings it to the middle at a size that can be read.
    void centerOn(NodeId node);
    /// Scrolls and zooms out only as far as is needed to show these ops.
    void reveal(const std::vector<NodeId>& nodes);

    bool isLayingOut() const;
    void cancelLayout();

    /// Work for any thread that saves the picture, or one of the selection alone, as it is now. The extension chooses
    /// SVG, PNG or PDF. Both this and the work throw Errors.
    std::function<void(const Progress&)> pictureWriter(const Path& path, bool selectionOnly = false) const;
    QList<QAction*> actionSet(ActionSet set) const;
    /// Where an op of shownGraph() is drawn, in this widget's coordinates. Empty if it is not laid out.
    QRect rectOf(NodeId node) const;

    /// So that charts and lists can match the picture.
    static QColor colorOf(OpKind kind, Theme theme);
    static QColor colorOfGroup(const Cut& cut, int group, Theme theme);

Q_SIGNALS:
    void layoutStarted();
    /// From 0 to 1.
    void layoutProgress(double fraction);
    /// The whole picture is there. Unless it is cancelled or replaced, a layout ends with this or layoutFailed().
    void layoutFinished();
    void layoutFailed(const QString& message);

    /// The user changed the selection.
    void selectionChanged();
    /// The user clicked an edge, an input, an output or a weight on a card. The id belongs to shownGraph().
    void valueClicked(kerf::ValueId value);
    /// A right click or the menu key. What was under the pointer is selected first.
    void contextMenuRequested(const QPoint& globalPosition);
    /// The user entered or left a nested net.
    void shownGraphChanged();
    /// The direction, colouring or collapse mode changed.
    void optionsChanged();
    /// A line for the status bar, such as "No path joins these ops".
    void message(const QString& text);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    friend class OutlineTree;
    Scene& scene() const;
    Navigator& navigator() const;

    class Private;
    std::unique_ptr<Private> m_private;
};

}  // namespace kerf
