"""Python that runs inside the sandbox: the parts of the standard library that models reach for and that it lacks."""

# A tool's call has ended by the time that it is gathered, and only a script's own coroutines are left to await.
PRELUDE = """
from decimal import Decimal as __Decimal
async def __gather(*results, return_exceptions=False):
    gathered = []
    for result in results:
        try:
            gathered.append(await result if type(result).__name__ == "coroutine" else result)
        except Exception as error:
            if not return_exceptions:
                raise
            gathered.append(error)
    return gathered
"""

MODULES = {
    "operator": """
def itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple([item[key] for key in keys])
def attrgetter(name):
    return lambda item: getattr(item, name)
def add(a, b):
    return a + b
def mul(a, b):
    return a * b
""",
    "heapq": """
def nlargest(n, items, key=None):
    return sorted(items, key=key, reverse=True)[: max(n, 0)]
def nsmallest(n, items, key=None):
    return sorted(items, key=key)[: max(n, 0)]
""",
    "pprint": """
def pformat(value, *more, **options):
    return repr(value)
def pprint(value, *more, **options):
    print(repr(value))
""",
    "io": """
class StringIO:
    def __init__(self, text="", newline=None):
        self._pieces = [text]
    def write(self, text):
        self._pieces.append(text)
        return len(text)
    def getvalue(self):
        return "".join(self._pieces)
    def __iter__(self):
        return iter(self.getvalue().splitlines(True))
""",
    "uuid": """
import random
_dice = random.Random()
class UUID:
    def __init__(self, hex):
        self.hex = hex.replace("-", "")
    def __str__(self):
        return "-".join([self.hex[:8], self.hex[8:12], self.hex[12:16], self.hex[16:20], self.hex[20:]])
def uuid4():
    digits = "".join([_dice.choice("0123456789abcdef") for _ in range(30)])
    return UUID(digits[:12] + "4" + digits[12:15] + _dice.choice("89ab") + digits[15:])
""",
}
