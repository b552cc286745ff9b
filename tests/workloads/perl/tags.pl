# tags.pl MS: has ExifTool write and read tags, in memory.
use Image::ExifTool;
require(__FILE__ =~ s/[^\/]*$/workload.pl/r);

my %tags = (Artist => "A. Painter", ISO => 200, FNumber => 2.8, ExposureTime => "1/250",
    DateTimeOriginal => "2020:01:02 03:04:05", GPSLatitude => 48.1, Make => "Maker",
    Subject => [map { "word $_" } 1 .. 30], Description => "A picture");
my $tool = Image::ExifTool->new;

sub round {
    $tool->SetNewValue;
    $tool->SetNewValue($_, $tags{$_}) for sort keys %tags;
    for my $type ("EXIF", "XMP") {
        my $file = "";
        $tool->WriteInfo(undef, \$file, $type) == 1 or die "cannot write $type";
        $tool->ImageInfo(\$file)->{Artist} // $tool->GetValue("Description") // die "no tags";
    }
}

round();
wait_for_start();
DB::enable_profile() if defined &DB::enable_profile;
for (my $finish = cpu_ms() + $ARGV[0]; cpu_ms() < $finish;) { round() }
