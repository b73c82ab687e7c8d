"""What depends on the protocol that a path belongs to."""

from starlette.responses import Response

from ginitree_service.api.predict import PREDICT_PATH
from ginitree_service.api.problems import problem_for


def only_predicts(path: str) -> bool:
    """Whether a predict-only key may call this path."""
    return PREDICT_PATH.fullmatch(path) is not None


def error_reply(error: Exception, path: str) -> Response:
    return problem_for(error)
