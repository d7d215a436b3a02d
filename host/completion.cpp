#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "host/commands.h"
#include "state/parsing.h"

namespace qrmd {
namespace {

using Words = std::vector<std::string>;

// What may be typed for an option or an argument.
struct Value {
  enum class Kind : std::uint8_t { none, text, file, folder, choice };

  Kind kind = Kind::none;
  Words choices;
};
using Kind = Value::Kind;

struct Flag {
  Words spellings;  // With their dashes.
  std::string help;
  Value value;
};

struct Command {
  std::string name;  // Empty for the program itself.
  std::string help;
  std::vector<Flag> flags;
  Value arguments;
};

// The word that --help shows for a value says what it is: FILE, DIR, a|b or {a,b}.
Value value_of(const CLI::Option& option) {
  if (option.get_items_expected_max() == 0) return {};
  std::string type = option.get_type_name();
  if (const auto open = type.find('{'); open != std::string::npos) {
    return {Kind::choice, split_list(type.substr(open + 1, type.find('}') - open - 1))};
  }
  if (type.contains('|')) {
    std::ranges::replace(type, '|', ',');
    return {Kind::choice, split_list(type)};
  }
  if (option.get_positional()) type += option.get_name();
  if (type.contains("DIR")) return {Kind::folder};
  const bool file = type.contains("FILE") || type.contains("XML") || type.contains("PATH");
  return {file ? Kind::file : Kind::text};
}

Command command_of(const CLI::App& app, std::string name) {
  Command command{std::move(name), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      command.arguments = value_of(*option);
      continue;
    }
    Flag& flag = command.flags.emplace_back(Flag{{}, option->get_description(), value_of(*option)});
    for (const auto& letter : option->get_snames()) flag.spellings.push_back("-" + letter);
    for (const auto& word : option->get_lnames()) flag.spellings.push_back("--" + word);
  }
  return command;
}

// The program comes first.
std::vector<Command> commands_of(const CLI::App& program) {
  std::vector commands{command_of(program, "")};
  commands.front().arguments.kind = Kind::choice;
  for (const CLI::App* app : program.get_subcommands({})) {
    commands.front().arguments.choices.push_back(app->get_name());
    commands.push_back(command_of(*app, app->get_name()));
  }
  return commands;
}

// One word in any of the three shells.
std::string word(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string{letter};
  return quoted + "'";
}

std::string spaced(const Words& words) { return fmt::to_string(fmt::join(words, " ")); }

std::string bash_offer(const Value& value) {
  if (value.kind == Kind::choice) return "-W " + word(spaced(value.choices));
  if (value.kind == Kind::file) return "-f";
  return value.kind == Kind::folder ? "-d" : "-W ''";
}

std::string bash_script(const std::vector<Command>& commands) {
  std::string cases;
  for (const auto& [name, help, flags, arguments] : commands) {
    Words all;
    for (const Flag& flag : flags) {
      for (const auto& spelling : flag.spellings) {
        all.push_back(spelling);
        if (flag.value.kind == Kind::none) continue;
        cases +=
            fmt::format("    '{} {} '*) offer=({}) ;;\n", name, spelling, bash_offer(flag.value));
      }
    }
    const std::string any_flag = bash_offer({Kind::choice, all});
    const bool only_flags = arguments.kind == Kind::none;
    cases += fmt::format("    '{0} '*' -'*) offer=({1}) ;;\n    '{0} '*) offer=({2}) ;;\n", name,
                         any_flag, only_flags ? any_flag : bash_offer(arguments));
  }
  return R"(_qrmd() {
  local command='' before=${COMP_WORDS[COMP_CWORD - 1]} word=${COMP_WORDS[COMP_CWORD]} offer=(-W '')
  ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
  # Bash splits --flag=value into three words.
  [[ $word != = ]] || word=
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
  case "$command $before $word" in
)" + cases +
         R"(  esac
  [[ ${offer[0]} == -W ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$word")
}
complete -F _qrmd qrmd
)";
}

std::string zsh_offer(const Value& value) {
  if (value.kind == Kind::none) return "";
  if (value.kind == Kind::choice) return fmt::format(":choice:({})", spaced(value.choices));
  if (value.kind == Kind::file) return ":file:_files";
  return value.kind == Kind::folder ? ":folder:_files -/" : ":value: ";
}

std::string zsh_arguments(const Command& command) {
  Words specs;
  for (const auto& [spellings, help, value] : command.flags) {
    std::string escaped;
    for (const char letter : help) escaped += letter == ']' ? R"(\])" : std::string{letter};
    for (const auto& spelling : spellings) {
      const bool joins = value.kind != Kind::none && spelling.starts_with("--");
      specs.push_back(
          word(fmt::format("{}{}[{}]{}", spelling, joins ? "=" : "", escaped, zsh_offer(value))));
    }
  }
  if (!command.name.empty() && command.arguments.kind != Kind::none) {
    specs.push_back(word("*" + zsh_offer(command.arguments)));
  }
  return fmt::format("_arguments {}", fmt::join(specs, " \\\n      "));
}

std::string zsh_script(const std::vector<Command>& commands) {
  std::string described;
  std::string cases;
  for (const Command& command : commands) {
    if (command.name.empty()) continue;
    described += fmt::format("    {}\n", word(command.name + ":" + command.help));
    cases += fmt::format("    {}) {} ;;\n", command.name, zsh_arguments(command));
  }
  return fmt::format(R"(#compdef qrmd
_qrmd() {{
  local -a known=(
{}  )
  if ((CURRENT == 2)); then
    {} ':command:{{_describe command known}}'
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _qrmd ]]; then _qrmd "$@"; else compdef _qrmd qrmd; fi
)",
                     described, zsh_arguments(commands.front()), cases);
}

std::string fish_offer(const Value& value) {
  if (value.kind == Kind::choice) return " -f -a " + word(spaced(value.choices));
  if (value.kind == Kind::file) return " -F";
  return value.kind == Kind::folder ? " -f -a '(__fish_complete_directories)'" : " -f";
}

std::string fish_script(const std::vector<Command>& commands) {
  const std::string at_start = "complete -c qrmd -n __fish_use_subcommand";
  std::string script = "complete -c qrmd -f\n";
  for (const auto& [name, help, flags, arguments] : commands) {
    std::string within = at_start;
    if (!name.empty()) {
      within = fmt::format("complete -c qrmd -n '__fish_seen_subcommand_from {}'", name);
      script += fmt::format("{} -a {} -d {}\n", at_start, name, word(help));
      script += within + fish_offer(arguments) + "\n";
    }
    for (const Flag& flag : flags) {
      script += within;
      for (const auto& spelling : flag.spellings) {
        script +=
            spelling.starts_with("--") ? " -l " + spelling.substr(2) : " -s " + spelling.substr(1);
      }
      if (flag.value.kind != Kind::none) script += " -r" + fish_offer(flag.value);
      script += fmt::format(" -d {}\n", word(flag.help));
    }
  }
  return script;
}

}  // namespace

void add_completion_command(CLI::App& program) {
  static const std::map<std::string, std::string (*)(const std::vector<Command>&)> writers{
      {"bash", bash_script}, {"fish", fish_script}, {"zsh", zsh_script}};
  const auto shell = std::make_shared<std::string>();
  CLI::App& command = *program.add_subcommand("completion", "Print a shell's completion script");
  command.add_option("SHELL", *shell, "The shell to complete in")
      ->transform(CLI::IsMember({"bash", "fish", "zsh"}, CLI::ignore_case))
      ->required();
  command.footer(
      "Examples:\n"
      "  source <(qrmd completion bash)\n"
      "  source <(qrmd completion zsh)\n"
      "  qrmd completion fish | source");
  command.callback(
      [&program, shell] { fmt::print("{}", writers.at(*shell)(commands_of(program))); });
}

}  // namespace qrmd
