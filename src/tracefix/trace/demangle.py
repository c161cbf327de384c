"""Turning mangled C++ kernel names into readable ones."""

from functools import lru_cache

from tracefix.trace.patterns import lazy_pattern

# Substitutions let a short mangled name stand for an enormous one.
_MAX_MANGLED_LENGTH = 4096
_MAX_SUBSTITUTIONS = 64
_SUBSTITUTION = lazy_pattern(r"[ST][0-9A-Z]{0,3}_")
_TOKEN = lazy_pattern(r"[<>()]|[^<>()]+")
# Libraries such as PyTorch launch generic kernels, and name the real operation in a template
# argument. These patterns find such names, reject the uninformative ones, and trim the rest.
_OPERATION = lazy_pattern(r"\w*(?:[Ff]unctor|Ops?|_kernel|_cuda|Impl|Epilogue)\w*")
_GENERIC_WRAPPER = lazy_pattern(r"gpu_kernel|Binary|Unary|ReduceOp|TensorList|_traits|^(Opaque|Op)")
_OPERATION_SUFFIX = lazy_pattern(r"(_kernel)?_cuda(_kernel)?$|CUDAKernelImpl$")


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """Return a kernel's C++ signature, or `name` itself if it cannot be demangled safely."""
    import pycxxfilt  # It is slow to load, and only reports need it.

    if not name.startswith("_Z") or len(name) > _MAX_MANGLED_LENGTH:
        return name
    if len(_SUBSTITUTION.findall(name)) > _MAX_SUBSTITUTIONS:
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


@lru_cache(maxsize=4096)
def short_name(name: str, max_length: int = 120) -> str:
    """Return a kernel's function name without its types, in at most `max_length` characters.

    For a generic kernel, the operation that it was instantiated with follows in angle brackets.
    """
    full = demangle(name).replace("(anonymous namespace)::", "")
    if full == name:
        return name if len(name) <= max_length else name[: max_length - 1] + "…"
    outside, template_arguments = _split_template_arguments(full)
    function = outside.rpartition(" ")[2] or full  # The return type comes before the space.
    operation = _operation_in(template_arguments, function)
    return (f"{function}<{operation}>" if operation else function)[:max_length]


def _split_template_arguments(signature: str) -> tuple[str, str]:
    """Return the text before the parameter list that is outside angle brackets, and that inside."""
    outside = inside = ""
    depth = 0
    for token in _TOKEN.findall(signature):
        if token == "(" and depth == 0:
            break
        if token in ("<", "("):
            depth += 1
        elif token in (">", ")"):
            depth -= 1
        if depth:
            inside += token
        elif token not in (">", ")"):
            outside += token
    return outside, inside


def _operation_in(template_arguments: str, function: str) -> str | None:
    """Return the first operation in the template arguments that `function` does not name."""
    for word in _OPERATION.findall(template_arguments):
        if not _GENERIC_WRAPPER.search(word) and word not in function:
            return _OPERATION_SUFFIX.sub("", word)
    return None
