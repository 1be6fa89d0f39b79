"""Processes that share a PostgreSQL database and a key, and nothing else."""

import uuid
from contextlib import closing

from stepfold.store import open_store

from .command import Stepfold, wait_until
from .postgres import PASSWORD
from .running import Finished


class Cluster(Stepfold):
    def __init__(self, folder, url):
        super().__init__(folder)
        self.db = url
        self.env |= {"STEPFOLD_DB": url, "XDG_CONFIG_HOME": str(folder / "config")}

    def __call__(self, *words, **options):
        done = super().__call__(*words, **options)
        assert PASSWORD not in done.stdout + done.stderr
        return done

    def workers(self, count, *options):
        """Once they are ready."""
        logs = [self.folder / f"worker-{uuid.uuid4().hex}.log" for _ in range(count)]
        processes = []
        for path in logs:
            with path.open("w") as log:
                processes.append(self.start("worker", *options, stdout=log, stderr=log))
        wait_until(lambda: all("Working" in path.read_text() for path in logs))
        return processes

    def store(self):
        return closing(open_store(self.db, "read"))

    def until(self, run_id, status):
        with self.store() as store:
            wait_until(lambda: store.run(run_id).summary.status == status)
            return Finished(store, run_id)

    def close(self):
        super().close()
        for path in self.folder.glob("*.log"):
            text = path.read_text()
            assert "Traceback" not in text and PASSWORD not in text, text
