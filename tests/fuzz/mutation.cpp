#include "tests/fuzz/mutation.h"

#include <array>
#include <cmath>
#include <cstring>

namespace kerf::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

template <class Items>
const auto& anyOf(const Items& items, Dice& dice) {
    return items[dice() % items.size()];
}

int64_t anyInteger(Dice& dice) {
    constexpr std::array<int64_t, 12> edges = {33,        255,          65536,     1 << 24,      INT32_MAX, INT32_MIN,
                                               1LL << 32, -(1LL << 40), 1LL << 62, -(1LL << 62), INT64_MAX, INT64_MIN};
    return dice() % 4 == 0 ? anyOf(edges, dice) : int64_t(dice() % 12) - 3;
}

float anyReal(Dice& dice) {
    constexpr std::array<float, 9> edges = {NAN, INFINITY, -INFINITY, 0.5F, 1e-30F, 1e-6F, 1e6F, 1e30F, -1e30F};
    return dice() % 2 == 0 ? anyOf(edges, dice) : float(anyInteger(dice));
}

/// Overwrites one element of a tensor's raw data.
std::string withElementChanged(std::string bytes, Dice& dice) {
    const auto put = [&](auto value) {
        if (bytes.size() >= sizeof value)
            std::memcpy(&bytes[dice() % (bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
    };
    dice() % 2 == 0 ? put(anyInteger(dice)) : dice() % 2 == 0 ? put(anyReal(dice)) : put(int32_t(anyInteger(dice)));
    return bytes;
}

class Mutation {
public:
    Mutation(Message& root, Dice& dice, std::string_view typeField, const std::vector<std::string>& types)
        : m_dice(dice), m_typeField(typeField), m_types(types) {
        survey(root);
    }

    void apply() {
        Place place = anyOf(m_places, m_dice);
        if (m_dice() % 8 == 0) {
            const auto* type = place.message->GetDescriptor();
            place.field = type->field(int(m_dice() % type->field_count()));
        }
        const auto& [message, field] = place;
        const auto* reflection = message->GetReflection();
        const int size = field->is_repeated() ? reflection->FieldSize(*message, field) : 0;
        const int index = size > 0 ? int(m_dice() % size) : 0;
        const auto choice = m_dice() % 12;
        if (choice == 0) {
            reflection->ClearField(message, field);
        } else if (choice <= 2 && size > 0) {
            reflection->SwapElements(message, field, index, size - 1);
            if (choice == 2) reflection->RemoveLast(message, field);
        } else {
            change(place, !field->is_repeated() ? single : size == 0 || choice <= 4 ? added : index);
        }
    }

private:
    struct Place {
        Message* message;
        const FieldDescriptor* field;
    };
    static constexpr int single = -1;
    static constexpr int added = -2;

    void survey(Message& message) {
        const auto* reflection = message.GetReflection();
        std::vector<const FieldDescriptor*> fields;
        reflection->ListFields(message, &fields);
        if (fields.empty() && message.GetDescriptor()->field_count() > 0)
            m_places.push_back({&message, message.GetDescriptor()->field(0)});
        for (const FieldDescriptor* field : fields) {
            m_places.push_back({&message, field});
            for (int i = 0; i < (field->is_repeated() ? reflection->FieldSize(message, field) : 1); ++i) {
                if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
                    m_strings.push_back(field->is_repeated() ? reflection->GetRepeatedString(message, field, i)
                                                             : reflection->GetString(message, field));
                } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
                    m_messages.push_back(field->is_repeated() ? reflection->MutableRepeatedMessage(&message, field, i)
                                                              : reflection->MutableMessage(&message, field));
                    survey(*m_messages.back());
                }
            }
        }
    }

    std::string anyString(const Place& place) {
        const auto& [message, field] = place;
        if (field->name() == m_typeField && m_dice() % 4 != 0) return anyOf(m_types, m_dice);
        const std::string old = field->is_repeated() ? "" : message->GetReflection()->GetString(*message, field);
        if (field->name() == "raw_data") return withElementChanged(old, m_dice);
        return m_dice() % 4 == 0 ? mutateNumber(old, m_dice) : anyOf(m_strings, m_dice);
    }

    /// A copy of any message of that type. One that holds the place itself nests the net a level deeper.
    std::unique_ptr<Message> anyMessage(const Place& place) {
        std::vector<const Message*> alike{
            place.message->GetReflection()->GetMessageFactory()->GetPrototype(place.field->message_type())};
        std::ranges::copy_if(m_messages, std::back_inserter(alike),
                             [&](const Message* other) { return other->GetDescriptor() == alike[0]->GetDescriptor(); });
        std::unique_ptr<Message> copy(alike[0]->New());
        copy->CopyFrom(*anyOf(alike, m_dice));
        return copy;
    }

    void change(const Place& place, int index) {
        const auto& [message, field] = place;
        const auto* reflection = message->GetReflection();
#define KERF_PUT(Kind, value)                                              \
    return index == single  ? reflection->Set##Kind(message, field, value) \
           : index == added ? reflection->Add##Kind(message, field, value) \
                            : reflection->SetRepeated##Kind(message, field, index, value)
        switch (field->cpp_type()) {
        case FieldDescriptor::CPPTYPE_INT32: KERF_PUT(Int32, int32_t(anyInteger(m_dice)));
        case FieldDescriptor::CPPTYPE_INT64: KERF_PUT(Int64, anyInteger(m_dice));
        case FieldDescriptor::CPPTYPE_UINT32: KERF_PUT(UInt32, uint32_t(anyInteger(m_dice)));
        case FieldDescriptor::CPPTYPE_UINT64: KERF_PUT(UInt64, anyInteger(m_dice));
        case FieldDescriptor::CPPTYPE_FLOAT: KERF_PUT(Float, anyReal(m_dice));
        case FieldDescriptor::CPPTYPE_DOUBLE: KERF_PUT(Double, anyReal(m_dice));
        case FieldDescriptor::CPPTYPE_BOOL: KERF_PUT(Bool, m_dice() % 2 == 0);
        case FieldDescriptor::CPPTYPE_STRING: KERF_PUT(String, anyString(place));
        case FieldDescriptor::CPPTYPE_ENUM:
            KERF_PUT(Enum, field->enum_type()->value(int(m_dice() % field->enum_type()->value_count())));
        case FieldDescriptor::CPPTYPE_MESSAGE:
            const std::unique_ptr<Message> copy = anyMessage(place);
            (index == single ? reflection->MutableMessage(message, field) : reflection->AddMessage(message, field))
                ->CopyFrom(*copy);
        }
#undef KERF_PUT
    }

    Dice& m_dice;
    std::string_view m_typeField;
    const std::vector<std::string>& m_types;
    std::vector<Place> m_places;
    std::vector<Message*> m_messages;
    std::vector<std::string> m_strings{""};
};

}  // namespace

void mutateMessage(Message& message, Dice& dice, std::string_view typeField, const std::vector<std::string>& types) {
    Mutation(message, dice, typeField, types).apply();
}

std::string mutateNumber(const std::string& text, Dice& dice) {
    constexpr const char* digits = "0123456789";
    const size_t start = text.find_first_of(digits, dice() % (text.size() + 1));
    if (start == std::string::npos) return "";
    const size_t end = std::min(text.find_first_not_of(digits, start), text.size());
    const std::string number = dice() % 4 == 0 ? fmt::format("{}", anyReal(dice)) : std::to_string(anyInteger(dice));
    return text.substr(0, start) + number + text.substr(end);
}

}  // namespace kerf::fuzz
