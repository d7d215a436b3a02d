#pragma once

#include <vector>

#include "state/parsing.h"

// Reads one level of the JSON in an annotation. Blank text is empty, and a null is left out.
// A string comes as its content; any other value as its JSON, which can be read in turn.

namespace qrmd {

Parsed<StringMap> parse_json_object(std::string_view text);
Parsed<std::vector<std::string>> parse_json_array(std::string_view text);

}  // namespace qrmd
