#!/bin/busybox sh
# The guest's first process.
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT
set -e
mkdir /proc && mount -t proc proc /proc
modprobe -a virtio_pci 9pnet_virtio 9p
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose host /host
mount -t devtmpfs dev /host/dev
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
sh -e /set-up
# Not /tmp, since the project may be there.
mount -t tmpfs run /host/run
mkdir /host/run/results && mount -t 9p -o $options results /host/run/results
env -i PATH=/usr/bin:/bin HOME=/run TMPDIR=/run /bin/chroot /host /bin/sh -ec "$(cat /tests)"
touch /host/run/results/passed
