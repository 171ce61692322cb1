#pragma once

#include <memory>

namespace kerf {

/// The record of a node, value, graph or model. Null where it has none, or one of another kind.
template <class Record, class Owner>
const Record* recordOf(const Owner& owner) {
    return dynamic_cast<const Record*>(owner.record.get());
}

/// Gives the owner a copy of its record, or a new one, to change.
template <class Record, class Owner>
Record& editRecord(Owner& owner) {
    const auto* record = recordOf<Record>(owner);
    const auto copy = record ? std::make_shared<Record>(*record) : std::make_shared<Record>();
    owner.record = copy;
    return *copy;
}

}  // namespace kerf
