# For each line "NUMBER MS", compiles a chain of subs with that number, works in it, and frees it.
use strict;
use Time::HiRes qw(clock);

my $DEPTH = 20;

sub work {
    my ($end, $sum) = (clock() + $_[0] / 1000, 0);
    do { $sum += $_ for 1 .. 1000 } while clock() < $end;
}

while (<STDIN>) {
    my ($number, $ms) = split;
    my ($source, $callee) = ("package Job;", "main::work");
    for my $name (map { "soak_perl_${number}_$_" } 1 .. $DEPTH) {
        $source .= "sub $name { $callee(\@_) }\n";
        $callee = $name;
    }
    eval "$source $callee($ms); 1" or die $@;
    delete $::{"Job::"};
}
