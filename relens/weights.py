"""Pretrained weights. They come from the Hugging Face hub once, and are kept in the store for machines without it."""

import os
import re
from pathlib import Path

from relens.errors import InputError, RelensError
from relens.progress import note
from relens.store.store import Store

WEIGHTS_FILE = "model.safetensors"


def pretrained_file(store: Store, model: str, name: str = WEIGHTS_FILE) -> Path:
    """One of a model's files. All of one model's are in one folder."""
    return store.path(keep_pretrained(store, model, name))


def keep_pretrained(store: Store, model: str, name: str = WEIGHTS_FILE) -> str:
    """The file's key in the store, which has it after this."""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
        raise InputError(f"The model {model!r} is neither a path that exists nor a name on the Hugging Face hub.")
    if not store.exists(key := weights_key(model, name)):
        store.write(key, hub_file(model, name).read_bytes())
    return key


def weights_key(model: str, name: str = WEIGHTS_FILE) -> str:
    return f"weights/{model}/{name}"


def hub_file(model: str, name: str = WEIGHTS_FILE) -> Path:
    """One of a model's files in the hub's local cache, downloaded if need be."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read when the library is imported.
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        if name == WEIGHTS_FILE and try_to_load_from_cache(model, name) is None:
            note(f"Downloading {model}.")
        return Path(hf_hub_download(model, name))
    except errors.LocalEntryNotFoundError:
        raise RelensError(f"Cannot download {model} from the Hugging Face hub, and it is not cached.") from None
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.EntryNotFoundError):
        raise InputError(f"The Hugging Face hub has no model {model!r} with a {name}.") from None
