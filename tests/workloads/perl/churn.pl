# churn.pl COUNT: outer_N calls inner_N. Both, their package and their file are freed each time.
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

wait_for_start();
for my $number (map { sprintf "%04d", $_ } 1 .. $ARGV[0]) {
    eval qq{#line 1 "file_$number"
        package Package_$number;
        sub inner_$number { main::spin(12000) }
        sub outer_$number { inner_$number() }
        outer_$number();
        1;
    } or die $@;
    delete $::{"Package_${number}::"};
}
