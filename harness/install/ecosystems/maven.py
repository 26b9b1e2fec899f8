"""JVM servers: a Maven release, jars, or a checkout that Maven or Gradle builds."""

import filecmp
import html
import re
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from harness.install import programs
from harness.install.installer import Built, InstallRequest, advice_if_refused
from harness.install.job import Job, Word
from harness.install.mirrors import maven_settings
from harness.install.toolchain import Toolchain
from harness.support.errors import InstallError, UsageError

JAVA = Toolchain("maven", "openjdk", "lib/jvm/bin/java", oldest="21", version_option="-version")
GRADLE = Toolchain("gradle", "gradle", "bin/gradle", oldest="8")
_IF_REFUSED = advice_if_refused("Maven Central")
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# A cell is short, so a quick start matters more than peak speed.
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
_POM = """<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>
<groupId>conform</groupId><artifactId>server</artifactId><version>1</version>{}</project>"""


def install(request: InstallRequest, job: Job) -> Built:
    request.require_checkout_for_libraries()
    uses_gradle = request.source is not None and any(request.source.glob("settings.gradle*"))
    if request.libraries and not uses_gradle:
        raise UsageError(
            "--with: Maven has no way to take a dependency from a folder. Gradle has.",
            "Build the two together yourself, and give a folder of the jars with --from.",
        )
    _configure(job)
    if request.source is None:
        _ask(request, job, request.version)  # a wrong one is refused before Java is downloaded
    java = JAVA.provide(job, request.oldest_toolchain)
    job.env["JAVA_HOME"] = str(java.program.parent.parent)
    library = job.folder / "lib"
    library.mkdir()
    if request.source is None:
        _copy_release(request, job, request.version, library)
    elif jars := request.package_files(".jar"):
        for jar in jars:
            shutil.copy(jar, library)
    elif uses_gradle:
        _build_with_gradle(request, job, library)
    else:
        _copy_release(request, job, _build_with_maven(request, job), library)
    main_class = request.settings["main_class"]
    _require_class(job, library, main_class)
    versions = _versions_of_jars(library)
    return Built(
        command=[java.program, *_QUICK_START, "-cp", library / "*", main_class],
        version=versions.pop(_artifact(request), ""),
        toolchain=java.label,
        dependencies=versions,
        mounts=java.mounts,
        notes=java.notes,
    )


def _versions_of_jars(library: Path) -> dict[str, str]:
    """The version of each artifact, from file names such as ARTIFACT-VERSION.jar."""
    versions = {}
    for jar in sorted(library.iterdir()):
        if found := re.fullmatch(r"(.+?)(?:-(\d.*))?", jar.stem):
            artifact, version = found.groups(default="")
            versions[artifact] = version
    return versions


def latest(request: InstallRequest, job: Job) -> str:
    _configure(job)
    _ask(request, job, "RELEASE")
    # Maven does not say which version that was, but it keeps the POM in a folder of that name.
    group = request.package.partition(":")[0].replace(".", "/")
    poms = list((request.work / "repository" / group / _artifact(request)).glob("*/*.pom"))
    return poms[0].parent.name if poms else ""


def _artifact(request: InstallRequest) -> str:
    return request.package.partition(":")[2]


def _configure(job: Job) -> None:
    # Java takes neither the home nor the proxy from the usual variables.
    options = [f"-Duser.home={job.home}", f"-Djava.io.tmpdir={job.env['TMPDIR']}"]
    options += [*maven_settings.configure(job), *_QUICK_START]
    options += maven_settings.plain_options(job, "JAVA_TOOL_OPTIONS")
    job.env["JAVA_TOOL_OPTIONS"] = " ".join(f'"{option}"' for option in options)
    for variable in ("MAVEN_OPTS", "GRADLE_OPTS"):
        job.env[variable] = " ".join(maven_settings.plain_options(job, variable))
    if own := programs.find("mvn"):  # for a JDK from PATH, which brings no Maven
        job.allow_reading(
            *programs.mountable([*programs.paths_needed_by(own), own.resolve().parent.parent])
        )


def _maven_command(request: InstallRequest) -> list[Word]:
    return ["mvn", "-B", "-ntp", "-q", f"-Dmaven.repo.local={request.work / 'repository'}"]


def _dependency_xml(request: InstallRequest, version: str, extra: str = "") -> str:
    group, artifact, version = map(html.escape, (*request.package.split(":"), version))
    return (
        f"<dependencies><dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version>{extra}</dependency></dependencies>"
    )


def _ask(request: InstallRequest, job: Job, version: str) -> None:
    """Raise unless the release exists. Importing its POM fetches that one file, and no plugin."""
    java = JAVA.client(job, "11") if programs.find("mvn") else JAVA.provide(job).program
    imported = _dependency_xml(request, version, "<type>pom</type><scope>import</scope>")
    pom = _POM.format(f"<dependencyManagement>{imported}</dependencyManagement>")
    job.ask(
        "asking the repository",
        [*_maven_command(request), "-f", job.write_home("ask/pom.xml", pom.encode()), "validate"],
        env={"JAVA_HOME": str(java.parent.parent)},
        next_step=_IF_REFUSED,
    )


def _copy_release(request: InstallRequest, job: Job, version: str, library: Path) -> None:
    """Put the jars of the release and of its dependencies in `library`."""
    pom = job.write_home("copy/pom.xml", _POM.format(_dependency_xml(request, version)).encode())
    options = ["-DincludeScope=runtime", f"-DoutputDirectory={library}"]
    job.run(
        "fetching jars",
        [*_maven_command(request), "-f", pom, _COPY_DEPENDENCIES, *options],
        next_step=_IF_REFUSED,
    )


def _build_with_maven(request: InstallRequest, job: Job) -> str:
    """Install the checkout into the private repository, and give its version."""

    def declares(path: Path) -> bool:
        try:
            return ElementTree.parse(path).findtext("{*}artifactId") == _artifact(request)
        except ElementTree.ParseError:
            return False

    assert request.source is not None
    module = request.manifest("pom.xml", declares).parent
    root = request.source if (request.source / "pom.xml").is_file() else module
    only = ["-pl", f":{_artifact(request)}", "-am", "-Dmaven.test.skip=true"]
    job.run(
        "compiling", [*_maven_command(request), *only, "install"], cwd=root, next_step=_IF_REFUSED
    )
    built = module / "target/maven-archiver/pom.properties"
    return str(re.findall(r"^version=(.+)$", built.read_text(), re.MULTILINE)[0])


def _build_with_gradle(request: InstallRequest, job: Job, library: Path) -> None:
    """Build the checkout with Gradle, and put the jars of its distribution in `library`."""
    assert request.source is not None
    gradle: list[Word] = ["sh", "gradlew"]
    if not (request.source / "gradlew").is_file():
        gradle = [GRADLE.provide(job).program]
    for included in request.libraries:
        gradle += ["--include-build", included.copy]
    job.run(
        "compiling with Gradle",
        [*gradle, "--no-daemon", "--console=plain", f":{_artifact(request)}:installDist"],
        cwd=request.source,
        env={"GRADLE_USER_HOME": str(request.work / "gradle")},
        next_step=advice_if_refused("Gradle's downloads"),
    )
    for jar in request.source.glob("**/build/install/*/lib/*.jar"):
        shutil.copy(jar, library)
    # A library was used if a jar that it built is among the server's.
    used = []
    for included in request.libraries:
        for jar in included.copy.glob("**/build/libs/*.jar"):
            installed = library / jar.name
            if installed.is_file() and filecmp.cmp(jar, installed, shallow=False):
                used.append(jar)
    request.require_libraries_used(used)


def _require_class(job: Job, library: Path, name: str) -> None:
    for jar in filter(zipfile.is_zipfile, library.iterdir()):
        with zipfile.ZipFile(jar) as archive:
            if f"{name.replace('.', '/')}.class" in archive.namelist():
                return
    raise InstallError(
        f"{job.title}: no jar holds the class {name}.",
        "Check install.main_class in port.toml, and that the jars are whole.",
    )
