#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/partition/cut.h"
#include "engine/partition/targets/target.h"
#include "engine/runtime/backend.h"

namespace kerf {

class NetFacts;

/// Null unless the target names a device that is on this machine.
DevicePtr deviceOf(const Target& target);

/// What one target says of each op of one net.
class Support {
public:
    Support(const NetFacts& net, const Target& target);

    /// `allowed` takes the op's type as supported, which leaves only its shapes to object to.
    bool takes(int op, bool allowed = false) const {
        return (allowed || m_unsupported[op] == 0) && m_unbounded[op] == 0;
    }
    std::optional<Fallback> refusal(int op, bool allowed = false) const;

private:
    /// By op: an index into m_reasons, where 0 stands for none.
    std::vector<int> m_unsupported;
    std::vector<int> m_unbounded;
    std::vector<std::string> m_reasons{""};
};

}  // namespace kerf
