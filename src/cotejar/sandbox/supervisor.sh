# Process 1 of every box, so that the whole box ends with it. It needs only sh, cat, stat and tar from the image.
# Standard output is: MARK, what the program prints, MARK, facts about its end, MARK, a tar of the files.
mark=$1 collect=$2
shift 2
[ $$ = 1 ] || exit 1
command -v tar >/dev/null && command -v stat >/dev/null || { echo "The box needs tar and stat." >&2; exit 1; }

# Standard input closes when Cotejar ends, however that happens.
trap exit TERM
exec 3<&0
{ read -r _ <&3; kill $$; } &

printf %s "$mark"
"$@" </stdin 3<&- &
wait $! 2>/dev/null
status=$?
set -- /proc/[0-9]*
exec 2>/dev/null
kill -9 -1
wait

printf '%sstatus %s\nalive %s\n' "$mark" $status $(($# - 2))
stat -f -c 'free %a' $collect /tmp /dev/shm
cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control
for events in /sys/fs/cgroup/pids.events /sys/fs/cgroup/pids/pids.events; do
    read -r refused <$events && echo "pids $refused"
done
printf %s "$mark"
[ -z "$collect" ] || exec tar -cf - -C "$collect" .
