"""How much a stranger's description or server may cost."""

from dataclasses import dataclass

PARSER_DEPTH = 200


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past one of these the error is `LimitExceeded`; definitions and results are cut to size instead."""

    max_document_bytes: int = 128 * 2**20
    """A description, with all that it refers to."""
    max_documents: int = 2000
    """Files in one description."""
    max_depth: int = PARSER_DEPTH
    """Nesting in a description. It can only be lowered."""
    max_response_bytes: int = 32 * 2**20
    """One reply, counted after decompression."""
    timeout: float = 60
    """Seconds for one call or fetch, from first byte to last, retries included."""
    max_redirects: int = 10
    """Redirects that one call or fetch follows."""
    max_retries: int = 2
    """Times that a failed read is sent again."""
    max_pages: int = 1000
    """Pages that one `tool.pages()` follows."""
    max_connections: int = 100
    """Calls in flight for one plugin; the rest wait their turn."""
    max_definition_bytes: int = 16 * 2**10
    """One tool definition as a model sees it, as compact JSON."""
    max_result_chars: int = 16_000
    """One result as a model sees it."""
    max_script_seconds: float = 10
    """Time that one script may spend computing. Waiting for a call or for consent does not count."""
    script_timeout: float = 300
    """Seconds for one script, with its calls and sleeps. Waiting for consent does not count."""
    max_script_bytes: int = 256 * 2**20
    """A script's memory, and also all the replies that it is given."""
    max_script_calls: int = 1000
    """Calls that one script may make. Each page of a list is one."""

    def __post_init__(self) -> None:
        for setting, value in vars(self).items():
            may_be_zero = setting in ("max_redirects", "max_retries")
            if not (value >= 0 if may_be_zero else value > 0):
                raise ValueError(f"Limits.{setting} must be {'0 or more' if may_be_zero else 'above 0'}, not {value!r}")
        if self.max_depth > PARSER_DEPTH:
            raise ValueError(f"Limits.max_depth cannot be above {PARSER_DEPTH}, where the parser stops")
