# shellcheck shell=bash disable=SC2154
# The node: a guest with systemd, containerd and a kubelet, none of which ever runs on this machine.
# Its NUMA nodes are CPUs 0-7 and 8-15, its L3s are 0-3, 4-7, 8-11 and 12-15, and its cores 0-1, ...

start_node() {
  # The API server looks for the kubelet at the node's name, which is why that is "localhost".
  local port
  port=$(free_port)
  { cat "$here/rig/kubelet.yaml" && echo "port: $port"; } >"$share/kubelet.yaml"
  mkdir "$cluster/initramfs" "$share/jobs"
  cp "$here/rig/init" "$cluster/initramfs"
  cp -r "$here/node" "$cluster/initramfs/files"
  pack_initramfs "$cluster/initramfs" node
  mkfifo "$cluster"/jobs.{in,out}

  local network=user,id=net,restrict=on,ipv6=off
  network+=",guestfwd=tcp:$api_service:443-cmd:busybox nc 127.0.0.1 $api_port"
  network+=",hostfwd=tcp:127.0.0.1:$port-10.0.2.15:$port"
  start_vital console "${qemu[@]}" -kernel "$kernel/vmlinuz" -initrd "$cluster/initramfs.cpio" \
    -smp 16,sockets=2,dies=2,cores=2,threads=2 -m 3G \
    -object memory-backend-ram,id=m0,size=1536M -numa node,memdev=m0,cpus=0-7 \
    -object memory-backend-ram,id=m1,size=1536M -numa node,memdev=m1,cpus=8-15 \
    -drive "file=$root_image,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" \
    -netdev "$network" -device virtio-net-pci,netdev=net,romfile= \
    -chardev "pipe,id=jobs,path=$cluster/jobs" -device virtio-serial -device virtserialport,chardev=jobs
}

# Runs a shell command as root on the node.
on_node() {
  local job deadline=$((SECONDS + patience))
  job=$(mktemp "$share/jobs/XXXXXX")
  echo "$*" >"$job"
  # Opened both ways so that it cannot block. Exported, bash would turn a plain 1<> into 0<>.
  echo "${job##*/}" 3<>"$cluster/jobs.in" >&3
  until [[ -s $job.status ]]; do
    ((SECONDS < deadline)) || fail "the node did not answer: $*"
    sleep 0.1
  done
  cat "$job.out"
  return "$(<"$job.status")"
}

# Puts busybox, for pods and their sandboxes, and qrmd on the node. Sets $image_tag.
load_images() {
  local root=$cluster/busybox
  image_tag=$(sha256sum <"$binary" | head -c12)
  [[ ! -e $share/qrmd-$image_tag.tar ]] || return 0
  mkdir -p "$root/bin"
  cp /bin/busybox "$root/bin"
  busybox --list | grep -vx busybox | xargs -I{} ln -sf busybox "$root/bin/{}"
  "$top/deploy/image/pack" localhost/busybox:e2e \
    '{"Cmd": ["sh", "-c", "trap exit TERM; sleep inf & wait"]}' "$root" >"$share/busybox.tar"
  "$top/deploy/image/build" "$binary" "localhost/qrmd:$image_tag" "$share/qrmd-$image_tag.tar"
  eventually test -s "$logs/kubelet.log"
  on_node "for image in busybox qrmd-$image_tag; do ctr -n k8s.io images import /share/\$image.tar; done" >/dev/null
}
