#include <sys/ioctl.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <nlohmann/json.hpp>
#include <thread>

#include "host/commands.h"
#include "host/config/config.h"
#include "host/output.h"
#include "host/status/control.h"
#include "host/status/drawing.h"
#include "host/stop_signals.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using status::Style;

struct Arguments {
  ConfigSources config;
  std::string output;
  std::string pod;
  std::string name_space;
  bool all = false;
  bool watch = false;
};

// One of the daemon's answers, and how it is shown.
struct Inquiry {
  std::string question;
  std::string (*draw)(const Json&, const Style&);
};

std::expected<std::string, std::string> report(const Arguments& arguments,
                                               const fs::path& state_dir, const Inquiry& inquiry) {
  const auto answer = status::ask_daemon(state_dir, inquiry.question);
  if (!answer) return answer;
  const Json json = Json::parse(*answer, nullptr, false);
  if (!json.is_object()) return std::unexpected("the daemon's answer was cut short; see its log");
  if (json.contains("error")) return std::unexpected(json["error"].get<std::string>());
  if (arguments.output == "json") return json.dump(arguments.watch ? -1 : 2) + "\n";
  Style style = Style::of_standard_output();
  style.brief = style.brief && !arguments.all;
  return inquiry.draw(json, style);
}

// Draws over the last frame, as far as the terminal is high, so that nothing flickers or scrolls.
std::string as_frame(std::string_view text, std::size_t height) {
  std::string frame = "\x1b[H";
  for (std::size_t row = 1; row < height && !text.empty(); ++row) {
    const std::size_t end = text.find('\n');
    const bool cut = row + 1 == height && end + 1 < text.size();
    frame += fmt::format("\x1b[2K{}\n", cut ? "(more below)" : text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return frame + "\x1b[J";
}

// Outlasts a restart of the daemon. A pipe gets a report only when it differs from the last.
int watch(const Arguments& arguments, const fs::path& state_dir, const Inquiry& inquiry) {
  exit_on_stop_signal();
  for (std::expected<std::string, std::string> last;;) {
    const auto now = report(arguments, state_dir, inquiry);
    winsize size{};
    const bool on_screen = arguments.output != "json" &&
                           ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0;
    int status = 0;
    if (on_screen) {
      status = print_result(as_frame(now ? *now : "qrmd: " + now.error() + "\n", size.ws_row));
    } else if (now != last && now) {
      status = print_result(arguments.output == "json" ? *now : *now + "\n");
    } else if (now != last) {
      print_error(now.error());
    }
    if (status != 0) return status;
    last = now;
    std::this_thread::sleep_for(std::chrono::seconds{1});
  }
}

// A daemon outlives a bad file, and is then most likely to be asked.
int inquire(const Arguments& arguments, const Inquiry& inquiry) {
  const auto config = load_config(arguments.config);
  const fs::path state_dir = config ? config->state_dir : state_dir_in(arguments.config);
  if (!config) {
    print_error(fmt::format("{}; asking the daemon in {} all the same", config.error(),
                            quote(state_dir.native())));
  }
  const auto text = report(arguments, state_dir, inquiry);
  if (!text) return print_error(text.error(), config ? 1 : 2);
  return arguments.watch ? watch(arguments, state_dir, inquiry) : print_result(*text);
}

CLI::App& add_command(CLI::App& program, const char* name, const char* help, Arguments& arguments) {
  CLI::App& command = *program.add_subcommand(name, help);
  command.add_option("--config", arguments.config.file, "The daemon's configuration file")
      ->type_name("FILE");
  command.add_option("--state-dir", "The daemon's state folder, which holds its control socket")
      ->each([&](const std::string& folder) { arguments.config.flags["--state-dir"] = folder; })
      ->type_name("DIR")
      ->default_str(Config{}.state_dir);
  add_output_flag(command, arguments.output);
  command.add_flag("-w,--watch", arguments.watch, "Show it again each second, until Ctrl-C");
  return command;
}

}  // namespace

void add_status_commands(CLI::App& program, int& exit_status) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& overview =
      add_command(program, "status", "Show who has which CPU, and who suffers", *arguments);
  overview.add_flag("-a,--all", arguments->all, "List every pod on a terminal too, as in a pipe");
  overview.footer(
      "Examples:\n"
      "  sudo qrmd status\n"
      "  sudo qrmd status --watch\n"
      "  sudo qrmd status -o json | jq '.pods[] | select(.throttle)'");
  overview.callback([arguments, &exit_status] {
    exit_status = inquire(*arguments, {"status", status::draw_status});
  });

  CLI::App& explain = add_command(
      program, "explain", "Tell why a pod was placed, refused, throttled or evicted", *arguments);
  explain.add_option("POD", arguments->pod, "Its name, NAMESPACE/NAME or UID")->required();
  explain.add_option("-n,--namespace", arguments->name_space, "Its namespace");
  explain.footer(
      "Examples:\n"
      "  sudo qrmd explain postgres-0\n"
      "  sudo qrmd explain shop/postgres-0\n"
      "  sudo qrmd explain -n shop postgres-0 -o json | jq .events");
  explain.callback([arguments, &exit_status] {
    const std::string prefix = arguments->name_space.empty() ? "" : arguments->name_space + "/";
    exit_status =
        inquire(*arguments, {"explain " + prefix + arguments->pod, status::draw_explanation});
  });
}

}  // namespace qrmd
