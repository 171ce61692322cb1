#include "engine/layout/geometry/bands.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/layout/geometry/buckets.h"

namespace kerf::layout {
namespace {

constexpr int maxBoxesInBand = 360;
/// dot takes about 25 µs a box. Once distinct bands have this many, the later ones are placed by barycenters alone.
constexpr int maxBoxesForDot = 60'000;
constexpr double nodeSeparation = 2;
constexpr double offsetKeptAtBend = 0.75;
/// A larger offset also shrinks along straight edges, or chains that dot moves apart in each band would drift away.
constexpr double maxKeptOffset = 240;
constexpr int withoutDot = -1;

/// Ranks `first` to `last`. Neighbouring bands share a rank, which is their seam.
struct Band {
    int first;
    int last;
    bool continues;  ///< Another band ends at `first`.
    int graph = withoutDot;
    std::vector<int> boxes{};  ///< As numbered for dot.
};

class Placer {
public:
    explicit Placer(RankedBoxes& ranked)
        : m_boxes(ranked.boxes),
          m_steps(ranked.steps),
          m_componentStarts(ranked.componentStarts),
          m_above(int(m_boxes.size()), int(m_steps.size()), [&](int i) { return m_steps[i].to; }),
          m_below(int(m_boxes.size()), int(m_steps.size()), [&](int i) { return m_steps[i].from; }),
          m_ranks(m_componentStarts.back()),
          m_numbers(m_boxes.size()) {}

    std::vector<std::vector<int>> place(Graphviz& graphviz, const Progress& progress) {
        orderByWalk();
        for (int sweep = 0; sweep < 2; ++sweep) {
            for (int rank = int(m_ranks.size()) - 1; rank >= 0; --rank) orderByNeighbours(rank, m_below, &Step::to);
            for (int rank = 0; rank < m_ranks.size(); ++rank) orderByNeighbours(rank, m_above, &Step::from);
            progress.checkCancelled();
        }
        std::vector<Band> bands;
        for (int component = 0; component + 1 < m_componentStarts.size(); ++component) {
            cutIntoBands(m_componentStarts[component], m_componentStarts[component + 1] - 1, bands);
        }
        const auto answers = graphviz.place(describe(bands), progress);
        for (const Band& band : bands) {
            if (band.graph != withoutDot && answers[band.graph].size() == band.boxes.size()) {
                stitch(band, answers[band.graph]);
            } else {
                for (int rank = band.first + band.continues; rank <= band.last; ++rank) placeUnderNeighbours(rank);
            }
        }
        return std::move(m_ranks);
    }

private:
    using Step = RankedBoxes::Step;

    void numberEvenly(int rank) {
        const std::vector<int>& boxes = m_ranks[rank];
        for (int i = 0; i < boxes.size(); ++i) m_boxes[boxes[i]].center = (i + 0.5) / double(boxes.size());
    }

    /// An initial order for each rank. Both bands at a seam must keep it, so no edges cross there.
    void orderByWalk() {
        std::vector<bool> seen(m_boxes.size());
        std::vector<int> stack;
        for (int root = 0; root < m_boxes.size(); ++root) {
            for (stack.push_back(root); !stack.empty();) {
                const int box = stack.back();
                stack.pop_back();
                if (seen[box]) continue;
                seen[box] = true;
                m_ranks[m_boxes[box].rank].push_back(box);
                for (const int step : m_above[box] | std::views::reverse) stack.push_back(m_steps[step].from);
                for (const int step : m_below[box] | std::views::reverse) stack.push_back(m_steps[step].to);
            }
        }
        for (int rank = 0; rank < m_ranks.size(); ++rank) numberEvenly(rank);
    }

    /// Puts each box at the mean of its neighbours on one side. One that has none stays next to the box before it.
    void moveToNeighbours(int rank, const Buckets& steps, int Step::* end) {
        double mean = -1e9;
        for (const int box : m_ranks[rank]) {
            double sum = 0;
            for (const int step : steps[box]) sum += m_boxes[m_steps[step].*end].center;
            if (!steps[box].empty()) mean = sum / double(steps[box].size());
            m_boxes[box].center = mean;
        }
        const auto isTied = [&](int box) { return !steps[box].empty(); };
        const auto firstTied = std::ranges::find_if(m_ranks[rank], isTied);
        const double start = firstTied == m_ranks[rank].end() ? 0 : m_boxes[*firstTied].center;
        for (auto box = m_ranks[rank].begin(); box != firstTied; ++box) m_boxes[*box].center = start;
    }

    void sortByCenter(int rank) {
        std::ranges::stable_sort(m_ranks[rank], {}, [&](int box) { return m_boxes[box].center; });
    }

    void orderByNeighbours(int rank, const Buckets& steps, int Step::* end) {
        if (m_ranks[rank].size() < 2) return;
        moveToNeighbours(rank, steps, end);
        sortByCenter(rank);
        numberEvenly(rank);
    }

    /// The best seam is a rank of one box. Where none comes soon enough, it is the narrowest rank.
    void cutIntoBands(int begin, int end, std::vector<Band>& bands) const {
        int first = begin;
        do {
            int last = std::min(first + 1, end);
            int narrowest = last;
            size_t boxes = m_ranks[first].size() + m_ranks[last].size();
            while (last < end && m_ranks[last].size() > 1 && boxes < maxBoxesInBand) {
                boxes += m_ranks[++last].size();
                if (boxes < maxBoxesInBand / 3 || m_ranks[last].size() <= m_ranks[narrowest].size()) narrowest = last;
            }
            if (last < end) last = narrowest;
            bands.push_back({first, last, first > begin});
            first = last;
        } while (first < end);
    }

    std::string statementsOf(Band& band, bool isContinued) {
        std::string text = fmt::format(
            "splines=none;nodesep={:.3f};node[shape=box,label=\"\",fixedsize=true,height=.1];", nodeSeparation / 72);
        const auto out = std::back_inserter(text);
        for (int rank = band.first; rank <= band.last; ++rank) {
            for (const int box : m_ranks[rank]) {
                m_numbers[box] = int(band.boxes.size());
                band.boxes.push_back(box);
                fmt::format_to(out, "{}[width={:.3f}]", m_numbers[box], (m_boxes[box].breadth - nodeSeparation) / 72);
            }
        }
        for (const int box : band.boxes) {
            if (m_boxes[box].rank == band.last) break;
            for (const int step : m_below[box]) {
                fmt::format_to(out, "{}->{}[weight={}]", m_numbers[box], m_numbers[m_steps[step].to],
                               m_steps[step].weight);
            }
        }
        // Edges within a rank fix its order, and tie together parts of the band that only meet beyond the seam.
        for (const auto& [rank, isSeam] : {std::pair(band.first, band.continues), std::pair(band.last, isContinued)}) {
            if (!isSeam || m_ranks[rank].size() < 2) continue;
            text += "{rank=same;";
            for (const int box : m_ranks[rank]) {
                fmt::format_to(out, "{}{}", box == m_ranks[rank].front() ? "" : "->", m_numbers[box]);
            }
            text += '}';
        }
        return text;
    }

    /// The distinct graphs among the bands that need dot.
    std::vector<std::string> describe(std::vector<Band>& bands) {
        std::unordered_map<std::string, int> numbers;
        size_t boxes = 0;
        for (int i = 0; i < bands.size(); ++i) {
            Band& band = bands[i];
            if (m_ranks[band.first].size() == 1 && m_ranks[std::min(band.first + 1, band.last)].size() == 1) continue;
            std::string text = statementsOf(band, i + 1 < bands.size() && bands[i + 1].continues);
            if (const auto known = numbers.find(text); known != numbers.end()) {
                band.graph = known->second;
            } else if (boxes < maxBoxesForDot) {
                boxes += band.boxes.size();
                band.graph = int(numbers.size());
                numbers.emplace(std::move(text), band.graph);
            }
        }
        std::vector<std::string> graphs(numbers.size());
        for (const auto& [text, number] : numbers) graphs[number] = text;
        return graphs;
    }

    /// Keeps the order of the rank. `priority` is by position in it.
    void separate(int rank, std::span<const int> priority = {}) {
        std::vector<double> centers;
        std::vector<double> breadths;
        for (const int box : m_ranks[rank]) {
            centers.push_back(m_boxes[box].center);
            breadths.push_back(m_boxes[box].breadth - nodeSeparation);
        }
        spreadApart(centers, breadths, priority);
        for (int i = 0; i < centers.size(); ++i) m_boxes[m_ranks[rank][i]].center = std::round(centers[i]);
    }

    void placeUnderNeighbours(int rank) {
        moveToNeighbours(rank, m_above, &Step::from);
        sortByCenter(rank);
        separate(rank);
    }

    int heaviestStepBelow(int box) const {
        int weight = 0;
        for (const int step : m_below[box]) weight = std::max(weight, m_steps[step].weight);
        return weight;
    }

    /// Aligns a band's copy of the seam with the one that is already placed. Where their spacing differs, the offset is
    /// passed down straight edges and shrinks at each bend, so that the seam does not show.
    void stitch(const Band& band, const std::vector<double>& given) {
        for (int i = 0; i < band.boxes.size(); ++i) m_numbers[band.boxes[i]] = i;
        double shift = 0;
        if (band.continues) {
            const int anchor =
                *std::ranges::max_element(m_ranks[band.first], {}, [&](int box) { return heaviestStepBelow(box); });
            shift = m_boxes[anchor].center - given[m_numbers[anchor]];
        }
        const auto planned = [&](int box) { return given[m_numbers[box]] + shift; };
        for (int rank = band.first + band.continues; rank <= band.last; ++rank) {
            std::ranges::stable_sort(m_ranks[rank], {}, planned);
            std::vector<int> priority;
            for (const int box : m_ranks[rank]) {
                double offset = 0;
                int straightest = 0;
                for (const int index : m_above[box]) {
                    const Step& step = m_steps[index];
                    const double above = m_boxes[step.from].center - planned(step.from);
                    if (planned(step.from) == planned(box) && step.weight > straightest) {
                        straightest = step.weight;
                        offset = std::abs(above) > maxKeptOffset ? above * offsetKeptAtBend : above;
                    } else if (straightest == 0) {
                        offset += above * offsetKeptAtBend / double(m_above[box].size());
                    }
                }
                m_boxes[box].center = planned(box) + offset;
                priority.push_back(straightest);
            }
            separate(rank, priority);
        }
    }

    std::vector<RankedBoxes::Box>& m_boxes;
    const std::vector<Step>& m_steps;
    const std::vector<int>& m_componentStarts;
    Buckets m_above;  ///< The steps that end at each box.
    Buckets m_below;
    std::vector<std::vector<int>> m_ranks;
    std::vector<int> m_numbers;
};

}  // namespace

std::vector<std::vector<int>> placeBoxes(RankedBoxes& ranked, Graphviz& graphviz, const Progress& progress) {
    return Placer(ranked).place(graphviz, progress);
}

// Boxes that overlap are pooled into one block, which sits at the mean of the positions of its members of highest
// priority.
void spreadApart(std::span<double> centers, std::span<const double> breadths, std::span<const int> priority) {
    struct Block {
        int size;
        int priority;
        double sum;
        int votes = 1;
        double mean() const { return sum / votes; }
        Block joined(const Block& other) const {
            Block result = priority == other.priority  ? Block{0, priority, sum + other.sum, votes + other.votes}
                           : priority > other.priority ? *this
                                                       : other;
            result.size = size + other.size;
            return result;
        }
    };
    std::vector<Block> blocks;
    std::vector<double> offsets(centers.size());
    for (int i = 0; i < centers.size(); ++i) {
        if (i > 0) offsets[i] = offsets[i - 1] + (breadths[i - 1] + breadths[i]) / 2;
        Block block{1, priority.empty() ? 0 : priority[i], centers[i] - offsets[i]};
        for (; !blocks.empty() && blocks.back().mean() > block.mean(); blocks.pop_back())
            block = block.joined(blocks.back());
        blocks.push_back(block);
    }
    int next = 0;
    for (const Block& block : blocks) {
        for (const int end = next + block.size; next < end; ++next) centers[next] = block.mean() + offsets[next];
    }
}

}  // namespace kerf::layout
