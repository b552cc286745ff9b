# rarities.pl MS: works that long in each of the less usual frames.
use utf8;
use List::Util ();
use Scalar::Util ();
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

sub work { spin_for($ARGV[0]) }

package Tied;
sub TIESCALAR { bless [] }
sub FETCH { eval { 1 }; main::work() }

package Number;
use overload "0+" => \&value, fallback => 1;
sub value { main::work() }

# C calls these methods, which are written in C, and call Perl in turn.
package Relay;
our @ISA = "Number";
sub TIESCALAR { bless [] }
*FETCH = \&Scalar::Util::looks_like_number;

package Finder;
sub TIEARRAY { bless \&found }
sub found { main::work() }
*FETCH = \&List::Util::first;

package Doomed;
sub DESTROY { main::work() }

package Missing;
sub AUTOLOAD { main::work() }

package Shop;
my $included = __FILE__ =~ s/[^\/]*$/included.pl/r;
my sub lexical { main::work() }
sub by_work { main::work() }
sub handle { main::work() }
sub target { main::work() }
sub 合計 { main::work() }
sub café { main::work() }
sub descend { $_[0] ? descend($_[0] - 1) : main::work() }

format REPORT =
@<
main::work()
.

sub anonymous { sub { main::work() }->() }
sub with_lexical { lexical() }
sub string { eval "main::work()" }
sub block { eval { for (1) { main::work() } } }
sub compiling { eval "BEGIN { main::work() }" }
sub requiring { require $included }
sub doing { do $included }
sub sorting { my @sorted = sort { main::work() } 1, 2 }
sub sorting_by_name { my @sorted = sort by_work 1, 2 }
sub sorting_numbers { my @sorted = sort { bless [], "Number" } 1, 2 }
sub finding { List::Util::first { main::work() } 1 }
sub fetching { tie my $tied, "Tied"; my $copy = $tied }
sub relaying { tie my $tied, "Relay"; my $copy = $tied }
sub relaying_to_block { tie my @tied, "Finder"; my $copy = $tied[0] }
sub converting { sqrt bless [], "Number" }
sub destroying { my $object = bless [], "Doomed"; undef $object }
sub loading { Missing::absent() }
sub signalling { local $SIG{USR1} = \&handle; kill USR1 => $$; 1 }
sub matching { "a" =~ /a(?{ main::work() })/ }
sub replacing { "a" =~ s/a/main::work()/er }
sub jumping { goto &target }
sub writing { open REPORT, ">", "/dev/null"; write REPORT }
sub deep { descend(500) }
sub too_deep { descend(1500) }
eval q{use feature "defer"; no warnings; sub deferring { defer { main::work() } 1 }};

main::wait_for_start();
&$_ for \&anonymous, \&with_lexical, \&string, \&block, \&compiling, \&requiring, \&doing,
    \&sorting, \&sorting_by_name, \&sorting_numbers, \&finding, \&fetching, \&relaying,
    \&relaying_to_block, \&converting, \&destroying, \&loading, \&signalling, \&matching,
    \&replacing, \&jumping, \&writing, \&合計, \&café, \&deep, \&too_deep;
deferring() if defined &deferring;

END { main::work() }
