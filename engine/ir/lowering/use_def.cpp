#include "engine/ir/lowering/use_def.h"

namespace kerf {

UseDef::UseDef(const Program& program, std::span<const InstructionId> instructions, std::span<const SlotId> results)
    : m_program(program) {
    m_entries.reserve(2 * instructions.size());
    for (const InstructionId id : instructions) {
        for (const SlotId input : program.instructions[id].inputs) {
            std::vector<InstructionId>& readers = m_entries[input].readers;
            if (readers.empty() || readers.back() != id) readers.push_back(id);
        }
        for (const SlotId output : program.instructions[id].outputs) m_entries[output].producer = id;
    }
    for (const SlotId result : results) m_entries[result].isResult = true;
}

const UseDef::Entry& UseDef::entry(SlotId slot) const {
    static const Entry unused;
    const auto found = m_entries.find(slot);
    return found == m_entries.end() ? unused : found->second;
}

InstructionId UseDef::soleReader(SlotId slot) const {
    const Entry& uses = entry(slot);
    return !uses.isResult && uses.readers.size() == 1 ? uses.readers[0] : noInstruction;
}

InstructionId UseDef::privateProducer(SlotId slot) const {
    return soleReader(slot) == noInstruction ? noInstruction : entry(slot).producer;
}

bool UseDef::isPrivateTo(SlotId slot, std::span<const InstructionId> group) const {
    const auto isInGroup = [&](InstructionId reader) { return std::ranges::count(group, reader) > 0; };
    return !isResult(slot) && std::ranges::all_of(readers(slot), isInGroup);
}

}  // namespace kerf
