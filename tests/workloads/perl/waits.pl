# waits.pl: waits for the start, and then naps.
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

sub sleep_long { wait_for_start() }
sub nap { select undef, undef, undef, 0.01 }

sleep_long();
nap() while 1;
