# brief.pl MS: calls so short that many samples find a context half made or half gone.
use List::Util ();
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

package Tied;
sub TIESCALAR { bless [] }
sub FETCH { eval { 1 } }

package main;
tie my $tied, "Tied";

sub in_a { 1 }
sub in_b { 1 }
sub in_c { die "thrown\n" }
sub call_a { for (1 .. 3) { in_a() } }
sub call_b { my @sorted = sort { in_b() } 1 .. 3 }
sub call_c { eval { in_c() } }
sub call_d { my $copy = $tied }
sub call_e { List::Util::first { 0 } 1 .. 3 }
sub round { for (1 .. 1000) { call_a(); call_b(); call_c(); call_d(); call_e() } }

wait_for_start();
round() while cpu_ms() < $ARGV[0];
