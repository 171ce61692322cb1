#include "widgets/panels/config_form.h"

#include <QCheckBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QSpinBox>

#include "engine/base/text.h"
#include "engine/partition/plan/blocked_types.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"

namespace kerf {
namespace {

constexpr const char* configFilters = "AOTConfig (*.pbtxt *.prototxt *.txt *.pb)";

void showNumber(QSpinBox* box, int64_t value) {
    const QSignalBlocker blocker(box);
    box->setValue(int(std::min<int64_t>(value, INT_MAX)));
}

}  // namespace

ConfigForm::ConfigForm(Document& document) : m_document(document), m_form(makeForm()) {
    setLayout(m_form);
    m_form->setContentsMargins(0, 0, 0, 0);
    m_blockedOps = addText(
        makeLineEdit("Blocked ops", "none", "onnxifi_blacklist_ops: op types that stay on the CPU, as in Relu,Sum"),
        [](Plan& plan, const std::string& text) {
            plan.config.blockedOps = fmt::to_string(fmt::join(splitList(text, ','), ","));
        });
    m_warning = makeLabel({}, "warning");
    m_warning->setAccessibleName("Blocked ops warning");
    m_form->addRow(m_warning);
    m_blockedPositions =
        addText(makeLineEdit("Blocked positions", "none", "Positions of ops that stay on the CPU, as in 0-3,5"),
                [](Plan& plan, const std::string& text) { plan.blockedPositions = parsePositions(text); });
    m_minOps = addNumber("Min ops", "onnxifi_min_ops: the smallest group worth offloading",
                         [](Plan& plan, int value) { plan.config.minOps = value; });
    m_maxBatch = addNumber("Max batch", "max_batch_size: the bound on the batch",
                           [](Plan& plan, int value) { plan.config.maxBatchSize = value; });
    m_maxSequence = addNumber("Max sequence", "max_seq_size: the bound on a sequence, or on the ids of one example",
                              [](Plan& plan, int value) { plan.config.maxSeqSize = value; });

    m_broadcast = new QCheckBox;
    m_broadcast->setAccessibleName("In-batch broadcast");
    m_broadcast->setToolTip("in_batch_broadcast: inputs that are the same for the whole batch cross as one row");
    addField(m_form, m_broadcast);
    connect(m_broadcast, &QCheckBox::clicked, this, [this](bool on) {
        m_document.editPlan("Change in-batch broadcast", [on](Plan& plan) { plan.config.inBatchBroadcast = on; });
    });
    m_broadcastInputs = addText(makeLineEdit("Broadcast inputs", "none", "Inputs whose rows are all the same"),
                                [](Plan& plan, const std::string& text) {
                                    const std::vector<std::string> names = splitList(text, ',');
                                    plan.broadcastInputs = {names.begin(), names.end()};
                                });
}

QLineEdit* ConfigForm::addText(QLineEdit* edit, ApplyText apply) {
    addField(m_form, edit);
    onCommit(edit, [this, edit, apply](const std::string& text) {
        Plan trial;
        setRole(edit, failureOf([&] { apply(trial, text); }).isEmpty() ? "" : "invalid");
        m_document.editPlan("Change " + edit->accessibleName().toLower(),
                            [apply, text](Plan& plan) { apply(plan, text); });
    });
    return edit;
}

QSpinBox* ConfigForm::addNumber(const QString& name, const QString& toolTip, void (*apply)(Plan&, int)) {
    QSpinBox* box = makeSpinBox(name, 0, INT_MAX, "none");
    box->setToolTip(toolTip);
    addField(m_form, box);
    connect(box, &QSpinBox::valueChanged, this, [this, name, apply](int value) {
        m_document.editPlan("Change " + name.toLower(), [apply, value](Plan& plan) { apply(plan, value); });
    });
    return box;
}

void ConfigForm::refresh(Document::Changes changes) {
    const Snapshot& now = m_document.now();
    if (changes & Document::GraphChange) {
        QStringList names;
        for (const std::string& type : opTypesIn(now.graph())) names << shown(type);
        setSuggestions(m_blockedOps, names, true);
        names.clear();
        for (const ValueId input : now.graph().inputs) names << shown(now.graph().values[input].source);
        setSuggestions(m_broadcastInputs, names, true);
    }
    // While edits wait, the fields are ahead of the plan.
    const bool editsEnded = std::exchange(m_wasEditing, m_document.isEditing());
    if (m_document.isEditing() || !(editsEnded || changes & Document::CutChange)) return;

    const AOTConfig& config = now.plan.config;
    showText(m_blockedOps, shown(config.blockedOps));
    showText(m_blockedPositions, shown(positionsText(now.plan.blockedPositions)));
    showText(m_broadcastInputs, shown(fmt::to_string(fmt::join(now.plan.broadcastInputs, ","))));
    showNumber(m_minOps, config.minOps);
    showNumber(m_maxBatch, config.maxBatchSize);
    showNumber(m_maxSequence, config.maxSeqSize);
    m_broadcast->setChecked(config.inBatchBroadcast);
    m_form->setRowVisible(m_broadcastInputs, config.inBatchBroadcast);
    m_warning->setText(noticeOf(absentBlockedTypes(config, now.graph())));
    m_form->setRowVisible(m_warning, !m_warning->text().isEmpty());
}

void loadConfigInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Load AOTConfig", configFilters);
    if (!path.empty()) document.editPlan("Load AOTConfig", [path](Plan& plan) { plan.config = loadAOTConfig(path); });
}

void saveConfigOf(Document& document, QWidget* parent) {
    const Path path = askFileToSave(parent, "Save AOTConfig", configFilters, besideNet(document, "aot_config.pbtxt"));
    if (path.empty()) return;
    document.write(path, [path, config = document.now().plan.config](const Progress&) { saveAOTConfig(config, path); });
}

}  // namespace kerf
