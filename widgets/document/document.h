#pragma once

#include <QUndoStack>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "engine/api/run_setup.h"
#include "widgets/common/jobs.h"

namespace kerf {

struct RunResult;
struct ProfileRun;

using ProfileRunPtr = std::shared_ptr<const ProfileRun>;

struct Selection {
    std::vector<NodeId> ops{};  ///< Of the top-level net, sorted.
    std::vector<int> groups{};  ///< Where the ops were chosen as whole groups.
    ValueId value = noValue;    ///< Of `nested`, if that is set.
    GraphPtr nested{};          ///< The nested net that the user is in, if any.
    NodeId nestedOp = noNode;

    bool operator==(const Selection&) const = default;
};

/// An open net: its present snapshot, the way back from it, what is selected and what has been measured.
class Document : public QObject {
    Q_OBJECT

public:
    enum Change {
        GraphChange = 1,   ///< Comes with the next two.
        ShapesChange = 2,  ///< Comes with the next.
        CutChange = 4,     ///< Any new snapshot.
        SelectionChange = 8,
        ProfileChange = 16,
        ValuesChange = 32,
        SettingsChange = 64,
        StatusChange = 128,  ///< Saved, modified, or busy with an edit.
        EveryChange = 255,
    };
    Q_DECLARE_FLAGS(Changes, Change)
    using Step = std::function<Snapshot(const Snapshot&, const Progress&)>;

    explicit Document(Snapshot snapshot, Path planFile = {});
    ~Document() override;

    const Snapshot& now() const { return *m_now; }
    const SnapshotPtr& snapshot() const { return m_now; }
    /// The snapshot before the latest edit, undo or redo; null at first.
    const SnapshotPtr& previous() const { return m_previous; }
    /// For titles and file names.
    QString name() const;

    /// Edits can be undone. They apply in the order given: at once where that is quick, and else in the background.
    /// One that fails changes nothing and emits failed(). `note` is told to the user once the edit is made.
    void editPlan(const QString& title, const std::function<void(Plan&)>& edit, const std::string& note = {});
    void editInBackground(const QString& title, Step step);
    /// For a snapshot that is already made.
    void push(const QString& title, Snapshot next);
    bool isEditing() const { return !m_queue.empty(); }
    /// Throws an Error while an edit is being made, for work that must start from its result.
    void requireSettled() const;
    /// Calls `work` once the edits under way, if any, have ended. Cancelling or undoing drops it with them.
    void afterEdits(std::function<void()> work);
    /// Reads the net's files again, keeping the plan.
    void reload();

    /// Empty until the plan is saved.
    const Path& planFile() const { return m_planFile; }
    /// For a plan that was recovered, and so is in no file of the user's.
    void forgetPlanFile();
    bool isModified() const { return !m_undoStack.isClean(); }
    /// Throws an Error.
    void savePlanAs(const Path& path);

    const Selection& selection() const { return m_selection; }
    void select(Selection selection);
    void selectOps(std::vector<NodeId> ops);
    void selectGroups(const std::vector<int>& groups);

    /// The devices of this machine. Looking for them takes a moment, so the list starts with `cpu` alone.
    const std::vector<std::string>& devices() const { return m_devices; }
    const RunSettings& runSettings() const { return m_runSettings; }
    void setRunSettings(RunSettings settings);
    /// Oldest first. Some may be of another version of the net.
    const std::vector<ProfileRunPtr>& profiles() const { return m_profiles; }
    /// The latest one of the present graph, or null.
    ProfileRunPtr profile() const;
    void addProfile(ProfileRunPtr run);
    /// "2: dnnl", for a position in profiles().
    QString profileLabel(int position) const;
    /// Whether the picture shows where profile() ran each op, in place of the cut. Any edit or new profile ends it.
    bool showsProfileDevices() const { return m_showsProfileDevices; }
    void setShowsProfileDevices(bool shown);
    /// Of the present graph, or null.
    const std::shared_ptr<const RunResult>& activations() const { return m_activations; }
    void setActivations(std::shared_ptr<const RunResult> activations);

    QUndoStack& undoStack() { return m_undoStack; }
    Jobs& jobs() { return m_jobs; }
    /// Runs `work` at once. If it throws, this emits failed() and gives false.
    bool attempt(const std::function<void()>& work);
    /// Runs `work`, which writes `path`, in the background, and says when it is done.
    void write(const Path& path, const std::function<void(const Progress&)>& work);
    /// The same, and also shows the notes that `work` gives.
    void writeWithNotes(const Path& path, std::function<Notes(const Progress&)> work);
    bool isWriting() const;
    bool isIdle() const { return m_jobs.isIdle() && m_deviceSearch.isIdle(); }
    /// Stops every job, and drops the edits that wait.
    void cancelWork();

Q_SIGNALS:
    void changed(kerf::Document::Changes changes);
    void failed(const QString& message);
    /// Something that the user should know, though nothing went wrong.
    void noticed(const QString& message);

private:
    class Swap;
    struct QueuedEdit {
        QString title;
        Step step;
        bool modifies = true;
    };
    void findDevices();
    void enqueue(QueuedEdit edit);
    void startNextEdit();
    void dropEdits();
    SnapshotPtr exchange(SnapshotPtr next);

    SnapshotPtr m_now;
    SnapshotPtr m_previous;
    Path m_planFile;
    std::deque<QueuedEdit> m_queue;  ///< The first is running.
    std::vector<std::function<void()>> m_afterEdits;
    Selection m_selection;
    std::vector<std::string> m_devices{hostDevice};
    RunSettings m_runSettings;
    std::vector<ProfileRunPtr> m_profiles;
    int m_droppedProfiles = 0;
    bool m_showsProfileDevices = false;
    std::shared_ptr<const RunResult> m_activations;
    QStringList m_writingJobs;
    QUndoStack m_undoStack;
    Jobs m_jobs;
    Jobs m_deviceSearch;  ///< Apart, so that Cancel leaves it alone.
};

Q_DECLARE_OPERATORS_FOR_FLAGS(Document::Changes)

/// "resnet50" for resnet50.onnx, and for resnet50/predict_net.pb.
QString nameOfNet(const Path& path);
/// The first few notes, a line each.
QString noticeOf(const Notes& notes);
/// Those of the step that led to the snapshot, as sentences.
QString noticeOf(const Snapshot& snapshot);

}  // namespace kerf
