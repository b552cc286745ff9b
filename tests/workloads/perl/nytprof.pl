# nytprof.pl FILE: each sub of that profile, with its own seconds and those with its callees'.
use Devel::NYTProf::Data;

my $subs = Devel::NYTProf::Data->new({ filename => $ARGV[0], quiet => 1 })->subname_subinfo_map;
print join("\t", $_, $subs->{$_}->excl_time, $subs->{$_}->incl_time), "\n" for keys %$subs;
