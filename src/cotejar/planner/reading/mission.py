"""What the words of a mission say: its people, tasks, days, quantities and times, and the order of its tasks."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Generic, Literal, NamedTuple, TypeVar

from cotejar.lang import lexicon
from cotejar.planner.constraints import same_name
from cotejar.planner.problem import weekdays
from cotejar.text.folding import Folded
from cotejar.text.grammar import Stretches, is_closed, sentences_and_lines
from cotejar.text.source import Source

_IN_HOURS = re.compile(r"\W*(?:h\b|hrs?\b|hours?\b|horas?\b)")
_IN_MINUTES = re.compile(r"\W*min")
_IN_LONGER_UNITS = re.compile(r"\W*(?:days?|dias?|weeks?|semanas?|months?|mes(?:es)?|years?|anos?)\b")
_BEFORE_A_TIME = lexicon().regex("<times.cue> ")
_LEADS_TO_A_TIME = lexicon().regex(r"\b(?:<times.cue>|to|a) $|- ?$")
_BARE_RANGE = re.compile(r"\b(?:de|from|between|entre) (\d\d?) ?(?:a|to|and|y|-) ?(\d\d?)\b")
_ARTICLES = frozenset({"a", "an", "un", "una"})
_IS_A_TOTAL = re.compile(r"\b(?:in all|total|altogether|between them|combined|entre tod[oa]s|entre l[oa]s dos)\b")
_ENDING = re.compile(r"(?<=\w{3})(?:ings?|e?d|e?s|ers?|[aei]r(?:l[oa]s?|se)?|[ai]d[oa]s?|[aeo][sn]?)$")
_CAPITALISED = re.compile(r"\b[A-ZÁÉÍÓÚÑ][^\W\d]+(?:-\w+)?")
_BETWEEN_NAMES = re.compile(r",? (?:and|y|e|&) |, ")
_ITEM_END = re.compile(r"[,:()](?!\d)| (?=(?:and|but|so|because|though|y|pero|porque|aunque) )")
_LEADS_IN = re.compile(r"first|next|lastly|afterwards|primero|luego|ultimo|tienen?|tenemos|hacen?|falta|needs?")
T = TypeVar("T")

Side = Literal["from", "to"]

_DENIAL = lexicon().regex(
    r"<grammar.negation>|\b<grammar.exception>\b|\b<grammar.absence>\b"
    r"|\b(?:without|missing|injured|sick|gone|refuses?|lacks?|sin|enferm[oa]|baja|vacaciones)\b"
)
_NOTHING_ON = r"no (?:meetings|plans|limit|tiene (?:nada|reuniones))"
_CUE = lexicon().regex(
    rf"\b(?:(?P<clear>{_NOTHING_ON})"
    r"|(?P<busy><grammar.absence>|busy|blocked|booked|out|avoid|ocupad[oa]s?"
    r"|(?<=has )meetings|(?<=tiene )reuni(?:on|ones))"
    r"|(?P<free>free|available|can|libres?|disponibles?|pueden?|hueco)"
    r"|(?P<hint>only|prefers?|solo|prefieren?)"
    r"|(?P<exception>\b<grammar.exception>\b|menos(?! (?:cuarto|\d))))\b|(?P<denial><grammar.negation>)"
    r"|(?P<turn>\b(?:but|pero|sino|though|aunque)\b)"
)
_LINK = re.compile(r" ?h? ?(?:-|to|until|till|a|hasta)(?: las?)? ?")
_BETWEEN = re.compile(r"\b(?:between|entre)(?: las?)? $")
_AND = re.compile(r" ?h? (?:and|y)(?: las?)? ")
_OPEN_END = re.compile(
    r"\b(?:(?P<to>before|until|till|by|later than|antes de|hasta|para)"
    r"|after|from|since|desde|despues de|a partir de)(?: las?)? $"
)
_NEAR = 40

ORDER_CUE = lexicon().regex(
    r"\b(?:(?P<chain>in th(?:at|is) order|one after (?:the other|another)"
    r"|(?:en|por) es[et]e? orden|un[oa] tras otr[oa])"
    r"|(?P<next>then|after (?:that|this|which)|afterwards?|next(?=,)|finally|lastly|followed by|luego"
    r"|despues(?! del?\b)|a continuacion|por ultimo|seguid[oa] de)"
    r"|(?P<after>after|once|until|follows?|following|when|despues del?|tras|una vez|hasta que|cuando)"
    r"|(?P<before>before|prior to|antes (?:del?|que))"
    r"|(?P<first>first(?! (?:aid|floor|slot|shift|time|availab))|primero|antes(?! del?\b))"
    r"|(?P<last>last(?=\W*$|\.)|lo ultimo))\b"
    r"(?! (?:las? )?\d| noon| (?:el )?mediodia)"
)


@dataclass(frozen=True, slots=True)
class Mention:
    """A quantity in the text, with all that it may be."""

    start: int
    end: int
    count: float | None = None
    minutes: tuple[int, ...] = ()  # as a duration
    times: tuple[int, ...] = ()  # as a minute of the day


class Place(NamedTuple, Generic[T]):
    at: range
    of: T


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def split_names(listed: str) -> list[str]:
    return _BETWEEN_NAMES.split(listed)


def stems(words: str) -> list[str]:
    """Of those that name something, so that "the lorry is unloaded" speaks of "unloading"."""
    found = (word for word in re.findall(r"[^\W\d]{2,}|\d+", same_name(words)) if not is_closed(word))
    return [re.sub(r"(\D)\1$", r"\1", _ENDING.sub("", word))[:5] for word in found]


ANYONE = frozenset(stems("people person worker hands staff us both personas gente trabajadores someone alguien anyone"))


class Mission:
    """Positions are those of `plain`: the text without case or accents."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self._folded = Folded(unicodedata.normalize("NFC", text))
        self.plain = self._folded.plain
        self.sentences = sentences_and_lines(self.plain)
        self._items = Stretches(
            [*self.sentences.breaks[:-1], *(cut.end() for cut in _ITEM_END.finditer(self.plain))], len(self.plain)
        )
        self.names = self.find({same_name(name) for name in names})
        self.days = [(start, weekdays()[name]) for start, _, name in self.find(set(weekdays()))]
        found = self._mentions()
        self.mentions = [one for one in found if not any(start <= one.start < end for start, end, _ in self.names)]

    @property
    def is_spanish(self) -> bool:
        return self._folded.language == "es"

    def sentence(self, position: int) -> range:
        return self.sentences.at(position)

    def text_of(self, stretch: range) -> str:
        return self.plain[stretch.start : stretch.stop]

    def as_written(self, stretch: range) -> str:
        return " ".join(self._folded.as_written(stretch.start, min(stretch.stop, len(self.plain))).split())

    def quoted(self, stretch: range) -> str:
        return self.as_written(stretch).strip(" ,.;:()")[:120]

    def follows(self, ending: re.Pattern[str], position: int) -> bool:
        """Whether the words of its sentence up to a place end so."""
        return bool(ending.search(self.plain, self.sentence(max(position - 1, 0)).start, position))

    def word_end(self, start: int) -> int:
        return self._folded.words_in(start, start + 1)[0].end

    def locate(self, words: str | None, within: range, *, near: int) -> range | None:
        found = [range(*at) for *at, _ in self.find({same_name(words.strip(" .,;:[]"))})] if words else []
        return min((at for at in found if at and at.start in within), key=lambda at: abs(at.stop - near), default=None)

    def proper_names(self) -> list[range]:
        """Runs of words with a capital, but for weekdays and the words that only have it for opening a sentence."""
        small = set(re.findall(r"\b[a-záéíóúñ]\w+", self._folded.original))
        runs: list[range] = []
        for word in _CAPITALISED.finditer(self._folded.original):
            at, plain = range(*map(self._folded.position, word.span())), same_name(word[0])
            opens = not any(map(str.isalnum, self.plain[self.sentence(at.start).start : at.start]))
            if runs and self.plain[runs[-1].stop : at.start] == " " and plain not in weekdays():
                runs[-1] = range(runs[-1].start, at.stop)
            elif plain not in weekdays() and not (opens and (is_closed(plain) or word[0].lower() in small)):
                runs.append(at)
        return runs

    def lists_of_names(self) -> list[list[range]]:
        lists: list[list[range]] = []
        for name in self.proper_names():
            if lists and _BETWEEN_NAMES.fullmatch(self.plain, lists[-1][-1].stop, name.start):
                lists[-1].append(name)
            else:
                lists.append([name])
        return [names for names in lists if names[1:] and self.plain[names[-2].stop : names[-1].start] != ", "]

    def places_of(self, names: Mapping[T, str]) -> list[Place[T]]:
        """Where each is spoken of: in full if it is a proper name, else by any word that no other name has."""
        proper = {same_name(name): one for one, name in names.items() if name.istitle() and " " in name}
        places = [Place(range(start, end), proper[name]) for start, end, name in self.find(set(proper))]
        shared = Counter(stem for name in names.values() for stem in set(stems(name)))
        owners = {stem: one for one, name in names.items() if same_name(name) not in proper for stem in stems(name)}
        for word, start, end in self._folded.words:
            places += [
                Place(range(start, end), owners[one]) for one in stems(word) if one in owners and shared[one] == 1
            ]
        return sorted(places, key=lambda place: place.at.start)

    def naming_words(self, within: range) -> list[range]:
        words = self._folded.words_in(within.start, within.stop) if within else ()
        return [range(start, end) for word, start, end in words if stems(word) and not _LEADS_IN.fullmatch(word)]

    def places_of_stem(self, stem: str, within: range) -> list[range]:
        words = self._folded.words_in(within.start, within.stop)
        return [range(start, end) for word, start, end in words if stems(word) == [stem]]

    def item(self, position: int) -> range:
        """The least stretch that says something: between commas, or words such as "and"."""
        return self._items.at(position)

    def items(self, within: range) -> list[range]:
        return [item for item in self._items if overlap(item, within)]

    def is_a_length(self, mention: Mention) -> bool:
        """ "2 h" is one, unless it stands where a time of day does."""
        around = self.plain[max(0, mention.start - 12) : mention.start], self.plain[mention.end : mention.end + 6]
        is_a_time = _LEADS_TO_A_TIME.search(around[0]) or re.match(r" ?h? ?(?:-|a |to )", around[1])
        return bool(mention.minutes) and mention.count is None and not (mention.times and is_a_time)

    def is_a_total(self, mention: Mention) -> bool:
        return bool(_IS_A_TOTAL.search(self.plain, max(0, mention.start - 15), mention.end + 20))

    def times_around(self, time: Mention) -> tuple[Mention | None, Mention | None]:
        """The times of day next to it, on either side."""
        index = bisect_right(self.mentions, time.start, key=lambda mention: mention.start) - 1
        around = (self.mentions[at] if 0 <= at < len(self.mentions) else None for at in (index - 1, index + 1))
        before, after = (one if one and one.times else None for one in around)
        return before, after

    def owners(self, mention: Mention) -> set[str]:
        """The names that a quantity is said of: the last run of them before it in its sentence, or else those after."""
        sentence = self.sentence(mention.start)
        names = [(start, name) for start, _, name in self.names if start in sentence]
        before = [start for start, _ in names if start < mention.start]
        if not before:
            return {name for _, name in names}
        since = max((other.start for other in self.mentions if sentence.start <= other.start < before[-1]), default=-1)
        return {name for start, name in names if since < start < mention.start}

    def days_of(self, mention: Mention) -> set[int]:
        """Likewise for weekdays."""
        sentence = self.sentence(mention.start)
        days = [(start, day) for start, day in self.days if start in sentence]
        before = [start for start, _ in days if start < mention.start]
        if not before:
            return {day for _, day in days}
        since = max((other.start for other in self.mentions if other.times and other.start < before[-1]), default=-1)
        return {day for start, day in days if since < start < mention.start}

    def find(self, names: set[str]) -> list[tuple[int, int, str]]:
        patterns = [r"\s+".join(map(re.escape, name.split())) for name in sorted(names, key=len, reverse=True)]
        matches = re.finditer(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", self.plain) if names else ()
        return [(*match.span(), " ".join(match[0].split())) for match in matches]

    def _mentions(self) -> list[Mention]:
        source = Source(self.plain)
        clocks = {}
        for written_time in source.times:
            cue = _BEFORE_A_TIME.match(self.plain, written_time.start)
            start = cue.end() if cue else written_time.start
            minutes = tuple(60 * at.hour + at.minute for at in written_time.readings)
            clocks[start] = Mention(start, written_time.end, times=minutes)
        for match, edge in product(_BARE_RANGE.finditer(self.plain), (1, 2)):
            if (hour := int(match[edge])) <= 24:
                minutes = (60 * hour, 60 * (hour + 12)) if hour < 12 else (60 * hour,)
                clocks.setdefault(match.start(edge), Mention(*match.span(edge), times=minutes))
        mentions = []
        for start, end, value in source.numbers:
            written, rest, amount = self.plain[start:end], self.plain[end : end + 12], float(value)
            in_hours = bool(_IN_HOURS.match(rest) or re.search("hour|hora", written))
            if written in _ARTICLES and not (in_hours or _IN_LONGER_UNITS.match(rest)):
                continue
            clock = clocks.pop(start, None)
            times = clock.times if clock else ()
            if _IN_LONGER_UNITS.match(rest):
                mentions.append(Mention(start, end))
            elif in_hours or _IN_MINUTES.match(rest):
                mentions.append(Mention(start, end, None, (round(amount * (60 if in_hours else 1)),), times))
            else:
                mentions.append(Mention(start, end, amount, (round(amount * 60),), times))
        mentions += clocks.values()
        return sorted(mentions, key=lambda mention: mention.start)


def denies(words: str) -> bool:
    return bool(_DENIAL.search(re.sub(rf"\b{_NOTHING_ON}\b", "", words)))


def says_free_or_busy(word: str) -> bool:
    return bool(_CUE.fullmatch(word))


def side_of(mission: Mission, time: Mention) -> Side | None:
    """None for a time that opens and closes nothing, as in "arrives at 10"."""
    before, after = mission.times_around(time)
    if after and are_one_span(mission, time, after):
        return "from"
    if before and are_one_span(mission, before, time):
        return "to"
    open_end = _OPEN_END.search(mission.plain, max(0, time.start - _NEAR), time.start)
    return None if open_end is None else "to" if open_end["to"] else "from"


def are_one_span(mission: Mission, first: Mention, last: Mention) -> bool:
    gap = mission.plain[first.end : last.start]
    is_between = _BETWEEN.search(mission.plain, max(0, first.start - _NEAR), first.start)
    return bool(_LINK.fullmatch(gap) or (is_between and _AND.fullmatch(gap)))


def is_busy_at(mission: Mission, position: int) -> bool | None:
    """By the last words before `position` in its sentence that say either. None if none do."""
    busy: bool | None = None
    denied_at = None
    for cue in _CUE.finditer(mission.plain, mission.sentence(position).start, position):
        is_denied = denied_at is not None and mission.plain.count(" ", denied_at, cue.start()) <= 2
        if cue.lastgroup == "denial":
            busy, denied_at = True, cue.end()
        elif cue.lastgroup == "exception":
            busy = not busy
        elif cue.lastgroup == "hint":
            busy = bool(busy)
        elif cue.lastgroup == "turn":
            busy, denied_at = None, None
        else:
            busy = (cue.lastgroup == "busy") != is_denied
    return busy


def frees_from(mission: Mission, time: Mention) -> bool | None:
    """Whether someone's free time starts at `time` or ends there, where the words tell."""
    side, busy = (side_of(mission, time), is_busy_at(mission, time.start)) if time.times else (None, None)
    return None if side is None or busy is None else busy == (side == "to")


class WrittenOrder(NamedTuple, Generic[T]):
    cue: range
    # Each is the earlier task and the later. None where the words don't tell which tasks they mean.
    pairs: list[tuple[T, T]]


def written_orders(mission: Mission, named: Sequence[Place[T]]) -> Iterator[WrittenOrder[T]]:
    tasks = list(dict.fromkeys(one.of for one in named))
    for cue in ORDER_CUE.finditer(mission.plain) if tasks[1:] else ():
        sentence = mission.sentence(cue.start())
        earlier = [one.of for one in reversed(named) if one.at.start < cue.start()]
        before = [one.of for one in reversed(named) if sentence.start <= one.at.start < cue.start()]
        after = [one.of for one in named if cue.end() <= one.at.start < sentence.stop]
        pairs: list[tuple[T, T]] = []
        if cue["chain"]:
            pairs = [*pairwise(dict.fromkeys(reversed(before or earlier)))]
        elif cue["next"] and after:
            pairs = [(one, after[0]) for one in earlier if one != after[0]][:1]
        elif (cue["after"] or cue["before"]) and after:
            pairs = [(after[0], one) for one in (*before, *after) if one != after[0]][:1]
            pairs = [pair[::-1] for pair in pairs] if cue["before"] else pairs
        elif cue["first"] or cue["last"]:
            near = [one.of for one in named if one.at.start in mission.item(cue.start())] or after or before
            pairs = [(task, one) if cue["first"] else (one, task) for task in near[:1] for one in tasks if one != task]
        yield WrittenOrder(range(*cue.span()), pairs)
