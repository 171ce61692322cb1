#include <QBoxLayout>
#include <QDialog>
#include <QFontDatabase>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QSyntaxHighlighter>
#include <QTimer>

#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"

namespace kerf {
namespace {

constexpr const char* ruleFilters = "Rule files (*.pbtxt *.txt)";

class RuleHighlighter final : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

private:
    void highlightBlock(const QString& line) override {
        const Colors colors = themeColors();
        for (const QRegularExpressionMatch& token : m_tokens.globalMatch(line)) {
            const QChar first = line[token.capturedStart()];
            if (first == '"') continue;
            const QColor color = first == '#' ? colors.faint : first.isLetter() ? colors.accent : colors.warning;
            setFormat(int(token.capturedStart()), int(token.capturedLength()), color);
        }
    }

    const QRegularExpression m_tokens{R"("(\\.|[^"])*"|#.*|[-+.\w]+)"};
};

/// A rule file's text, with what it would do to the cut underneath.
class TargetEditor final : public QWidget {
public:
    explicit TargetEditor(SnapshotPtr snapshot) : m_snapshot(std::move(snapshot)) {
        m_text->setAccessibleName("Rules");
        m_text->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
        m_text->setTabChangesFocus(true);
        m_text->setPlainText(QString::fromStdString(targetText(m_snapshot->plan.target)));
        m_verdict->setAccessibleName("Verdict");
        m_verdict->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        new RuleHighlighter(m_text->document());
        QLabel* line = makeLabel("Line 1", "muted");
        line->setWordWrap(false);
        connect(m_text, &QPlainTextEdit::cursorPositionChanged, line,
                [this, line] { line->setText(QString("Line %1").arg(m_text->textCursor().blockNumber() + 1)); });
        QBoxLayout* column = makeColumn(this, 0, 8);
        column->addWidget(m_text);
        column->addLayout(
            makeRow({m_verdict, line, makeButton("Add a Rule", "Add a rule to fill in", [this] { addRule(); }),
                     makeButton("Save As…", "Save the rules as a file", [this] { save(); })}));

        m_pause.setSingleShot(true);
        m_pause.setInterval(250);
        connect(m_text, &QPlainTextEdit::textChanged, &m_pause, qOverload<>(&QTimer::start));
        connect(&m_pause, &QTimer::timeout, this, [this] { tryRules(); });
        tryRules();
    }

    std::string text() const { return m_text->toPlainText().toStdString(); }

private:
    void say(const QString& verdict, const char* role) {
        m_verdict->setText(verdict);
        setRole(m_verdict, role);
    }

    void tryRules() {
        const auto work = [this, snapshot = m_snapshot, rules = text()](const Progress& progress) -> Jobs::Delivery {
            Plan plan = snapshot->plan;
            retarget(plan, parseTarget(rules));
            const QString summary = shown(toString(replanned(*snapshot, std::move(plan), progress).summary));
            return [this, summary] { say(summary, "muted"); };
        };
        m_jobs.start("Trying the rules", work, [this](const QString& error) { say(error, "error"); });
    }

    void addRule() {
        m_text->appendPlainText(R"(op {
  types: "Conv, MaxPool"
  # Each of these conditions may be left out.
  element_types: "float32"
  max_rank: 4
  attribute { name: "strides" max: 2 }
})");
        m_text->moveCursor(QTextCursor::End);
        m_text->setFocus();
    }

    void save() {
        const QString error = failureOf([this] {
            const Target target = parseTarget(text());
            const Path path =
                askFileToSave(this, "Save Rule File", ruleFilters, shown(percentEncoded(target.name)) + ".pbtxt");
            if (!path.empty()) writeUnlessModel(path, text());
        });
        if (!error.isEmpty()) say(error, "error");
    }

    SnapshotPtr m_snapshot;
    QPlainTextEdit* m_text = new QPlainTextEdit;
    QLabel* m_verdict = makeLabel();
    QTimer m_pause;
    Jobs m_jobs;
};

}  // namespace

void loadTargetInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Load Rule File", ruleFilters);
    if (!path.empty())
        document.editPlan("Load a target", [path](Plan& plan) { retarget(plan, findTarget(path.string())); });
}

void openTargetEditor(Document& document, QWidget* parent) {
    auto* editor = new TargetEditor(document.snapshot());
    QDialog* dialog = openDialog(parent, "Edit Target",
                                 "The ops that the target takes, their conditions, and the figures of its estimate. "
                                 "The plan keeps your version.",
                                 makeRow({editor}), "Apply", [&document, editor] {
                                     document.editPlan("Edit the target", [target = parseTarget(editor->text())](
                                                                              Plan& plan) { retarget(plan, target); });
                                 });
    dialog->resize(940, 620);
}

}  // namespace kerf
