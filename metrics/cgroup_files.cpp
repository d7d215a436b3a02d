#include "metrics/cgroup_files.h"

#include <unistd.h>

#include <algorithm>

#include "metrics/kernel_file.h"

namespace qrmd {

namespace fs = std::filesystem;

fs::path path_of(const Cgroup& cgroup, std::string_view file) {
  return cgroup.folder(file.substr(0, file.find('.'))) / file;
}

bool has_file(const Cgroup& cgroup, std::string_view file) {
  return access(path_of(cgroup, file).c_str(), F_OK) == 0;
}

std::string text_of(const Cgroup& cgroup, std::string_view file) {
  return read_kernel_file(path_of(cgroup, file)).value_or("");
}

std::vector<Cgroup> children_of(const Cgroup& cgroup, std::string_view controller) {
  std::vector<Cgroup> children;
  std::error_code error;
  for (fs::directory_iterator entry{cgroup.folder(controller), error};
       !error && entry != fs::directory_iterator{}; entry.increment(error)) {
    std::error_code vanished;
    if (entry->is_symlink(vanished) || !entry->is_directory(vanished)) continue;
    children.push_back({cgroup.root, cgroup.name / entry->path().filename(), cgroup.v2});
  }
  std::ranges::sort(children, {}, &Cgroup::name);
  return children;
}

std::vector<pid_t> processes_of(const Cgroup& cgroup, std::string_view controller) {
  const auto text = read_kernel_file(cgroup.folder(controller) / "cgroup.procs").value_or("");
  std::vector<pid_t> processes;
  for (const auto line : split(text, '\n')) {
    processes.push_back(static_cast<pid_t>(to_number(line).value_or(0)));
  }
  return processes;
}

bool within(const fs::path& name, const fs::path& ancestor) {
  return std::ranges::mismatch(ancestor, name).in1 == ancestor.end();
}

}  // namespace qrmd
