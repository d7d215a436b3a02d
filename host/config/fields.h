#pragma once

#include <fmt/chrono.h>

#include "host/config/keys.h"
#include "state/refusal.h"

// How each type of value is read from text and shown again.

namespace qrmd {

template <class T>
concept Duration = requires(T value) { std::chrono::floor<std::chrono::milliseconds>(value); };

template <class T>
auto parse_value(std::string_view text) {
  if constexpr (std::same_as<T, bool>) {
    return parse_bool(text);
  } else if constexpr (Named<T>) {
    return parse_enum<T>(text);
  } else if constexpr (Duration<T>) {
    return parse_duration(text);
  } else if constexpr (std::same_as<T, Bytes>) {
    return parse_bytes(text);
  } else if constexpr (std::same_as<T, MilliCpu>) {
    return parse_cpu(text);
  } else if constexpr (std::same_as<T, CpuSet>) {
    return CpuSet::parse(text);
  } else if constexpr (std::same_as<T, HostPort>) {
    return parse_host_port(text);
  } else if constexpr (std::same_as<T, std::vector<std::string>>) {
    return Parsed<T>{split_list(text)};
  } else {
    static_assert(!std::is_arithmetic_v<T>, "a number needs a range: pass integer_in or number_in");
    return Parsed<T>{T{trim(text)}};
  }
}

template <class T>
std::string show_value(const T& value) {
  if constexpr (Duration<T>) {
    using std::chrono::floor;
    const auto seconds = floor<std::chrono::seconds>(value);
    return seconds == value ? fmt::to_string(seconds)
                            : fmt::to_string(floor<std::chrono::milliseconds>(value));
  } else if constexpr (std::same_as<T, Bytes>) {
    return fmt::to_string(value.value);  // Not rounded, since a reload compares these.
  } else if constexpr (std::same_as<T, HostPort>) {
    return to_string(value);
  } else if constexpr (std::same_as<T, std::vector<std::string>>) {
    return fmt::to_string(fmt::join(value, ","));
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return value;
  } else {
    return fmt::format("{}", value);
  }
}

template <auto... Members>
auto& member_of(auto& config) {
  return (config.*....*Members);
}
template <auto... Members>
using MemberType =
    std::remove_reference_t<decltype(member_of<Members...>(std::declval<Config&>()))>;

// The field that a chain of member pointers leads to from Config.
template <auto... Members>
ConfigField field(auto parse) {
  using T = MemberType<Members...>;
  const auto set = [parse](Config& config, std::string_view text) -> Parsed<void> {
    const auto value = parse(text);
    if (!value) return failure(value);
    if constexpr (Duration<T>) {
      member_of<Members...>(config) = std::chrono::ceil<T>(*value);
    } else {
      member_of<Members...>(config) = static_cast<T>(*value);
    }
    return {};
  };
  return {set, [](const Config& config) { return show_value(member_of<Members...>(config)); },
          std::same_as<T, CpuSet> || std::same_as<T, std::vector<std::string>>};
}

template <auto... Members>
ConfigField field() {
  return field<Members...>(parse_value<MemberType<Members...>>);
}

template <auto Member>
ConfigField setting(auto... parse) {
  return field<&Config::settings, Member>(parse...);
}

}  // namespace qrmd
