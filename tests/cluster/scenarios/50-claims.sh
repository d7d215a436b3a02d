# shellcheck shell=bash disable=SC2154
# The scheduler itself keeps claims for whole L3s and for single CPUs apart. L3s 8 and 12 are offered.

install_tuned_qrmd
only shared

step "A pod claims a whole L3, and has it to itself"
run whole-l3
whole=$(cpus whole-l3) first=$(l3s_of "$whole")
second=$((first == 8 ? 12 : 8))
expect "@(8-11|12-15) 1" first_place whole-l3
expect "L3 $first, CPUs $whole*" kubectl logs whole-l3
await "$(all_but "$whole")" cpus shared

step "A claim for two CPUs avoids that L3"
run cpu-claim
two=$(cpus cpu-claim)
expect 2 count "$two"
expect "$second" l3s_of "$two"
await "$(all_but "$whole" "$two")" cpus shared

step "With each L3 partly used, a whole one is not to be had"
delete whole-l3
manifest cpu-claim-2 | sed 's/cpu: 2/cpu: 3/' | submit
running cpu-claim-2
expect "$first" l3s_of "$(cpus cpu-claim-2)"
create whole-l3-2
await "*cannot allocate all claims*" field whole-l3-2 '.status.conditions[0].message'
expect Pending field whole-l3-2 .status.phase

step "It runs once an L3 is free"
delete cpu-claim
running whole-l3-2
expect "$second-$((second + 3)) 1" first_place whole-l3-2
delete whole-l3-2 cpu-claim-2
await "0-15 0-1" place shared
