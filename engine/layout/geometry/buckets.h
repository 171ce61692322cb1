#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace kerf::layout {

/// The numbers 0 to count - 1, sorted by a small key in linear time.
class Buckets {
public:
    /// A number whose key is negative is left out.
    template <class KeyOf>
    Buckets(int keys, int count, const KeyOf& keyOf) : m_starts(keys + 2) {
        for (int i = 0; i < count; ++i) {
            if (const int key = keyOf(i); key >= 0) ++m_starts[key + 2];
        }
        std::partial_sum(m_starts.begin(), m_starts.end(), m_starts.begin());
        m_members.resize(m_starts.back());
        for (int i = 0; i < count; ++i) {
            if (const int key = keyOf(i); key >= 0) m_members[m_starts[key + 1]++] = i;
        }
    }

    /// In rising order.
    std::span<const int> operator[](int key) const {
        return {m_members.data() + m_starts[key], m_members.data() + m_starts[key + 1]};
    }

private:
    std::vector<int> m_starts;
    std::vector<int> m_members;
};

}  // namespace kerf::layout
