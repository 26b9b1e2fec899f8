"""Whether a port's release can be installed on this machine. Nothing is downloaded or asked."""

from harness.install import programs
from harness.install.ecosystems import ECOSYSTEMS, binary
from harness.install.installer import InstallRequest
from harness.install.packages import release_entry, release_lock, require_programs
from harness.install.ports import install_port
from harness.install.releases import WITHOUT_PACKAGE
from harness.model.ports import Port, Target
from harness.support.errors import InstallError
from harness.support.paths import cache_dir
from harness.support.progress import silent
from harness.support.secrets import without_login


def still_to_fetch(port: Port) -> list[str]:
    """What the first run has to download. Raises InstallError if that would not be enough."""
    name = port.install["ecosystem"]
    if name in WITHOUT_PACKAGE:
        if name == "server":
            install_port(Target(port), silent)  # it only looks for the command
        return []
    if release_entry(port, port.version).ready() is not None:
        return []
    title = f"{port.name} {port.version}"
    lock = release_lock(port, port.version)
    request = InstallRequest(port.install, port.repository, port.version, lock, cache_dir())
    require_programs(port)
    if name == "julia" and not programs.find("git"):
        raise InstallError(f"{title} needs git.", "Install git, or use --isolation docker.")
    if name == "binary":
        binary.this_platform(request, title)
    downloads = []
    toolchain = ECOSYSTEMS[name].toolchain
    if toolchain and (download := toolchain.to_fetch(title, request.oldest_toolchain)):
        downloads.append(download)
    if name in ("binary", "julia"):
        downloads.append(f"the release from {without_login(port.repository)}")
    else:
        downloads.append("the release from its registry")
    return downloads
