# shellcheck shell=bash disable=SC2154
# An upgrade replaces qrmd's pod, and moves no other.

install_qrmd
only shared pinned
await "$(all_but "$(cpus pinned)")" cpus shared
await "max 100000" quota pinned
state_of_pods() { identity pinned shared && place pinned && place shared && quota pinned; }
before=$(state_of_pods) old=$(qrmd_pod .metadata.name)

step "New values replace qrmd's pod"
install_tuned_qrmd
await ready qrmd_page /readyz
expect "!($old)" qrmd_pod .metadata.name

step "Every pod is where it was"
expect "$before" state_of_pods
