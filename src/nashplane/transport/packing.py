"""Pickles for processes of the same owner. Nothing that a peer or a file supplies is unpickled."""

import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def _is_users_own(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    ours = module.__name__.partition(".")[0] == "nashplane"
    return file.endswith(".py") and not file.startswith(_INSTALLED) and not ours


def pack(value: object, set_aside: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    """Pickle `value`, with the code of the user's own classes and functions.

    The other process may be unable to import them, or hold an older version. `set_aside` is
    pickle's `buffer_callback`.
    """
    with ExitStack() as registered:

        def reducer_override(thing: object) -> Any:
            if isinstance(thing, type | FunctionType):
                module = sys.modules.get(thing.__module__)
                known = cloudpickle.list_registry_pickle_by_value()
                if module and _is_users_own(module) and module.__name__ not in known:
                    cloudpickle.register_pickle_by_value(module)
                    registered.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.Pickler.reducer_override(pickler, thing)

        stream = io.BytesIO()
        pickler = cloudpickle.Pickler(stream, pickle.HIGHEST_PROTOCOL, set_aside)
        pickler.reducer_override = reducer_override
        pickler.dump(value)
    return stream.getvalue()
