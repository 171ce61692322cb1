#include "widgets/profile/profile_chart.h"

#include <QLabel>

#include "widgets/common/controls.h"

namespace kerf {
namespace {

constexpr const char* measuringJob = "Measuring";

}  // namespace

ProfileChart::ProfileChart(Document& document)
    : m_document(document), m_chart(new Chart("Profile chart")), m_message(makeLabel({}, "muted")) {
    m_message->setAlignment(Qt::AlignCenter);
    m_message->setMargin(16);
    addWidget(m_chart);
    addWidget(m_message);
    connect(m_chart, &Chart::picked, this, [this](int key) { m_document.selectOps(m_opsOfKey[key]); });
}

void ProfileChart::showView(View view, const ProfileRunPtr& run, const std::vector<ProfileRow>& rows) {
    m_document.jobs().cancel(measuringJob);
    if (std::exchange(m_run, run) != run) m_measured.clear();
    if (!run) return draw({});
    if (m_measured.contains(view)) return draw(m_measured[view]());
    // The devices of an imported run may not be here, and its peaks are not those of this machine.
    if (run->isImported && view == View::Roofline) return draw(rooflineFigure(*run, {}));
    if (run->isImported && view >= View::Batch) return say("This view needs a run on this machine.");
    switch (view) {
    case View::Slowest: return draw(slowestFigure(rows));
    case View::Timeline: return draw(timelineFigure(*run));
    case View::Memory: return draw(memoryFigure(*run));
    case View::Roofline:
        return measure(view, [run](const Progress& progress) -> Drawing {
            return [run, peaks = measurePeaks(*run, progress)] { return rooflineFigure(*run, peaks); };
        });
    case View::Batch:
        return measure(view, [run](const Progress& progress) -> Drawing {
            return [points = sweepBatch(*run, progress)] { return sweepFigure("Batch", points); };
        });
    case View::Threads:
        return measure(view, [run](const Progress& progress) -> Drawing {
            return [points = sweepThreads(*run, progress)] { return sweepFigure("Threads", points); };
        });
    }
}

void ProfileChart::measure(View view, const std::function<Drawing(const Progress&)>& experiment) {
    say("This view takes a few more runs.");
    const auto work = [this, view, experiment](const Progress& progress) -> Jobs::Delivery {
        return [this, view, drawing = experiment(progress)] {
            m_measured[view] = drawing;
            draw(drawing());
        };
    };
    m_document.jobs().start(measuringJob, work, [this](const QString& error) { say(error); });
}

void ProfileChart::draw(LinkedFigure linked) {
    m_opsOfKey = std::move(linked.opsOfKey);
    m_chart->setFigure(std::move(linked.figure));
    setCurrentWidget(m_chart);
    followSelection();
}

void ProfileChart::say(const QString& text) {
    m_message->setText(text);
    setCurrentWidget(m_message);
}

void ProfileChart::followSelection() {
    std::vector<int> keys;
    for (int key = 0; key < std::ssize(m_opsOfKey); ++key) {
        if (touchesSelection(m_document, m_opsOfKey[key])) keys.push_back(key);
    }
    m_chart->emphasize(std::move(keys));
}

bool touchesSelection(const Document& document, const std::vector<NodeId>& ops) {
    return std::ranges::any_of(ops,
                               [&](NodeId node) { return std::ranges::binary_search(document.selection().ops, node); });
}

}  // namespace kerf
