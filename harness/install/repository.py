"""A port's git repository: its tags and branches, and a copy of one commit."""

import re
import shutil
from pathlib import Path

from harness.install import programs
from harness.install.installer import refused
from harness.install.job import ASK_SECONDS, Job, Word, inherited
from harness.support.errors import InstallError, did_you_mean
from harness.support.versions import is_release, release_order

_GIT_SETTINGS = r"^(https?\..*|url\..*\.insteadof)$"


def address_of(repository: str) -> str:
    """`owner/name` is on GitHub. Anything else is an address or a path already."""
    if re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        return f"https://github.com/{repository}"
    return repository


class Repository:
    """Runs git in a job, with the user's proxy and mirror settings."""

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
        self._name = name
        self._job = job
        self._git = git
        self._address = name if address_of(name) == name else f"{address_of(name)}.git"
        self._env = {**inherited("GIT_SSL_*"), "GIT_TERMINAL_PROMPT": "0", **_users_settings(git)}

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
        """The newest, as registries count: a pre-release only if there is nothing else."""
        ranked = []
        for version in self.releases():
            if is_release(version) and (order := release_order(version)):
                ranked.append((not order.is_prerelease, order, version))
        return max(ranked)[2] if ranked else ""

    def copy_commit(self, commit: str, folder: Path) -> str:
        """Put the commit's files in `folder`, and give its full name."""
        # A mirror also has the commits of pull requests.
        self._run("cloning", "clone", "-q", "--mirror", "--", self._address, folder / ".git")
        inside: list[Word] = ["-C", folder, "--git-dir=.git", "--work-tree=."]
        self._run("checking out", *inside, "checkout", "-q", commit, "--")
        full_name = self._run("naming it", *inside, "rev-parse", "HEAD", quick=True)
        shutil.rmtree(folder / ".git")
        return full_name.strip()

    def _run(self, step: str, *words: Word, quick: bool = False) -> str:
        command, advice = [self._git, *words], refused(self._name)
        if quick:
            return self._job.run(
                step, command, env=self._env, next_step=advice, seconds=ASK_SECONDS
            )
        return self._job.run(step, command, env=self._env, next_step=advice)


def _users_settings(git: Path) -> dict[str, str]:
    """As variables, since a proxy's address may hold a password and commands are logged."""
    listing = programs.ask(git, "config", "--global", "--get-regexp", _GIT_SETTINGS, stderr=False)
    lines = listing.splitlines()
    variables = {"GIT_CONFIG_COUNT": str(len(lines))}
    for number, line in enumerate(lines):
        key, _, value = line.partition(" ")
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
