"""The classes of words that a text's structure is read by."""

import re
from functools import lru_cache

from cotejar.lang import DEFAULT, Lexicon

# JOINED: The closed classes of Spanish and English words, folded. Whatever is in none of them names something.


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def any_of(listed: str) -> str:
    """A pattern for whole words, from patterns listed with commas. A line may also break before a bar."""
    patterns = re.split(r",\s+", re.sub(r"\n *\|", "|", listed))
    return rf"\b(?=\w)(?:{'|'.join(patterns)})\b"


DETERMINERS = word_set(
    """the a an this that these those my our your his her their its some any all both el la los las un una unos unas
    este esta estos estas ese esa esos esas aquel aquellos aquellas mi mis tu tus su sus nuestro nuestra nuestros
    nuestras vuestro vuestra vuestros vuestras todo toda todos todas"""
)
PREPOSITIONS = word_set(
    """of to for in on at by from with without into per about around within until till before after since between near
    over under during than as via de del al a para por en con sin desde hasta sobre entre hacia antes despues dentro
    durante tras segun como cerca"""
)
JOINERS = word_set("and or plus nor y e o u ni &")
TURNS = word_set("but so because although though however while whereas pero sino porque aunque mientras pues")
SUBJECTS = word_set("i we you yo nosotros nosotras")
OBJECTS = word_set("it them that those these this one ones lo la los las eso esto ello esos esas")
PRONOUNS = SUBJECTS | OBJECTS | word_set("he she they me us him there which who nos os te se le les que")
COPULAS = word_set(
    """is are was were be been being am isn aren wasn weren isnt arent s re m es son era eran sera seran sea sean ser
    somos seremos seriamos eramos seria serian fue fueron sido esta estan estamos estoy estaba estaban queda quedan"""
)
AUXILIARIES = word_set(
    """do does did don doesn didn will won would wouldn shall should shouldn can could couldn must may might ll d ve
    have has had haven hasn hadn going gonna let voy vas va vamos vais van hay he has ha hemos habeis han habia
    puedo puedes puede podemos podeis pueden podria podrias podriais podrian debe deben deberia"""
)
HOLDING = word_set("have has had got left stock tengo tiene tenemos tienen teniamos hay habia queda quedan quedaban")
NEGATORS = word_set(
    "no not t never cannot dont doesnt didnt cant wont isnt arent nor neither nothing nunca jamas tampoco ni nada"
)
LACKING = word_set("no without non none zero sin ningun ninguna ninguno")
ADDING = word_set("also too another additional extra more plus well tambien ademas otro otra otros otras mas aparte")
FILLERS = word_set(
    """please pls kindly just only really then now still already again longer anymore yet ok okay yes thanks thank hi
    hello well actually finally instead rather sorry x each enough definitely favor porfa gracias hola solo solamente
    ya aun todavia ahora entonces bueno vale si final finalmente mejor perdon realmente cada basta bastan plenty"""
)
CONTAINERS = word_set(
    """box boxes pack packs packet packets package packages case cases carton cartons crate crates bag bags sack sacks
    pallet pallets tray trays roll rolls ream reams set sets bundle bundles lot lots pair pairs bottle bottles can cans
    tin tins jar jars tub tubs caja cajas paquete paquetes bolsa bolsas saco sacos pale pales palet palets bandeja
    bandejas rollo rollos lote lotes juego juegos par pares botella botellas lata latas bote botes estuche estuches
    garrafa garrafas bidon bidones blister blisters"""
)

WISH = re.compile(
    r"need(?:s|ed|ing)?|want(?:s|ed|ing)?|requir(?:es?|ed|ing)|necessary|interested|necesit\w+|necesari[oa]s?"
    r"|quier[oe][sn]?|quer(?:emos|eis|ia\w*|ria\w*|remos)|quisiera\w*|precis(?:o|an?|amos)|interesan?|dese(?:o|amos)"
    r"|hacen?|haran?|hagan?|falta"
)
_ENGLISH_ACT = (
    r"(?:send|ship|deliver|order|bring|book|buy|add|put|bill|pay|get|dispatch|supply|print|proceed|process|renew|keep"
    r"|attend|bother|request|like)(?:p?ing|ting)?|(?:reserv|purchas|includ|charg|invoic|us|tak|mak|prepar|schedul|giv"
    r"|com)(?:e|ing)"
)
_AR = "mand|envi|reserv|compr|factur|cobr|encarg|prepar|apunt|anot|tramit|entreg|llev|carg|pag|dej|agreg|gestion|abon"
_ER = "tra|traig|pon|pong|ped|pid|inclu|incluy|serv|sirv|anad|imprim|met|remit"
_CLITICS = "(?:me|nos|le|les|se)?(?:l[oa]s?)?"
# The forms that follow "no" in an order, and never in a report.
FORBIDDEN_ACT = re.compile(
    rf"(?:{_AR})(?:u?e(?:s|is|n|mos)?|ar(?:emos|e)?){_CLITICS}|(?:{_ER})(?:a(?:s|is|n|mos)?|[ei]r(?:emos|e)?){_CLITICS}"
)
ENGLISH_ACT = re.compile(_ENGLISH_ACT)
_ACT = re.compile(
    rf"{_ENGLISH_ACT}|(?:{_AR})(?:a[dr]?|u?en?|u?eis|amos){_CLITICS}|(?:{_ER})(?:[ei][dr]|e|an?|ais|imos){_CLITICS}"
    rf"|pon{_CLITICS}|faltan|gustaria"
)

_CLOSED = (
    "grammar.determiners",
    "grammar.prepositions",
    "grammar.joiners",
    "grammar.turns",
    "grammar.subordinators",
    "grammar.subjects",
    "grammar.objects",
    "grammar.pronouns",
    "grammar.copulas",
    "grammar.auxiliaries",
    "grammar.negators",
    "grammar.fillers",
    "grammar.adding",
)
# Trying cues only where a word starts halves the time of a search.
AT_A_WORD = r"(?<!\w)(?=[a-z])"


@lru_cache(maxsize=8192)
def asks(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it is a verb of wanting, or one by which things are asked for."""
    return bool(lexicon.regex("<grammar.wish>|<grammar.act>").fullmatch(word))


def is_closed(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    return word in lexicon.words(*_CLOSED)


@lru_cache(maxsize=8192)
def is_light(word: str, lexicon: Lexicon = DEFAULT) -> bool:
    """Whether it names nothing."""
    return is_closed(word, lexicon) or asks(word, lexicon)


def cancelling(lexicon: Lexicon) -> re.Pattern[str]:
    """Its group `done` says that something is cancelled, where the other cues ask for that."""
    return lexicon.regex(rf"{AT_A_WORD}(?:(?P<done><denial.called_off>)|<denial.calling_off>)\b")


# JOINED: The words, folded, by which Spanish and English take things back. How far they reach is for the grammar to
# say.


def _at_a_word(alternatives: str) -> re.Pattern[str]:
    """Trying them only where a word starts halves the time of a search."""
    return re.compile(rf"(?<!\w)(?=[a-z*])(?:{alternatives})")


NEGATION = r"\b(?:not|no|cannot|never|nunca|tampoco)\b|n?'t\b"
EXCEPTION = any_of("except, salvo, excepto")
ABSENCE = any_of("away, absent, unavailable, unable, off, ausentes?, fuera")

_PRONOUN = "(?:me|nos)?(?:l[oa]s?)?"
_CALLED_OFF = any_of(
    r"""cancell?ed, scrapped, voided, withdrawn, rescinded, revoked, called off, on hold, (?<=is )(?:off|void)(?! \w),
    (?<=are )off(?! \w), (?<='s )off(?! \w), (?:can|should) (?:go(?! \w)|come off|be (?:dropped|removed|left out)),
    surplus to requirements, unnecessary, redundant, (?:anul|cancel|descart|desestim|paraliz)ad[oa]s?, suspendid[oa]s?,
    sin efecto, sobran?, innecesari[oa]s?, (?:estan?|van?) de mas, se (?:caen?|suspenden?)"""
)
_CALLING_OFF = any_of(
    rf"""cancel(?:l?ing|s)?, (?:cancell?ation|withdrawal)(?= of), (?:anul|cancel)acion(?= del?\b), scrap(?:ping)?,
    withdraw(?:ing)?, scratch, strike, skip, omit, remove, delete, exclude, void, ignore, disregard, forget, abort,
    revoke, retract, rescind, ditch, axe, nix, shelve, decline, suspend, never ?mind, hold (?:off|fire|back),
    call(?:ing)? off, drop(?! (?:off|by|in|me|us)\b| (?:\w+ ){{1,4}}(?:off|at|to|in|round)\b),
    (?:leave|cross|take|knock) (?:out|off), (?:take|leave|cross|knock|call)(?= (?:\w+ ){{1,5}}(?:off|out)(?: of
    | from)?(?: the| my| our| please|\W*$|[.;!])),
    (?:stop|halt|pause|hold)(?= (?:the |my |our |that )?(?:order|shipment|delivery|dispatch|sending|booking)),
    decided? against, (?:do|manage|go|live) without, (?:ll|will|to) pass on, back(?:ing)? out of,
    pull(?:ing)? out of, changed (?:my|our) minds? (?:about|on), (?:anul|cancel|quit|elimin|borr|retir|descart
    |ignor|tach|desestim|renunci|rechaz|paraliz|revoc)(?:a[dr]?|en?|eis|amos|o){_PRONOUN},
    (?:suprim|prescind|exclu|desist|omit|suspend)(?:[ie][dr]|e|an?|o|[ie]mos){_PRONOUN},
    olvid(?:a[dr]?|ate|aos|aros|en(?:se)?|ese)(?:l[oa]s?)?, d(?:ar|ad|en?|amos|ais) de baja,
    (?:par(?:a[dr]|en)|deten(?:e[dr]|gan)?)(?= el (?:pedido|envio)), ahorra(?:os|te|ros), pasamos de,
    nada de(?= l[oa]s? ), dej(?:a[dr]?|en) (?:estar|fuera), ech(?:a[dr]?|amos|en) (?:para )?atras, ni hablar de"""
)
CANCELLING = _at_a_word(f"(?P<done>{_CALLED_OFF})|{_CALLING_OFF}")
EXCEPTING = _at_a_word(
    rf"{EXCEPTION}(?: for)?|"
    + any_of(r"apart from, other than, (?<=tod[oa] )menos, (?<=tod[oa]s )menos, (?<!al )menos(?= (?:el|l[oa]s?) )")
)
IN_PLACE_OF = re.compile(
    any_of(
        """instead of, rather than, in place of, as opposed to, where it (?:says|said|reads), (?:up|down) from,
        (?:replac|supersed)(?:es|ing), en (?:vez|lugar) del?, donde (?:dice|pone|ponia|decia), sustituye al?,
        en sustitucion del?"""
    )
)
# Negated, these ask for the thing all the more.
URGING = re.compile(
    any_of(
        r"""forget\w*, hesitate, miss, delay, fail, wait, late, run, lose, mind, hurt, harm, trouble, problem, rush,
        hurry, cancel\w*, change, remove, drop, skip, leave, neglect, olvid\w+, dud[ea]\w*, tard[ea]\w*, retras\w+,
        falten?, dej[ea]\w*, esper\w+, pierd\w+, perd[ae]\w*, import[ae]\w*, anul\w+, quit\w+, cambi\w+, qued\w+,
        problema, prisa, mal, pase, inconveniente"""
    )
)
# Negated, these tell of what someone can't do or didn't do, and refuse nothing.
FAILING = re.compile(
    any_of(
        r"""able, manage\w*, seem\w*, know, sure, time, way, let\w*, allow\w*, chance, remember, pued\w+, pod\w+,
        pud\w+, consig\w+, conseg\w+, logr\w+, deja\w*, permite\w*, sabe\w*, tiempo, forma, manera, he, has?, hemos,
        habeis, han, como, donde"""
    )
)
UNSUITABLE = re.compile(
    any_of(
        r"""(?:can ?not|can'?t|unable to|(?:not|won't be) able to)(?: (?:make|do|come|attend|manage|be|on)|(?=\W*$)),
        (?:not|no|\w+n't) (?:good|possible|convenient|available|free|suit\w*|an option|work for|going to work),
        (?:won't|will not|not|no longer) (?:be )?(?:come|coming|attend(?:ing)?|there), impossible, ruled out,
        no (?:\w+ )?(?:pued[eo]n?|podemos|podr\w+)(?: (?:ir|venir|asistir|acudir|ser|el|la|a las)|(?=\W*$)),
        no (?:me|nos|le|les) (?:viene|va|vale|sirve|conviene|encaja|cuadra), no es posible, imposible,
        no (?:vendr|ir|asistir|acudir|estar)(?:e|a|an|emos), no (?:voy|vamos)(?! a \w+r\b)"""
    )
)

_RESTATING = (
    any_of(
        r"i meant?(?: to (?:say|write|type|put))?, or rather, (?:queria|quiero|quise) (?:decir"
        r"|poner), mejor dicho, miento"
    )
    + r"|(?<=, )digo\b"
)
_SURE = any_of(
    r"""make (?:it|that|them|those|this), we meant, meant to, scratch that, correct(?:ion|ed), typo, wrong one,
    should (?:be|read|say|have (?:been|said|read)), my (?:mistake|bad|error), second thoughts?, on reflection,
    changed? (?:of plans?|(?:my|our) minds?), (?:correct|right) \w+ is, que sean?, corrijo, correccion, rectific\w+,
    erratas?, (?:me|nos) (?:he |hemos )?(?:equivo|confund)\w+, debe(?:ria)?n? (?:decir|ser|poner), cambio de planes,
    pensandolo (?:bien|mejor), dejad?l[oa]s? en, (?:correct|buen)[oa] (?:es|son|eran?)"""
)
_APOLOGY = any_of(
    "sorry, oops, whoops, apologies, wait, hang on, perdon, perdonad?, disculpad?, disculpen?, uy, ups, esperad?"
)
_CLOSING = any_of(r"instead(?! of), after all, en su lugar, (?:is|be|suits?(?: \w+)?|works?) better, mejor")
_TURNING = any_of(
    r"""actually, in fact, really, (?<!from )now, this time, in the end, turns out, updated?, revised?, amend\w*,
    edit, let's (?:say|do|go), better, finally, (?:down|up) to, but, nope, en realidad, realmente, al final,
    finalmente, ahora, esta vez, o sea, bueno, mas bien, actualiza\w+, resulta, pero, sino"""
)
CORRECTING = _at_a_word(
    rf"(?P<restating>{_RESTATING})|(?P<sure>{_SURE})|(?P<apology>{_APOLOGY})|(?P<closing>{_CLOSING})|{_TURNING}"
    r"|\b(?<![^\W_] )no(?=,|[.!] +[a-z]+ )|(?<!\S)\*(?=\d)"
)
_SWAPPING = any_of(r"(?:swap|replac|switch|exchang|substitut|sustitu|reemplaz|cambi)\w*")
_MOVING = any_of(
    rf"""(?:chang|resched|rebook|postpon|push|shift|extend|increas|rais|bump|reduc|lower|decreas|drop|amend|updat
    |correct|revis|adjust|alter|trim|aplaz|adelant|retras|posp|traslad|ampli|aument|modific|corri[gj]|correg|rebaj
    |increment|ajust)\w*, mov(?:e[ds]?|ing), br(?:ing|ought)(?= (?:\w+ ){{0,6}}forward), put back, delayed, upped, cut,
    (?:gone|went) (?:up|down), grown, ris(?:en|es), rose, (?:pas|baj)(?:a[dnr]?|amos|ado|en?){_PRONOUN},
    m(?:ov|uev)[ei]\w*, sub(?:e|i[dr]|imos|ido|an){_PRONOUN}"""
)
CHANGING = _at_a_word(f"(?P<swap>{_SWAPPING})|{_MOVING}")

# A clause with one of these doesn't put its value forward.
FORMER = re.compile(
    any_of(
        """last (?:time|week|month|year|term|order), originally, previous(?:ly)?, initially, at first, earlier, usually,
        normally, used to, was, were, had, (?:i|we) (?:said|wrote|put|asked|ordered|booked), quoted, old, formerly,
        la (?:ultima|otra) vez, pasad[oa], anterior(?:mente)?, antes(?! de), al principio, en principio, inicialmente,
        normalmente, solemos, eran?, eramos, iban? a, ibamos, habia(?:mos)?, dije, dijimos, puse, pedi, antigu[oa]"""
    )
)
MISTAKEN = re.compile(
    any_of(
        r"""wrong, incorrect, mistaken?, error, typo, outdated, dead, obsolete, no longer (?:valid|in use|works?),
        errone[oa], errata, incorrect[oa], equivocad[oa], mal, obsolet[eoa], ya no (?:vale|sirve|existe|funciona),
        (?:didn't|did not|never) (?:order|ask|book|say|want), no (?:pedi|pedimos|he pedido|hemos pedido|dije|reserve)"""
    )
)
IN_STOCK = re.compile(any_of(", ".join(sorted(HOLDING))))
BUSY = re.compile(
    f"{ABSENCE}|{NEGATION}|"
    + any_of(
        """busy, closed, full, booked up, taken, tied up, holiday, difficult, tricky, out, clash(?:es)?, i have, i've,
        ocupad[oa]s?, cerrad[oa]s?, cerramos, complet[oa], vacaciones, de viaje, fatal, tengo, tenemos"""
    )
)
SUITING = re.compile(
    any_of(
        """fine, ok, okay, good, works?, suits?, free, can, could, better, great, perfect, prefer, how about,
        what about, let's, try, do, enough, plenty, correct, right, vale, bien, puedo, podemos, puede, mejor, si,
        perfecto, libre, que tal, prefiero, suficientes?, bastan?"""
    )
)
