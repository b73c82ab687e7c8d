"""Everything that outlives a process: the catalogue in SQL, and the files beside it."""

from ginitree_service.settings import Settings
from ginitree_service.startup import locked
from ginitree_service.store.database import Database
from ginitree_service.store.datasets import Datasets
from ginitree_service.store.files import Files
from ginitree_service.store.jobs import Jobs
from ginitree_service.store.model_files import ModelFiles, signing_key
from ginitree_service.store.models import Models


class Store:
    """Opens a data folder, creating or upgrading it first."""

    def __init__(self, settings: Settings) -> None:
        with locked(settings, "migrate"):
            self.database = Database(settings.data_dir / "catalogue.db")
            self.database.migrate()
            key = signing_key(settings)
        self.files = Files(settings.data_dir / "files")
        self.model_files = ModelFiles(self.files, key)
        self.datasets = Datasets(self.database, self.files)
        self.models = Models(self.database, self.files)
        self.jobs = Jobs(self.database, self.files)

    def close(self) -> None:
        self.database.engine.dispose()
