# Runs the case files with the program $1 on four hosts of its own making. It has a network and mounts to itself.
mount -t tmpfs none /run
ip link set lo up
ip link add name switch up type bridge
ip address add 10.77.0.254/24 dev switch
for host in 1 2 3 4; do
  ip netns add "10.77.0.$host"
  ip link add "port$host" master switch up type veth peer name wire netns "10.77.0.$host"
  ip -n "10.77.0.$host" address add "10.77.0.$host/24" dev wire
  ip -n "10.77.0.$host" link set wire up
  ip -n "10.77.0.$host" link set lo up
done

# It takes the place of ssh. With names of their own, the hosts do not mistake each other's files for theirs.
cat >/run/enter <<'END'
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.}; $*"
END

for ranks in 2 3 4; do
  mpirun --allow-run-as-root --bind-to none --timeout 1800 --host 10.77.0.1,10.77.0.2,10.77.0.3,10.77.0.4 -n "$ranks" \
    --mca plm_rsh_agent "sh /run/enter" --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 \
    --mca oob_tcp_if_include 10.77.0.0/24 --mca btl_tcp_if_include 10.77.0.0/24 -x LOOPCAST_CACHE \
    "$1" tests/cases/answers/*.c tests/cases/kernels/*.c tests/cases/methods/*.c >/run/cases
  echo "$ranks ranks: all $(wc -l </run/cases) cases are right, and $(grep -cv '^\[0, 0' /run/cases) had a launch divided"
done
for host in 1 2 3 4; do
  bytes=$(awk "/port$host:/ { print \$2 }" /proc/net/dev)
  echo "Host $host has sent $bytes bytes"
  test "$bytes" -gt 1000000
done
