# shellcheck shell=bash disable=SC2154
# A Guaranteed pod gets CPUs of its own, is resized in place, and gives them back.

install_qrmd
only shared

step "A new Guaranteed pod is pinned before it starts, with memory beside its CPUs"
run pinned
small=$(cpus pinned) l3=$(l3s_of "$small") node=$(nodes_of "$small") started=$(identity pinned shared)
expect 2 count "$small"
expect "$small $node" first_place pinned
await "max 100000" quota pinned

step "Shared pods leave its CPUs"
await "$(all_but "$small")" cpus shared

step "It grows to four CPUs in its L3"
resize pinned 4
await "$l3-$((l3 + 3)) $node" place pinned
await "$(all_but "$l3-$((l3 + 3))")" cpus shared

step "It shrinks to those it had, with no restart"
resize pinned 2
await "$small $node" place pinned
await "max 100000" quota pinned
await "$(all_but "$small")" cpus shared
expect "$started" identity pinned shared

step "Shared pods return when it is gone"
delete pinned
await "0-15 0-1" place shared
await ready qrmd_page /readyz
