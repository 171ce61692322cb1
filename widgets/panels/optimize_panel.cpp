#include <QBoxLayout>
#include <QCheckBox>
#include <QLabel>
#include <QPushButton>
#include <QStyle>

#include "widgets/common/card_list.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"
#include "widgets/document/runs.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

QString totalsText(const NetTotals& before, const NetTotals& after) {
    const auto change = [](const char* name, const QString& from, const QString& to) {
        // A line may break between figures, and not within one.
        return QString(name + (from == to ? ' ' + to : ' ' + from + " → " + to)).replace(' ', QChar::Nbsp);
    };
    return QStringList{
               change("Ops", QString::number(before.ops), QString::number(after.ops)),
               change("FLOPs", amountText(before.flops), amountText(after.flops)),
               change("Bytes moved", bytesText(before.bytes), bytesText(after.bytes)),
               change("Weights", bytesText({double(before.weightBytes)}), bytesText({double(after.weightBytes)}))}
               .join("   ·   ") +
           (after.assumedSizes.empty() ? "" : '\n' + shown(describeAssumedSizes(after.assumedSizes)));
}

class OptimizePanel final : public Panel {
public:
    explicit OptimizePanel(Document& document) : Panel(document) {
        auto* switches = new QWidget;
        QBoxLayout* passes = makeColumn(switches, 12, 6);
        passes->addWidget(makeHeading("Passes"));
        for (const Pass& pass : allPasses()) passes->addWidget(makeSwitch(pass));
        passes->addStretch();

        m_totals->setAccessibleName("Totals");
        m_verdict->setAccessibleName("Verification");
        auto* results = new QWidget;
        m_summary->setLayout(makeColumn(nullptr, 12, 3));
        m_summary->layout()->addWidget(m_totals);
        m_summary->layout()->addWidget(m_verdict);
        setRole(m_summary, "strip");
        QBoxLayout* list = makeColumn(results);
        list->addWidget(m_summary);
        list->addWidget(m_rewrites, 1);

        m_onceOptimized = {
            makeButton("Step Through…", "See each rewrite, before and after",
                       [this] { openRewriteSteps(this->document(), this); }),
            makeButton("Time Both", "Measure the net before and after", [this] { timeBoth(); }),
            makeButton("Restore", "Go back to the net as it was before any pass",
                       [this] { applyPasses(this->document(), "Restore the net", {.passes = {}}); }),
            makeButton("Save Net…", "Write the optimized net", [this] { saveNetOf(this->document(), this); }),
        };
        QBoxLayout* column = makeColumn(this);
        column->addWidget(makeStrip(
            {makeButton(
                 "Apply Passes", "Optimize the net, and check its answers", [this] { apply("Optimize"); }, "primary"),
             m_onceOptimized[0], m_onceOptimized[1], nullptr, m_onceOptimized[2], m_onceOptimized[3]}));
        QWidget* passList = makeScrollable(switches);
        passList->ensurePolished();
        passList->setMinimumWidth(switches->sizeHint().width() + style()->pixelMetric(QStyle::PM_ScrollBarExtent));
        column->addWidget(makeSplit(Qt::Horizontal, passList, 1, results, 4), 1);
    }

private:
    QCheckBox* makeSwitch(const Pass& pass) {
        QCheckBox* box = m_switches.emplace_back(new QCheckBox(shown(pass.name)));
        box->setAccessibleName(box->text());
        box->setToolTip(toolTipOf(shown(pass.summary)));
        box->setChecked(pass.stage != Pass::Stage::Requested);
        connect(box, &QCheckBox::clicked, this, [this, box](bool on) {
            if (now().optimized) apply((on ? "Switch on " : "Switch off ") + box->text());
        });
        return box;
    }

    void apply(const QString& title, const std::string& leaveOut = {}) {
        OptimizeOptions options = optionsFromRecipe(now().plan.passes);
        options.passes.clear();
        for (size_t i = 0; i < m_switches.size(); ++i) {
            if (m_switches[i]->isChecked()) options.passes.push_back(allPasses()[i]);
        }
        if (!leaveOut.empty()) options.leftOut.insert(leaveOut);
        applyPasses(document(), title, options);
    }

    void timeBoth() {
        const auto work = [this, snapshot = document().snapshot(),
                           settings = document().runSettings()](const Progress& progress) -> Jobs::Delivery {
            const auto [device, before, after] = timeOptimization(
                snapshot->optimized->optimization, snapshot->plan.shapes, snapshot->plan.bounds(), settings, progress);
            const QString text = "   ·   On " + shown(device) + ' ' + timeText(before) + " → " + timeText(after);
            return [this, snapshot, text] {
                if (snapshot->optimized == now().optimized) showTotals(text);
            };
        };
        document().jobs().start("Timing both nets", work);
    }

    void showTotals(const QString& times = {}) {
        m_totals->setText(totalsText(now().optimized->before, totalsOf(now().shapes())) + times);
    }

    void refresh(Document::Changes changes) override {
        if (!(changes & Document::CutChange) || (m_shown == now().optimized && !(changes & Document::ShapesChange)))
            return;
        m_shown = now().optimized;
        for (QPushButton* button : m_onceOptimized) button->setEnabled(bool(m_shown));
        m_summary->setVisible(bool(m_shown));
        m_rewrites->setEmptyText(m_shown ? "These passes found nothing to rewrite."
                                         : "The passes fold and remove ops. Kerf then runs both nets, and leaves out "
                                           "any rewrite that changes an answer.");
        if (!m_shown) return m_rewrites->setCards({});

        const std::vector<Pass> passes = optionsFromRecipe(now().plan.passes).passes;
        for (size_t i = 0; i < m_switches.size(); ++i)
            m_switches[i]->setChecked(std::ranges::count(passes, allPasses()[i].name, &Pass::name) > 0);
        showTotals();
        showVerdict(m_shown->verification);
        listRewrites();
    }

    void showVerdict(const std::optional<Verification>& verification) {
        const bool passed = verification && verification->outcome == Verification::Outcome::Passed;
        std::string text =
            verification ? toString(*verification) : "Replayed from the plan. Apply Passes verifies it here.";
        if (verification && verification->outcome == Verification::Outcome::NotRun) {
            const std::string advice = adviceOnSizes(now(), document().runSettings());
            text += ". " + (advice.empty() ? "Apply Passes tries again." : advice);
        }
        m_verdict->setText(shown(text));
        setRole(m_verdict, passed ? "better" : "warning");
    }

    void listRewrites() {
        const Optimization& optimization = m_shown->optimization;
        std::vector<Card> cards;
        std::set<size_t> unverified;
        if (const auto& verification = m_shown->verification) {
            for (const auto& [rewrite, mismatch] : verification->rejected)
                cards.push_back({"Left out: " + shown(rewrite.summary), shown(mismatch)});
            unverified.insert(verification->unverified.begin(), verification->unverified.end());
        }
        for (const std::string& note : optimization.notes) cards.push_back({{}, shown(note)});
        const size_t total = cards.size() + optimization.rewrites.size();
        for (size_t i = 0; i < optimization.rewrites.size() && cards.size() < CardList::maxCards; ++i) {
            const Rewrite& rewrite = optimization.rewrites[i];
            cards.push_back({
                .title = shown(rewrite.summary),
                .detail = shown(rewrite.pass) + (unverified.contains(i) ? " · not verified" : ""),
                .onChosen =
                    [this, sources = rewrite.sources] {
                        document().selectOps(opsFrom(m_shown->optimization.origins, sources));
                    },
                .button = "Leave Out",
                .onButton = [this, key = rewrite.key] { apply("Leave out a rewrite", key); },
            });
        }
        m_rewrites->setCards(std::move(cards), total);
    }

    std::shared_ptr<const OptimizedNet> m_shown;
    std::vector<QCheckBox*> m_switches;  ///< As allPasses() lists them.
    std::vector<QPushButton*> m_onceOptimized;
    QWidget* m_summary = new QWidget;
    QLabel* m_totals = makeLabel();
    QLabel* m_verdict = makeLabel();
    CardList* m_rewrites = new CardList("Rewrites");
};

}  // namespace

QWidget* makeOptimizePanel(Document& document) { return new OptimizePanel(document); }

}  // namespace kerf
