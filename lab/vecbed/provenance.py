"""Which version of a user's policy a result is of."""

import contextlib
import hashlib
import sys

import cloudpickle

from vecbed_core.errors import InputError
from vecbed_orchestrator import user_code
from vecbed_orchestrator.user_policy import AnyPolicy

type Found = type[AnyPolicy] | AnyPolicy


def digest(found: Found) -> str:
    """Of its sources and, for an instance, its state.

    A class with no file, as in a notebook, is known by its pickle, which differs between processes.
    """
    sources, state = user_code.sources_of(_class_of(found)), b""
    with contextlib.suppress(Exception):  # on the virtual clock it need not be picklable
        if not sources:
            state = cloudpickle.dumps(found)
        elif not isinstance(found, type):
            state = cloudpickle.dumps(vars(found))
    return hashlib.sha256(b"".join(sources.values()) + state).hexdigest()


def snapshot(found: Found) -> bytes:
    """A pickle with the code in it, which a worker can load without the files, or after an edit."""
    cls = _class_of(found)
    modules = {
        sys.modules[cls.__module__],
        *user_code.modules_of(user_code.sources_of(cls)).values(),
    }
    with contextlib.ExitStack() as by_value:
        for module in {module.__name__: module for module in modules}.values():
            cloudpickle.register_pickle_by_value(module)
            by_value.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(found))
        except Exception as error:
            raise InputError(
                f"policy: {cls.__name__} cannot be sent to a worker: {error}"
            ) from None


def _class_of(found: Found) -> type:
    return found if isinstance(found, type) else type(found)
