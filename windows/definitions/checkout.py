"""Which project some files belong to, and which part of it they are."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from windows.definitions.findings import SourceLocation
from windows.names import name_key
from windows.refusal import Refusal

_PROJECT_NAME = re.compile(r"\w[\w ./@~-]{0,259}")
# Scheme, credentials and port differ between a laptop and CI, and credentials must never be stored.
_REMOTE = re.compile(r"(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[^/:]*)(?::\d+(?=/))?[:/]*(?P<path>.*?)(?:\.git)?/*")


class Owner(NamedTuple):
    """A project and a file in it. A project with no name goes by its folder's absolute path."""

    project: str
    source: str

    @property
    def is_named(self) -> bool:
        return bool(self.project) and not Path(self.project).is_absolute()


@dataclass(frozen=True)
class Checkout:
    name: str  # blank if neither git nor the user gave one
    root: Path
    paths: tuple[Path, ...]
    is_root_known: bool

    @classmethod
    def of(cls, paths: Sequence[Path], name: str | None = None) -> Self:
        if name is not None and not _PROJECT_NAME.fullmatch(name.strip()):
            raise Refusal(
                'A project\'s name is up to 260 letters, digits and . / _ -, like "acme/etl". Choose another.'
            )
        real = tuple(_real(path) for path in paths)
        common = Path(os.path.commonpath([path if os.path.isdir(path) else path.parent for path in real]))  # noqa: PTH112
        if top := _nearest(common, ".git"):
            return cls(name_key(name or _remote(top)), top, real, is_root_known=True)
        return cls(name_key(name or ""), _nearest(common, "pipelines.toml") or common, real, is_root_known=False)

    def placed(self, known: Iterable[tuple[Owner, SourceLocation]]) -> Self:
        """Without git nothing marks a project's top, so find it from where its definitions were last time."""
        for owner, location in known if self.name and not self.is_root_known else ():
            file, source = _real(location.file).parts, Path(owner.source).parts
            if owner.project == self.name and file[-len(source) :] == source:
                root = Path(*file[: -len(source)])
                if all(path.is_relative_to(root) for path in self.paths):
                    return replace(self, root=root, is_root_known=True)
        return self

    @property
    def project(self) -> str:
        return self.name or path_text(self.root)

    def owner_of(self, path: str) -> Owner:
        file = _real(path)
        return Owner(self.project, path_text(Path(os.path.relpath(file, self.root)) if self.name else file))

    def owns(self, owner: Owner) -> bool:
        if self.name or owner.is_named or not owner.project:
            return owner.project == self.name != ""
        return self.root.is_relative_to(owner.project) or Path(owner.project).is_relative_to(self.root)

    def covers(self, owner: Owner) -> bool:
        """Whether reading these paths would have found the owner's file."""
        if not self.owns(owner) or (self.name and not self.is_root_known):
            return False
        return any((self.root / owner.source).is_relative_to(path) for path in self.paths)

    def is_elsewhere(self, owner: Owner) -> bool:
        """Whether the owner is another project, or a file of this one that is still there but was not read."""
        if not self.owns(owner):
            return bool(owner.project)
        file = self.root / owner.source
        return os.path.lexists(file) and not any(file.is_relative_to(path) for path in self.paths)


def _real(path: Path | str) -> Path:
    # A linked file belongs where the link is.
    path = Path(path).absolute()
    return Path(os.path.realpath(path)) if os.path.isdir(path) else Path(os.path.realpath(path.parent), path.name)  # noqa: PTH112


def path_text(path: Path) -> str:
    """Fit to be stored: a file's name may hold bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _nearest(folder: Path, marker: str) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if os.path.lexists(parent / marker)), None)


def _remote(top: Path) -> str:
    """The repository's `origin`, as host/path."""
    if not (git := shutil.which("git")):
        return ""
    command = [git, "-C", str(top), "config", "--local", "--get", "remote.origin.url"]
    url = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout.strip()
    found = _REMOTE.fullmatch(url)
    return f"{found['host']}/{found['path']}".strip("/") if found else ""
