# chain.pl MS: three quarters in heavy and one in light, which C calls by way of a sort block.
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

package Cart;

my $steps;

sub serve {
    my $finish = main::cpu_ms() + shift;
    Cart->total while main::cpu_ms() < $finish;
}

sub total {
    $steps = 60000 + int rand 120000; # so that no round keeps step with the samples
    my @sorted = sort { heavy() + light() } 1, 2;
}

sub heavy {
    my $sum = 0;
    $sum ^= $_ for 1 .. 3 * $steps; # heavy's loop
    return $sum;
}

sub light {
    my $sum = 0;
    $sum ^= $_ for 1 .. $steps;
    return $sum;
}

main::wait_for_start() unless $ARGV[1];
serve($ARGV[0]);
