#pragma once

#include <QString>

namespace kerf {

class Document;
class Readers;

/// Rich text on what is selected, or on the whole model if nothing is. Its links read "op:3", "value:7", "group:1" and
/// "type:3", the last for all the ops of op 3's type. `readers` are those of the net that the selection is in.
QString pageFor(const Document& document, const Readers& readers);

}  // namespace kerf
