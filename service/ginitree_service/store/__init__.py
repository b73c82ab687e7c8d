"""Everything that outlives a process: the catalogue in SQL, and the files beside it."""

from contextlib import ExitStack

from ginitree_service.scratch import Scratch
from ginitree_service.settings import Settings
from ginitree_service.startup import locked
from ginitree_service.store import facts
from ginitree_service.store.database import Database
from ginitree_service.store.datasets import Datasets
from ginitree_service.store.files import open_files
from ginitree_service.store.jobs import Jobs
from ginitree_service.store.model_files import ModelFiles
from ginitree_service.store.models import Models
from ginitree_service.store.tasks import Tasks
from ginitree_service.store.workers import Workers


class Store:
    """Opens the catalogue and the files, creating or upgrading them first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.scratch = Scratch(settings)
        self.database = Database(settings)
        with ExitStack() as on_failure, locked(settings, "migrate"):
            on_failure.callback(self.close)
            self.files = open_files(settings, self.scratch.path)
            self.database.migrate()
            facts.pair(self.database, self.files)
            self.model_files = ModelFiles(self.files, facts.signing_key(settings, self.database))
            on_failure.pop_all()
        self.datasets = Datasets(self.database, self.files)
        self.models = Models(self.database, self.files)
        self.jobs = Jobs(self.database, self.files)
        self.tasks = Tasks(self.database, self.files)
        self.workers = Workers(self.database)

    def check_files(self) -> None:
        self.files.get(facts.MARK)

    def tidy(self) -> None:
        """Clears up after the processes that ended on this machine."""
        for process in self.scratch.clear_abandoned():
            self.workers.remove(process)
        self.files.tidy(self._settings.orphan_seconds)

    def close(self) -> None:
        self.database.engine.dispose()
        self.scratch.close()
