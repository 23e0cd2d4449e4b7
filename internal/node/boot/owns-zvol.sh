#!/bin/sh
# Written by the zfs-operator agent, which puts back any edit.
# Succeeds if the device is a zvol of the operator's, or a snapshot or partition of one, or if that cannot be told.
PATH=/usr/lib/udev:/lib/udev:/usr/local/sbin:/usr/sbin:/sbin:/usr/bin:/bin

device=$(zvol_id "$1") || exit 0
case $1 in *p[0-9]*) device=${device%-part*} ;; esac
# zvol_id writes a space as a plus, which no name has.
zvol=${device%@*}
case $zvol in *+*) zvol=$(printf %s "$zvol" | tr + ' ') ;; esac
case $zvol in */.copy-*) exit 0 ;; esac

# A clone has its device before its mark, and its record until then.
grep -qsF "\"name\": \"$zvol\"" /var/lib/zfs-operator/creations/*.json && exit 0
owner=$(zfs get -H -s local -o value zfs-operator.io:object "$zvol") || exit 0
[ -n "$owner" ]
