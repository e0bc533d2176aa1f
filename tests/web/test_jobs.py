"""Background jobs, and the workspaces that hold the page's results."""

import logging
import threading
from concurrent.futures import wait

import pytest

from trope import TropeError, progress
from trope.web import jobs
from trope.web.jobs import JobManager
from trope.web.queues import InferenceQueue
from trope.web.workspace import store


@pytest.fixture
def job_manager():
    manager = JobManager(InferenceQueue("test", 2))
    yield manager
    manager.close()


def test_running_job_stops_when_its_lease_expires(job_manager, monkeypatch):
    monkeypatch.setattr(jobs, "JOB_LEASE_SECONDS", 0.05)

    def run_forever():
        while True:
            progress.report_progress("Drawing", 0, 1)

    job = job_manager.start_job(run_forever)
    job.renew_lease()
    wait([job.future], 30)
    assert job.status == "cancelled"


def test_job_collects_only_its_own_notices(job_manager):
    logger = logging.getLogger("trope")

    def log_notices():
        other_thread = threading.Thread(target=logger.warning, args=["Another visitor's."])
        other_thread.start()
        other_thread.join()
        for _ in range(2):
            logger.warning("This image takes about %d minutes.", 4)

    job = job_manager.start_job(log_notices)
    job.future.result(30)
    assert job.notices == ("This image takes about 4 minutes.",)


def test_unexpected_exception_stays_in_the_log(job_manager, caplog):
    job = job_manager.start_job(lambda: {}["secret"])
    wait([job.future], 30)
    assert job.error == "The server failed. Its log has the cause."
    assert "KeyError" in caplog.text


def test_workspace_is_private_and_is_deleted_only_after_its_retention(tmp_path, monkeypatch):
    workspaces = store.WorkspaceStore(tmp_path)
    file = workspaces.get_or_create("a" * 32).files.add_file(b"content")
    with pytest.raises(TropeError, match="removed"):
        workspaces.get_or_create("b" * 32).files.get_file(file.key)
    assert workspaces.get_or_create("a" * 32).files.get_file(file.key) == file

    monkeypatch.setattr(store, "WORKSPACE_RETENTION_SECONDS", -1)
    workspaces.get_or_create("c" * 32)
    assert not file.path.exists()
