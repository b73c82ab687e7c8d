"""Models as joblib files. joblib is pickle, so a file's HMAC is checked before it is opened."""

import hmac
import io
import secrets

import joblib
from pydantic import BaseModel

from ginitree import Model
from ginitree_service.errors import DamagedFileError
from ginitree_service.settings import Settings
from ginitree_service.store.files import Files, sync


class ModelFile(BaseModel):
    """Kept in the catalogue, so that one model's file cannot stand in for another's."""

    key: str
    signature: str
    size: int


class ModelFiles:
    def __init__(self, files: Files, key: bytes) -> None:
        self._files = files
        self._key = key

    def save(self, model_id: str, model: Model) -> ModelFile:
        buffer = io.BytesIO()
        joblib.dump(model.to_arrays(), buffer)
        content = buffer.getvalue()
        signature = self._sign(content)
        # With the signature in the key, a retried step never changes a file's content.
        key = f"models/{model_id}-{signature[:8]}.joblib"
        self._files.put(key, content)
        return ModelFile(key=key, signature=signature, size=len(content))

    def load(self, file: ModelFile) -> Model:
        # The bytes that were checked are the bytes that are unpickled: the file is read once.
        content = self._files.get(file.key)
        if not hmac.compare_digest(self._sign(content), file.signature):
            raise DamagedFileError(
                f"The model file {file.key} does not match its signature, so it was not loaded. "
                "Either the file or the signing key has changed: restore it from a backup, or "
                "train the model again."
            )
        return Model.from_arrays(joblib.load(io.BytesIO(content)))

    def _sign(self, content: bytes) -> str:
        return hmac.digest(self._key, content, "sha256").hex()


def signing_key(settings: Settings) -> bytes:
    """From the settings, or else from a file outside the file store, made at the first start."""
    if settings.signing_key:
        return settings.signing_key.get_secret_value().encode()
    path = settings.data_dir / "signing.key"
    if not path.exists():
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex(32))
        sync(draft)
        draft.rename(path)
        sync(path.parent)
    return path.read_bytes().strip()
