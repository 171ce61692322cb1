#pragma once

class QWidget;

/// Dialogs that act on a document. `parent` must not outlive it.
namespace kerf {

class Document;

/// Gives a Caffe2 net its weights.
void loadInitNetInto(Document& document, QWidget* parent);
void loadTargetInto(Document& document, QWidget* parent);
void openTargetEditor(Document& document, QWidget* parent);
void openTuneDialog(Document& document, QWidget* parent);
void openSplitDialog(Document& document, QWidget* parent);
void openSelectScopeDialog(Document& document, QWidget* parent);
void openSelectBetweenDialog(Document& document, QWidget* parent);
/// Gives one input a .npy file or an image, and runs the net.
void openInputDialog(Document& document, QWidget* parent);
void importProfileInto(Document& document, QWidget* parent);
void saveProfileOf(Document& document, QWidget* parent);

}  // namespace kerf
