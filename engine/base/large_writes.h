#pragma once

#include "engine/base/files.h"
#include "engine/base/progress.h"

namespace kerf {

/// FileTransaction::append() for bytes that may take seconds to write, so that the job can stop in between.
inline void appendInPieces(FileTransaction& files, const Path& path, std::string_view bytes, const Progress& progress) {
    constexpr size_t pieceBytes = 16 << 20;
    do {
        progress.checkCancelled();
        const std::string_view piece = bytes.substr(0, pieceBytes);
        files.append(path, piece);
        bytes.remove_prefix(piece.size());
    } while (!bytes.empty());
}

}  // namespace kerf
