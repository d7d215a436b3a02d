#include "reactors/cgroups/loan.h"

#include <sys/xattr.h>

#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

std::string attribute(const Control& control) { return fmt::format("user.qrmd.{}", control.name); }

// A note reads "own values" or "own values, values written". Empty where there is none.
std::vector<Values> read_note(const Cgroup& cgroup, const Control& control) {
  std::array<char, 160> text{};
  if (getxattr(cgroup.folder(control.controller).c_str(), attribute(control).c_str(), text.data(),
               text.size() - 1) <= 0) {
    return {};
  }
  std::vector<Values> note;
  for (const auto part : split(text.data(), ',')) {
    const auto words = split(part, ' ');
    Values& values = note.emplace_back();
    if (words.size() != values.size()) return {};
    for (std::size_t index = 0; index < values.size(); ++index) {
      const auto number = to_number(words[index]);
      if (!number || *number < 0) return {};
      values[index] = *number;
    }
  }
  return note;
}

}  // namespace

std::optional<Loan> Loan::look(CgroupFiles& files, const Cgroup& cgroup, const Control& control) {
  const auto now = control.read(cgroup);
  if (!now) return std::nullopt;
  Loan loan{files, cgroup, control, *now};
  const auto note = read_note(cgroup, control);
  if (note.empty()) return loan;
  loan.noted_ = true;
  if (note.size() > 1) loan.written_ = note[1];
  for (std::size_t index = 0; index < now->size(); ++index) {
    if (!loan.written_ || (*loan.written_)[index] == (*now)[index]) {
      loan.own_[index] = note[0][index];
    }
  }
  return loan;
}

bool Loan::outstanding(const Cgroup& cgroup, const Control& control) {
  return !read_note(cgroup, control).empty();
}

void Loan::repay(CgroupFiles& files, const Cgroup& cgroup, const Control& control) {
  if (!outstanding(cgroup, control)) return;
  if (auto loan = look(files, cgroup, control)) loan->set(loan->own());
}

void Loan::set(const Values& wanted) {
  if (wanted != now_) {
    if (written_ && written_ != now_) files_->drifted(control_->name);
    if (!note(std::nullopt)) return;
    const bool accepted = control_->write(*files_, cgroup_, now_, wanted);
    if (files_->dry_run()) return;
    const Values found = control_->read(cgroup_).value_or(wanted);
    if (accepted && found == now_) {
      files_->failed(cgroup_, control_->name, "the write had no effect");
    }
    // A failed write may have got part of the way. After one that took, any other value is a later
    // writer's, which the next look must not take for ours.
    now_ = accepted && found != now_ ? wanted : found;
  }
  if (now_ != own_) {
    if (written_ != now_) note(now_);
  } else if (std::exchange(noted_, false) && !files_->dry_run()) {
    removexattr(cgroup_.folder(control_->controller).c_str(), attribute(*control_).c_str());
  }
}

bool Loan::note(const std::optional<Values>& written) {
  if (files_->dry_run()) return true;
  auto text = fmt::format("{}", fmt::join(own_, " "));
  if (written) text += fmt::format(", {}", fmt::join(*written, " "));
  if (setxattr(cgroup_.folder(control_->controller).c_str(), attribute(*control_).c_str(),
               text.data(), text.size(), 0) != 0) {
    const auto why = std::generic_category().message(errno);
    files_->failed(cgroup_, control_->name, "left alone, as its own value cannot be noted: " + why);
    return false;
  }
  written_ = written;
  return noted_ = true;
}

}  // namespace qrmd
