"""Every stored format, with the migrations that bring its older versions up to date.

To change a format, add a migration to its row. Its version is one more than the number of its migrations.
"""

from collections.abc import Callable
from typing import NamedTuple

from neatgpu.errors import UsageError, describe
from neatgpu.storage import archive_2, migrations
from neatgpu.storage.migrations import Section


class Format(NamedTuple):
    """A kind of stored file."""

    name: str
    migrations: tuple[Callable[[Section], None], ...] = ()  # the first edits version 1 into version 2, and so on

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def header(self) -> Section:
        """The fields with which a JSON file of this format begins."""
        return {"format": self.name, "version": self.version}

    def checked_version(self, version: object) -> int:
        """A stored version that this release can read, or an error that says why it cannot."""
        if isinstance(version, bool) or not isinstance(version, int) or version < 1:
            raise UsageError(f"its format version must be a whole number from 1, got {describe(version)}")
        if version > self.version:
            raise UsageError(
                f"it has format version {version}, and this release reads up to version {self.version}; "
                "a newer neatgpu wrote it, so upgrade to open it"
            )
        return version

    def migrate(self, contents: Section, version: object) -> None:
        """Edit what was stored under `version` into today's version."""
        for migration in self.migrations[self.checked_version(version) - 1 :]:
            migration(contents)

    def version_in(self, contents: object, meaning: str) -> int:
        """The version in the header of a JSON file, which is refused if it is not `meaning`."""
        if not isinstance(contents, dict) or contents.get("format") != self.name:
            raise UsageError(f"it is not {meaning}")
        return self.checked_version(contents["version"])


ARCHIVE = Format("neatgpu-archive", (archive_2.store_the_search_apart,))
CONFIG = Format("neatgpu-config", (migrations.name_the_search,))
NETWORK = Format("neatgpu-network")
RUN_FOLDER = Format("neatgpu-run")
STUDY = Format("neatgpu-study", (migrations.record_the_config_version, migrations.name_the_variants_code))
