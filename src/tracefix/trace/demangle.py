"""Kernel names that people can read."""

import re
from functools import lru_cache

# Substitutions let a short mangled name stand for an enormous one.
_LONGEST = 4096
_MAX_SUBSTITUTIONS = 64
_SUBSTITUTION = re.compile(r"[ST][0-9A-Z]{0,3}_")
_TOKEN = re.compile(r"[<>()]|[^<>()]+")
_OPERATION = re.compile(r"\w*(?:[Ff]unctor|Ops?|_kernel|_cuda|Impl|Epilogue)\w*")
_PLUMBING = re.compile(r"gpu_kernel|Binary|Unary|ReduceOp|TensorList|_traits|^(Opaque|Op)")
_OPERATION_NOISE = re.compile(r"(_kernel)?_cuda(_kernel)?$|CUDAKernelImpl$")


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    import pycxxfilt  # only reports need it

    if not name.startswith("_Z") or len(name) > _LONGEST:
        return name
    if len(_SUBSTITUTION.findall(name)) > _MAX_SUBSTITUTIONS:
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


@lru_cache(maxsize=4096)
def short_name(name: str, longest: int = 120) -> str:
    """The function without its types, and the operation that a generic kernel was made for."""
    full = demangle(name).replace("(anonymous namespace)::", "")
    if full == name:
        return name if len(name) <= longest else name[: longest - 1] + "…"
    outer, inner, depth = "", "", 0
    for token in _TOKEN.findall(full):
        if token == "(" and depth == 0:
            break
        depth += (token in "<(") - (token in ">)")
        if depth:
            inner += token
        elif token not in ">)":
            outer += token
    function = outer.rpartition(" ")[2] or full
    operations = (word for word in _OPERATION.findall(inner) if not _PLUMBING.search(word))
    operation = next((word for word in operations if word not in function), None)
    operation = operation and _OPERATION_NOISE.sub("", operation)
    return (f"{function}<{operation}>" if operation else function)[:longest]
