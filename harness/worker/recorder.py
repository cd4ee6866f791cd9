"""Record the models that a script gives to onnxruntime, with their options, inputs and outputs.

A copy of this file is imported by a .pth file as Python starts. Each event is written before the work that it
announces, so the record outlasts a crash. Nothing that goes wrong here may reach the script.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import inspect
import io
import json
import mmap
import os
import shutil
import sys
import uuid
import zipfile
from typing import Any, Dict, Iterator, Optional, Tuple

NAME, EVENTS = "onnx_matrix_recorder", "events.jsonl"
MOST_EVENTS, MOST_BYTES = 500, 4 * 10**9
_MODULE = "onnxruntime.capi.onnxruntime_inference_collection"
_LEVELS = {"DISABLE_ALL": "disabled", "ENABLE_BASIC": "basic", "ENABLE_EXTENDED": "extended"}
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "str"}
_BY_NUMBER = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}
_SETTINGS = (
    "intra_op_num_threads", "inter_op_num_threads", "execution_mode", "execution_order", "enable_mem_pattern",
    "enable_mem_reuse", "enable_cpu_mem_arena", "use_deterministic_compute",
)  # fmt: skip
_NOTED = (
    "add_session_config_entry",
    "add_free_dimension_override_by_name",
    "add_free_dimension_override_by_denotation",
)
_CALLS: Dict[int, Tuple[Any, Dict[str, Dict[str, Any]]]] = {}
"""By the id of a SessionOptions, which is kept here so that no other gets it: each method's arguments."""


class _Record:
    def __init__(self, folder: str) -> None:
        self._folder, self._events, self._bytes = folder, 0, 0

    def note(self, event: str, describe: Any = dict, **values: Any) -> None:
        self._events += 1
        if self._events > MOST_EVENTS + 1:
            return
        try:
            values.update(
                describe() if self._events <= MOST_EVENTS else {"problem": "there are too many calls"}
            )
        except Exception as error:
            values["problem"] = str(error)
        with contextlib.suppress(OSError), open(
            os.path.join(self._folder, EVENTS), "ab", buffering=0
        ) as file:
            file.write(json.dumps(dict(values, event=event)).encode() + b"\n")

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MOST_BYTES:
            raise ValueError("the models and tensors are too large to keep")

    def model(self, given: Any) -> str:
        """Its path in the record. The files beside it that it names are its external data."""
        is_bytes = isinstance(given, bytes)
        suffix = ".ort" if not is_bytes and str(given).endswith(".ort") else ".onnx"
        target = os.path.join(uuid.uuid4().hex, "model" + suffix)
        self._count(len(given) if is_bytes else os.path.getsize(given))
        os.mkdir(os.path.join(self._folder, os.path.dirname(target)))
        if is_bytes:
            with open(os.path.join(self._folder, target), "wb") as file:
                file.write(given)
            return target
        shutil.copyfile(given, os.path.join(self._folder, target))
        for name in _external_data(os.path.abspath(given)):
            source = os.path.join(os.path.dirname(os.path.abspath(given)), name)
            self._count(os.path.getsize(source))
            copy = os.path.join(self._folder, os.path.dirname(target), name)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(source, copy)
        return target

    def arrays(self, named: Iterator[Tuple[str, Any]]) -> str:
        import numpy

        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, array in named:
                self._count(array.nbytes)
                single = io.BytesIO()
                numpy.save(single, array.astype(str) if array.dtype == object else array, allow_pickle=False)
                archive.writestr(zipfile.ZipInfo(name + ".npy"), single.getvalue())
        target = hashlib.sha256(content.getvalue()).hexdigest()[:24] + ".npz"
        with open(os.path.join(self._folder, target), "wb") as file:
            file.write(content.getvalue())
        return target


def _external_data(path: str) -> Iterator[str]:
    """A tensor names its file in an entry with the key "location", so no parser is needed."""
    key, seen = b"\x0a\x08location\x12", set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = content.find(key)
        while at >= 0:
            at += len(key)
            length, start = (
                (content[at], at + 1)
                if content[at] < 128
                else (content[at] - 128 + 128 * content[at + 1], at + 2)
            )
            name = os.path.normpath(os.fsdecode(content[start : start + length]))
            is_inside = not os.path.isabs(name) and not name.startswith("..") and "\0" not in name
            if is_inside and name not in seen and os.path.isfile(os.path.join(os.path.dirname(path), name)):
                seen.add(name)
                yield name
            at = content.find(key, at)


def _flat(name: str, value: Any, kind: Optional[str] = None) -> Iterator[Tuple[str, Any]]:
    """A sequence or a map becomes an array for each of its items."""
    import numpy

    if isinstance(value, dict):
        yield name, numpy.asarray([value[key] for key in sorted(value)])
    elif isinstance(value, list) and not (kind or "").startswith("tensor"):
        for at, item in enumerate(value):
            yield from _flat(f"{name}[{at}]", item)
    elif isinstance(value, list):
        yield name, numpy.asarray(value, _TYPES.get(kind or "", (kind or "")[len("tensor(") : -1]))
    else:
        yield name, numpy.asarray(value.numpy() if hasattr(value, "numpy") else value)


def _options(given: Any, named: Dict[str, Any]) -> Dict[str, Any]:
    level = str(getattr(given, "graph_optimization_level", "")).rpartition(".ORT_")[2]
    found: Dict[str, Any] = {"optimization": _LEVELS[level]} if level in _LEVELS else {}
    if named.get("disabled_optimizers"):
        found["disabled_optimizers"] = sorted(named["disabled_optimizers"])
    usual, calls = type(given)(), _CALLS.get(id(given), (None, {}))[1]
    session = {
        name: value if isinstance(value, int) else str(value).rpartition(".")[2]
        for name, value in ((name, getattr(given, name, None)) for name in _SETTINGS)
        if value != getattr(usual, name, None)
    }
    session.update(calls.get("add_session_config_entry", {}))
    found.update(session=session, dimensions=calls.get("add_free_dimension_override_by_name"))
    found.update(denotations=calls.get("add_free_dimension_override_by_denotation"))
    return {key: value for key, value in found.items() if value}


def _note_calls(kind: Any, name: str) -> None:
    """These methods' arguments cannot be read back from their object."""
    method: Any = getattr(kind, name, None)

    def noted(self: Any, *given: Any, **named: Any) -> Any:
        result = method(self, *given, **named)
        key, *rest = [*given, *named.values()]
        _CALLS.setdefault(id(self), (self, {}))[1].setdefault(name, {})[key] = rest[0]
        return result

    if method:
        setattr(kind, name, noted)


def _patch_binding(module: Any, record: _Record) -> None:
    """With a binding, the inputs and outputs lie in memory that the script has named before the run."""
    binding_class, run = module.IOBinding, module.InferenceSession.run_with_iobinding

    def keep(name: str, read: Any) -> None:
        method: Any = getattr(binding_class, name, None)

        def kept(self: Any, *given: Any, **named: Any) -> Any:
            with contextlib.suppress(Exception):
                key, *rest = list(inspect.signature(method).bind(self, *given, **named).arguments.values())[
                    1:
                ]
                vars(self).setdefault("_recorded", {})[key] = functools.partial(read, *rest)
            return method(self, *given, **named)

        if method:
            setattr(binding_class, name, kept)

    keep("bind_cpu_input", lambda array: array)
    keep("bind_ortvalue_input", lambda value: value)
    keep("bind_input", _in_memory)

    @functools.wraps(run)
    def recorded_run(self: Any, iobinding: Any, *more: Any, **named: Any) -> Any:
        def inputs() -> Dict[str, str]:
            bound = sorted(vars(iobinding).get("_recorded", {}).items())
            return {"inputs": record.arrays(x for name, read in bound for x in _flat(name, read()))}

        def outputs() -> Dict[str, str]:
            values = enumerate(iobinding.copy_outputs_to_cpu())
            return {"outputs": record.arrays(x for at, value in values for x in _flat(str(at), value))}

        session, call = getattr(self, "_recorded_as", ""), uuid.uuid4().hex
        record.note("run", inputs, session=session, call=call)
        result = run(self, iobinding, *more, **named)
        record.note("ended", outputs, session=session, call=call)
        return result

    module.InferenceSession.run_with_iobinding = recorded_run


def _in_memory(device: str, _: int, element_type: Any, shape: Any, address: int) -> Any:
    import numpy

    if device != "cpu":
        raise ValueError("an input is bound to the memory of the device " + device)
    kind = numpy.dtype(_BY_NUMBER[element_type] if isinstance(element_type, int) else element_type)
    return numpy.frombuffer(ctypes.string_at(address, int(numpy.prod(shape)) * kind.itemsize), kind).reshape(
        shape
    )


def _patch(session_class: Any, record: _Record) -> None:
    create, run = session_class.__init__, session_class.run

    @functools.wraps(create)
    def recorded_create(self: Any, *given: Any, **named: Any) -> None:
        model, options = [*given, None, None][:2]
        model, options = named.get("path_or_bytes", model), named.get("sess_options", options)
        self._recorded_as = session = uuid.uuid4().hex
        record.note(
            "load",
            lambda: {"model": record.model(model), "options": _options(options, named)},
            session=session,
        )
        create(self, *given, **named)
        record.note("ended", lambda: {"providers": self.get_providers()}, session=session)

    @functools.wraps(run)
    def recorded_run(self: Any, output_names: Any, input_feed: Any, *more: Any, **named: Any) -> Any:
        def inputs() -> Dict[str, str]:
            kinds = {x.name: x.type for x in self.get_inputs()}
            return {
                "inputs": record.arrays(
                    x for k in sorted(input_feed) for x in _flat(k, input_feed[k], kinds.get(k))
                )
            }

        def outputs() -> Dict[str, str]:
            names = output_names or [x.name for x in self.get_outputs()]
            return {
                "outputs": record.arrays(x for name, value in zip(names, results) for x in _flat(name, value))
            }

        session, call = getattr(self, "_recorded_as", ""), uuid.uuid4().hex
        record.note("run", inputs, session=session, call=call)
        results = run(self, output_names, input_feed, *more, **named)
        record.note("ended", outputs, session=session, call=call)
        return results

    session_class.__init__, session_class.run = recorded_create, recorded_run


class _AfterImport:
    """Importing onnxruntime here would change the order of the script's imports, which can decide a crash."""

    def __init__(self, record: _Record) -> None:
        self._record = record

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != _MODULE:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            _patch(module.InferenceSession, self._record)
            with contextlib.suppress(AttributeError, TypeError):  # An old release lacks some of these.
                for method in _NOTED:
                    _note_calls(module.C.SessionOptions, method)
                _patch_binding(module, self._record)

        spec.loader.exec_module = execute_and_patch
        return spec


if __name__ == NAME:
    with open(os.path.join(os.path.dirname(__file__), NAME + ".json"), encoding="utf-8") as _file:
        sys.meta_path.insert(0, _AfterImport(_Record(json.load(_file)["folder"])))
