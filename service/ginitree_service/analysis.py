"""Work on a stored model that is quick enough to need no job."""

from ginitree.errors import NotFoundError
from ginitree.schemas import SplitReport
from ginitree_service.errors import ConflictError
from ginitree_service.requests import Source
from ginitree_service.serving import LoadedModel
from ginitree_service.store import Store
from ginitree_service.store.models import ModelDraft, ModelRecord
from ginitree_service.store.schema import MODEL_ID_PREFIX, new_id


def node_report(
    store: Store, loaded: LoadedModel, tree: int, node: int, max_candidates: int
) -> SplitReport:
    dataset_id = store.models.get(loaded.id).dataset_id
    try:
        source = Source(store.datasets, store.datasets.get(dataset_id))
    except NotFoundError:
        raise ConflictError(
            f"A node's report is worked out from the training data, and dataset {dataset_id} has "
            "been deleted. Upload it and train again to get one."
        ) from None
    data, _, _ = loaded.recipe.prepare(source.load)
    return loaded.model.node_report(data, tree, node, max_candidates=max_candidates)


def prune(store: Store, loaded: LoadedModel, ccp_alpha: float) -> ModelRecord:
    """Stores the tree, cut back at `ccp_alpha`, as the next version of its name."""
    parent = store.models.get(loaded.id)
    model, model_id = loaded.model.pruned(ccp_alpha), new_id(MODEL_ID_PREFIX)
    draft = ModelDraft(
        id=model_id,
        name=parent.name,
        dataset_id=parent.dataset_id,
        job_id=None,
        parent_id=parent.id,
        file=store.model_files.save(model_id, model),
        summary=model.summary(),
        recipe=parent.recipe,
    )
    with store.database.write() as connection:
        store.models.add(connection, draft)
    return store.models.get(model_id)
