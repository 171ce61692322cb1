#pragma once

#include <vector>

#include "engine/layout/geometry/buckets.h"
#include "engine/layout/geometry/picture.h"

namespace kerf::layout {

/// The links that are not detached, by card.
struct Adjacency {
    explicit Adjacency(const Picture& picture);

    Buckets incoming;
    Buckets outgoing;
};

/// Fills in Picture::ranks, without places, and gives the rank of each card. A link that would run backwards, crowd a
/// card or pass many ranks is detached, and gets a connector at each end. Every other link leads to a later rank of the
/// same component.
std::vector<int> rankCards(Picture& picture);

}  // namespace kerf::layout
