#pragma once

#include <QWidget>

#include <array>

class QLabel;

namespace kerf {

struct Snapshot;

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
    QLabel* m_assumed;
};

}  // namespace kerf
