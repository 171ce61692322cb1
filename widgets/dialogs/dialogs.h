#pragma once

#include <QString>

#include "engine/base/files.h"

class QWidget;

/// Dialogs that act on a document. `parent` must not outlive it.
namespace kerf {

class Dialect;
class Document;

void openTargetEditor(Document& document, QWidget* parent);
void openTuneDialog(Document& document, QWidget* parent);
void openSplitDialog(Document& document, QWidget* parent);
void openSelectScopeDialog(Document& document, QWidget* parent);
void openSelectBetweenDialog(Document& document, QWidget* parent);
/// Gives one input a .npy file or an image, and runs the net.
void openInputDialog(Document& document, QWidget* parent);
/// The net must be an optimized one.
void openRewriteSteps(Document& document, QWidget* parent);
/// Asks for another net, and shows how it differs.
void openDiffView(Document& document, QWidget* parent);

/// Each of these asks for a file, and reads or writes it.
void loadInitNetInto(Document& document, QWidget* parent);
void loadTargetInto(Document& document, QWidget* parent);
void importProfileInto(Document& document, QWidget* parent);
void saveProfileOf(Document& document, QWidget* parent);
void saveNetOf(Document& document, QWidget* parent);

/// A whole path to suggest for an export: `name` in the folder of the document's net.
QString besideNet(const Document& document, const QString& name);
/// Where to save a net in the document's format; empty if the user cancels. `suffix` goes after the suggested name.
Path askNetToSave(const Document& document, QWidget* parent, const QString& title, const QString& suffix);
Path askNetToSave(const Document& document, QWidget* parent, const QString& title, const QString& suffix,
                  const Dialect& dialect);
/// The file names of every dialect's nets, for a filter: "*.a *.b".
QString netFilePatterns();

}  // namespace kerf
