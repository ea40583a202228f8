"""JSON pointers (RFC 6901)."""


def to_pointer(*keys: str | int) -> str:
    """`/paths/~1pets` for the keys `paths` and `/pets`."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def keys_of(pointer: str) -> list[str]:
    """The keys that a pointer passes through. The empty pointer has none."""
    if "~" not in pointer:
        return pointer.split("/")[1:]
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
