#pragma once

// The JSON library's document type, for the sources that build documents. Callers of the API use
// json.hpp, which does not need that library.

#include <nlohmann/json.hpp>

#include <tractate/api/json.hpp>

namespace tractate::api {

using Json = nlohmann::ordered_json;

/// Returns `document` as text. Bytes that are not UTF-8 are replaced.
[[nodiscard]] std::string dump_json(const Json& document, const JsonStyle& style);

/// Returns `message` after `style.rewrite_message`.
[[nodiscard]] std::string format_message(std::string_view message, const JsonStyle& style);

/// Returns `value` as a JSON number, or as the string "inf", "-inf" or "nan", which JSON lacks.
[[nodiscard]] Json encode_float(double value);
/// Returns an object with the texts that `describe` gives for `number`.
[[nodiscard]] Json encode_number(const Number& number, const JsonStyle& style);
/// Returns an object of strings. With `are_states`, a value that is an integer is a JSON number.
[[nodiscard]] Json encode_named_values(const Witness::NamedValues& values, bool are_states);
/// Returns the fields of `witness` that are not empty, or null if all are.
[[nodiscard]] Json encode_witness(const Witness& witness);
[[nodiscard]] Json encode_verdict(const Verdict& verdict, const JsonStyle& style);
/// Returns a document whose first key is "output", which is null if `path` is empty.
[[nodiscard]] Json start_with_output(const std::string& path);

}  // namespace tractate::api
