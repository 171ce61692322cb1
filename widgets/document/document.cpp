#include "widgets/document/document.h"

#include <QDir>
#include <QFileInfo>

#include <algorithm>

#include "engine/api/profile.h"
#include "engine/api/run.h"
#include "engine/api/save.h"
#include "widgets/common/strings.h"

namespace kerf {

class Document::Swap final : public QUndoCommand {
public:
    Swap(Document& document, SnapshotPtr next, const QString& title)
        : QUndoCommand(menuText(title)), m_document(document), m_other(std::move(next)) {}

    void redo() override {
        // Edits that still wait were meant for the snapshot that an undo or redo leaves.
        if (std::exchange(m_pushed, true)) m_document.dropEdits();
        m_other = m_document.exchange(std::move(m_other));
    }
    void undo() override { redo(); }

private:
    Document& m_document;
    SnapshotPtr m_other;
    bool m_pushed = false;
};

Document::Document(Snapshot snapshot, Path planFile)
    : m_now(std::make_shared<const Snapshot>(std::move(snapshot))), m_planFile(std::move(planFile)) {
    m_undoStack.setUndoLimit(200);
    connect(&m_jobs, &Jobs::failed, this, &Document::failed);
    connect(&m_undoStack, &QUndoStack::cleanChanged, this, [this] { Q_EMIT changed(StatusChange); });
    findDevices();
}

Document::~Document() { m_undoStack.disconnect(); }

void Document::findDevices() {
    m_deviceSearch.start("Looking for devices", [this](const Progress&) -> Jobs::Delivery {
        return [this, devices = listDevices()] {
            m_devices.clear();
            for (const DeviceInfo& device : devices) {
                if (device.available) m_devices.push_back(device.name);
            }
            Q_EMIT changed(SettingsChange);
        };
    });
}

QString Document::name() const { return nameOfNet(m_now->plan.net); }

void Document::editPlan(const QString& title, const std::function<void(Plan&)>& edit, const std::string& note) {
    const auto edited = [edit](Plan plan) {
        edit(plan);
        return plan;
    };
    const Step step = [edited, note](const Snapshot& base, const Progress& progress) {
        Snapshot next = replanned(base, edited(base.plan), progress);
        if (!note.empty()) next.notes.push_back(note);
        return next;
    };
    if (isEditing()) return editInBackground(title, step);
    attempt([&] {
        const Plan plan = edited(m_now->plan);
        if (plan != m_now->plan) {
            isQuickToReplan(*m_now, plan) ? push(title, step(*m_now, {})) : editInBackground(title, step);
        } else if (!note.empty()) {
            Q_EMIT noticed(shown(note));
        }
    });
}

void Document::editInBackground(const QString& title, Step step) { enqueue({title, std::move(step)}); }

void Document::requireSettled() const {
    require(!isEditing(), "An edit is still being made. Wait for it, or cancel it.");
}

void Document::afterEdits(std::function<void()> work) {
    if (!isEditing()) return work();
    m_afterEdits.push_back(std::move(work));
}

void Document::reload() {
    const auto open = [](const Snapshot& base, const Progress& progress) {
        return openSnapshot(base.plan, {}, progress);
    };
    enqueue({"Reload", open, false});
}

void Document::enqueue(QueuedEdit edit) {
    m_queue.push_back(std::move(edit));
    if (m_queue.size() == 1) startNextEdit();
}

void Document::startNextEdit() {
    Q_EMIT changed(StatusChange);
    if (m_queue.empty()) {
        for (const std::function<void()>& work : std::exchange(m_afterEdits, {})) work();
        return;
    }
    const auto deliver = [this](Snapshot next) {
        const QueuedEdit edit = m_queue.front();
        const bool staysSaved = !edit.modifies && !isModified();
        push(edit.title, std::move(next));
        if (staysSaved) m_undoStack.setClean();
        m_queue.pop_front();
        startNextEdit();
    };
    m_jobs.start(
        m_queue.front().title,
        [deliver, base = m_now, step = m_queue.front().step](const Progress& progress) -> Jobs::Delivery {
            return [deliver, next = step(*base, progress)]() mutable { deliver(std::move(next)); };
        },
        [this](const QString& message) {
            m_queue.pop_front();
            Q_EMIT failed(message);
            startNextEdit();
        });
}

void Document::dropEdits() {
    if (m_queue.empty()) return;
    m_jobs.cancel(m_queue.front().title);
    m_queue.clear();
    m_afterEdits.clear();
    Q_EMIT changed(StatusChange);
}

bool Document::attempt(const std::function<void()>& work) {
    const QString error = failureOf(work);
    if (error.isEmpty()) return true;
    Q_EMIT failed(error);
    return false;
}

void Document::write(const Path& path, const std::function<void(const Progress&)>& work) {
    writeWithNotes(path, [work](const Progress& progress) {
        work(progress);
        return Notes();
    });
}

void Document::writeWithNotes(const Path& path, std::function<Notes(const Progress&)> work) {
    const QString title = "Writing " + toQString(path);
    m_writingJobs << title;
    m_jobs.start(title,
                 [this, path, shown = snapshot(), work = std::move(work)](const Progress& progress) -> Jobs::Delivery {
                     requireVerifiedToReplaceSource(*shown, path);
                     return [this, path, notes = work(progress)] {
                         Q_EMIT noticed(("Wrote " + toQString(path) + '\n' + noticeOf(notes)).trimmed());
                     };
                 });
}

bool Document::isWriting() const {
    return std::ranges::any_of(m_writingJobs, [this](const QString& title) { return m_jobs.isRunning(title); });
}

void Document::cancelWork() {
    dropEdits();
    m_jobs.cancelAll();
}

void Document::push(const QString& title, Snapshot next) {
    const QString notice = noticeOf(next);
    m_undoStack.push(new Swap(*this, std::make_shared<const Snapshot>(std::move(next)), title));
    if (notice.isEmpty()) return;
    Q_EMIT noticed(notice);
}

SnapshotPtr Document::exchange(SnapshotPtr next) {
    m_previous = std::exchange(m_now, std::move(next));
    m_showsProfileDevices = false;
    Changes changes = CutChange;
    if (&m_now->shapes() != &m_previous->shapes()) changes |= ShapesChange;
    if (m_now->model.graph != m_previous->model.graph) {
        m_selection = {};
        m_activations.reset();
        changes = EveryChange;
    } else if (!m_selection.groups.empty()) {
        m_selection.groups.clear();  // The numbers mean other groups now.
        changes |= SelectionChange;
    }
    Q_EMIT changed(changes);
    return m_previous;
}

void Document::savePlanAs(const Path& path) {
    savePlan(m_now->plan, path);
    m_planFile = path;
    m_undoStack.setClean();
    Q_EMIT changed(StatusChange);
}

void Document::forgetPlanFile() {
    m_planFile.clear();
    m_undoStack.resetClean();
}

void Document::select(Selection selection) {
    std::ranges::sort(selection.ops);
    selection.ops.erase(std::unique(selection.ops.begin(), selection.ops.end()), selection.ops.end());
    if (selection == m_selection) return;
    m_selection = std::move(selection);
    Q_EMIT changed(SelectionChange);
}

void Document::selectOps(std::vector<NodeId> ops) { select({.ops = std::move(ops)}); }

void Document::selectGroups(const std::vector<int>& groups) {
    std::vector<NodeId> ops;
    for (const int group : groups) std::ranges::copy(m_now->cut->groups[group].nodes, std::back_inserter(ops));
    select({.ops = std::move(ops), .groups = groups});
}

void Document::setRunSettings(RunSettings settings) {
    m_runSettings = std::move(settings);
    Q_EMIT changed(SettingsChange);
}

ProfileRunPtr Document::profile() const {
    const auto found = std::find_if(m_profiles.rbegin(), m_profiles.rend(), [this](const ProfileRunPtr& run) {
        return run->snapshot->model.graph == m_now->model.graph;
    });
    return found == m_profiles.rend() ? nullptr : *found;
}

void Document::addProfile(ProfileRunPtr run) {
    constexpr size_t maxKept = 20;
    if (m_profiles.size() == maxKept) {
        m_profiles.erase(m_profiles.begin());
        ++m_droppedProfiles;
    }
    m_profiles.push_back(std::move(run));
    setShowsProfileDevices(false);
}

QString Document::profileLabel(int position) const {
    return QString("%1: %2").arg(m_droppedProfiles + position + 1).arg(shown(m_profiles[position]->source));
}

void Document::setShowsProfileDevices(bool shown) {
    m_showsProfileDevices = shown;
    Q_EMIT changed(ProfileChange);
}

void Document::setActivations(std::shared_ptr<const RunResult> activations) {
    if (activations && activations->graph != m_now->model.graph) return;
    m_activations = std::move(activations);
    Q_EMIT changed(ValuesChange);
}

QString nameOfNet(const Path& path) {
    const QFileInfo file(QDir::cleanPath(QFileInfo(toQString(path)).absoluteFilePath()));
    if (file.isDir()) return file.fileName();
    const QString stem = file.completeBaseName();
    return stem == "model" || stem == "predict_net" ? file.dir().dirName() : stem;
}

QString noticeOf(const Notes& notes) {
    constexpr size_t maxShown = 6;
    QStringList lines;
    for (size_t i = 0; i < std::min(notes.size(), maxShown); ++i) lines << shown(notes[i]);
    if (notes.size() > maxShown) lines << QString("and %1 more").arg(notes.size() - maxShown);
    return lines.join('\n');
}

QString noticeOf(const Snapshot& snapshot) {
    Notes sentences = snapshot.notes;
    for (std::string& note : sentences) note[0] = char(std::toupper(uint8_t(note[0])));
    return noticeOf(sentences);
}

}  // namespace kerf
