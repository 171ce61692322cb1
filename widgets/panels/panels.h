#pragma once

#include <functional>

class QWidget;

/// The panels around the picture. Each follows its document, which must outlive it.
namespace kerf {

class Document;

/// The summary, the target, the AOTConfig form and the edits made by hand.
QWidget* makeCutPanel(Document& document, std::function<void()> showInputShapes);
QWidget* makeGroupsPanel(Document& document);
QWidget* makeBlockersPanel(Document& document);
/// Why ops are off the target.
QWidget* makeReasonsPanel(Document& document);
/// Where shape inference stopped, and fields for the input shapes.
QWidget* makeProblemsPanel(Document& document);
/// Predicted beside measured times, after Tune.
QWidget* makeTuningPanel(Document& document);
QWidget* makeOptimizePanel(Document& document);
QWidget* makeValuesPanel(Document& document);
QWidget* makeInspector(Document& document);
QWidget* makeProfilePanel(Document& document);

}  // namespace kerf
