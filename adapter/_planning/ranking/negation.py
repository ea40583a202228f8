"""Sets what an intent forbids apart from what it asks for. To an embedder, "don't delete it" is all but "delete it"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from adapter._planning.ranking.actions import Action, action_of, actions_in, unspaced_verbs
from adapter._planning.words import COLON, LONGEST_INTENT, QUOTED, spaced, terms

if TYPE_CHECKING:
    from adapter._tools.tool import Tool

_CLAUSE_END = re.compile(
    r"[;!?\n–—，。、；！？：]|[,.:](?!\d)(?![a-z])| - |\b(?:but|aber|sondern|pero|sino|mais)\b"
    r"|\b(?:and|y|et)(?= (?:please )?(?:do ?n['’o]?t|never|no|ne)\b)",
    re.I,
)
_ASIDE = r"(?:please|pls|just|so|no|oh|ok|okay|wait|actually|now|also|then|nein|non|bitte|por favor|surtout|merci de)"
_NOT = r"(?: not|n['’]?t| never)"
_ENGLISH_OPENINGS = (
    rf"do{_NOT}|never|no need to|let['’]?s not|(?:can|could) you (?:please )?not",
    rf"(?:be|make) sure (?:not to|you do{_NOT})",
    rf"(?:i|we)(?: do{_NOT} want| did{_NOT} (?:ask|tell|mean))(?: you)? to|(?:i|we)(?:['’]d| would) rather not",
    rf"you (?:must|should|may){_NOT}|you do{_NOT} (?:need|have) to|(?:\S+ ){{1,4}}(?:must|should){_NOT} be",
)
_NO_GERMAN_VERB = r"(?!(?:vergiss|ich|wir|es|was|wer|wie|wo|warum|welche\w*|ist|sind|hab\w*|gibt)\b)"
# Each starts where a clause does. "Don't forget" asks for something, in every language.
_PROHIBITIONS = (
    # don't delete it
    rf"(?:{'|'.join(_ENGLISH_OPENINGS)})(?: ever)? "
    r"(?!forget|let me forget|miss|you\b|know|have\b|need\b|remember|disturb|hesitate)(?P<verb>\w+).*",
    # no la borres
    r"(?:no|nunca|jamás) (?:(?:quiero|hace falta)(?: que)? )?(?:(?:me|te|se|nos|l[aeo]s?) )*"
    r"(?!olvid|dejes que|tienes|puedes|sabes)\w{2,}(?:[ae]s|[áé]is|[aei]r(?:l[ao]s?)?|en)\b.*",
    # lösche nicht die Aufgabe, lösche keine
    rf"{_NO_GERMAN_VERB}(?!d(?:er|ie|as) )\w+ (?:bitte )?"
    r"(?:nicht(?: d\w\w\b| mein| alle| (?-i:[A-ZÄÖÜ\d]))|nichts\b|niemals|keine?[ns]?\b).*",
    # lösch sie nicht
    rf"{_NO_GERMAN_VERB}(?!d(?:er|ie|as) |mein)(?:\S+ ){{0,7}}(?!(?-i:[a-zäöü]+t) nicht)\S+ nicht$",
    # nicht löschen
    rf"(?:ich (?:will|möchte) |{_NO_GERMAN_VERB})(?:\S+ ){{0,6}}(?:nicht|nichts|niemals|auf keinen fall) "
    r"(?:\S+ ){0,3}(?!vergessen|ge|offen|haben|w[aeu]rd?en)(?-i:[a-zäöü])\w+e[lr]?n$",
    # ne la supprime pas, supprime pas
    r"(?:(?:je|il) )?ne (?:veux|faut) pas (?:que|\w+(?:er|ir|re)\b).*",
    r"n(?:e |['’])(?!(?:pas |me laisse pas )?oubli|hésite)(?:\S+ ){0,3}(?:pas|jamais|rien|aucune?)\b.*",
    r"(?!oubli|hésite)\w{3,}ez? pas\b.*",
    # 消さないで, 消さなくていい, 消しちゃだめ, 消したくない, 消すな
    r".*(?<!忘れ)(?:ないで(?![すし])(?:ください|下さい|おいて|ほしい|くれ)?[ねよ]?"
    r"|なくても?(?:いい|よい|大丈夫|結構)\w*|(?:ては|ちゃ)(?:だめ|ダメ|いけ)\w*"
    r"|たく(?:ない|ありません)(?:です)?$|[るす]なよ?$)",
    # 不要删除, but not 不要了 (it is not wanted any more), nor the Japanese 不要な (unwanted)
    r"[请請先你千万萬暂暫时時]*(?:不要|[别別](?![人的名])|不用|不[许許准]|勿)"
    r"(?![忘了的]|[让讓]我忘|.*[\u3040-\u30ff]|.*了$).+",
    # 这个别删
    rf".*(?<![要特区區识識类類分性级級])(?:不要|[别別]|不[用想必]|不需要)再?(?:{unspaced_verbs().pattern}).*",
    # 지우지 마
    r".*(?<!잊)(?<!잊어버리)지\s*(?:마(?:세요|라|요|십시오)?|말아\s*\w*|말고|말 것)(?!\w)",
)
_PROHIBITION = re.compile(rf"[\s¡¿]*+(?:{_ASIDE} ){{0,4}}(?:{'|'.join(_PROHIBITIONS)})", re.I)


class Request(NamedTuple):
    wanted: str
    """The intent without its prohibitions, or empty if it has nothing else."""
    forbidden: frozenset[object] = frozenset()
    """The actions, and the terms of the verbs, that only the prohibitions name."""

    def forbids(self, tool: Tool) -> bool:
        """For what is left of "todo 3, don't delete it", the nearest tool may still be the deletion."""
        if not (self.forbidden and tool.consequential):
            return False
        name = spaced(tool.name)
        return not self.forbidden.isdisjoint([action_of(tool.method, name, tool.description), *terms(name)])


def read_request(intent: str) -> Request:
    masked = QUOTED.sub(lambda quote: "_" * len(quote[0]), intent[:LONGEST_INTENT])
    colon = COLON.search(masked)
    wanted, allowed, start = list(intent), list(masked), 0
    forbidden: set[object] = set()
    for end in [*_CLAUSE_END.finditer(masked), None]:
        stop, following = end.span() if end else (len(masked), len(masked))
        if found := _PROHIBITION.match(masked[start:stop].rstrip()):
            forbidden |= {*actions_in(found[0]), *terms(found["verb"] or "")}
            policy = start + found.end()
            allowed[start:policy] = [" "] * found.end()
            # What follows a colon may be dictated: "add a todo: don't feed the cat".
            if not (colon and colon.start() < start):
                policy = policy if masked[policy:stop].strip() else following
                wanted[start:policy] = [""] * (policy - start)
        start = following
    if (rest := "".join(allowed)) == masked:
        return Request(intent)
    left = "".join(wanted).strip() if terms(re.sub(rf"\b{_ASIDE}\b", "", rest.lower())) else ""
    # Too many verbs add something to tell that none is meant: "order a pizza, and don't send a receipt".
    return Request(left, frozenset(forbidden - {Action.ADD, *actions_in(rest), *terms(rest)}))
