"""The words, folded, by which Spanish and English take things back. How far they reach is for the grammar to say."""

import re

from cotejar.text.structure.words import HOLDING, any_of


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
