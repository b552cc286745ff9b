"""MediaWiki on SQLite, from Debian's packages where they have been unpacked."""

import subprocess
from pathlib import Path

PACKAGES = ("mediawiki", "mediawiki-classes")
# A page that is parsed anew each time, as an old revision is.
QUERY = "title=Main_Page&oldid=1"
PROOF = b"MediaWiki has been"
SETTINGS = "$wgParserCacheType = CACHE_NONE; $wgJobRunRate = 0; $wgPingback = false;\n"


def index(unpacked: Path) -> Path:
    return unpacked / "usr/share/mediawiki/index.php"


def install(unpacked: Path, folder: Path) -> str:
    """Gives the variable that the server's environment needs."""
    settings = folder / "LocalSettings.php"
    if not settings.exists():
        subprocess.run(["php", index(unpacked).with_name("maintenance") / "install.php",
                        "--dbtype", "sqlite", "--dbpath", folder, "--confpath", folder,
                        "--server", "http://localhost", "--scriptpath", "", "--skins", "MonoBook",
                        "--pass", "only for this test", "Wiki", "Admin"],
                       check=True, stdout=subprocess.DEVNULL)
        settings.write_text(settings.read_text() + SETTINGS)
    return f"MW_CONFIG_FILE={settings}"
