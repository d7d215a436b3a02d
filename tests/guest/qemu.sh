# shellcheck shell=bash
# What the test guests share: Debian's kernel, a busybox to start from, and the emulator's flags.

guest_folder=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# Sets $kernel, or calls the caller's `skip` with the reason why no guest can run here.
require_guest() {
  [[ $(uname -m) == x86_64 ]] || skip "the guest runs this machine's programs, and must be x86-64"
  command -v qemu-system-x86_64 >/dev/null || skip "there is no QEMU; ./dev test installs it"
  dpkg-query -s busybox-static &>/dev/null || skip "there is no static busybox; ./dev test installs it"
  kernel=$("$guest_folder/prepare") || skip "Debian's kernel package cannot be had"
}

# pack_initramfs FOLDER SET adds busybox and one of the sets of modules, and makes FOLDER.cpio.
pack_initramfs() {
  install -D /bin/busybox "$1/bin/busybox"
  cp -r "$kernel/modules/$2" "$1/modules"
  (cd "$1" && find . | busybox cpio -o -H newc 2>/dev/null) >"$1.cpio"
}

# Emulation works everywhere. With a thread for each CPU, the kernel dies when it patches its own
# code. Only an Intel CPU gets consistent cache ids. A busy host would fail the timer check.
# shellcheck disable=SC2034,SC2054
qemu=(
  qemu-system-x86_64 -machine q35 -accel tcg,thread=single -cpu max,vendor=GenuineIntel
  -nodefaults -no-reboot -display none -serial stdio
  -append "console=ttyS0 quiet panic=-1 oops=panic mitigations=off no_timer_check"
)
