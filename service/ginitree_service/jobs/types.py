"""Every type of job. The API's schema and the worker both read it from here."""

from ginitree_service.jobs.train import TrainJob

AnyJob = TrainJob
