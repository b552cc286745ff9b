"""Ordinary Debian programs of many kinds, each with work to do. The scripts are for sh, in a folder
of their own. $ROOT has the unpacked packages, $WORK the survey's sources, and $PORT is free."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    comm: str  # a regular expression for the processes that count
    load: str  # is repeated
    packages: tuple[str, ...] = ()  # but for those that tools/test installs
    setup: str = ""
    server: str = ""  # runs beside the load, and listens on $PORT


TEXT = "cat /usr/include/*.h /usr/include/linux/*.h /usr/include/openssl/*.h >text"
VIDEO = 'python3 "$WORK/media.py" video >in.y4m'
SOUND = 'python3 "$WORK/media.py" sound >in.wav'
PICTURE = 'python3 "$WORK/media.py" picture >in.ppm'
CERTIFICATE = ("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem"
               " -out cert.pem && cat cert.pem key.pem >both.pem")
OPENCL = "ocl-icd-libopencl1"
POSTGRES = ("postgresql-15", "postgresql-client-15")
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
MARIADB = "--no-defaults --basedir=$ROOT/usr --datadir=$PWD/data --user=root"

PROGRAMS = (
    Program("SQLite", "Database", "sqlite3", 'sqlite3 <"$WORK/tables.sql"', ("sqlite3",)),
    Program("PostgreSQL", "Database", "postgres",
            f"{AS_NOBODY} postgres --single -F -D data postgres <query.sql", POSTGRES,
            f'cp "$WORK/query.sql" . && {AS_NOBODY} initdb --no-sync --no-locale data'),
    Program("MariaDB", "Database", "mariadbd",
            'mariadb --no-defaults -h 127.0.0.1 -P $PORT <"$WORK/sequence.sql"',
            ("mariadb-server-core", "mariadb-server", "mariadb-client-core", "mariadb-client"),
            f"mariadb-install-db {MARIADB}",
            f"mariadbd {MARIADB} --bind-address=127.0.0.1 --port=$PORT --socket=$PWD/socket"
            " --skip-grant-tables --tmpdir=$PWD"),
    Program("Redis", "Database", "redis-server", "redis-benchmark -p $PORT -q -P 16 -n 50000",
            setup='ln -s "$(command -v redis-check-rdb)" redis-server',
            server="./redis-server --bind 127.0.0.1 --port $PORT --save ''"),
    Program("nginx", "Server", "nginx",
            "wrk -t1 -c8 -d1 -H 'Accept-Encoding: gzip' https://127.0.0.1:$PORT/both.pem",
            ("nginx",), f'{CERTIFICATE} && sed "s/PORT/$PORT/" "$WORK/nginx.conf" >nginx.conf',
            "nginx -p . -c nginx.conf -e stderr"),
    Program("HAProxy", "Server", "haproxy",
            "wrk -t1 -c8 -d1 -H 'Connection: close' https://127.0.0.1:$PORT/", ("haproxy",),
            CERTIFICATE, 'haproxy -db -f "$WORK/haproxy.cfg"'),
    Program("memcached", "Server", "memcached|mc-", 'python3 "$WORK/memcached.py" $PORT',
            ("memcached",), server="memcached -u root -l 127.0.0.1 -p $PORT"),
    Program("x264", "Codec", "x264", "x264 --preset slow -o out.264 in.y4m", ("x264", OPENCL),
            VIDEO),
    Program("x265", "Codec", "x265", "x265 -o out.265 in.y4m", ("x265",), VIDEO),
    Program("libvpx", "Codec", "vpxenc", "vpxenc --codec=vp9 --cpu-used=3 -o out.webm in.y4m",
            ("vpx-tools",), VIDEO),
    Program("dav1d", "Codec", "dav1d", "dav1d -q -i in.ivf --muxer null", ("dav1d", "aom-tools"),
            f"{VIDEO} && aomenc --cpu-used=8 --rt --target-bitrate=3000 --ivf -o in.ivf in.y4m"),
    Program("FFmpeg", "Codec", "ffmpeg",
            "ffmpeg -nostdin -y -stream_loop 9 -i in.y4m -vf scale=1280:720 -c:v mpeg4 out.avi",
            ("ffmpeg", OPENCL), VIDEO),
    Program("FLAC", "Codec", "flac", "flac -8 -e -f in.wav", ("flac",), SOUND),
    Program("LAME", "Codec", "lame", "lame -q 2 in.wav out.mp3", ("lame",), SOUND),
    Program("libjpeg-turbo", "Codec", "[cd]jpeg", "cjpeg in.ppm | djpeg >/dev/null",
            ("libjpeg-turbo-progs",), PICTURE),
    Program("GCC", "Compiler", "cc1plus", 'g++ -O2 -S "$WORK/patterns.cc"'),
    Program("Clang", "Compiler", "clang", 'clang++ -O2 -S "$WORK/patterns.cc"'),
    Program("rustc", "Compiler", "rustc",
            '/usr/bin/rustc --edition=2021 -O --emit=obj "$WORK/../stacks/word_server.rs"'),
    Program("Go", "Compiler", "compile", "GOCACHE=$PWD/cache go build -a go/types"),
    Program("NumPy", "Numeric library", "python3", 'python3 "$WORK/matrices.py"',
            ("python3-numpy", "libopenblas0-pthread")),
    Program("PARI/GP", "Numeric library", "gp",
            "echo 'x = 3^(10^6); y = x^5 \\ (x + 1); gcd(x + 2, y); factor(2^199 - 3);'"
            " | gp -q -s 256M", ("pari-gp",)),
    Program("xz", "Compressor", "xz", "xz -c text | xz -d", setup=TEXT),
    Program("zstd", "Compressor", "zstd", "zstd -9 -c text | zstd -d", ("zstd",), TEXT),
    Program("bzip2", "Compressor", "bzip2", "bzip2 -c text | bzip2 -d", ("bzip2",), TEXT),
    Program("7-Zip", "Compressor", "7zz", "7zz a -psecret $$.7z text && 7zz t -psecret $$.7z",
            ("7zip",), TEXT),
    Program("OpenSSL", "Cryptography", "openssl",
            "openssl speed -seconds 1 -bytes 8192 sha256 rsa2048 ecdhp256"),
    Program("GnuTLS", "Cryptography", "gnutls-cli", "gnutls-cli --benchmark-ciphers",
            ("gnutls-bin",)),
    Program("Chromium", "Browser", "chrom",
            "unshare --net chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile"
            ' --screenshot "file://$WORK/page.html"'),
    Program("Firefox", "Browser", "firefox|Web|Isolated|file:|Privileged|Socket|RDD|Utility",
            'unshare --net firefox-esr --headless --profile profile --screenshot "$PWD/page.png"'
            ' "file://$WORK/page.html"', ("firefox-esr",), "mkdir profile"),
    Program("QEMU", "Emulator", "qemu", "qemu-x86_64 /usr/bin/xz -c text", setup=TEXT),
    Program("grep", "Text tool", "grep", r"grep -cP '(\w+)_(\w+)\s*\(.*\2' text >count",
            setup=TEXT),
    Program("gawk", "Text tool", "gawk",
            "gawk '{ for (i = 1; i <= NF; i++) seen[tolower($i)]++ }' text", ("gawk",), TEXT),
    Program("Git", "Text tool", "git",
            "rm -rf .git && git init -q && git add linux && git grep -cP '\\w+_t\\b'",
            setup="cp -r /usr/include/linux ."),
    Program("GraphicsMagick", "Graphics", "gm", "gm convert in.ppm -blur 0x3 -resize 50% out.png",
            ("graphicsmagick",), PICTURE),
)
