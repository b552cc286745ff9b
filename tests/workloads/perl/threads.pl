# threads.pl MS: one thread sleeps from before the start, and two work, each in a sub of its own.
use threads;
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

pipe my $asleep, my $announce;
pipe my $start, my $release;

sub sleeper { syswrite $announce, "."; sleep 1000 }
sub left { sysread $start, my $byte, 1; spin_for($ARGV[0]) }
sub right { sysread $start, my $byte, 1; spin_for($ARGV[0]) }

threads->create(\&sleeper)->detach;
sysread $asleep, my $byte, 1;
my @workers = map { threads->create($_) } \&left, \&right;
wait_for_start();
syswrite $release, "..";
$_->join for @workers;
