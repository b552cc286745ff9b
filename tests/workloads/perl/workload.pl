# What the Perl workloads share. Each says "ready", starts when its stdin ends, and measures work
# in CPU time. They load no module, so that the interpreter alone can run them.
package main;

sub wait_for_start {
    syswrite STDOUT, "ready\n";
    1 while <STDIN>;
}

sub cpu_ms {
    my ($user, $system) = times;
    return 1000 * ($user + $system);
}

sub spin {
    my ($limit, $sum) = (@_ ? $_[0] : 20000, 0);
    $sum ^= $_ for 1 .. $limit;
    return $sum;
}

sub spin_for {
    my $finish = cpu_ms() + shift;
    spin() while cpu_ms() < $finish;
    return 0;
}

1;
