#pragma once

#include <QObject>

#include <functional>
#include <memory>
#include <vector>

#include "engine/base/files.h"
#include "engine/layout/geometry/graphviz.h"
#include "widgets/canvas/canvas.h"
#include "widgets/canvas/viewpoint.h"
#include "widgets/common/jobs.h"

namespace kerf {

/// What a Canvas is to show: which net, which parts of it, in what colours and with what picked out. It keeps the
/// canvas in step, laying out off the GUI thread. Ids belong to net().
class Scene : public QObject {
    Q_OBJECT

public:
    /// The top-level net, or one nested in the level before.
    struct Level {
        layout::ShownNetPtr net;
        NodeId owner = noNode;
        int attribute = layout::none;

        bool operator==(const Level&) const = default;
    };
    /// All that going back restores, but for the viewpoint.
    struct State {
        std::vector<Level> levels{};
        layout::OutlinePtr outline{};  ///< Null until the first layout of a net has found it.
        std::vector<bool> open{};
        std::vector<NodeId> only{};
        std::vector<NodeId> selection{};
        ValueId value = noValue;
    };
    struct Settings {
        Theme theme = Theme::Light;
        Direction direction = Direction::TopDown;
        ColorBy colorBy = ColorBy::Kind;
        Collapse collapse = Collapse::Automatic;
        bool names = false;

        bool operator==(const Settings&) const = default;
    };
    /// Places the camera once a layout is on the canvas.
    using Arrival = std::function<void()>;

    explicit Scene(Canvas& canvas);

    void setNet(const GraphPtr& graph, const std::shared_ptr<const Shapes>& shapes);
    /// These three are by the ids of the top-level net.
    void setCut(std::shared_ptr<const Cut> cut);
    void setTimes(std::vector<double> milliseconds);
    void setHighlight(std::vector<NodeId> nodes);

    void setSettings(const Settings& settings);
    /// Lays out again if the picture changes. Without `arrival`, the user's place is kept.
    void setState(State state, const Arrival& arrival = {});
    void setSelection(std::vector<NodeId> nodes, ValueId value = noValue);
    /// What a search or a trace has found. It fades the rest, in place of the highlight.
    void setFound(std::vector<NodeId> nodes);

    const Settings& settings() const { return m_settings; }
    const State& state() const { return m_state; }
    /// Null where there is none.
    layout::ShownNetPtr net() const { return m_state.levels.empty() ? nullptr : m_state.levels.back().net; }
    bool isNested() const { return m_state.levels.size() > 1; }
    bool hasFound() const { return !m_found.empty(); }
    /// Null while the canvas has none of net(), so that ids in it always hold.
    const layout::Picture* picture() const;
    layout::StyleOptions styleOptions() const;
    /// As GraphView::pictureWriter().
    std::function<void(const Progress&)> pictureWriter(const Path& path, bool selectionOnly) const;

    bool isLayingOut() const { return !m_jobs.isIdle(); }
    /// Calls `work` once the layout under way, if any, has arrived. A later call takes its place.
    void whenLaidOut(std::function<void()> work);
    void cancelLayout();

Q_SIGNALS:
    void layoutStarted();
    void layoutProgress(double fraction);
    void layoutFinished();
    void layoutFailed(const QString& message);
    /// Anything in state() or settings(), or the picture.
    void changed();

private:
    void startLayout(const Arrival& arrival);
    void startJob(bool mayPreview, const Arrival& arrival);
    void show(const layout::PicturePtr& picture, const Arrival& arrival);
    void abandonLayout(const QString& placeholder);
    void dropOutline();
    void restyle(const layout::PicturePtr& picture);
    layout::Emphasis emphasisIn(const layout::Picture& picture) const;
    void emphasize();

    Canvas& m_canvas;
    Settings m_settings;
    State m_state;
    /// The outline and its open folds before an edit, which the next outline takes over.
    State m_beforeEdit;
    std::shared_ptr<const Cut> m_cut;
    std::vector<double> m_times;
    std::vector<NodeId> m_highlight;
    std::vector<NodeId> m_found;
    std::shared_ptr<layout::Graphviz> m_graphviz = std::make_shared<layout::Graphviz>();
    Jobs m_jobs;
    std::function<void()> m_afterLayout;
};

}  // namespace kerf
