#!/busybox sh
/busybox mkdir -p /bin /proc /sys /dev /run /seed /scripts
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /*.ko; do insmod "$module"; done

# Its only neighbour is the host's loopback, as 10.0.2.2. It has no default route and no resolver.
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0

tar -xf /dev/vda -C /bin
mount -t iso9660 -o ro /dev/vdb /seed
hostname "$(sed -n 's/^local-hostname: "\(.*\)"/\1/p' /seed/meta-data)"

cat >/bin/systemctl <<'END'
#!/bin/sh
case $* in
--version) echo systemd 252 ;;
*restart*) tideline-agent & ;;
esac
END
chmod +x /bin/systemctl
awk '/^--tideline-/ { part++; body = 0; next } body { print >"/scripts/" part } /^$/ && part { body = 1 }' /seed/user-data
for script in /scripts/*; do sh "$script"; done

button=$(grep -l "Power Button" /sys/class/input/event*/device/name | cut -d / -f 5)
head -c 1 "/dev/input/$button" >/dev/null
[ ! -e /on-shutdown ] || sh /on-shutdown
poweroff -f
