#pragma once

#include <QStringList>

#include <functional>
#include <initializer_list>
#include <string>

class QBoxLayout;
class QComboBox;
class QDialog;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPushButton;
class QSpinBox;
class QToolButton;
class QWidget;

/// Controls with the window's spacing and an accessible name. A role chooses a look in resources/themes/window.qss.
namespace kerf {

void setRole(QWidget* widget, const char* role);

/// Plain text that wraps.
QLabel* makeLabel(const QString& text = {}, const char* role = "");
QLabel* makeHeading(const QString& text);
QPushButton* makeButton(const QString& text, const QString& toolTip, std::function<void()> onClick,
                        const char* role = "");
QToolButton* makeIconButton(const QString& icon, const QString& name, std::function<void()> onClick);
QLineEdit* makeLineEdit(const QString& name, const QString& placeholder, const QString& toolTip = {});
QComboBox* makeComboBox(const QString& name, const QStringList& items = {});
/// `lowestText`, if given, is shown in place of the lowest value.
QSpinBox* makeSpinBox(const QString& name, int lowest, int highest, const QString& lowestText = {});

/// Calls `apply` with the trimmed text when the user presses Enter or leaves the field.
void onCommit(QLineEdit* edit, std::function<void(const std::string&)> apply);
/// Sets the text, unless the user is in the middle of typing.
void showText(QLineEdit* edit, const QString& text);
/// Offers names while the user types. In a list, they are separated by commas.
void setSuggestions(QLineEdit* edit, const QStringList& names, bool isList = false);

QBoxLayout* makeColumn(QWidget* owner = nullptr, int margin = 0, int spacing = 0);
/// A null entry is a stretch.
QBoxLayout* makeRow(std::initializer_list<QWidget*> widgets);
/// A row of controls along the top of a panel.
QWidget* makeStrip(std::initializer_list<QWidget*> widgets);
QFormLayout* makeForm();
/// Labels the field with its accessible name.
void addField(QFormLayout* form, QWidget* field);
/// A form of labelled fields, for openDialog().
QBoxLayout* makeFields(std::initializer_list<QWidget*> fields);
/// Two widgets with a handle between them, sharing the room in this ratio.
QWidget* makeSplit(Qt::Orientation orientation, QWidget* first, int firstShare, QWidget* second, int secondShare);
QWidget* makeScrollable(QWidget* content);

/// Shows a dialog over `parent`, and returns at once. Its button calls `accept`: an Error from that is shown in the
/// dialog, which stays open. The dialog deletes itself.
QDialog* openDialog(QWidget* parent, const QString& title, const QString& explanation, QBoxLayout* content,
                    const QString& button, std::function<void()> accept);

}  // namespace kerf
