# pack.sh ROOT WORK RELEASE MODULE...: makes WORK/initrd from the packages in ROOT. It runs the scripts $SET_UP and $TESTS.
root=$1 work=$2 release=$3
shift 3
busybox=$(find "$root/bin" "$root/usr/bin" -name busybox -type f 2>/dev/null | head -n 1)
modules=$(find "$root" -type d -path "*/lib/modules/$release")
files=$work/files
mkdir -p "$work/results" "$files/bin" "$files/host" "$files/lib/modules/$release"
cp "$busybox" "$files/bin"
install -m 755 "$(dirname "$0")/init.sh" "$files/init"
printf %s "$SET_UP" >"$files/set-up"
printf %s "$TESTS" >"$files/tests"

[ -e "$modules/modules.dep" ] || "$busybox" depmod -b "${modules%/lib/modules/*}" "$release"
cd "$modules"
for module; do grep "^[^:]*/$module\.ko[^:]*:" modules.dep || :; done | tr -d : | tr ' ' '\n' | sort -u |
  xargs cp --parents -t "$files/lib/modules/$release" modules.dep
cd "$files"
find . | "$busybox" cpio -o -H newc >"$work/initrd"
