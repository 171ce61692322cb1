#pragma once

#include <QStackedWidget>

#include "widgets/document/document.h"
#include "widgets/profile/profile_figures.h"

class QLabel;

namespace kerf {

/// One of the views of a run, linked to the document's selection. Views that need more measuring do that when shown.
class ProfileChart : public QStackedWidget {
public:
    enum class View { Slowest, Timeline, Roofline, Memory, Batch, Threads };

    explicit ProfileChart(Document& document);

    void showView(View view, const ProfileRunPtr& run, const std::vector<ProfileRow>& rows);
    void followSelection();

private:
    using Drawing = std::function<LinkedFigure()>;
    void measure(View view, const std::function<Drawing(const Progress&)>& experiment);
    void draw(LinkedFigure linked);
    void say(const QString& text);

    Document& m_document;
    Chart* m_chart;
    QLabel* m_message;
    ProfileRunPtr m_run;
    std::map<View, Drawing> m_measured;  ///< For m_run.
    std::vector<std::vector<NodeId>> m_opsOfKey;
};

/// Whether any of `ops` is selected.
bool touchesSelection(const Document& document, const std::vector<NodeId>& ops);

}  // namespace kerf
