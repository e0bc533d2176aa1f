"""Finding a browser tab's workspace by the secret that the tab holds."""

import re
import threading
import time
from pathlib import Path

from trope.errors import TropeError
from trope.web.limits import WORKSPACE_RETENTION_SECONDS
from trope.web.workspace.ads import AdCollection
from trope.web.workspace.drawings import DrawingHistory
from trope.web.workspace.files import FileStore
from trope.web.workspace.scoring import AdScoring

WORKSPACE_ID = re.compile(r"[0-9a-f]{32}")


class Workspace:
    """The results of one browser tab.

    Attributes:
        url: the prefix of its routes, relative to the page.
        files: its uploads and generated images.
        ads: the Detect tab's advertisements.
        scoring: the jobs that add to `ads`.
        drawings: the Illustrate tab's images.
        last_use_time: the `time.monotonic` of its latest request.
    """

    def __init__(self, workspace_id: str, parent_directory: Path) -> None:
        self.url = f"workspaces/{workspace_id}"
        self.files = FileStore(parent_directory, f"{self.url}/files")
        self.ads = AdCollection(self.files)
        self.scoring = AdScoring(self.ads)
        self.drawings = DrawingHistory(self.files)
        self.last_use_time = time.monotonic()

    def count_ads(self) -> int:
        """Return the number of advertisements, with those that are still being scored."""
        scored_count, total_count = self.scoring.get_counts()
        waiting_count = total_count - scored_count if self.scoring.list_active_jobs() else 0
        return len(self.ads.list_ads()) + waiting_count


class WorkspaceStore:
    """Keeps each workspace until it is unused for `WORKSPACE_RETENTION_SECONDS`. Thread safe.

    Args:
        directory: the temporary directory that holds the workspaces' files.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.Lock()

    def get_or_create(self, workspace_id: str) -> Workspace:
        """Return a workspace, which is empty if the server has none with this identifier.

        Raises:
            TropeError: `workspace_id` is not 32 hexadecimal digits.
        """
        if not WORKSPACE_ID.fullmatch(workspace_id):
            raise TropeError("The page has not finished loading. Try again.")
        with self._lock:
            if workspace_id not in self._workspaces:
                self._remove_expired()
                self._workspaces[workspace_id] = Workspace(workspace_id, self._directory)
            workspace = self._workspaces[workspace_id]
            workspace.last_use_time = time.monotonic()
            return workspace

    def _remove_expired(self) -> None:
        oldest_use_time = time.monotonic() - WORKSPACE_RETENTION_SECONDS
        for workspace_id, workspace in list(self._workspaces.items()):
            if workspace.last_use_time < oldest_use_time:
                del self._workspaces[workspace_id]
                workspace.files.remove_directory()
