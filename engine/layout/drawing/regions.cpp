#include "engine/layout/drawing/regions.h"

#include <limits>

namespace kerf::layout {
namespace {

constexpr double unbounded = std::numeric_limits<double>::max();

/// A rectangle that grows down the ranks. Each rank is shared out among its runs of one key, and a patch stays within
/// the shares of the runs that it holds, which keeps patches apart.
struct Patch {
    int key;
    Rect rect;
    double lowLimit = -unbounded;
    double highLimit = unbounded;
    bool starts = true;

    bool isInLineWith(const Patch& other) const {
        return key == other.key && rect.left < other.highLimit && other.lowLimit < rect.right;
    }
    bool absorb(const Patch& other) {
        const Patch joined{key, rect.united(other.rect), std::max(lowLimit, other.lowLimit),
                           std::min(highLimit, other.highLimit),
                           starts && (other.starts || rect.top <= other.rect.top)};
        if (joined.rect.left < joined.lowLimit || joined.rect.right > joined.highLimit) return false;
        *this = joined;
        return true;
    }
};

std::vector<Patch> runsIn(const Picture& picture, const Rank& rank, const std::vector<int>& keys,
                          const std::vector<int>& wireKeys, double padding) {
    double bottom = rank.begin;
    for (const Place& place : rank.places) {
        if (place.card != none) bottom = std::max(bottom, picture.flowDown(picture.cards[place.card].rect).bottom);
    }
    std::vector<Patch> runs;
    for (const Place& place : rank.places) {
        if (place.card == none) continue;
        const Patch run{keys[place.card], Rect{place.low, rank.begin, place.high, bottom}.grown(padding)};
        if (!runs.empty() && runs.back().key == run.key) {
            runs.back().rect.right = run.rect.right;
        } else {
            runs.push_back(run);
        }
    }
    for (int i = 1; i < runs.size(); ++i) {
        const double middle = (runs[i - 1].rect.right + runs[i].rect.left) / 2;
        runs[i - 1].highLimit = middle - 2;
        runs[i].lowLimit = middle + 2;
    }
    // A wire between cards of one key is covered too, where there is room.
    auto run = runs.begin();
    for (const Place& place : rank.places) {
        while (run != runs.end() && run->highLimit < place.low) ++run;
        if (run == runs.end() || place.wire == none || wireKeys[place.wire] != run->key) continue;
        const Rect room{place.low - padding, run->rect.top, place.high + padding, run->rect.bottom};
        run->absorb({run->key, room});
    }
    std::erase_if(runs, [](const Patch& patch) { return patch.key == none; });
    return runs;
}

}  // namespace

std::vector<Region> regionsOf(const Picture& picture, const std::vector<int>& keys, double padding) {
    std::vector<int> wireKeys;
    for (const Wire& wire : picture.wires) wireKeys.push_back(keys[wire.card]);
    for (const Link& link : picture.links) {
        if (!link.detached && keys[link.to] != keys[link.from]) wireKeys[link.wire] = none;
    }

    std::vector<Region> regions;
    std::vector<Patch> open;
    const auto close = [&] {
        for (const Patch& patch : open) regions.push_back({patch.key, picture.flowDown(patch.rect), patch.starts});
        open.clear();
    };
    for (const Rank& rank : picture.ranks) {
        if (rank.startsComponent) close();
        std::vector<Patch> runs = runsIn(picture, rank, keys, wireKeys, padding);
        for (Patch& run : runs) {
            const Patch alone = run;
            std::erase_if(open, [&](const Patch& above) {
                if (!above.isInLineWith(alone)) return false;
                Patch grown = above;
                if (!grown.absorb(run)) return false;
                run = grown;
                return true;
            });
            // A patch that could not grow is joined to the run below it, so that the two appear as one area.
            for (const Patch& above : open) {
                const Rect bridge{std::max(above.rect.left, run.rect.left), above.rect.bottom - 2 * padding,
                                  std::min(above.rect.right, run.rect.right), alone.rect.top + 2 * padding};
                if (above.key != run.key || bridge.width() < 3 * padding) continue;
                regions.push_back({run.key, picture.flowDown(bridge), false});
                if (run.rect.top == alone.rect.top) run.starts = false;
            }
        }
        close();
        open = std::move(runs);
    }
    close();
    return regions;
}

}  // namespace kerf::layout
