"""A port's git repository: its tags and branches, and a copy of one commit."""

import os
import re
import shutil
from pathlib import Path

from harness.install import programs
from harness.install.confinement import remove_unsafe_files
from harness.install.installer import advice_if_refused
from harness.install.job import ASK_SECONDS, STEP_SECONDS, Job, Word
from harness.install.network import variables_from_user
from harness.support import secrets
from harness.support.errors import InstallError, did_you_mean
from harness.support.versions import is_release, release_order

# git runs none of a repository's code, so it works as it does for the user: with their settings,
# their keys and agent, and what their credential helpers need.
_USERS_OWN = (
    *("HOME", "XDG_*", "SSH_*", "DBUS_SESSION_BUS_ADDRESS", "GH_*", "GITHUB_TOKEN"),
    *("GIT_SSH*", "GIT_SSL_*", "GIT_CONFIG*", "GIT_ASKPASS", "GIT_PROXY_COMMAND"),
)


def address_of(repository: str) -> str:
    """`owner/name` is on GitHub. Anything else is an address or a path already."""
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", repository):
        return f"https://github.com/{repository}"
    return repository


class Repository:
    """A port's repository, which is asked and cloned with the user's git, as steps of a job."""

    def __init__(self, name: str, job: Job) -> None:
        git = programs.find("git")
        if git is None:
            raise InstallError(
                f"{job.title} needs git.", "Install git, or give a checkout with --from."
            )
        if not name:
            raise InstallError(
                f"{job.title}: the port names no repository.", "Set `repository` in port.toml."
            )
        secrets.remember_login("repository", name)
        _remember_mirrors(git)
        self._name = secrets.without_login(name)
        self._job = job
        self._git = git
        self._address = address_of(name)
        if self._address != name:  # it is GitHub's owner/name
            self._address += ".git"
        self._env = {**variables_from_user(*_USERS_OWN), "GIT_TERMINAL_PROMPT": "0"}

    def references(self) -> dict[str, str]:
        """The commit of HEAD and of each tag and branch, by its full name."""
        listing = self._run("asking the repository", "ls-remote", "--", self._address, quick=True)
        commits = {}
        for line in listing.splitlines():
            commit, _, name = line.partition("\t")
            # An annotated tag is listed twice, and the second line has its commit.
            commits[name.removesuffix("^{}")] = commit
        return commits

    def commit_of(self, reference: str) -> str:
        """`reference` is a tag, a branch, HEAD, or a name such as `pull/7/head`."""
        commits = self.references()
        for prefix in ("", "refs/", "refs/tags/", "refs/heads/"):
            if prefix + reference in commits:
                return commits[prefix + reference]
        names = [re.sub(r"^refs/(tags/|heads/)?", "", name) for name in commits]
        raise InstallError(
            f"{self._job.title}: {self._name} has no such tag or branch.",
            did_you_mean(reference, [*names, "latest"]),
        )

    def releases(self) -> dict[str, str]:
        """The commit of each tag `vVERSION`, by its version."""
        commits = {}
        for name, commit in self.references().items():
            if name.startswith("refs/tags/v"):
                commits[name.removeprefix("refs/tags/v")] = commit
        return commits

    def commit_of_release(self, version: str) -> str:
        releases = self.releases()
        if commit := releases.get(version.removeprefix("v")):
            return commit
        known = ", ".join(f"v{each}" for each in list(releases)[-8:])
        raise InstallError(
            f"{self._job.title}: {self._name} has no such tag. It has: {known or 'none'}.",
            "Name a release, a branch or a commit after the @.",
        )

    def latest_release(self) -> str:
        """The highest version, or "". As in registries, a pre-release counts only if all are."""
        ranked = []
        for version in self.releases():
            if is_release(version) and (order := release_order(version)):
                ranked.append((not order.is_prerelease, order, version))
        if not ranked:
            return ""
        _, _, newest = max(ranked)
        return newest

    def copy_commit(self, commit: str, folder: Path) -> str:
        """Put the commit's files in `folder`, and give its full name."""
        # A mirror also has the commits of pull requests.
        self._run("cloning", "clone", "-q", "--mirror", "--", self._address, folder / ".git")
        inside: list[Word] = ["-C", folder, "--git-dir=.git", "--work-tree=."]
        # The files must be the commit's own, whatever the user's hooks and line ends are.
        plain = ["-c", "core.autocrlf=false", "-c", f"core.hooksPath={os.devnull}"]
        self._run("checking out", *plain, *inside, "checkout", "-q", commit, "--")
        full_name = self._run("naming it", *inside, "rev-parse", "HEAD", quick=True)
        shutil.rmtree(folder / ".git")
        remove_unsafe_files(self._job.access)
        return full_name.strip()

    def _run(self, step: str, *words: Word, quick: bool = False) -> str:
        return self._job.fetch(
            step,
            [self._git, *words],
            env=self._env,
            seconds=ASK_SECONDS if quick else STEP_SECONDS,
            next_step=advice_if_refused(self._name),
        )


def _remember_mirrors(git: Path) -> None:
    """Have the proxies and mirrors of git's settings hidden, since its errors name them."""
    pattern = r"^(http\..*proxy|url\..*\.insteadof)$"
    for line in programs.output_of(
        git, "config", "--get-regexp", pattern, stderr=False
    ).splitlines():
        key, _, value = line.partition(" ")
        if key.startswith("url."):
            mirror = key.removeprefix("url.").removesuffix(".insteadof")
            secrets.remember_setting("insteadOf", mirror)
        else:
            secrets.remember_setting("git_proxy", value)
