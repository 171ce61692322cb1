#pragma once

#include <QWidget>

#include <array>

class QLabel;

namespace kerf {

struct CutSummary;
struct Snapshot;

/// False where a dim has no bound or a shape is unknown, so that times are only lower bounds.
bool hasExactFlops(const CutSummary& summary);

/// The four figures by which a cut is judged, each with its change from before.
class CutSummaryView : public QWidget {
public:
    CutSummaryView();

    /// `before` may be null.
    void compare(const Snapshot& now, const Snapshot* before);

private:
    struct Tile {
        QLabel* value;
        QLabel* change;
    };
    std::array<Tile, 4> m_tiles{};
};

}  // namespace kerf
