"""Pretrained weights from the Hugging Face hub."""

import os
from pathlib import Path

from relens.errors import InputError, RelensError
from relens.progress import note

WEIGHTS_FILE = "model.safetensors"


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
