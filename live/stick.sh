# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# Finding the stick's partition for reports, which is all that is ever written to.

readonly STICK=/stick STICK_SECONDS=30
readonly REPORT=$STICK/report.txt
partition='' whereabouts='' stick_fault=''

# There is no udev, and each driver may bring further devices to light.
load_bus_drivers()
{
	cat /sys/bus/{pci,virtio,usb,scsi,hid}/devices/*/modalias </dev/null 2>/dev/null | sort -u |
		xargs -r modprobe -abq
}

# A host's disk may have the same label, so it goes by the serial number that the build chose.
find_partition()
{
	local deadline=$((SECONDS + STICK_SECONDS))

	while [ $SECONDS -lt $deadline ]; do
		load_bus_drivers
		partition=$(findfs "UUID=$(</live/serial-number)" 2>/dev/null) && return
		sleep 0.5
	done
	return 1
}

open_stick()
{
	find_partition || { go_on_in_memory "Linux cannot find the stick"; return; }
	# A hang may have caught it in the middle of a write.
	fsck.fat -a "$partition" >/dev/null 2>&1
	modprobe -a vfat nls_cp437 nls_ascii nls_utf8
	if ! mount -t vfat -o noatime "$partition" $STICK || [ ! -w $STICK ]; then
		umount -q $STICK
		go_on_in_memory "the stick cannot be written to"
		return
	fi
	whereabouts="The report is ${REPORT##*/}, on the stick. Please send it, whatever it says."
	# What is written between two syncs reaches the stick within a second.
	echo 50 | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
}

go_on_in_memory()
{
	partition=''
	stick_fault="$1: try another stick or socket"
	whereabouts="Only the serial console has the report."
	echo "PROBLEM:  $stick_fault"
}

close_stick()
{
	if [ -z "$partition" ]; then
		cat $REPORT
	else
		sync
		# A step that is stuck keeps its files open.
		umount -q $STICK
	fi
}
